"""The energetic term of the Franz–Parisi action: a Gaussian integral in three dimensions.

G_E = E ln E_z exp( f_r(hr + c sqrt(D) z) + y f_E(h + sqrt(D) z) )
"""

import math
from typing import NamedTuple

import numpy as np

from replica.models.potentials.moments import MAX_SCANS, MOMENTS, NODE_WORK, Moments, Outer, failure
from replica.models.potentials.patterns import HIGH, STEEPEST, PatternPotential
from replica.numerics import Array
from replica.numerics.jit import inner, jit
from replica.numerics.quadrature.envelope import FIELD, JUMP
from replica.numerics.quadrature.layout import SMOOTHING, Outline
from replica.numerics.quadrature.level import OWN, SHARE, A, F, W, X, mean_under, posterior, shared_table, survey
from replica.numerics.quadrature.potential import POLE, SMOOTH, Point, plain_point
from replica.numerics.quadrature.recursion import label_chance
from replica.numerics.quadrature.rules import ROUGH_RULE, cutoff
from replica.numerics.quadrature.simd import LANES
from replica.numerics.quadrature.tabulated import Tabulated, tabulate
from replica.numerics.quadrature.transitions import Indices
from replica.numerics.quadrature.trapezoid import gaussian_trapezoid, precision_of
from replica.numerics.solve.budget import SAMPLING

_TAUGHT = Moments._fields.index("teacher_a")
_PLAIN, _AVERAGED = Moments._fields.index("surprise"), 7  # the first, and the number, of the plain averages over t


class BothPotential(NamedTuple):
    """f_r(offset + slope · t) + y f_E(t)."""

    reference: Tabulated
    solution: Tabulated
    offset: float
    slope: float
    y: float

    def point_at(self, t: float) -> Point:
        a, w = self.reference.point_at(self.offset + self.slope * t), self.solution.point_at(t)
        value, slope = a.value + self.y * w.value, self.slope * a.slope + self.y * w.slope
        curvature = self.slope**2 * a.curvature + self.y * w.curvature
        return plain_point(value, slope, curvature, 0.0)

    def reach_at(self, t: float) -> float:
        return min(self.reference.reach_at(self.offset + self.slope * t) / abs(self.slope), self.solution.reach_at(t))

    def span_under(self, tilt: float) -> tuple[float, float]:
        reference, solution = self.reference.potential, self.solution.potential
        gain = reference.beta * (len(reference.pieces) > 1) + self.y * solution.beta * (len(solution.pieces) > 1)
        return -math.sqrt(2 * tilt * gain), math.sqrt(2 * tilt * gain)

    def corners(self) -> Array:
        return SMOOTH


class Likelihood(NamedTuple):
    """The teacher's field is along · h + slant · ζ + bias, and noise; ζ is the standard noise in the reference's field.

    With no teacher, the bias is infinite.
    """

    along: float
    slant: float
    bias: float
    deviation: float  # of the second term and the noise together
    flipped: float = 0.0  # the share of its labels


class _Plane(NamedTuple):
    """The outer fields: s has the deviation `along`, and h is follow · s plus noise of the deviation `across`."""

    along: float
    follow: float
    across: float
    lean: float  # ζ = (s − lean · h)/stray
    stray: float
    likelihood: Likelihood
    kept: float  # of the likelihood's slant. The rest enters to first order, which is exact at a singular covariance


@inner
def _plane(outer: Outer, slope: float, likelihood: Likelihood) -> _Plane:
    lean = outer.tracking - slope
    variance = lean * lean * outer.variance + outer.stray
    follow, rest = (lean * outer.variance / variance, outer.stray / variance) if variance > 0 else (0.0, 1.0)
    # Next to a singular covariance, iterates can tie the teacher to ζ more than is possible.
    limit = likelihood.deviation * (0.8 if outer.stray < 1e-5 * outer.variance else 0.999)
    kept = min(max(likelihood.slant, -limit), limit)
    return _Plane(
        math.sqrt(variance), follow, math.sqrt(rest * outer.variance), lean, math.sqrt(outer.stray), likelihood, kept
    )


@inner
def _chance(plane: _Plane, s: float, h: float) -> tuple[float, float]:
    """The probability of this label, and the density of the teacher's field at its threshold."""
    (along, slant, bias, deviation, flipped), kept = plane.likelihood, plane.kept
    if bias == math.inf:
        return 1.0, 0.0
    noise = (s - plane.lean * h) / plane.stray
    chance, density = label_chance(h, (along, bias + kept * noise, math.sqrt(deviation**2 - kept**2), flipped))
    if kept != slant:
        chance += (slant - kept) * noise * label_chance(h, (along, bias, deviation, flipped))[1]
    return chance, density


