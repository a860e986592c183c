"""The level recursion against closed forms and mpmath, where plain Gauss–Hermite fails."""

import math
from typing import NamedTuple

import mpmath
import numpy as np
import pytest
from pytest import approx

from replica.models.losses import named_loss
from replica.models.potentials.patterns import pattern_potential
from replica.models.potentials.proximal import proximal_pattern
from replica.models.potentials.sphere import gaussian_averages
from replica.models.potentials.weights import WeightPotential, best_references
from replica.numerics.quadrature.potential import SMOOTH, plain_point
from replica.numerics.quadrature.recursion import CENTRED, average
from replica.numerics.quadrature.rules import FINEST_RULE
from replica.theory.verify import potentials
from replica.theory.verify.levels import LEVELS, Level, mp

SPINS = np.array([[-1.0, 1.0], [0.0, 0.0]])


class GaussianPotential(NamedTuple):
    """f_S for real weights, with Lebesgue's measure as the prior."""

    stiffness: float
    field: float = 0.0

    work = 1.0

    def point_at(self, t):
        mean = (t + self.field) / self.stiffness
        value = 0.5 * (self.stiffness * mean * mean - math.log(self.stiffness / (2 * math.pi)))
        return plain_point(value, mean, 1 / self.stiffness, 0.0)

    def reach_at(self, t):
        return math.inf

    def span_under(self, tilt):
        return (0.0, 0.0) if tilt < self.stiffness else (math.nan, math.nan)

    def corners(self):
        return SMOOTH


def half_space(variance, sharpness=1.0, rule=0):
    return pattern_potential(named_loss("half-space").pieces(100.0, False), 1.0, 0.0, 1.0, variance, sharpness, rule)


@pytest.mark.parametrize("q", [0.5, 0.99, 0.999, 1 - 1e-8])
def test_a_sharp_step_under_a_wide_gaussian(q):
    """E H(az) H(−az) = arccos(q)/2π for a² = q/(1 − q), so E H(az)² is 1/2 less that. Both rules must find it."""
    exact = math.log(0.5 - math.acos(q) / (2 * math.pi)) / 2
    assert average(half_space(1 - q, 2.0), [0.0, q], [0.0, 2.0], 0.0, 0).value == approx(exact, abs=1e-10)
    potential = potentials.summed(potentials.pattern(mp.zero, mp.inf, 1 - mp.mpf(q), mp.inf), 1)
    assert float(Level(potential, mp.mpf(q), mp.mpf(2)).average(mp.zero).value) == approx(exact, abs=1e-13)


@pytest.mark.parametrize("m", [0.3, 6.0, 1e3, 1e7])
def test_the_powers_of_a_uniform_variable(m):
    """H(z) is uniform, so E H(z)^m = 1/(m + 1), however far into the tail m pushes the integrand."""
    found = average(half_space(0.5, max(m, 1.0)), [0.0, 0.5], [0.0, m], 0.0, 0)
    assert m * found.value == approx(-math.log1p(m), abs=1e-9)


@pytest.mark.parametrize("variance", [1e-6, 1.0, 400.0])
def test_an_exponent_moves_the_peak_by_many_deviations(variance):
    """E (2 cosh h)^6 is a sum of Gaussian integrals."""
    exact = mpmath.log(sum(math.comb(6, k) * mpmath.exp((6 - 2 * k) ** 2 * variance / 2) for k in range(7))) / 6
    found = average(WeightPotential(SPINS, 0.0), [0.0, variance], [0.0, 6.0], 0.0, 0)
    assert found.value == approx(float(exact), abs=1e-10)


@pytest.mark.parametrize("delta", [0.0, 0.2])
def test_four_levels_of_a_gaussian(delta):
    variances, exponents, stiffness = [0.7, 0.3, 0.1, 0.2, 0.05], [0.0, 0.2, 0.5, 1.0, 4.0], 2.0
    left, exact = stiffness - delta, math.log(2 * math.pi / stiffness) / 2
    for variance, m in zip(variances[:0:-1], exponents[:0:-1], strict=True):
        exact, left = exact - math.log(1 - m * variance / left) / (2 * m), left - m * variance
    found = average(GaussianPotential(stiffness), variances, exponents, delta, 0)
    assert (found.value, found.dq[0]) == approx((exact + 0.35 / left, 0.7 / left**2), abs=1e-9)


