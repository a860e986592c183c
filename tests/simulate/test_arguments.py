"""No part of an argument is ignored: it is honoured, or refused in one line that names it."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest

import replica as r
from replica.cli.main import main

PATTERNS, FORMULA = r.Patterns.of([[1, 1, -1]]), r.Formula.of([[1, 2]])
Y = np.arange(12) % 3
X = np.eye(3)[Y]
DATA, SMALL = (X, Y, X, Y), {"hidden": 3, "epochs": 1, "rng": 1}
GRID = {"n": 5, "alpha": 0.4}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.csv").write_text("1,-1,1\n1,1,-1\n")


def network():
    return r.Training(DATA, **SMALL).network


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: r.Patterns.of([[1]], model={}), "model: "),
        (lambda: r.Patterns.of([[1]], model=r.Perceptron(teacher=True)), "teacher: "),
        (lambda: r.Patterns.of([[1]], model=r.Perceptron(input_level=0.5, output_level=0.1)), "output_level: "),
        (lambda: r.Patterns.of([[1]], model=r.Perceptron(teacher=True, label_noise=0.1)), "label_noise: "),
        (lambda: r.Patterns.of(np.ma.masked_equal([[1, 0]], 0)), "the inputs have masked"),
        (lambda: r.random_patterns(0, **GRID), "model: "),
        (lambda: r.read_patterns(None), "path: "),
        (lambda: r.read_patterns("a.csv", labels=None), "labels: "),
        (lambda: r.solve(PATTERNS, ["sa"]), "algorithm: expected str"),
        (lambda: r.experiment(0, **GRID), "model: "),
        (lambda: r.experiment(n={5: 10}, alpha=0.4), "n: "),
        (lambda: r.experiment(n=b"5", alpha=0.4), "n: "),
        (lambda: r.experiment(n=5, alpha=[[0.4]]), "alpha: "),
        (lambda: r.experiment(algorithm={"sa": {"loss": "linear"}}, **GRID), "algorithm: "),
        (lambda: r.experiment(resume=True, **GRID), "resume: "),
        (lambda: r.experiment(scheduler=0, **GRID), "scheduler: "),
        (lambda: r.compare_entropy(False, **GRID), "model: "),
        (lambda: r.compare_local_entropy(distance={0.1: 1}, **GRID), "distance: "),
        (lambda: r.bp_profile(FORMULA, [1, 1], 0.1), "patterns: "),
        (lambda: r.bp_profile(PATTERNS, [1, 1, 1], []), "distance: "),
        (lambda: r.exact_profile(PATTERNS, [1, 1, 1 + 0j]), "the weights must be real"),
        (lambda: FORMULA.errors([1j, 1j]), "the weights must be real"),
        (lambda: r.Formula.of([{1: False, 2: True}]), "clauses: "),
        (lambda: r.Formula.of({(1, 2): 0.5}), "clauses: "),
        (lambda: r.read_dimacs(None), "path: "),
        (lambda: r.write_dimacs(PATTERNS, "a.cnf"), "formula: "),
        (lambda: r.write_dimacs(FORMULA, None), "path: "),
        (lambda: r.read_examples(None), "path: "),
        (lambda: r.read_examples(".", labelled="no"), "labelled: "),
        (lambda: r.load_network(None), "path: "),
        (lambda: r.Settings(exact_gradient="no"), "exact_gradient: "),
        (lambda: r.Settings(hidden={5: 2}), "hidden: "),
        (lambda: r.Settings(hidden={7, 5}), "hidden: "),
        (lambda: r.train(DATA, checkpoint="", **SMALL), "checkpoint: "),
        (lambda: r.train(DATA, resume=True, **SMALL), "resume: "),
        (lambda: r.train(DATA, replicas=r.Settings.replicas, **SMALL), "replicas: "),
        (lambda: network().errors((X, Y)), "examples: "),
        (lambda: network().flip_curve(r.Examples.of(X, Y), []), "flip: "),
    ],
)
def test_an_argument_that_cannot_be_honoured_is_refused(call, cause):
    with pytest.raises(r.InputError, match=f"^{cause}.{{,90}}$"):
        call()


@pytest.mark.parametrize(
    "line",
    [
        "solve a.csv --labels last --keep-best",
        "predict net.npz --data . --samples 5",
        "train --data . --replicas 3",
        "figures 4-sat --jobs 2",
        "figures entropy --recompute --data .",
    ],
)
def test_an_option_that_would_do_nothing_is_refused(line, capsys):
    words = line.split()
    assert main(words) == 2
    assert capsys.readouterr().err.startswith(f"replica: {[word for word in words if word[:2] == '--'][-1]}: ")


def test_a_finished_run_is_saved_in_the_new_checkpoint():
    done = r.train(DATA, checkpoint="old.npz", **SMALL)
    r.train(DATA, resume="old.npz", checkpoint="new.npz", **asdict(done.settings))
    assert np.array_equal(r.load_network("new.npz").weights.mean, done.network.weights.mean)


def test_a_column_of_labels_gives_the_same_error_rates():
    trained = r.train(DATA, hidden=(), epochs=20, rng=1).network
    assert trained.errors(r.Examples(X, Y[:, None])) == trained.errors(r.Examples.of(X, Y))
