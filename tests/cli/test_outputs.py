"""No command loses a file that was there, or a result that it has computed."""

import errno
import os
import stat
import struct
from pathlib import Path

import pytest

import replica
from replica.simulate import experiments
from replica.theory import curves

SIMULATE = "simulate --n 31 --alpha 0.5 --samples 4 --seed 1"
TRAIN = "train --data data.npz --hidden 5 --epochs 3 --seed 1"
WRITERS = {
    "entropy --alpha 0.5 --out": "rows.csv",
    "entropy --alpha 0.5 --plot": "rows.svg",
    f"{SIMULATE} --overwrite --out": "rows.csv",
    "solve patterns.csv --weights-out": "weights.txt",
    f"{TRAIN} --out": "rows.csv",
}


@pytest.fixture(params=WRITERS)
def writer(request, examples):
    """A command, and the file that it will replace."""
    Path("patterns.csv").write_text("a,b,c,y\n1,1,-1,1\n")
    (path := Path(WRITERS[request.param])).write_text("precious")
    return f"{request.param} {path}", path


def files():
    return {path.name: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def fail_to_replace(monkeypatch, path, number):
    replace = os.replace

    def failing(source, target):
        if Path(target).name == path.name:
            raise OSError(number, os.strerror(number))
        replace(source, target)

    monkeypatch.setattr(os, "replace", failing)


def on_call(monkeypatch, owner, name, count, event):
    """Let `event` happen before the `count`th call of a function."""
    function, calls = getattr(owner, name), []

    def counted(*arguments, **keywords):
        calls.append(None)
        if len(calls) == count:
            event()
        return function(*arguments, **keywords)

    monkeypatch.setattr(owner, name, counted)


def interrupt():
    raise KeyboardInterrupt


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_a_file_is_replaced_in_one_step_and_keeps_its_permissions(run, writer):
    line, path = writer
    path.chmod(0o604)
    with path.open() as reader:
        assert run(line).code == 0
        assert reader.read() == "precious" != path.read_text()
    assert (stat.S_IMODE(path.stat().st_mode), list(Path().glob(".*"))) == (0o604, [])


@pytest.mark.skipif(os.name == "posix" and os.geteuid() == 0, reason="root may write any file")
def test_a_read_only_file_is_never_replaced(run):
    (path := Path("4-sat.png")).write_text("precious")
    path.chmod(0o444)
    with pytest.raises(replica.InputError, match="Permission denied"):
        replica.write_dimacs(replica.Formula.of([[1]]), path)
    assert (run("figures 4-sat --out .").code, path.read_text()) == (2, "precious")


@pytest.mark.skipif(os.name != "posix", reason="needs symbolic links")
def test_a_refused_command_leaves_links_that_lead_nowhere_alone(run):
    Path("rows.csv").symlink_to("missing.csv")
    Path("loop").symlink_to("loop")
    assert (run("solve loop --out rows.csv").code, sorted(os.listdir())) == (2, ["loop", "rows.csv"])


@pytest.mark.skipif(os.name != "posix", reason="needs /dev/stderr")
def test_a_log_that_takes_standard_error_is_added_to(run):
    Path("log").write_text("precious\n")
    usual = os.dup(2)
    with open("log", "a") as log:
        os.dup2(log.fileno(), 2)
    try:
        code = run("entropy --alpha 0.5 --out /dev/stderr").code
    finally:
        os.dup2(usual, 2)
        os.close(usual)
    assert (code, Path("log").read_text()[:15]) == (0, "precious\nalpha,")


def test_a_full_disk_leaves_the_old_file(run, writer, monkeypatch):
    line, path = writer
    fail_to_replace(monkeypatch, path, errno.ENOSPC)
    code, _, message = run(line)
    assert (code, message.count("\n"), path.read_text(), list(Path().glob(".*"))) == (2, 1, "precious", [])
    assert "No space left" in message


def test_a_file_that_a_spreadsheet_holds_is_saved_beside_it(run, writer, monkeypatch):
    line, path = writer
    fail_to_replace(monkeypatch, path, errno.EACCES)
    done, copy = run(line), path.with_stem(f"{path.stem}.new")
    assert (done.code, path.read_text()) == (2, "precious")
    assert copy.name in done.err and copy.read_text()


def test_an_experiment_goes_on_while_a_spreadsheet_holds_its_file(run, monkeypatch):
    with monkeypatch.context() as patch:
        fail_to_replace(patch, Path("rows.csv"), errno.EACCES)
        assert run(f"{SIMULATE} --out rows.csv").code == 2
    assert "4 of 4 runs are done" in run(f"{SIMULATE} --out rows.csv").err
    assert {path.name: len(path.read_text().splitlines()) for path in Path().glob("*.csv")} == {
        "rows.csv": 5,
        "rows.new.csv": 5,
    }


@pytest.mark.parametrize(
    "line",
    [
        "train --data idx --out idx/train-labels-idx1-ubyte",
        "predict net.npz --data . --out data.npz",
        "solve patterns.csv --out linked.csv",
        "entropy --alpha 0.5 --out a.svg --plot ./a.svg",
        f"{SIMULATE} --out a.svg --plot a.svg",
    ],
)
def test_a_command_refuses_to_write_over_a_file_that_it_uses(run, examples, line):
    Path("idx").mkdir()
    Path("idx/train-labels-idx1-ubyte").write_bytes(struct.pack(">IIB", 0x801, 1, 7))
    Path("patterns.csv").write_text("a,b,c,y\n1,1,-1,1\n")
    os.link("patterns.csv", "linked.csv")
    before, done = files(), run(line)
    assert (done.code, files()) == (2, before)
    assert "in use by this command" in done.err


@pytest.mark.parametrize(
    ("first", "name"),
    [
        (f"{SIMULATE} --out entropy.csv", "entropy.csv"),
        (f"{SIMULATE} --out rows.csv", "rows.csv.resume"),
        (f"{SIMULATE} --out rows.json", "rows.json"),
        ("compare entropy --n 9 --alpha 0.5 --samples 2 --out rows.csv", "rows.csv"),
        (f"{TRAIN} --out rows.csv", "rows.csv"),
        (f"{TRAIN} --checkpoint net.npz", "net.npz"),
    ],
)
def test_the_results_of_a_long_run_are_not_replaced_by_another_command(run, examples, first, name):
    assert run(first).code == 0
    before = files()
    for line in [f"entropy --alpha 0.5 --out {name}", *["figures entropy --out ."] * (name == "entropy.csv")]:
        done = run(line)
        assert (done.code, files()) == (2, before)
        assert f"{name} holds" in done.err


@pytest.mark.parametrize("line", ["entropy --alpha 0.5 --plot a.svg", TRAIN, SIMULATE])
def test_the_same_command_runs_again(run, examples, line):
    assert [run(f"{line} --out rows.csv").code for _ in range(2)] == [0, 0]


@pytest.mark.parametrize(
    ("line", "owner", "step"),
    [
        ("entropy --alpha 0.5 --margin 0:0.3:4", curves, "entropy"),
        (f"{SIMULATE} --overwrite", experiments, "solve"),
        (TRAIN, replica.Training, "learn_epoch"),
    ],
    ids=["entropy", "simulate", "train"],
)
def test_an_interrupted_run_saves_beside_an_existing_table(run, examples, monkeypatch, line, owner, step):
    for name in ("rows.csv", "rows.partial.csv"):
        Path(name).write_text("precious")
    on_call(monkeypatch, owner, step, 3, interrupt)
    done = run(f"{line} --out rows.csv")
    assert (done.code, Path("rows.csv").read_text(), Path("rows.partial.csv").read_text()) == (130, *["precious"] * 2)
    assert "rows.partial-2.csv" in done.err
    assert len(Path("rows.partial-2.csv").read_text().splitlines()) == 3


def test_a_run_that_overwrites_resumes_and_replaces_the_table_only_when_complete(run, monkeypatch):
    Path("rows.csv").write_text("precious")
    for option in ("--overwrite", ""):
        on_call(monkeypatch, experiments, "solve", 2, interrupt)
        assert (run(f"{SIMULATE} --out rows.csv {option}").code, Path("rows.csv").read_text()) == (130, "precious")
    assert "2 of 4 runs are done" in run(f"{SIMULATE} --out rows.csv").err
    assert len(Path("rows.csv").read_text().splitlines()) == 5


@pytest.mark.parametrize(
    ("first", "second", "owner", "step"),
    [
        (f"{SIMULATE} --out rows.csv", f"{SIMULATE} --out rows.csv --overwrite", experiments, "solve"),
        ("entropy --alpha 0.5 --out rows.csv", "entropy --alpha 0.6 --out rows.csv", curves, "entropy"),
        (f"{TRAIN} --checkpoint net.npz", f"{TRAIN} --checkpoint net.npz", replica.Training, "learn_epoch"),
    ],
    ids=["simulate", "entropy", "train"],
)
def test_a_second_run_on_one_file_is_refused(run, examples, monkeypatch, first, second, owner, step):
    rivals = []
    on_call(monkeypatch, owner, step, 1, lambda: rivals.append(run(second)))
    assert (run(first).code, rivals[0].code, list(Path().glob(".*"))) == (0, 2, [])
    assert "another run is writing" in rivals[0].err


def test_a_second_run_is_refused_in_python_too(examples, monkeypatch):
    late = replica.Training(examples, hidden=(5,), epochs=1, checkpoint="net.npz")
    replica.train(examples, hidden=(5,), epochs=2, checkpoint="net.npz")
    with pytest.raises(replica.InputError, match="another run has written"):
        late.run()
    on_call(monkeypatch, experiments, "solve", 1, lambda: replica.experiment(n=31, alpha=0.5, resume="record"))
    with pytest.raises(replica.InputError, match="another run is writing"):
        replica.experiment(n=31, alpha=0.5, resume="record")