@pytest.mark.parametrize("delta", [0.0, 0.4])
def test_the_closed_form_for_spherical_weights_is_the_recursion(delta):
    hats, m, outermost = [0.7, 0.2, 0.05], [0.0, 1.5, 6.0], 0.9
    numerical = average(GaussianPotential(outermost + delta + np.dot(hats, m), 0.3), hats, m, delta, 1)
    closed = gaussian_averages(outermost, 0.3, hats, m, delta)
    assert np.hstack(closed) == approx(np.hstack(numerical), abs=1e-9)


def with_reference(levels):
    potential = WeightPotential(np.array([levels, np.zeros(len(levels))]), 1.0, 0.0, 0.8, math.inf)
    return potential._replace(kinks=best_references(potential))


@pytest.mark.parametrize("pieces", [[0.02], [1e-3, 1e-4], [1e-7, 1e-9], [1e-6, 0.03, 1e-4]], ids=str)
@pytest.mark.parametrize(
    ("potential", "delta", "centres"),
    [
        (half_space(0.05, 12.0), 0.02, CENTRED),
        (proximal_pattern(half_space(1.0), 1.0), 0.0, CENTRED),
        (with_reference([-1.0, 1.0]), 0.05, CENTRED),
        (with_reference([-1.0, 0.0, 1.0]), 0.05, np.array([[-0.4, 0.0, 0.4], [-1.0, 0.0, 1.0], [1 / 3] * 3])),
    ],
    ids=["step", "corner", "kink", "two kinks and a teacher"],
)
def test_a_level_cut_into_pieces_however_narrow(potential, delta, centres, pieces):
    """Levels with one exponent add their variances. The pieces are interpolated from knots, and the whole is not."""
    whole = average(potential, [0.5, 0.1], [0.0, 12.0], delta, 2, centres)
    for rule, tolerance in ((0, 1e-8), (1, 1e-9), (FINEST_RULE, 1e-11)):
        variances, exponents = [0.5, 0.1 - sum(pieces), *pieces], [0.0] + [12.0] * (1 + len(pieces))
        cut = average(potential, variances, exponents, delta, rule, centres)
        assert cut.value == approx(whole.value, abs=tolerance / 100)
        assert cut[:-3] == approx(whole[:-3], rel=tolerance, abs=tolerance)
        assert (cut.dq[0], sum(cut.dq[1:])) == approx(whole.dq, rel=tolerance, abs=tolerance)


@pytest.mark.parametrize("V", [0.5, 1e-5])
def test_every_rule_against_mpmath(V):
    def integrand(z):
        return mpmath.npdf(z) * mpmath.log(mpmath.ncdf(z / math.sqrt(V)))

    exact = float(mpmath.quad(integrand, [-10, -3, -1, -0.1, -0.01, 0, 0.01, 0.1, 1, 3, 10]))
    for rule in range(FINEST_RULE + 1):
        found = average(half_space(V, rule=rule), [1.0], [0.0], 0.0, rule).value
        assert found == approx(exact, rel=1e-12 if rule else 1e-10)


def test_a_large_exponent_under_an_outer_average_against_mpmath():
    function = potentials.summed(potentials.pattern(mp.zero, mp.inf, mp.mpf(0.01), mp.inf), 1)
    moments = Level(Level(function, mp.mpf(0.5), mp.mpf(60)).outer(), mp.mpf(0.4), 0).average(mp.zero).moments
    _, inner, value, outer = map(float, moments[LEVELS:])
    found = average(half_space(0.01, 60.0), [0.4, 0.5], [0.0, 60.0], 0.0, 0)
    assert (found.value, *found.dq) == approx((value, outer, inner - outer), rel=1e-9)
