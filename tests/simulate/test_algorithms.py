"""Every algorithm on every kind of model that it takes."""

import numpy as np
import pytest

from replica import InputError, Perceptron
from replica.simulate.metropolis import sweep
from replica.simulate.perceptron.ensemble import random_patterns
from replica.simulate.solving import ALGORITHMS, solve

SOLVERS = [name for name in ALGORITHMS if name not in ("bp", "exact")]
MODELS = [
    (Perceptron("0,1"), 0.4),
    (Perceptron("-1,0,1"), 0.8),
    (Perceptron("-0.3,0.1,0.2", margin=0.05), 0.4),
    (Perceptron(margin=-0.5), 1.2),
    (Perceptron(margin=1, constraint="symmetric"), 0.6),
    (Perceptron("0,1,2,3,4", input_level=0.1, output_level=0.1), 1.1),
    (Perceptron("0,1,2,3,4", input_level=0.1, output_level=0.1, mean_weight=1.5, margin=0.2), 0.8),
    (Perceptron("0,1", input_level=0.5, teacher=True), 0.5),
]


@pytest.mark.parametrize("algorithm", SOLVERS)
@pytest.mark.parametrize(("n", "alpha", "margin"), [(1001, 0.6, 0), (400, 0.45, 0), (301, 0.2, 0.5), (3, 0.3, 0)])
def test_solves_with_its_defaults(algorithm, n, alpha, margin):
    patterns = random_patterns(Perceptron(margin=margin), n=n, alpha=alpha, rng=1)
    result = solve(patterns, algorithm, rng=2)
    stabilities = patterns.labels * (patterns.inputs @ result.weights) / np.sqrt(n)
    assert result.solved
    assert set(result.weights) <= {-1, 1}
    assert stabilities.min() > margin
    assert np.array_equal(result.weights, solve(patterns, algorithm, rng=2).weights)


@pytest.mark.parametrize("algorithm", ["rbp", "sa"])
@pytest.mark.parametrize(("model", "alpha"), MODELS)
def test_solves_other_models(algorithm, model, alpha):
    patterns = random_patterns(model, n=400, alpha=alpha, rng=3)
    result = solve(patterns, algorithm, rng=4)
    fields = patterns.inputs @ result.weights - 400 * result.measures.get("threshold", 0)
    stabilities = patterns.labels * fields / (20 * patterns.spread)
    assert result.solved
    if model.constraint == "symmetric":
        assert abs(stabilities).max() <= model.margin
    else:
        assert stabilities.min() >= model.margin - 1e-12 if model.margin else stabilities.min() > 0


@pytest.mark.parametrize("algorithm", [*SOLVERS, "bp"])
def test_gives_up_within_its_effort(algorithm):
    patterns = random_patterns(n=101, alpha=3, rng=5)
    result = solve(patterns, algorithm, effort=0.02, rng=6)
    assert not result.solved
    assert result.errors == np.sum(patterns.labels * (patterns.inputs @ result.weights) <= 0)
    assert 0 < result.iterations <= 0.02 * patterns.schedule(algorithm).budget


@pytest.mark.parametrize(
    "model", [Perceptron(), Perceptron("-1,0,1"), Perceptron("0,1", input_level=0.5, mean_weight=0.5)]
)
def test_the_metropolis_sweep_samples_boltzmanns_distribution(model):
    patterns, rng = random_patterns(model, n=5, alpha=4, rng=7), np.random.default_rng(8)
    every = np.stack(np.meshgrid(*[model.alphabet] * 5), axis=-1).reshape(-1, 5)
    energies = np.array([patterns.errors(weights) for weights in every])
    assert energies.min() > 0  # a solution would stop the sweep
    walker, seen = patterns.walker(rng, "errors"), [patterns.m]
    for _ in range(20_000):
        # Sites are passed over at random, since sweeps in a fixed order can cycle among free flips.
        allowance = np.where(rng.random(5) < 0.7, rng.standard_exponential(5) / 0.5, -1e9).astype(np.float32)
        seen.append(sweep(walker, allowance, seen[-1], 2.0))
    assert seen[-1] == patterns.errors(walker.weights)
    assert np.mean(seen[100:]) == pytest.approx(np.average(energies, weights=np.exp(-0.5 * energies)), abs=0.07)


def test_edmc_solves_what_annealing_the_error_count_cannot():
    patterns = random_patterns(n=1601, alpha=0.3, rng=9)
    assert solve(patterns, "edmc", effort=0.05, rng=1).solved
    assert solve(patterns, "sa", loss="errors", rng=1).errors > 5


def test_fbp_reports_a_local_entropy_below_the_count_of_all_configurations():
    measures = solve(random_patterns(n=1001, alpha=0.6, rng=1), "fbp", rng=1).measures
    d = measures["distance"]
    assert 0 < measures["local_entropy"] < -d * np.log(d) - (1 - d) * np.log1p(-d)


@pytest.mark.parametrize(
    ("model", "options", "cause"),
    [
        (Perceptron("0,1"), {"algorithm": "fbp"}, "needs ±1 weights"),
        (Perceptron(input_level=0.2), {"algorithm": "sbpi"}, "needs ±1 inputs"),
        (Perceptron(margin=1, constraint="symmetric"), {"algorithm": "rsgd"}, "half-space"),
        (Perceptron(), {"algorithm": "exact"}, r"2\^101"),
        (Perceptron(), {"algorithm": "magic"}, "not one of"),
        (Perceptron(), {"loss": "linear"}, "only sa and rsa"),
        (Perceptron(), {"effort": 0}, "above 0"),
    ],
)
def test_refusals(model, options, cause):
    with pytest.raises(InputError, match=cause):
        solve(random_patterns(model, n=101, alpha=0.3, rng=0), **options)
