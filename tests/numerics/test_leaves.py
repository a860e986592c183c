"""Every moment of every potential against a derivative of its potential, and the potentials against mpmath."""

import math

import mpmath
import numpy as np
import pytest
from pytest import approx

from replica import Constraint, Loss
from replica.models.losses import named_loss
from replica.models.potentials.patterns import pattern_potential
from replica.models.potentials.proximal import proximal_pattern
from replica.models.potentials.weights import WeightPotential, best_references
from replica.numerics.quadrature.recursion import average

LEVELS = np.array([[-1.0, 0.0, 0.5, 2.0], [0.0] * 4])
HINGE = Loss(lambda u: np.minimum(u, 0) ** 2 - np.minimum(u, 0), [0])
TWO_WINDOWS = Constraint(lambda u: (abs(u) > 0.5) & (abs(u) < 2), [-2, -0.5, 0.5, 2])
FIELDS = [-6.0, -0.9, 0.13, 1.7]


def pattern(constraint, soft=False, variance=0.3, beta=1.5):
    return pattern_potential(constraint.pieces(100.0, soft), 1.0, 0.0, beta, variance, 1.0, 1)


LEAVES = {
    "half-space": lambda: pattern(named_loss("half-space")),
    "soft half-space": lambda: pattern(named_loss("half-space"), soft=True),
    "soft window": lambda: pattern(named_loss("symmetric"), soft=True),
    "two windows": lambda: pattern(TWO_WINDOWS),
    "hinge": lambda: pattern(HINGE),
    "jammed": lambda: proximal_pattern(pattern(TWO_WINDOWS), 1.0),
    "discrete": lambda: WeightPotential(LEVELS, 0.8, 0.2),
    "mixture": lambda: WeightPotential(LEVELS, 0.8, 0.2, 0.7, 3.0),
    "attracted": lambda: WeightPotential(LEVELS, 0.8, 0.2, 0.7, math.inf),
    "repelled": lambda: WeightPotential(LEVELS, 0.8, 0.2, -0.3, math.inf),
}


def at(potential, field):
    """With no variance, the recursion gives the potential itself, as compiled code sees it."""
    if not hasattr(potential, "gamma"):
        return average(potential, [0.0], [0.0], 0.0, 1, np.array([[field], [0.0], [1.0]]))
    potential = potential._replace(field=potential.field + field)
    if getattr(potential, "y", 0) == math.inf:
        potential = potential._replace(kinks=best_references(potential))
    return average(potential, [0.0], [0.0], 0.0, 1)


def derivative(function, x, step=1e-4):
    near, far = (function(x + k * step) - function(x - k * step) for k in (1, 2))
    return (8 * near - far) / (12 * step)


@pytest.mark.parametrize("name", LEAVES)
@pytest.mark.parametrize("field", FIELDS)
def test_slope_and_curvature(name, field):
    potential = LEAVES[name]()
    point = at(potential, field)
    assert point.slope == approx(derivative(lambda t: at(potential, t).value, field), abs=1e-7)
    assert point.curvature == approx(derivative(lambda t: at(potential, t).slope, field), abs=1e-7)


@pytest.mark.parametrize(
    ("name", "parameter", "factor"),
    [
        ("soft half-space", "beta", -1),
        ("soft window", "beta", -1),
        ("hinge", "beta", -1),
        ("mixture", "gamma", -2),
        ("attracted", "gamma", -2),
    ],
)
@pytest.mark.parametrize("field", FIELDS)
def test_the_cost_is_the_derivative_by_its_price(name, parameter, factor, field):
    potential = LEAVES[name]()
    slope = derivative(lambda x: at(potential._replace(**{parameter: x}), field).value, getattr(potential, parameter))
    assert at(potential, field).cost == approx(factor * slope, abs=1e-7)


@pytest.mark.parametrize("field", FIELDS)
def test_the_moments_of_a_mixture_of_references(field):
    potential, w = LEAVES["mixture"](), LEVELS[0]
    terms = np.exp((field + 0.2) * w - 0.4 * w**2 - 0.35 * (w - w[:, None]) ** 2)
    totals = terms.sum(axis=1)
    p, means = totals**3 / (totals**3).sum(), terms @ w / totals
    variances = terms @ w**2 / totals - means**2
    point = at(potential, field)
    assert point.value == approx(math.log((totals**3).sum()) / 3, abs=1e-12)
    assert point.entropy == approx(-9 * derivative(lambda y: at(potential._replace(y=y), field).value, 3.0), abs=1e-7)
    assert (point.within, point.within_squared) == approx((p @ variances, p @ variances**2), abs=1e-12)
    assert point.spread == approx(p @ means**2 - (p @ means) ** 2, abs=1e-12)
    assert (point.anchor, point.anchor_squared) == approx((p @ w, p @ w**2), abs=1e-12)


@pytest.mark.parametrize("z", [-13.0, -5.0, 0.0, 3.0, 11.9, 12.1, 40.0, 1e4])
def test_a_gaussian_tail_keeps_its_digits(z):
    point = at(pattern(named_loss("half-space"), variance=1.0), -z)
    with mpmath.workdps(80):
        tail = mpmath.ncdf(-z)
        ratio = mpmath.npdf(z) / tail
        exact = [float(x) for x in (mpmath.log(tail), ratio, ratio * (z - ratio))]
    assert [point.value, point.slope, point.curvature] == approx(exact, rel=1e-11, abs=0)


@pytest.mark.parametrize(("field", "variance"), [(-6.0, 0.3), (0.1, 1e-4), (2.0, 1.0), (-0.5, 9.0)])
def test_a_smooth_loss_against_its_closed_form(field, variance):
    """On u < 0, the factor exp(−β (u² − u)) times the Gaussian is another Gaussian."""
    beta = 1.5
    precision, drift = 1 / variance + 2 * beta, field / variance + beta
    height = mpmath.exp(drift**2 / (2 * precision) - field**2 / (2 * variance)) / math.sqrt(precision * variance)
    exact = mpmath.log(mpmath.ncdf(field / variance**0.5) + height * mpmath.ncdf(-drift / precision**0.5))
    assert at(pattern(HINGE, variance=variance, beta=beta), field).value == approx(float(exact), abs=1e-10)
