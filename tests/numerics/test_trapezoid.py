"""The trapezoid rules against closed forms, and a tabulated potential against the potential."""

import math

import numba
import numpy as np
import pytest
from pytest import approx
from scipy.special import ndtr, voigt_profile

from replica import Loss
from replica.models.potentials.patterns import pattern_potential
from replica.numerics.quadrature.rules import ROUGH_RULE
from replica.numerics.quadrature.tabulated import tabulate
from replica.numerics.quadrature.trapezoid import even_trapezoid, gaussian_trapezoid


@numba.njit
def graded(places, heights, rule):
    return gaussian_trapezoid(np.stack((places, heights))[:, :], 0.0, 1.0, 0.0, rule)


@pytest.mark.parametrize("reach", [0.05, 1.0, 4.0, 30.0])
def test_an_even_rule_averages_a_function_with_a_pole_at_its_reach(reach):
    nodes, weights = even_trapezoid(reach, 0)
    assert weights @ (1 / (1 + (nodes / reach) ** 2)) == approx(math.pi * reach * voigt_profile(0, 1, reach), abs=1e-9)


@pytest.mark.parametrize("seed", range(20))
def test_a_graded_rule_finds_poles_and_steps_of_any_width(seed):
    rng = np.random.default_rng(seed)
    places, widths = rng.uniform(-2, 2, 3), 10 ** rng.uniform(-6, 0, 3)
    for rule, error in ((ROUGH_RULE, 2e-4), (0, 3e-9), (2, 1e-10)):
        nodes, weights = graded(places, 2.5 * widths, rule)
        assert (np.diff(nodes) > 0).all() and len(nodes) < 1000
        for place, width in zip(places, widths, strict=True):
            pole = 2.5 * width / math.pi / ((nodes - place) ** 2 + (2.5 * width) ** 2)
            assert weights @ pole == approx(voigt_profile(place, 1, 2.5 * width), abs=error)
            assert weights @ ndtr((nodes - place) / width) == approx(ndtr(-place / math.hypot(1, width)), abs=error)


def test_a_function_that_does_not_vary_takes_few_nodes():
    nodes, weights = graded(np.zeros(1), np.full(1, math.inf), 0)
    assert len(nodes) == 2 and weights.sum() == approx(1)


@numba.njit
def both_ways(potential, fields):
    table, found = tabulate(potential, 4.0, 0), np.empty((2, len(fields), 4))
    for i, t in enumerate(fields):
        for k, point in enumerate((potential.point_at(t), table.point_at(t))):
            found[k, i] = point.value, point.slope, point.curvature, point.cost
    return found, len(table.panels)


@pytest.mark.parametrize("variance", [1e-4, 0.3])
@pytest.mark.parametrize(
    "loss",
    [Loss(lambda u: np.logaddexp(0, -3 * u)), Loss(lambda u: np.maximum(-u, 0), [0]), Loss(lambda u: u < 0, [0])],
    ids=["logistic", "hinge", "step"],
)
def test_a_table_stands_for_its_potential_inside_and_outside_its_range(loss, variance):
    potential = pattern_potential(loss.pieces(100.0, True), 1.0, 0.1, 5.0, variance, 1.0, 0)
    (direct, tabulated), panels = both_ways(potential, np.random.default_rng(0).uniform(-5, 5, 2000))
    assert 0 < panels < 300
    assert (abs(tabulated - direct).max(axis=0) < 1e-8 * abs(direct).max(axis=0)).all()
