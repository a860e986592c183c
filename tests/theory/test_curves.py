"""Whole curves from a cold start: their ends, their gaps, their statuses and their errors."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from pytest import approx

import replica
from replica import Perceptron


@pytest.mark.parametrize(
    ("alpha", "end", "last", "start", "first"),
    [
        (0.78, 5.82e-4, 0.002153, 3.44e-3, 0.001373),
        (0.80, 1.05e-4, 0.000645, 7.55e-3, -0.00645),
        (0.83, 2.8e-7, 3.6e-6, 0.0146, -0.0234),
    ],
)
def test_the_gap_opens_where_an_independent_calculation_has_it(alpha, end, last, start, first):
    slack = 0.02 if alpha == 0.83 else 0.005  # the rounding of the given ends
    distances = [end * (1 - slack), end * (1 + slack), start * 0.995, start * 1.005]
    table = replica.local_entropy(alpha=alpha, distance=distances)
    assert list(table.status) == ["ok", "no-solution", "no-solution", "ok" if first > 0 else "unphysical"]
    assert list(table.local_entropy[[0, 3]]) == [approx(last, rel=slack), approx(first, rel=0.005)]
    assert 0 < table.gamma[3] < 0.1


def test_the_exponent_diverges_towards_both_ends_of_the_curve():
    table = replica.local_entropy(alpha=0.6, distance=[0.01, 0.004, 0.15])
    assert list(table.m1) == approx([21, 93, 98], abs=0.5)
    assert table.bound[1] - table.local_entropy[1] == approx(7e-4, abs=5e-5)


def test_the_curve_saturates_at_the_bound_and_at_the_equilibrium_entropy():
    near = replica.local_entropy(alpha=0.2, distance=[0.01, 0.017])
    assert list(near.status) == ["saturated", "ok"]
    assert near.local_entropy[0] == approx(-0.01 * math.log(0.01) - 0.99 * math.log(0.99), abs=1e-12)
    assert near.bound[1] - near.local_entropy[1] == approx(1e-8, rel=0.2)
    far = replica.local_entropy(alpha=0.6, distance=[0.222, 0.224, 0.5])
    assert list(far.status) == ["ok", "saturated", "saturated"]
    assert list(far.local_entropy[1:]) == approx([replica.entropy(alpha=0.6).entropy[0]] * 2, abs=1e-10)


@pytest.mark.parametrize("alpha", [0.3, 0.77])
def test_the_default_curve_is_whole_and_rises(alpha):
    table = replica.local_entropy(alpha=alpha)
    assert len(table) == 100 and set(table.status) == {"ok", "saturated"}
    assert table.error.max() < 1e-8 and np.diff(table.local_entropy).min() > -1e-8


@pytest.mark.parametrize(
    "ask",
    [
        partial(replica.entropy, Perceptron(teacher=True), alpha=1.3, rsb=1),
        partial(replica.entropy, Perceptron(teacher=True), alpha=1.6, beta=3),
        partial(replica.entropy, Perceptron(input_level=0.3, output_level=0.1), alpha=1, beta=1),
        partial(replica.local_entropy, Perceptron("-1,0,2", 0.68), alpha=0.559, distance=0.02, y="auto", rsb=0),
        partial(replica.franz_parisi, alpha=0.5, distance=0, reference_margin=-0.5),
        partial(replica.stochastic, alpha=0.5, beta=2, norm=0.5, distance=0),
    ],
    ids=[
        "ground states that the teacher beats",
        "a warm state that the teacher beats",
        "an infinite bias",
        "more neighbours than solutions",
        "a reference that is no solution",
        "clipped weights that are no solution",
    ],
)
def test_an_answer_that_cannot_be_true_is_marked(ask):
    assert ask().status[0] in ("unphysical", "no-solution")


def test_the_slope_at_the_farthest_distance_is_not_finite():
    assert not math.isfinite(replica.local_entropy(alpha=0.5, distance=1).gamma[0])


@pytest.mark.parametrize(
    ("ask", "along", "points"),
    [
        (replica.entropy, "alpha", [0.1, 0.5, 0.8, 1.1]),
        (partial(replica.local_entropy, alpha=0.78), "distance", [1e-4, 1e-3, 0.01, 0.15]),
        (partial(replica.franz_parisi, alpha=0.6), "distance", [1e-3, 0.01, 0.1, 0.4]),
        (partial(replica.coupled, alpha=0.7, y=3), "distance", [1e-3, 0.01, 0.1, 0.2]),
    ],
    ids=["entropy", "local-entropy", "franz-parisi", "coupled"],
)
def test_a_row_does_not_depend_on_the_other_points_or_their_order(ask, along, points):
    forwards, backwards, alone = (ask(**{along: each}) for each in (points, points[::-1], points[2]))
    assert backwards[::-1].reset_index(drop=True)[forwards.columns].equals(forwards)
    assert alone.iloc[0].to_dict() == forwards.iloc[2].dropna().to_dict()


@pytest.mark.parametrize("seed", range(8))
def test_a_random_cold_start_succeeds_and_its_error_is_honest(seed):
    rng = np.random.default_rng(seed)
    levels = int(rng.integers(2, 12))
    alphabet = np.arange(levels) if seed % 2 else np.linspace(-1, 1, levels)
    model = Perceptron(alphabet, rng.uniform(-0.5, 1), input_level=0.1, output_level=rng.uniform(0.05, 0.5))
    strict = replace(model, margin=max(model.margin, 0))  # below 0, weights that are all 0 have no capacity
    alpha = rng.uniform(0.05, 1.2) * replica.threshold("capacity", strict).alpha[0]
    distance = 10 ** rng.uniform(-4, math.log10(0.45)) * np.ptp(alphabet) ** 2 / 4
    (row,), (tight,) = (
        replica.local_entropy(model, alpha=alpha, distance=distance, tolerance=tolerance).itertuples()
        for tolerance in (1e-8, 1e-11)
    )
    assert "failed" not in (row.status, tight.status)
    if row.status == "no-solution":
        assert tight.status == "no-solution"
    else:
        assert abs(row.local_entropy - tight.local_entropy) <= 10 * row.error + tight.error
        assert row.error < 1e-8 and row.local_entropy <= row.bound + 1e-8


def test_an_uneven_alphabet_can_touch_the_bound_and_leave_it_again():
    """Around d = 0.01 two reference weights tie. Further in the closest pair is best, and cannot be had everywhere."""
    model = Perceptron([-1.6, -0.5, -0.4, 1.5, 1.9, 2.6, 2.9], margin=0.58, input_level=0.2, output_level=0.13)
    table = replica.local_entropy(model, alpha=0.083, distance=[0.06, 0.008, 0.001])
    assert list(table.status) == ["ok", "saturated", "ok"]
    assert (table.bound - table.local_entropy)[2] > 0.01


def test_the_curve_is_continuous_where_a_reference_of_zeros_takes_over():
    table = replica.local_entropy(Perceptron([-1, 0, 1], margin=-0.3), alpha=0.3, distance=[0.0013, 0.0015, 0.004])
    deficit = table.bound - table.local_entropy
    assert list(table.note.str.contains("all its weights 0"))[1:] == [True, False]
    # Around zeros the stabilities are Gaussian with variance 4d, and independent.
    assert deficit[1] == approx(-0.3 * math.log(0.5 * math.erfc(-0.3 / math.sqrt(8 * 0.0015))), abs=1e-9)
