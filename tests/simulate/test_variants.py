"""Priors, noisy labels, other teachers, the losses, and constraints of several intervals."""

import math
from itertools import product

import numpy as np
import pandas as pd
import pytest

from replica import InputError, Patterns, Perceptron, bp_profile, exact_profile, experiment, random_patterns, solve
from replica.cli.main import main
from replica.models.shortfall import CONSTRAINTS, LOSSES
from replica.simulate.metropolis import sweep
from replica.simulate.perceptron.walkers import ENERGY

SPARSE, TILTED = Perceptron("-1,0,1", prior="1,8,1", margin=0.1), Perceptron(prior="1,4")
OUTSIDE, WAVE = Perceptron(margin=0.7, constraint="outside"), Perceptron(margin=1.7, constraint="square-wave")


def shortfalls(patterns, weights):
    u = patterns.labels * (weights @ patterns.inputs.T) / math.sqrt(patterns.n)
    return CONSTRAINTS[patterns.model.constraint](u, patterns.model.margin)


def everything(patterns):
    """Each configuration, its errors, and its Π p."""
    model = patterns.model
    p = np.array(model.prior or [1] * len(model.alphabet))
    levels = np.array(list(product(range(len(p)), repeat=patterns.n)))
    weights = np.array(model.alphabet)[levels]
    return weights, (shortfalls(patterns, weights) > 0).sum(axis=1), (p / p.mean())[levels].prod(axis=1)


@pytest.mark.parametrize(("model", "n"), [(SPARSE, 7), (TILTED, 11), (OUTSIDE, 11), (WAVE, 11)])
def test_enumeration_counts_with_the_prior(model, n):
    patterns = random_patterns(model, n=n, alpha=0.3, rng=1)
    weights, errors, p = everything(patterns)
    solutions, p = weights[errors == 0], p[errors == 0]
    result, chances = solve(patterns, "exact", rng=1), p / p.sum()
    assert result.measures == pytest.approx({"solutions": len(p), "entropy": -chances @ np.log(chances) / n})
    masses = pd.Series(p).groupby(np.mean((solutions - result.weights) ** 2, axis=1) / 4).sum()
    profile = pd.DataFrame(exact_profile(patterns, result.weights))
    assert list(profile["local_entropy"]) == pytest.approx(list(np.log(masses) / n))


def test_exact_draws_its_solution_with_the_prior():
    patterns = Patterns.of([[1, 1, 1]], model=TILTED)  # 1, 1, 1 weighs 64, and each of the other three 16
    drawn = [solve(patterns, "exact", rng=seed).weights.sum() == 3 for seed in range(500)]
    assert np.mean(drawn) == pytest.approx(4 / 7, abs=0.07)


@pytest.mark.parametrize(
    ("model", "n"), [(Perceptron("-1,0,1", prior="1,2,1", margin=-0.1), 12), (TILTED, 19), (OUTSIDE, 19), (WAVE, 19)]
)
def test_bp_counts_as_enumeration_does(model, n):
    runs = experiment(model, algorithm="bp,exact", n=n, alpha=0.16, samples=8, rng=1)
    entropies = runs.pivot(index="sample", columns="algorithm", values="entropy")
    assert (entropies["bp"] - entropies["exact"]).abs().mean(skipna=False) < 0.25 / n


def test_bp_local_entropy_counts_with_the_prior():
    patterns = random_patterns(TILTED, n=19, alpha=0.2, rng=1)
    weights = solve(patterns, "exact", rng=1).weights
    exact = pd.DataFrame(exact_profile(patterns, weights))
    tilted = np.exp(19 * (exact["local_entropy"] - exact["distance"]))
    distance = np.average(exact["distance"], weights=tilted)
    found = bp_profile(patterns, weights, distance)[0]["local_entropy"]
    assert found == pytest.approx(np.log(tilted.sum()) / 19 + distance, abs=0.25 / 19)


@pytest.mark.parametrize("algorithm", ["rbp", "sa"])
@pytest.mark.parametrize("model", [SPARSE, TILTED, OUTSIDE, WAVE, Perceptron("-1,0,1", 1.5, "square-wave")])
def test_the_general_solvers_take_them(model, algorithm):
    patterns = random_patterns(model, n=301, alpha=0.3, rng=1)
    weights = solve(patterns, algorithm, rng=1).weights
    assert shortfalls(patterns, weights).max() <= 0
    if model.prior:  # the favoured value is well above its uniform share
        assert np.mean(weights == model.alphabet[1]) > 1 / len(model.alphabet) + 0.1


def test_bp_converges_where_a_constraint_widens_the_fields():
    wave = Perceptron("0,1", 2, "square-wave", input_level=0.5, output_level=0.2)
    for model in (Perceptron(margin=1, constraint="outside"), wave):
        assert solve(random_patterns(model, n=501, alpha=0.2, rng=1), "bp", rng=1).measures["converged"]