@inner
def _teacher_step(plane: _Plane, s: float, ds: float, dh: float, spread: float) -> tuple[float, float]:
    """The place and the reach of the `_chance` on the line (s + ds · x, dh · x), with h blurred by `spread`."""
    if plane.likelihood.bias == math.inf:
        return 0.0, math.inf
    by_s = plane.kept / plane.stray
    by_h = plane.likelihood.along - by_s * plane.lean
    rate, noise = by_s * ds + by_h * dh, plane.likelihood.deviation**2 - plane.kept**2 + (by_h * spread) ** 2
    return (
        (-(plane.likelihood.bias + by_s * s) / rate, SMOOTHING * math.sqrt(noise) / abs(rate))
        if rate
        else (0.0, math.inf)
    )


@inner
def _cheap(potential: PatternPotential, variance: float, rule: int) -> Tabulated:
    """The potential for thousands of fields of this variance. Only a single constant piece is as fast as a table."""
    costly = len(potential.pieces) > 1 or potential.pieces[0, STEEPEST] > 0 or potential.pieces[0, HIGH] < math.inf
    return tabulate(potential, costly * math.sqrt(2 * (cutoff(rule) + 8) * variance), rule)


@jit
def pattern_moments(
    reference: PatternPotential,
    solution: PatternPotential,
    outer: Outer,
    slope: float,
    dq: float,
    y: float,
    likelihood: Likelihood,
    rule: int,
) -> Array:
    """The `Moments`, and then the work. The reference's field is s + slope · t, so all h of one s share their t."""
    total, plane = np.zeros(MOMENTS + 1), _plane(outer, slope, likelihood)
    own = outer.tracking**2 * outer.variance + outer.stray + slope * slope * dq
    both = BothPotential(_cheap(reference, own, rule), _cheap(solution, outer.variance + dq, rule), 0.0, slope, y)
    along = _along(both, plane, dq, rule)
    if not 0 < along.shape[1] < MAX_SCANS * (1 + rule):
        return failure(total)
    for k in range(along.shape[1]):
        s, spare = plane.along * along[0, k], 0.5 * along[0, k] ** 2
        potential, centre = BothPotential(both.reference, both.solution, s, both.slope, both.y), plane.follow * s
        radius = math.sqrt(2 * max(cutoff(rule) - spare, 3.0)) * plane.across
        rows, level = survey(potential, centre - radius, centre + radius, 1.0, dq, rule)
        if not len(rows):
            return failure(total)
        across = _across(level, plane, s, spare, rule)
        depths = np.empty(across.shape[1])
        for i in range(len(depths)):
            depths[i] = max(cutoff(rule) - 0.8 * spare - 0.4 * across[0, i] ** 2, 8.0)
            across[0, i], across[1, i] = centre + plane.across * across[0, i], along[1, k] * across[1, i]
        table, span = shared_table(rows, level, across[0], depths, dq, precision_of(rule, spare), OWN + _AVERAGED)
        if table.shape[1] == LANES or span[-1, 2] > 1e5 * (1 + rule) ** 2:
            return failure(total)
        total[-1] += span[-1, 2] + NODE_WORK * (table.shape[1] + SAMPLING * len(rows) + len(depths))
        _add_fields(total, potential, plane, dq, across, table, span)
    return total


@inner(_nrt=False)
def _add_fields(
    total: Array, potential: BothPotential, plane: _Plane, dq: float, fields: Array, table: Array, span: Indices
) -> None:
    """Add to the `Moments` the fields h of one s, given as rows of values and weights."""
    for i in range(table.shape[1] - LANES):
        r, e = (
            potential.reference.point_at(potential.offset + potential.slope * table[X, i]),
            potential.solution.point_at(table[X, i]),
        )
        table[F, i], table[A, i], table[W, i] = r.value + potential.y * e.value, r.slope, e.slope
        for row, value in enumerate((r.value, e.value, e.curvature, e.curvature**2, e.cost, r.curvature, r.cost)):
            table[OWN + row, i] = value
    for i in range(fields.shape[1]):
        chance, density = _chance(plane, potential.offset, fields[0, i])
        share, taught = fields[1, i] * chance, fields[1, i] * density
        _, divergence, a, w, aa, aw, ww = posterior(table, span[i, 0], span[i, 1], fields[0, i], 1.0, dq, share)
        for row, value in enumerate((a, w, a * a, a * w, w * w, aa, aw, ww, 0.0, 0.0, -divergence)):
            total[row] += share * value
        total[_TAUGHT] += taught * a
        total[_TAUGHT + 1] += taught * w
    for row in range(_AVERAGED):
        total[_PLAIN + row] += mean_under(table, SHARE, OWN + row, 0, table.shape[1] - LANES)


