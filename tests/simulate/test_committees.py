"""Committee machines, against their definition written out in NumPy."""

import math
from itertools import product

import numpy as np
import pytest

import replica
from replica import InputError, Perceptron
from replica.cli.main import main
from replica.models.activations import ACTIVATIONS
from replica.simulate.committee import counting, factors
from replica.simulate.committee.machine import padded_rows
from replica.simulate.metropolis import sweep

VARIANCES = {"sign": 1, "relu": (1 - 1 / math.pi) / 2, "erf": 2 / math.pi * math.asin(2 / 3), "quadratic": 2}
SMALL = [
    (Perceptron(hidden=3), 9),
    (Perceptron(hidden=4, margin=-0.1), 8),  # tied units and tied votes
    (Perceptron(hidden=3, architecture="full", teacher=True), 9),
    (Perceptron(hidden=2, activation="relu", margin=0.4), 10),
    (Perceptron(hidden=2, activation="quadratic", architecture="full"), 10),
    (Perceptron(hidden=2, activation="erf", margin=0.3), 10),
]


def errors(patterns, weights):
    """Of each set of `weights`."""
    model, (units, size) = patterns.model, patterns.shape
    inputs = np.broadcast_to(patterns.inputs.reshape(patterns.m, -1, size), (patterns.m, units, size))
    fields = np.einsum("mki,...ki->...mk", inputs.astype(float), weights) / math.sqrt(size)
    c = np.ones(units) if model.activation in ("sign", "erf") else np.repeat([1, -1], units // 2)
    u = patterns.labels * (ACTIVATIONS[model.activation](fields) @ c) / math.sqrt(units * VARIANCES[model.activation])
    return (u < (model.margin or 1e-12)).sum(axis=-1)


@pytest.mark.parametrize(("model", "n"), SMALL)
def test_the_check_the_quick_count_and_enumeration_follow_the_definition(model, n):
    patterns = replica.random_patterns(model, n=n, alpha=0.3, rng=1)
    every = np.array([*product([-1, 1], repeat=n)]).reshape(-1, *patterns.shape)
    expected = errors(patterns, every)
    assert [patterns.errors(weights) for weights in every[::37]] == expected[::37].tolist()
    assert [patterns.quick_errors(weights.ravel().astype("f")) for weights in every] == expected.tolist()
    result = replica.solve(patterns, "exact", rng=1)
    assert (result.measures["solutions"], result.errors) == ((expected == 0).sum(), expected.min())
    assert patterns.teacher is None or patterns.errors(patterns.teacher) == 0


@pytest.mark.parametrize("algorithm", ["rbp", "fbp", "sa", "rsa", "rsgd"])
@pytest.mark.parametrize("model", [{"hidden": 3, "architecture": "full"}, {"hidden": 4, "activation": "relu"}], ids=str)
def test_each_algorithm_solves(model, algorithm):
    patterns = replica.random_patterns(Perceptron(**model, margin=0.1), n=67 * model["hidden"], alpha=0.25, rng=1)
    result = replica.solve(patterns, algorithm, rng=1)
    assert result.solved
    assert errors(patterns, result.weights) == 0


@pytest.mark.parametrize("model", [Perceptron(hidden=5, margin=0.5), Perceptron(hidden=4, activation="quadratic")])
def test_a_walker_keeps_count_of_its_errors_and_prices_a_flip(model):
    patterns = replica.random_patterns(model, n=7 * model.hidden, alpha=3, rng=1)
    walker = patterns.walker(np.random.default_rng(1), "errors")
    for i in np.random.default_rng(2).permutation(patterns.n):
        flipped = np.where(np.arange(patterns.n) == i, -walker.weights, walker.weights)
        change, allowance = patterns.errors(flipped) - patterns.errors(walker.weights), np.full(patterns.n, -1e9, "f")
        allowance[i] = change - 0.5
        assert sweep(walker, allowance, -1, 1.0) == -1
        allowance[i] = change + 0.5
        assert sweep(walker, allowance, -1, 1.0) == patterns.errors(flipped)


@pytest.mark.parametrize(
    ("activation", "units", "tolerance"), [("sign", 5, 0.003), ("erf", 3, 0.01), ("relu", 32, 0.05)]
)
def test_a_patterns_messages_are_the_derivatives_of_its_chance(activation, units, tolerance):
    layer = replica.random_patterns(Perceptron(hidden=units, activation=activation), n=401 * units, alpha=1e-3).layer
    signs, variances, m = np.outer(layer.signs, [1, -1, 1]).astype("f"), np.full(units, 250, "f"), 3
    omega, g, a = padded_rows(units, m), padded_rows(units, m), np.zeros(units, "f")
    omega[:, :m] = np.random.default_rng(1).normal(0, 12, (units, m))
    shift = 3 * (np.arange(units) == 1)[:, None]
    down, here, up = (counting.log_chances(layer, signs, omega[:, :m] + k * shift, variances) for k in (-1, 0, 1))
    if layer.quorum:
        factors.voting(signs, layer.quorum, 0.0, omega, variances, g, a)
    else:
        (counting.convolving if units < 5 else factors.adding)(layer, signs, omega, variances, g, a)
    assert g[1, :m] == pytest.approx((up - down) / 6, abs=3 * tolerance * float(abs(g).max()))
    assert a[1] == pytest.approx((2 * here - up - down).sum() / 9, abs=20 * tolerance * float(abs(a).max()))


@pytest.mark.parametrize(("activation", "units", "n"), [("sign", 3, 15), ("relu", 4, 20), ("tanh", 2, 18)])
def test_bp_agrees_with_enumeration(activation, units, n):
    model = Perceptron(hidden=units, activation=activation)
    runs = replica.experiment(model, algorithm="exact,bp", n=n, alpha=0.2, samples=3, rng=1)
    exact, bp = runs["entropy"].to_numpy().reshape(2, -1)
    assert abs(np.mean(bp - exact)) < 0.015


def test_bp_approaches_the_theory_on_a_tree_and_counts_nothing_on_a_full_machine():
    [row] = replica.compare_entropy(Perceptron(hidden=17), alpha=0.4, n=17 * 201, samples=4, rng=1).to_dict("records")
    assert row["entropy"] == pytest.approx(row["theory"], abs=0.003)
    full = replica.random_patterns(Perceptron(hidden=3, architecture="full"), n=303, alpha=0.1, rng=1)
    assert math.isnan(replica.solve(full, "bp", rng=1).measures["entropy"])


def test_one_unit_is_a_perceptron_and_a_function_is_its_name():
    def run(algorithm, **model):
        rng = np.random.default_rng(1)
        patterns = replica.Patterns.of(rng.choice([-1, 1], (100, 301)), rng.choice([-1, 1], 100), Perceptron(**model))
        return replica.solve(patterns, algorithm, rng=1).measures["entropy"]

    assert run("bp", hidden=1) == pytest.approx(run("bp"), abs=1e-4)
    assert run("bp", hidden=1, activation="tanh") == pytest.approx(run("bp"), abs=1e-3)
    assert run("bp", hidden=7, activation=np.tanh) == run("bp", hidden=7, activation="tanh")


def test_a_teacher_that_is_the_lone_solution_has_no_entropy():
    patterns = replica.random_patterns(Perceptron(hidden=3, teacher=True), n=303, alpha=5, rng=1)
    measures = replica.solve(patterns, "bp", rng=1).measures
    assert (measures["entropy"], measures["typical_generalization_error"]) == pytest.approx((0, 0), abs=2e-3)


def test_the_generalization_error_of_one_unit_is_its_angle():
    patterns = replica.random_patterns(Perceptron(hidden=1, teacher=True), n=201, alpha=0.1, rng=1)
    weights = patterns.teacher * np.where(np.arange(201) < 40, -1, 1)
    assert patterns.generalization_error(weights) == pytest.approx(math.acos(121 / 201) / math.pi, abs=0.008)


@pytest.mark.parametrize(("architecture", "size"), [("tree", 21), ("full", 63)])
def test_solve_writes_a_row_for_each_unit(architecture, size, tmp_path):
    table = np.random.default_rng(1).choice([-1, 1], (20, 64))
    np.savetxt(path := tmp_path / "patterns.txt", table, "%d")
    options = ["--labels", "last", "--hidden", "3", "--architecture", architecture, "--seed", "1"]
    assert main(["solve", str(path), *options, "--weights-out", str(tmp_path / "weights.txt")]) == 0
    weights = np.loadtxt(tmp_path / "weights.txt")
    assert weights.shape == (3, size)
    assert (table[:, -1] * np.sign((table[:, :-1].reshape(20, -1, size) * weights).sum(axis=2)).sum(axis=1) > 0).all()


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        ({"hidden": 5}, "could 10 or 15"),
        ({"hidden": 0}, "at least 1"),
        ({"hidden": 3, "activation": "relu"}, "must be even"),
        ({"hidden": 12, "activation": "quadratic"}, "same output"),
        ({"hidden": 3, "margin": 2}, "within ±1.732"),
        ({"hidden": 3, "weights": "-1,0,1"}, "±1 weights"),
        ({"hidden": 3, "prior": "1,2"}, "uniform prior"),
        ({"hidden": 3, "constraint": "symmetric", "margin": 1}, "half-space"),
        ({"hidden": 3, "teacher": True, "teacher_weights": "spherical"}, "like the student"),
        ({"activation": "relu"}, "number of hidden units"),
        ({"architecture": "full"}, "their number"),
    ],
)
def test_a_machine_without_meaning_is_refused(model, cause):
    with pytest.raises(InputError, match=cause):
        replica.experiment(Perceptron(**model), n=12, alpha=0.3)


def test_a_question_without_an_answer_is_refused():
    tree, full = Perceptron(hidden=3), Perceptron(hidden=3, architecture="full")
    twins = [Perceptron(hidden=3, activation=g) for g in (lambda x: x, lambda x: x**3)]
    for cause, question in {
        "infinitely many": lambda: replica.entropy(tree, alpha=0.3),
        "only on a tree": lambda: replica.compare_entropy(full, alpha=0.3, n=303),
        "threshold only": lambda: replica.compare_stabilities(tree, alpha=0.3, n=303),
        "takes no hidden units": lambda: replica.experiment(tree, algorithm="sbpi", n=9, alpha=0.3),
        "different names": lambda: replica.experiment(twins, n=9, alpha=0.3),
        "share 4 inputs": lambda: replica.Patterns.of(np.ones((2, 4)), model=tree),
    }.items():
        with pytest.raises(InputError, match=cause):
            question()
