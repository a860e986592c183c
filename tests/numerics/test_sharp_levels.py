"""Levels that are narrow, or sharp, or all but Gaussian, against sums on dense grids and closed forms."""

import math

import numpy as np
import pytest
from pytest import approx
from scipy.special import log_ndtr, logsumexp, ndtr, softmax

from replica import Perceptron
from replica.models.model import Model
from replica.models.potentials.weights import WeightPotential
from replica.numerics.quadrature.recursion import average


def potential_of(values, stiffness):
    return WeightPotential(np.array([values, np.zeros(len(values))], dtype=float), stiffness)


def wall(V, exponent=1.0, beta=None):
    state = {"margin": 0.0, "beta": beta or 1.0}
    return Model(Perceptron(), soft=bool(beta)).potential(state, 0.0, V, exponent, 0)


def test_ten_values_that_tie_at_one_field():
    values, m, gap, outer = np.arange(10.0), 4.0, 4.0, 0.044
    found = average(potential_of(values, m * gap + 0.01), [outer, gap], [0.0, m], 0.0, 0)
    h, t = np.linspace(-2, 2, 1601), np.linspace(-25, 170, 3901)
    f = logsumexp(np.outer(t, values) - (m * gap + 0.01) * values**2 / 2, axis=1)
    level = logsumexp(m * f - (t - h[:, None]) ** 2 / (2 * gap), axis=1) + math.log(0.05 / math.sqrt(2 * math.pi * gap))
    assert found.value == approx(softmax(-(h**2) / (2 * outer)) @ level / m, abs=1e-10)


@pytest.mark.parametrize("field", [-0.4, -0.27, -0.25, -0.22, 0.0])
def test_a_narrow_level_finds_its_peak_next_to_the_largest_curvature(field):
    values, m, gap = np.array([-1.9, -1.8, -1, 1, 1.3, 1.7, 1.8, 2.1]), 2e5, 1.5e-6
    centres = np.array(
        [[-30.0, field, 30.0], np.zeros(3), np.full(3, 1 / 3)]
    )  # the far ones add next to nothing, but widen the sample
    found = average(potential_of(values, 1.2), [0.0, gap], [0.0, m], 0.0, 0, centres)
    t = np.linspace(-1.2, 1.2, 6001)
    exponents = np.outer(t, values) - 0.6 * values**2
    law = softmax(m * logsumexp(exponents, axis=1) - (t - field) ** 2 / (2 * gap))
    slopes = softmax(exponents, axis=1) @ values
    assert 3 * found.dq[1] == approx(law @ (slopes - law @ slopes) ** 2, rel=1e-6, abs=0)


def test_a_likelihood_that_a_large_delta_compresses():
    V, delta, likelihood = 1.2e-4, 4.8e-3, (1.0, 0.0, 0.07, 0.0)
    found = average(wall(V), [1.1], [0.0], delta, 0, likelihood=likelihood)
    t = np.linspace(-0.1, 0.2, 300_001)
    f = log_ndtr(t / math.sqrt(V))
    slope = np.exp(-t * t / (2 * V) - f) / math.sqrt(2 * math.pi * V)
    h = t - delta * slope
    weight = np.gradient(h) * np.exp(-h * h / 2.2) / math.sqrt(2.2 * math.pi) * ndtr(h / 0.07)
    assert found.value == approx(weight @ (f - delta * slope**2 / 2), rel=1e-6)


def test_under_a_large_exponent_a_high_step_is_a_wall():
    soft, hard = (average(wall(4e-5, 4e4, beta), [3.4, 0.64], [0.0, 4e4], 0.0, 0) for beta in (30.0, None))
    assert (soft.curvature, soft.dq[1]) == approx((hard.curvature, hard.dq[1]), rel=1e-8, abs=0)


def test_the_divergence_of_a_nearly_gaussian_level_keeps_its_digits():
    m, gap = 1e3, 1e-11
    found = average(potential_of([-1, 1], 0.0), [0.5, gap], [0.0, m], 0.0, 0)
    assert found.divergences[1] == approx((m * gap) ** 2 * found.within_squared / 4, rel=1e-5, abs=0)
