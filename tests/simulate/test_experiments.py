"""Experiments as users run them: in parallel, interrupted, resumed, and from the command line."""

import io
import json
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from replica import InputError, Perceptron
from replica.cli.main import main
from replica.plot.simulation import plot_runs
from replica.simulate.comparisons import compare_threshold
from replica.simulate.experiments import experiment
from replica.simulate.perceptron.ensemble import random_patterns

GRID = {"algorithm": ["rbp", "sa"], "n": [51, 100], "alpha": [0.3, 0.6], "samples": 3}
COMMAND = "simulate --n 101 --alpha 0.4,0.6 --samples 3"


def assert_same(a, b):
    pd.testing.assert_frame_equal(*(table.drop(columns="seconds").reset_index(drop=True) for table in (a, b)))


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs a command line in an empty directory. Returns its exit code, its output and its messages."""
    monkeypatch.chdir(tmp_path)
    return lambda line: (main(line.split()), *capsys.readouterr())


def test_rows_depend_on_neither_the_workers_nor_the_rest_of_the_grid():
    from distributed import LocalCluster

    alone = experiment(**GRID, rng=7)
    assert len(alone) == 24
    assert_same(alone, experiment(**GRID, rng=7, jobs=2))
    with LocalCluster(
        n_workers=2, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
    ) as cluster:
        assert_same(alone, experiment(**GRID, rng=7, scheduler=cluster.scheduler_address))
    part = experiment(algorithm="sa", n=100, alpha=0.6, samples=3, rng=7)
    assert_same(part, alone.tail(3))
    assert part["iterations"].nunique() > 1


def test_an_unseeded_run_reports_its_seed():
    first = experiment(**GRID)
    assert_same(first, experiment(**GRID, rng=first["seed"][0]))


def test_a_journal_cut_short_resumes_and_a_foreign_one_is_refused(tmp_path):
    journal = tmp_path / "journal"
    whole = experiment(**GRID, resume=journal)
    journal.write_bytes(journal.read_bytes()[: journal.stat().st_size // 2])
    for _ in range(2):
        assert_same(whole, again := experiment(**GRID, resume=journal))
        assert list(again["seconds"][:5]) == list(whole["seconds"][:5])
    with pytest.raises(InputError, match="other settings"):
        experiment(Perceptron(margin=0.1), **GRID, resume=journal)
    for content, cause in (('{"format": 0, "version": ""}\n', "has format 0"), ("my notes", "not a readable")):
        journal.write_text(content)
        with pytest.raises(InputError, match=cause):
            experiment(**GRID, resume=journal)
        assert journal.read_text() == content


@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
@pytest.mark.parametrize("stop", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_the_same_command_resumes(run, tmp_path, stop):
    line, out = "simulate --n 201 --alpha 1 --effort 0.1 --samples 30 --out rows.csv", tmp_path / "rows.csv"
    heed = "import signal, sys, replica.cli.main as m; signal.signal(2, signal.default_int_handler); sys.exit(m.main())"
    with subprocess.Popen([sys.executable, "-c", heed, *line.split()]) as process:
        while process.poll() is None and not (out.exists() and out.stat().st_size):
            time.sleep(0.005)
        process.send_signal(getattr(signal, stop))
    before = pd.read_csv(out)
    assert process.returncode == {"SIGINT": 130, "SIGTERM": 143, "SIGKILL": -9}[stop]
    assert 0 < len(before) < 30
    assert run(line)[0] == 0
    after = pd.read_csv(out)
    pd.testing.assert_frame_equal(before, after.head(len(before)))
    assert_same(after, experiment(n=201, alpha=1, effort=0.1, samples=30, rng=before["seed"][0]))


def test_a_file_from_other_settings_is_never_overwritten_unasked(run, tmp_path):
    out = tmp_path / "rows.csv"
    out.write_text("precious")
    assert run(f"{COMMAND} --seed 1 --out rows.csv")[0] == 2
    assert out.read_text() == "precious"
    assert run(f"{COMMAND} --seed 1 --out rows.csv --overwrite")[0] == 0
    saved = out.read_text()
    for change in ("--seed 2", "--margin 0.1", "--effort 2", "--samples 2", "--algorithm sa"):
        code, _, message = run(f"{COMMAND} {change} --out rows.csv")
        assert (code, out.read_text()) == (2, saved)
        assert "--overwrite" in message
    assert run(f"{COMMAND} --samples 4 --out rows.csv")[0] == 0  # a larger grid keeps what is done
    assert set(saved.splitlines()) < set(out.read_text().splitlines())
    out.unlink()
    assert run(f"{COMMAND} --seed 2 --out rows.csv")[0] == 0


def test_json_a_grid_of_models_and_a_plot(run, tmp_path):
    code, output, _ = run(f"{COMMAND} --margin 0,0.1 --weights -1,0,1 --format json --plot runs.png")
    document = json.loads(output)
    assert code == 0
    assert [row["margin"] for row in document["rows"]] == [0] * 6 + [0.1] * 6
    assert document["meta"]["settings"]["seed"] == document["rows"][0]["seed"]
    assert (tmp_path / "runs.png").stat().st_size > 5000


def test_models_with_and_without_a_setting_are_plotted_and_never_pooled():
    models, grid = [Perceptron(), Perceptron(input_level=0.3)], {"n": 31, "alpha": [0.3, 0.5], "rng": 1}
    ax = plot_runs(experiment(models, **grid), Figure().add_subplot())
    assert ax.get_legend_handles_labels()[1] == ["rbp, input level = none", "rbp, input level = 0.3"]
    with pytest.raises(InputError, match="one model"):
        compare_threshold(models, **grid)
    with pytest.raises(InputError, match="expected Perceptron"):
        experiment("binary", **grid)


@pytest.mark.parametrize(
    "line", ["entropy --alpha 0.5", "simulate --n 31 --alpha 0.5", "compare entropy --n 9 --alpha 0.5 --samples 2"]
)
def test_a_plot_that_cannot_be_written_gets_one_line(run, monkeypatch, line):
    def full(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Figure, "savefig", full)
    code, output, message = run(f"{line} --plot a.png")
    assert (code, message) == (2, "replica: --plot: cannot write a.png: No space left on device\n")
    assert "alpha" in output


def test_solve_writes_a_solution_and_nothing_else(run, tmp_path):
    patterns = random_patterns(n=200, alpha=0.5, rng=1)
    np.savez("easy.npz", X=patterns.inputs, y=patterns.labels)
    code, output, _ = run("solve easy.npz --weights-out w.txt --format csv")
    weights = np.loadtxt("w.txt", dtype=int)
    assert (code, pd.read_csv(io.StringIO(output))["solved"][0]) == (0, True)
    assert (patterns.labels * (patterns.inputs @ weights) > 0).all()
    (tmp_path / "impossible.txt").write_text("1 1 1\n-1 -1 -1\n")
    assert run("solve impossible.txt --labels none --weights-out w.txt --effort 0.01")[0] == 1
    assert np.array_equal(np.loadtxt("w.txt"), weights)
    assert run("solve impossible.txt --labels none --weights-out w.txt --effort 0.01 --keep-best")[0] == 1
    assert len(np.loadtxt("w.txt")) == 3
    assert run("solve easy.npz --weights-out easy.npz")[0] == 2


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("simulate --alpha 0.6 --n 101,1e7", "GB of memory"),
        ("simulate --alpha 0.6 --n 15,101 --algorithm exact", "N is at most"),
        ("simulate --alpha -1", "--alpha"),
        ("simulate --alpha 0.6 --samples 0", "--samples"),
        ("simulate --alpha 0.6 --jobs 0", "--jobs"),
        ("simulate --alpha 0.6 --k 4", "--k"),
        ("simulate --alpha 0.6 --problem sat", "--k"),
        ("simulate --alpha 0.6 --algorithm rsgd --weights 0,1", "needs ±1 weights"),
        ("simulate --alpha 0.6 --scheduler no-such-protocol://", "--scheduler"),
        ("compare entropy --alpha 0.6 --algorithm sa", "only exact and bp"),
        ("compare threshold --alpha 0.6 --margin 0,1", "one model"),
        ("phase-diagram --over margin --margin 0,1 --values 2", "only one of them"),
        ("solve missing.csv", "No such file"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_no_file(run, tmp_path, line, cause):
    code, output, message = run(f"{line} --out rows.csv")
    assert (code, output, message.count("\n"), list(tmp_path.iterdir())) == (2, "", 1, [])
    assert cause in message
