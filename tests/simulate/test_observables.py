"""The stabilities and the local energy: against their definitions, and against the theory."""

import numpy as np
import pytest
from scipy import stats

import replica
from replica import InputError, Perceptron
from replica.simulate.observables import LocalEnergy, Stabilities, cut_gaussians

SPARSE = Perceptron("-1,0,1", prior="1,8,1", input_level=0.5, output_level=0.3, teacher=True)
NOISY = Perceptron(teacher=True, label_noise=0.1)


@pytest.mark.parametrize("model", [SPARSE, NOISY])
def test_bp_agrees_with_the_theory(model):
    grid = {"n": 4001, "alpha": 0.6, "samples": 8, "rng": 1, "algorithm": "bp"}
    counted = replica.compare_entropy(model, **grid)
    for table, column, theory, precision in [
        (counted, "entropy", "theory", 0.003),
        (counted, "generalization_error", "generalization_error_theory", 0.002),
        (replica.compare_stabilities(model, bins=[0, 0.2, 0.5, 1, 2], **grid), "density", "theory", 0.02),
        (replica.compare_local_energy(model, distance=[0.02], **grid), "errors", "theory", 0.002),
    ]:
        assert (table["counted"] == 8).all()
        assert (abs(table[column] - table[theory]) < 3.5 * table[f"{column}_error"]).all()
        assert (table[f"{column}_error"] < precision).all()


def test_the_theory_is_averaged_over_each_bin_and_across_the_constraints_steps():
    model, edges = Perceptron(margin=0.7, constraint="outside", loss="linear"), np.array([-30, -1, 0.9, 30])
    table = replica.compare_stabilities(model, alpha=0.1, n=50, bins=edges, samples=1, rng=1)
    tails = stats.norm.sf([1, 0.7, 0.9]) / (2 * stats.norm.sf(0.7))  # with no overlap, it is a cut Gaussian
    assert list(table["theory"] * np.diff(edges)) == pytest.approx([tails[0], 1 - tails[0] - tails[2], tails[2]])


def test_a_solution_is_measured_by_the_definitions():
    model = Perceptron("0,1,2", input_level=0.3, output_level=0.2, margin=0.2)
    patterns, rng = replica.random_patterns(model, n=400, alpha=0.6, rng=1), np.random.default_rng(1)
    result = replica.solve(patterns, rng=1)
    w, scale = result.weights, patterns.labels / (20 * patterns.spread)
    u = scale * (patterns.inputs @ w - 400 * result.measures["threshold"])
    edges = np.linspace(0, 8, 801)
    density = np.array([row["density"] for row in Stabilities(tuple(edges))(patterns, result)])
    assert [density.sum() / 100, density @ (edges[1:] - 0.005) / 100] == pytest.approx([1, u.mean()], abs=1e-3)
    changes = -2 * w * (rng.random((500, 400)) < 0.1)
    errors = np.mean(u + scale * (changes @ (patterns.inputs - 0.3).T) < 0.2)
    measured = [row["local_energy"] for row in LocalEnergy((0, 0.1 * np.mean(w**2), 4))(patterns, result)]
    assert measured == pytest.approx([0, errors, np.nan], abs=0.012, nan_ok=True)


def test_the_lattice_of_sums_leaves_no_pattern_in_a_histogram():
    """Sums are 0.2 apart here, so that of bins 0.15 wide every fourth would be empty."""
    grid = {"n": 101, "alpha": 0.1, "samples": 150, "rng": 1}
    table = replica.compare_stabilities(algorithm="sa", loss="errors", bins=np.linspace(0, 0.9, 7), **grid)
    assert table["density"].min() > 0.4


def test_cut_gaussians_far_in_a_tail_and_on_several_intervals():
    rng = np.random.default_rng(1)
    far = cut_gaussians(np.full(300, -40.0), 2.0, np.array([[0, 1e15]]), rng)
    assert far.mean() == pytest.approx(stats.truncnorm(20, np.inf, -40, 2).mean(), rel=0.05)
    both = cut_gaussians(np.full(300, 0.5), 1.0, np.array([[-1e15, -1], [1, 1e15]]), rng)
    assert abs(both).min() >= 1
    assert np.mean(both > 0) == pytest.approx(stats.norm.sf(0.5) / stats.norm.sf([0.5, 1.5]).sum(), abs=0.015)


@pytest.mark.parametrize(
    ("function", "options", "cause"),
    [
        (replica.compare_stabilities, {"bins": 20}, "bins: give their edges"),
        (replica.compare_stabilities, {"bins": [1, 0]}, "bins: "),
        (replica.compare_stabilities, {"radius": [0.1, 0.2]}, "radius: "),
        (replica.compare_local_energy, {"distance": 1.5}, "distance: "),
        (replica.compare_local_energy, {"radius": -1}, "radius: "),
    ],
)
def test_refusals(function, options, cause):
    with pytest.raises(InputError, match=cause):
        function(alpha=0.3, n=11, **options)
