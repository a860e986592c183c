"""Signals, lost workers, no memory, and the streams and settings of other machines."""

import ctypes
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import replica
from replica.simulate import experiments
from replica.stopping import Terminated, hearing_signals
from replica.theory import curves

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and pipes")
GRID = "entropy --alpha 0.1:0.8:90000 --jobs 2 --out rows.csv"


def busy_workers(process, folder):
    """Those of a theory grid, once they have finished some rows."""
    while not any(path.stat().st_size for path in folder.glob("replica-*/*")):
        assert process.poll() is None, process.communicate()
        time.sleep(0.01)
    return [child for child in psutil.Process(process.pid).children() if "LokyProcess" in " ".join(child.cmdline())]


@posix
@pytest.mark.parametrize(("victim", "code", "cause"), [("command", 143, "terminated"), ("worker", 5, "was killed")])
def test_a_grid_that_is_ended_keeps_its_rows_and_leaves_no_worker(start, tmp_path, victim, code, cause):
    process = start(GRID, TMPDIR=str(tmp_path))
    workers = busy_workers(process, tmp_path)
    (process.terminate if victim == "command" else workers[0].kill)()
    (line,) = process.communicate()[1].strip().splitlines()
    assert (process.returncode, len(workers), psutil.wait_procs(workers, timeout=10)[1]) == (code, 2, [])
    assert cause in line
    assert 1 < len(Path("rows.csv").read_text().splitlines()) < 90000


@posix
def test_a_signal_waits_for_a_safe_place_and_a_second_does_not_stop_the_saving():
    class Unboxed:  # numba calls `ctypes.cast` like this for a generator, and crashes if that raises
        @property
        def _as_parameter_(self):
            signal.raise_signal(signal.SIGTERM)
            return 0

    with hearing_signals():
        with pytest.raises(Terminated):
            ctypes.cast(Unboxed(), ctypes.c_void_p)
            os.getpid()  # the very next call is too late
        signal.raise_signal(signal.SIGTERM)
    assert (signal.getsignal(signal.SIGTERM), sys.getprofile()) == (signal.SIG_DFL, None)


@pytest.fixture
def ctrl_c_in_the_theory(monkeypatch):
    monkeypatch.setattr(curves, "entropy", lambda *_, **__: signal.raise_signal(signal.SIGINT))
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    yield
    signal.signal(signal.SIGINT, before)


def test_ctrl_c_ends_the_work_that_asked_the_theory_for_a_table(run, ctrl_c_in_the_theory):
    Path("entropy.csv").write_text("precious")
    assert (run("figures entropy --out .").code, Path("entropy.csv").read_text()) == (130, "precious")
    assert run("compare entropy --n 9 --alpha 0.5").code == 130
    with pytest.raises(KeyboardInterrupt):
        replica.compare_entropy(n=9, alpha=0.5)


def test_a_lost_scheduler_gets_one_line(start):
    import dask.config
    from distributed import LocalCluster

    local = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=1, threads_per_worker=1, **local) as cluster:
        process = start(f"simulate --n 51 --alpha 2 --samples 500 --out a.csv --scheduler {cluster.scheduler_address}")
        while not (Path("a.csv").exists() and Path("a.csv").stat().st_size):
            assert process.poll() is None, process.communicate()
            time.sleep(0.01)
        with dask.config.set({"distributed.comm.timeouts.connect": "0.1s"}):  # for the cluster's own farewells
            cluster.sync(cluster.scheduler.close)
            (line,) = process.communicate()[1].splitlines()
            cluster.close()
    assert process.returncode == 5
    assert "scheduler was lost" in line and "the same command resumes" in line


def fail_with(error):
    def fail(*_, **__):
        raise error

    return fail


def test_no_memory_gets_one_line(run, monkeypatch):
    monkeypatch.setattr(experiments, "solve", fail_with(MemoryError))
    code, _, message = run("simulate --n 31 --alpha 0.5")
    assert (code, message.count("\n")) == (4, 1)
    assert message.startswith("replica: out of memory")


@pytest.mark.parametrize("error", [EOFError, ZeroDivisionError])
def test_an_error_of_the_program_stays_a_traceback(run, monkeypatch, error):
    monkeypatch.setattr(curves, "entropy", fail_with(error))
    with pytest.raises(error):
        run("entropy --alpha 0.5")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a full device")
@pytest.mark.parametrize("line", ["--help", "entropy --alpha 0.5"])
def test_a_full_standard_output_gets_one_line(run, monkeypatch, line):
    with open("/dev/full", "w") as full, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", full)
        assert run(line) == (3, "", "replica: cannot write to standard output: No space left on device\n")


@posix
def test_a_closed_pipe_changes_neither_the_files_nor_the_exit_code(run, monkeypatch):
    Path("a.cnf").write_text("p cnf 1 1\n1 0\n")
    for line, code in (("sat a.cnf", 10), ("entropy --alpha 0.5 --plot a.svg", 0), ("--help", 0)):
        reader, writer = os.pipe()
        os.close(reader)
        with open(writer, "w") as closed, monkeypatch.context() as patch:
            patch.setattr(sys, "stdout", closed)
            assert run(line) == (code, "", "")
    assert Path("a.svg").exists()


def test_help_is_printed_whatever_the_encoding(start):
    process = start("simulate --help", PYTHONIOENCODING="cp1252")
    assert ("N and α" in process.communicate()[0], process.returncode) == (True, 0)


def test_a_plot_is_drawn_under_a_notebooks_backend(start):
    process = start("entropy --alpha 0.5 --plot a.svg", subprocess.DEVNULL, MPLBACKEND="module://not_installed.inline")
    assert (process.communicate()[1], process.returncode, Path("a.svg").exists()) == ("", 0, True)


def test_disabled_compilation_is_named_as_the_cause(start):
    Path("a.cnf").write_text("p cnf 1 1\n1 0\n")
    process = start("sat a.cnf", NUMBA_DISABLE_JIT="1")
    assert process.communicate()[1].startswith("replica: NUMBA_DISABLE_JIT is set")
    assert process.returncode == 2


@pytest.mark.parametrize(("line", "text", "code"), [("solve -", "a,y\n1,1\n", 0), ("sat -", "p cnf 1 1\n1 0\n", 10)])
def test_a_dash_is_standard_input(start, line, text, code):
    process = start(line)
    assert (process.communicate(text)[1], process.returncode) == ("", code)