@inner
def _across(level: Outline, plane: _Plane, s: float, spare: float, rule: int) -> Array:
    """The rule for h at this s."""
    found = np.empty((2, len(level.place) + 1))
    for i in range(len(level.place)):
        found[0, i], found[1, i] = level.place[i], level.reach[i]
    found[0, -1], found[1, -1] = _teacher_step(plane, s, 0.0, 1.0, 0.0)
    return gaussian_trapezoid(found[:, :], plane.follow * s, plane.across, spare, rule)


@inner
def _along(both: BothPotential, plane: _Plane, dq: float, rule: int) -> Array:
    """The rule for s, from a scan of its range in steps of the scale that is found there."""
    found, end, spread = np.empty((2, MAX_SCANS)), math.sqrt(2 * cutoff(rule)) * plane.along, 5 * plane.across
    found[0, 0], found[1, 0] = _teacher_step(plane, 0.0, 1.0, plane.follow, plane.across)
    s = -0.85 * end
    for count in range(1, MAX_SCANS):
        potential = BothPotential(both.reference, both.solution, s, both.slope, both.y)
        rows, level = survey(potential, plane.follow * s - spread, plane.follow * s + spread, 1.0, dq, ROUGH_RULE)
        if not len(rows):
            break
        found[0, count], found[1, count] = s, _reach_along(potential, level, plane, dq)
        if not s + 0.5 * found[1, count] < end:
            return gaussian_trapezoid(found[:, : count + 1], 0.0, plane.along, 0.0, rule)
        s += min(0.7 * found[1, count], end)
    return np.empty((2, 0))


@inner(_nrt=False)
def _reach_along(potential: BothPotential, level: Outline, plane: _Plane, dq: float) -> float:
    """The scale on which the average over h varies with s: how soon a feature of the outline moves into it."""
    c, rows, least, reference = potential.slope, level.rows, math.inf, potential.reference.potential
    blur = math.sqrt(c * c * dq + reference.precision**-2)
    yields = math.sqrt(2 * reference.beta) * (len(reference.pieces) > 1)  # after this many blurs inside its wall
    for i in range(len(rows)):
        t, away = rows[i, FIELD], abs(level.place[i] - plane.follow * potential.offset)
        a, w = potential.reference.point_at(potential.offset + c * t), potential.solution.point_at(t)
        own, other = 1 - dq * c * c * a.curvature, 1 - dq * potential.y * w.curvature
        stretch, drift, far = own + other - 1, -dq * c * a.curvature, away**2 + (SMOOTHING * plane.across) ** 2
        partner = i + 1 if rows[i, JUMP] else i - 1 if i and rows[i - 1, JUMP] else i
        # A fold moves in h with the potential that makes it, and a kink so as to keep its two maximisers tied.
        moving = -other / c if own < other else drift
        if partner != i:
            tied = rows[partner, FIELD]
            moving = -dq * (potential.reference.point_at(potential.offset + c * tied).slope - a.slope) / (tied - t)
        outside = max(away - 4 * plane.across, 0.0) / (plane.follow - moving)
        if stretch < 0.9 or partner != i:
            least = min(least, (far + level.reach[i] ** 2) / (plane.follow - moving) ** 2)
        if partner != i and potential.reference.reach_at(potential.offset + c * t) < (4 + yields) * blur and yields > 1:
            # Somewhere near, the reference gives up a pattern, in a kink of its own that this one may hide.
            sharp = POLE * blur / yields / (c * moving + other)
            least = min(least, outside**2 + sharp**2)
        # A feature of either potential stays at its own field, and the other narrows the Gaussian that blurs it.
        for reach, squeeze, speed in (
            (potential.solution.reach_at(t), own, drift),
            (potential.reference.reach_at(potential.offset + c * t) / abs(c), other, -other / c),
        ):
            height = max((reach * stretch) ** 2, SMOOTHING**2 * dq * squeeze)
            least = min(least, (far + height) / (plane.follow - speed) ** 2)
            if partner != i:  # where it runs into a kink, the average over h does not blur it
                least = min(least, outside**2 + (height + level.reach[i] ** 2) / (moving - speed) ** 2)
    return math.sqrt(least)
