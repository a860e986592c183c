"""A reference that is a solution: its two terms against sums on dense grids, and curves that are hard to follow."""

import math
from functools import partial

import numpy as np
import pytest
from pytest import approx
from scipy.special import log_ndtr, logsumexp, softmax

import replica
from replica import Perceptron
from replica.models.model import Model
from replica.models.potentials.moments import Moments, Outer
from replica.models.potentials.paired_patterns import Likelihood, pattern_moments
from replica.models.potentials.paired_weights import weight_moments
from replica.models.potentials.weights import WeightPotential

around_solution = partial(replica.local_entropy, reference="solution")


def grid(size, end=8.0):
    z = np.linspace(-end, end, size)
    return z, softmax(-z * z / 2)


def second_moments(shares, law, a, w):
    """Of a and w, under a law along the last axis, for outer fields with these shares."""
    a1, w1, a2, aw, w2 = ((law * x).sum(axis=-1) for x in (a, w, a * a, a * w, w * w))
    return [(shares * x).sum() for x in (a1, w1, a1 * a1, a1 * w1, w1 * w1, a2 - a1 * a1, aw - a1 * w1, w2 - w1 * w1)]


def wall(field, variance):
    value = log_ndtr(field / math.sqrt(variance))
    return value, np.exp(-field * field / (2 * variance) - value) / math.sqrt(2 * math.pi * variance)


@pytest.mark.parametrize("seed", range(4))
def test_the_energetic_term(seed):
    q0, stray, gap, Vr, V, tracking, slope, y = np.random.default_rng(seed).uniform(
        (0.2, 0.01, 0.05, 0.05, 0.2, 0.5, -1.5, 0), (0.5, 0.1, 0.2, 0.2, 0.5, 1.2, 1.5, 6)
    )
    (along, p), (across, q), (z, _) = grid(81), grid(41), grid(601, 25.0)
    h = math.sqrt(q0) * along[:, None, None]
    own, a = wall(tracking * h + math.sqrt(stray) * across[:, None] + slope * math.sqrt(gap) * z, Vr)
    value, w = wall(h + math.sqrt(gap) * z, V)
    law, shares = softmax(own + y * value - z * z / 2, axis=-1), np.outer(p, q)
    potentials = (Model(Perceptron()).potential({"margin": 0.0, "beta": 1.0}, 0.0, v, 6.0, 0) for v in (Vr, V))
    found = Moments(
        *pattern_moments(
            *potentials, Outer(q0, tracking, stray), slope, gap, y, Likelihood(0.0, 0.0, math.inf, 1.0), 0
        )[:-1]
    )
    assert found[:8] == approx(second_moments(shares, law, a, w), rel=1e-8)
    assert found.value == approx((shares * (law * value).sum(axis=-1)).sum(), rel=1e-8)


def test_the_energetic_term_where_the_wall_of_the_reference_runs_into_a_kink():
    model, state = Model(Perceptron(range(6)), soft=True), {"margin": 0.96, "beta": 17.0}
    potentials = model.potential(state, 0.0, 5e-4, 1.0, 0), model.potential(state, 0.0, 1.4, 3600.0, 0)
    fields = Outer(6.3, 1.0, 0.044), 2.6, 2.4e-4, 3600.0, Likelihood(0.0, 0.0, math.inf, 1.0)
    first, fine = (pattern_moments(*potentials, *fields, rule) for rule in (0, 2))
    assert first[2:8] == approx(fine[2:8], rel=1e-7)


@pytest.mark.parametrize(
    ("y", "shift", "tracking", "noise", "stiffness"),
    [(0.0, 1.0, 1.2, 0.1, 0.5), (20.0, 0.3, 0.5, 0.3, 3.0), (5.0, 0.4, 2.0, 12.0, 2.0), (60.0, -0.1, 3.0, 0.05, -3.0)],
    ids=["typical", "sharp along", "sharp across", "a rival comes back"],
)
def test_the_entropic_term(y, shift, tracking, noise, stiffness):
    r, gap, deviation = np.array([-1.0, 0.0, 1.0]), 0.01, 0.6
    (along, p), (across, q), (z, g) = grid(1201), grid(1201 if noise > 1 else 21), grid(81, 16.0)
    energies = (deviation * along[:, None, None] + shift * r[:, None] + math.sqrt(gap) * z)[..., None] * r - r * r / 2
    w, exponent = softmax(energies, axis=-1) @ r, y * logsumexp(energies, axis=-1) + np.log(g)
    inner = softmax(exponent, axis=-1)
    mean, square = ((inner * w**power).sum(axis=-1)[:, None] for power in (1, 2))
    field = (tracking * deviation * along[:, None] + noise * across)[..., None]
    law = softmax(field * r - stiffness * r * r / 2 + logsumexp(exponent, axis=-1)[:, None], axis=-1)
    expected = second_moments(np.outer(p, q), law, r, mean)
    expected[-1] += p @ (law * (square - mean * mean)).sum(axis=-1) @ q
    references = np.array([r, r, shift * r, -stiffness * r * r / 2, 0 * r])
    potential, outer = WeightPotential(np.array([r, 0 * r]), 1.0), Outer(deviation**2, tracking, noise**2)
    found = weight_moments(potential, references, np.array([[0.0], [0.0], [0.0], [1.0]]), outer, gap, y, 2.0, 0)
    assert found[:8] == approx(expected, abs=1e-8)


