"""What the simulator measures, against enumeration and against the theory."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

from replica import Perceptron
from replica.cli.main import main
from replica.simulate.comparisons import compare_entropy, compare_local_entropy, compare_threshold
from replica.simulate.experiments import experiment
from replica.simulate.perceptron.ensemble import random_patterns
from replica.simulate.profiles import bp_profile, exact_profile
from replica.simulate.solving import solve
from replica.simulate.statistics import binomial_interval, crossing

FIVE_LEVELS = Perceptron("0,1,2,3,4", input_level=0.1, output_level=0.1)


@pytest.mark.parametrize(
    ("model", "alpha", "samples", "precision"),
    [(Perceptron(), 0.5, 16, 0.002), (Perceptron(teacher=True), 1, 16, 0.003), (FIVE_LEVELS, 1.2, 48, 0.01)],
)
def test_bp_entropy_matches_the_theory(model, alpha, samples, precision):
    row = compare_entropy(model, n=4001, alpha=alpha, samples=samples, rng=1).iloc[0]
    assert (row["algorithm"], row["counted"]) == ("bp", samples)
    assert abs(row["entropy"] - row["theory"]) < 3 * row["entropy_error"] < 3 * precision
    if model.teacher:
        assert (
            abs(row["generalization_error"] - row["generalization_error_theory"])
            < 3 * row["generalization_error_error"]
            < 0.01
        )


def test_bp_finds_a_lone_teacher_and_gives_no_entropy_to_a_contradiction():
    alone = solve(random_patterns(Perceptron(teacher=True), n=501, alpha=2, rng=1), "bp", rng=1)
    assert alone.solved
    assert alone.measures["generalization_error"] == 0
    assert alone.measures["entropy"] == pytest.approx(0, abs=1e-6)
    assert np.isnan(solve(random_patterns(Perceptron("1,2"), n=200, alpha=0.3, rng=1), "bp", rng=1).measures["entropy"])


@pytest.mark.parametrize(
    ("model", "n", "alpha"), [(Perceptron(), 21, 0.3), (Perceptron("-1,0,1", margin=0.1), 13, 0.3)]
)
@pytest.mark.parametrize("gamma", [0.2, 0.6])
def test_bp_local_entropy_matches_enumeration(model, n, alpha, gamma):
    """Both weigh the solutions by exp(−2γNd). A count at one distance would differ from that by (ln N)/2N."""
    gaps = []
    for seed in range(8):
        patterns = random_patterns(model, n=n, alpha=alpha, rng=seed)
        weights = solve(patterns, rng=seed).weights
        exact = pd.DataFrame(exact_profile(patterns, weights))
        tilted = exact["solutions"] * np.exp(-2 * gamma * n * exact["distance"])
        distance = np.average(exact["distance"], weights=tilted)
        entropy = np.log(tilted.sum()) / n + 2 * gamma * distance
        gaps.append(bp_profile(patterns, weights, distance)[0]["local_entropy"] - entropy)
    assert np.abs(gaps).mean() < 0.2 / n


def test_algorithms_find_solutions_in_dense_regions():
    table = compare_local_entropy(algorithm="rbp,fbp,sa", alpha=0.6, distance=[0.01, 0.05], samples=4, rng=2)
    assert (table["counted"] == 4).all()
    assert (table["local_entropy"] > table["franz_parisi"] + 0.03).all()
    assert (table["local_entropy"] < table["large_deviation"]).all()
    assert (table["large_deviation"] < table["bound"]).all()


def test_found_solutions_generalize_better_than_typical_ones():
    runs = experiment(Perceptron(teacher=True), algorithm="bp,rbp,fbp,sa,sbpi", n=1001, alpha=0.8, samples=12, rng=3)
    typical = runs.query("algorithm == 'bp'")["typical_generalization_error"].to_numpy()
    for _, rows in runs.query("algorithm != 'bp'").groupby("algorithm"):
        gain = typical - rows["generalization_error"]
        assert rows["solved"].all()
        assert gain.mean() > 3 * gain.sem()


def test_the_threshold_lies_below_the_theorys_lines():
    table = compare_threshold(n=401, alpha=np.linspace(0.6, 0.9, 7), samples=12, effort=0.05, rng=4)
    row = table.iloc[0]
    assert (row["success"], table["success"].iloc[-1]) == (1, 0)
    assert 0.68 < row["threshold_low"] < row["threshold"] < row["threshold_high"] < row["capacity"]
    assert (row["dense"], row["capacity"]) == pytest.approx((0.7737495, 0.8330786), abs=1e-6)


def test_intervals_cover_the_truth():
    assert binomial_interval(3, 20) == pytest.approx(tuple(stats.binomtest(3, 20).proportion_ci()))
    alpha, rng = np.linspace(0.6, 0.8, 5), np.random.default_rng(5)
    fits = np.array([crossing(alpha, rng.binomial(20, expit((0.71 - alpha) / 0.02)), [20] * 5) for _ in range(40)])
    assert np.sum((fits[:, 1] < 0.71) & (fits[:, 2] > 0.71)) >= 35
    assert np.median(fits[:, 2] - fits[:, 1]) < 0.03
    centre, low, high = crossing(alpha, [20, 20, 0, 0, 0], [20] * 5)  # a jump: anywhere between the two points
    assert (centre, low, high) == pytest.approx((0.675, 0.65, 0.7), abs=1e-3)
    assert np.isnan(crossing(alpha, [20, 20, 19, 18, 15], [20] * 5)).all()


@pytest.mark.parametrize(
    "line",
    [
        "entropy --teacher --n 11,201 --alpha 0.3,0.6",
        "local-entropy --n 201 --alpha 0.4 --distance 0.05,0.1",
        "stabilities --algorithm bp,rbp --n 101 --alpha 0.4 --bins 0:2:3",
        "local-energy --algorithm bp,sa --loss quadratic --n 101 --alpha 0.4 --distance 0.05 --radius 0.02",
        "threshold --problem sat --k 3 --algorithm sa,fbp --n 100 --alpha 3,6 --effort 0.02",
    ],
)
def test_each_comparison_gives_a_table_and_a_plot_and_resumes(line, tmp_path):
    out, plot = tmp_path / "table.csv", tmp_path / "plot.png"
    arguments = ["compare", *line.split(), "--samples", "3", "--out", str(out)]
    assert main([*arguments, "--plot", str(plot)]) == 0
    first = out.read_text()
    assert (pd.read_csv(out)["samples"] == 3).all()
    assert plot.stat().st_size > 5000
    assert (main(arguments), out.read_text()) == (0, first)