@pytest.mark.parametrize("model", [SPARSE, TILTED, Perceptron("-1,0,1", 0.6, "outside", prior="1,3,2")])
def test_the_metropolis_sweep_samples_with_the_prior(model):
    patterns, rng = random_patterns(model, n=5, alpha=6, rng=7), np.random.default_rng(8)
    weights, errors, p = everything(patterns)
    assert errors.min() > 0  # a solution would stop the sweep
    walker, seen = patterns.walker(rng, "errors"), []
    for allowance in np.where(rng.random((8000, 5)) < 0.7, 5 * rng.standard_exponential((8000, 5)), -1e9):
        sweep(walker, allowance.astype(np.float32), 1, 5.0)
        seen.append(walker.weights == model.alphabet[1])
    expected = np.average(np.mean(weights == model.alphabet[1], axis=1), weights=p * np.exp(-errors / 5))
    assert np.mean(seen) == pytest.approx(expected, abs=0.015)


@pytest.mark.parametrize(("loss", "constraint"), list(product(LOSSES, CONSTRAINTS)))
def test_the_compiled_losses_are_the_shared_ones(loss, constraint):
    """The sums are whole numbers and the boundaries halfway between two, so that the lattice moves nothing."""
    model = Perceptron("-1,0,1", 0.55, constraint, sharpness=1.5)
    patterns = random_patterns(model, n=100, alpha=1, rng=1)
    walker = patterns.walker(np.random.default_rng(1), loss)
    v = shortfalls(patterns, walker.weights)
    if constraint == "square-wave":  # every other boundary is on the lattice, and so moves out by half a step
        sums = patterns.labels * (patterns.inputs @ walker.weights)
        low, high = patterns.smooth_intervals.T[:, :, None]
        v, unmoved = np.maximum(low - sums, sums - high).min(axis=0) / 10, v
        assert abs(v - unmoved).max() < 0.051
    if loss in ("linear", "quadratic"):
        v = np.where(v > 0, 10 * v + 0.5, 0)
    assert walker.reals[ENERGY] == pytest.approx(LOSSES[loss](v, 1.5).sum(), rel=0.02 if "wave" in constraint else 1e-5)


@pytest.mark.parametrize(
    ("algorithm", "options"), [("sa", {"loss": "quadratic"}), ("rsa", {"loss": "cross-entropy", "sharpness": 2})]
)
def test_the_models_loss_is_the_default(algorithm, options):
    def weights(model, **given):
        return list(solve(random_patterns(model, n=101, alpha=0.4, rng=1), algorithm, rng=1, **given).weights)

    assert weights(Perceptron(**options)) == weights(Perceptron(loss="errors"), **options) != weights(Perceptron())


def test_the_shell_gives_the_loss_to_the_algorithms_that_use_it(capsys):
    assert (
        main(
            ["simulate", "--algorithm", "rbp,sa", "--n", "31", "--alpha", "0.3", "--sharpness", "2", "--format", "csv"]
        )
        == 0
    )
    header, first, second = (line.split(",") for line in capsys.readouterr().out.splitlines())
    assert [row[header.index("sharpness")] for row in (first, second)] == ["", "2.0"]


def test_teachers_and_their_noise():
    def draw(**options):
        return random_patterns(Perceptron(teacher=True, **options), n=1000, alpha=2, rng=1)

    clean, noisy, real = draw(), draw(label_noise=0.2), draw(teacher_weights="spherical")
    assert np.array_equal(clean.inputs, noisy.inputs) and np.array_equal(clean.teacher, noisy.teacher)
    assert np.mean(clean.labels != noisy.labels) == pytest.approx(0.2, abs=0.03)
    assert np.array_equal(real.labels, np.sign(real.inputs @ real.teacher))
    assert (real.teacher.var(), np.mean(real.teacher**4)) == pytest.approx((1, 3), rel=0.2)
    assert np.mean(draw(weights="-1,0,1", prior="1,8,1").teacher == 0) == pytest.approx(0.8, abs=0.04)
    assert set(draw(prior="1,9", teacher_weights="-2,0,1", margin=1, constraint="symmetric").teacher) == {-2, 0, 1}
    assert np.array_equal(draw(prior="3,3").labels, clean.labels)


@pytest.mark.parametrize(
    ("model", "options", "cause"),
    [
        (TILTED, {"algorithm": "fbp"}, "needs a uniform prior"),
        (OUTSIDE, {"algorithm": "sbpi"}, "half-space"),
        (Perceptron(), {"algorithm": "rsa", "sharpness": 2}, "sharpness: .* linear"),
        (Perceptron(), {"algorithm": "sa", "sharpness": 0}, "sharpness: "),
        (Perceptron(), {"sharpness": 2}, "only sa and rsa"),
        (Perceptron(activation="relu"), {}, "activation: "),
        (Perceptron("0,1", 1, "outside", input_level=0.5), {}, "needs ±1 inputs"),
        (Perceptron(margin=1e-9, constraint="square-wave"), {}, "margin: .* at least 0.001"),
        (Perceptron("0,1", prior="1,1e-9", teacher=True), {}, "all 0"),
    ],
)
def test_refusals(model, options, cause):
    with pytest.raises(InputError, match=cause):
        experiment(model, n=11, alpha=0.3, **options)