@pytest.mark.parametrize("alpha", [0.05, 0.2])
def test_with_few_patterns_the_curve_is_whole_though_y_is_in_the_millions(alpha):
    table = around_solution(alpha=alpha)
    assert (
        set(table.status) == {"ok", "saturated"}
        and table.error.max() < 1e-8
        and table.y[table.status == "ok"].max() > 1e6
    )
    assert (np.diff(table.local_entropy) > -1e-8).all()
    free = replica.local_entropy(alpha=alpha, distance=table.distance, y="auto", rsb=0)
    assert (table.local_entropy < free.local_entropy + 1e-7).all()


@pytest.mark.parametrize(
    ("model", "keywords", "distance"),
    [
        (Perceptron(np.linspace(-1, 1, 7), margin=0.33), {"alpha": 0.1}, 0.06),
        (Perceptron(range(5), input_level=0.1, output_level=0.1), {"alpha": 1.5}, 2e-5),
        (Perceptron(range(11), margin=0.97), {"alpha": 0.51}, 10.5),
        (Perceptron(teacher=True), {"alpha": 1.479, "y": 0}, 0.04),
        (Perceptron("0,1,2", input_level=0.2, output_level=0.23, teacher=True), {"alpha": 3.831, "y": 0}, 0.0015),
    ],
    ids=["frozen reference", "tiny distance", "repelled", "near the spinodal", "singular covariance"],
)
def test_a_hard_point_has_the_slope_that_its_gamma_says(model, keywords, distance):
    table = around_solution(model, **keywords, distance=distance * np.array([1 - 1e-3, 1, 1 + 1e-3]))
    assert table.error.max() < 1e-8
    slope = (table.local_entropy[2] - table.local_entropy[0]) / (2e-3 * distance)
    assert slope == approx(2 * table.gamma[1], rel=1e-3, abs=1e-5)


def test_a_cold_reference_among_many_solutions_is_nearly_a_hard_one():
    model, point = Perceptron("1.8,2.8", margin=-0.34), {"alpha": 0.02, "y": 10, "distance": 0.05}
    cold, hard = (around_solution(model, beta=beta, **point).local_entropy[0] for beta in (300, None))
    assert hard < cold + 1e-8 < hard + 1e-6


def test_a_reference_that_freezes_into_zeros_is_the_free_one():
    model, point = Perceptron("-1,0,1", margin=0.709, constraint="symmetric"), {"alpha": 1.926, "distance": 0.04}
    own, free = around_solution(model, **point), replica.local_entropy(model, **point)
    assert own.reference_Q[0] < 1e-6 and abs(own.local_entropy[0] - free.local_entropy[0]) < own.error[0] < 1e-8


@pytest.mark.parametrize(
    ("model", "alpha", "distance"),
    [
        (Perceptron("-1.8,-1.7,-1.3,-1,-0.6,0.1,0.3,0.6,0.9,2.1,2.6", 1.113, "symmetric"), 1.68685, 0.0612),
        (Perceptron("-2,-1.8,-1.4,0,0.9,2.7,2.8", -0.119), 0.67352, 0.00356),
    ],
    ids=["q0 has passed through 0", "y has diverged at a tie"],
)
def test_past_a_singular_place_the_slope_is_twice_gamma(model, alpha, distance):
    table = around_solution(model, alpha=alpha, distance=distance * np.array([0.999, 1, 1.001]))
    assert set(table.status) == {"ok"} and table.error.max() < 1e-8
    assert (table.local_entropy[2] - table.local_entropy[0]) / (0.002 * distance) == approx(2 * table.gamma[1], 1e-3)


@pytest.mark.parametrize(
    ("model", "alpha", "distance"),
    [
        (Perceptron("-1.9,-1.8,0,1.9", input_level=0.2, output_level=0.308, teacher=True), 2.8625954620668015, 0.05),
        (Perceptron("-1.9,-1.6,-1.4,-1,-0.1,0.9,1,1.5,2.4,2.8", 0.915, "symmetric"), 1.7434177, 0.28),
    ],
    ids=["a singular covariance", "all but unstable"],
)
def test_a_start_that_newton_misses_is_still_found(model, alpha, distance):
    row = replica.franz_parisi(model, alpha=alpha, distance=distance).iloc[0]
    assert row.external_entropy == approx(replica.entropy(model, alpha=alpha).entropy[0], abs=1e-8)


def test_a_y_out_of_reach_leaves_a_value_within_its_error():
    """So few patterns can all be put in the middle of their window, by a free reference and by a solution alike."""
    model, point = Perceptron(margin=0.7, constraint="symmetric"), {"alpha": 0.03, "distance": 0.1}
    row, free = around_solution(model, **point).iloc[0], replica.local_entropy(model, **point).iloc[0]
    assert row.status == "ok" and "stops short" in row.note and row.external_entropy > 0.1
    assert abs(row.local_entropy - free.local_entropy) < row.error < 1e-6
