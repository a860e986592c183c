"""The patterns' side of the action in `pair`: a Gaussian integral in three dimensions."""

import math
from typing import NamedTuple

import numpy as np

from replica.models.patterns import HIGH, STEEPEST, PatternLeaf
from replica.numerics.jit import inner, jit
from replica.numerics.lanes import LANES
from replica.numerics.layout import SMOOTHING, Outline
from replica.numerics.leaf import POLE, SMOOTH, Point, plain_point
from replica.numerics.level import OWN, SHARE, A, F, W, X, mean_under, posterior, shared_table, survey
from replica.numerics.quadrature import ROUGH_RULE, Array, cutoff
from replica.numerics.recursion import gate_weights
from replica.numerics.sketch import FIELD, JUMP
from replica.numerics.tabulated import Tabulated, tabulate
from replica.numerics.transitions import Indices
from replica.numerics.trapezoid import gaussian_trapezoid, precision_of
from replica.theory.pair_moments import MAX_SCANS, MOMENTS, Moments, Outer

_TAUGHT = Moments._fields.index("teacher_a")
_AVERAGED = MOMENTS - Moments._fields.index("surprise")  # the last moments, which are plain averages over t


class BothLeaf(NamedTuple):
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
        reference, solution = self.reference.leaf, self.solution.leaf
        gain = reference.beta * (len(reference.pieces) > 1) + self.y * solution.beta * (len(solution.pieces) > 1)
        return -math.sqrt(2 * tilt * gain), math.sqrt(2 * tilt * gain)

    def corners(self) -> Array:
        return SMOOTH


class Gate(NamedTuple):
    """The teacher's field is along · h + slant · ζ + bias, and noise; ζ is the standard noise in the reference's field.

    With no teacher, the bias is infinite.
    """

    along: float
    slant: float
    bias: float
    deviation: float  # of the second term and the noise together


class _Plane(NamedTuple):
    """The outer fields: s has the deviation `along`, and h is follow · s plus noise of the deviation `across`."""

    along: float
    follow: float
    across: float
    lean: float  # ζ = (s − lean · h)/stray
    stray: float
    gate: Gate
    kept: float  # of the gate's slant. The rest enters to first order, which is exact at a singular covariance


@inner
def _plane(outer: Outer, slope: float, gate: Gate) -> _Plane:
    lean = outer.tracking - slope
    variance = lean * lean * outer.variance + outer.stray
    follow, rest = (lean * outer.variance / variance, outer.stray / variance) if variance > 0 else (0.0, 1.0)
    # Next to a singular covariance, iterates can tie the teacher to ζ more than is possible.
    limit = gate.deviation * (0.8 if outer.stray < 1e-5 * outer.variance else 0.999)
    kept = min(max(gate.slant, -limit), limit)
    return _Plane(
        math.sqrt(variance), follow, math.sqrt(rest * outer.variance), lean, math.sqrt(outer.stray), gate, kept
    )


@inner
def _opening(plane: _Plane, s: float, h: float) -> tuple[float, float]:
    """The probability of this label, and the density of the teacher's field at its threshold."""
    (along, slant, bias, deviation), kept = plane.gate, plane.kept
    if bias == math.inf:
        return 1.0, 0.0
    noise = (s - plane.lean * h) / plane.stray
    is_open, density = gate_weights(h, (along, bias + kept * noise, math.sqrt(deviation**2 - kept**2)))
    if kept != slant:
        is_open += (slant - kept) * noise * gate_weights(h, (along, bias, deviation))[1]
    return is_open, density


@inner
def _gate_step(plane: _Plane, s: float, ds: float, dh: float, spread: float) -> tuple[float, float]:
    """The place and the reach of the `_opening` on the line (s + ds · x, dh · x), with h blurred by `spread`."""
    if plane.gate.bias == math.inf:
        return 0.0, math.inf
    by_s = plane.kept / plane.stray
    by_h = plane.gate.along - by_s * plane.lean
    rate, noise = by_s * ds + by_h * dh, plane.gate.deviation**2 - plane.kept**2 + (by_h * spread) ** 2
    return (-(plane.gate.bias + by_s * s) / rate, SMOOTHING * math.sqrt(noise) / abs(rate)) if rate else (0.0, math.inf)


@inner
def _cheap(leaf: PatternLeaf, variance: float, rule: int) -> Tabulated:
    """The leaf for thousands of fields of this variance. Only a single constant piece is as fast as a table."""
    costly = len(leaf.pieces) > 1 or leaf.pieces[0, STEEPEST] > 0 or leaf.pieces[0, HIGH] < math.inf
    return tabulate(leaf, costly * math.sqrt(2 * (cutoff(rule) + 8) * variance), rule)


@jit
def pattern_moments(
    reference: PatternLeaf,
    solution: PatternLeaf,
    outer: Outer,
    slope: float,
    gap: float,
    y: float,
    gate: Gate,
    rule: int,
) -> Array:
    """The patterns' side. The reference's field is s + slope · t, so all the fields h of one s share their nodes t."""
    total, plane = np.zeros(MOMENTS), _plane(outer, slope, gate)
    own = outer.tracking**2 * outer.variance + outer.stray + slope * slope * gap
    both = BothLeaf(_cheap(reference, own, rule), _cheap(solution, outer.variance + gap, rule), 0.0, slope, y)
    along = _along(both, plane, gap, rule)
    if not 0 < along.shape[1] < MAX_SCANS * (1 + rule):
        return total * math.nan
    for k in range(along.shape[1]):
        s, spare = plane.along * along[0, k], 0.5 * along[0, k] ** 2
        leaf, centre = BothLeaf(both.reference, both.solution, s, both.slope, both.y), plane.follow * s
        radius = math.sqrt(2 * max(cutoff(rule) - spare, 3.0)) * plane.across
        rows, level = survey(leaf, centre - radius, centre + radius, 1.0, gap, rule)
        if not len(rows):
            return total * math.nan
        across = _across(level, plane, s, spare, rule)
        depths = np.empty(across.shape[1])
        for i in range(len(depths)):
            depths[i] = max(cutoff(rule) - 0.8 * spare - 0.4 * across[0, i] ** 2, 8.0)
            across[0, i], across[1, i] = centre + plane.across * across[0, i], along[1, k] * across[1, i]
        table, span = shared_table(rows, level, across[0], depths, gap, precision_of(rule, spare), OWN + _AVERAGED)
        if table.shape[1] == LANES or span[-1, 2] > 1e5 * (1 + rule) ** 2:
            return total * math.nan
        _add_fields(total, leaf, plane, gap, across, table, span)
    return total


@inner(_nrt=False)
def _add_fields(
    total: Array, leaf: BothLeaf, plane: _Plane, gap: float, fields: Array, table: Array, span: Indices
) -> None:
    """Add to the `Moments` the fields h of one s, given as rows of values and weights."""
    for i in range(table.shape[1] - LANES):
        r, e = leaf.reference.point_at(leaf.offset + leaf.slope * table[X, i]), leaf.solution.point_at(table[X, i])
        table[F, i], table[A, i], table[W, i] = r.value + leaf.y * e.value, r.slope, e.slope
        for row, value in enumerate((r.value, e.value, e.curvature, e.curvature**2, e.cost, r.curvature, r.cost)):
            table[OWN + row, i] = value
    for i in range(fields.shape[1]):
        is_open, density = _opening(plane, leaf.offset, fields[0, i])
        share, taught = fields[1, i] * is_open, fields[1, i] * density
        _, divergence, a, w, aa, aw, ww = posterior(table, span[i, 0], span[i, 1], fields[0, i], 1.0, gap, share)
        for row, value in enumerate((a, w, a * a, a * w, w * w, aa, aw, ww, 0.0, 0.0, -divergence)):
            total[row] += share * value
        total[_TAUGHT] += taught * a
        total[_TAUGHT + 1] += taught * w
    for row in range(_AVERAGED):
        total[MOMENTS - _AVERAGED + row] += mean_under(table, SHARE, OWN + row, 0, table.shape[1] - LANES)


@inner
def _across(level: Outline, plane: _Plane, s: float, spare: float, rule: int) -> Array:
    """The rule for h at this s."""
    found = np.empty((2, len(level.place) + 1))
    for i in range(len(level.place)):
        found[0, i], found[1, i] = level.place[i], level.reach[i]
    found[0, -1], found[1, -1] = _gate_step(plane, s, 0.0, 1.0, 0.0)
    return gaussian_trapezoid(found[:, :], plane.follow * s, plane.across, spare, rule)


@inner
def _along(both: BothLeaf, plane: _Plane, gap: float, rule: int) -> Array:
    """The rule for s, from a scan of its range in steps of the scale that is found there."""
    found, end, spread = np.empty((2, MAX_SCANS)), math.sqrt(2 * cutoff(rule)) * plane.along, 5 * plane.across
    found[0, 0], found[1, 0] = _gate_step(plane, 0.0, 1.0, plane.follow, plane.across)
    s = -0.85 * end
    for count in range(1, MAX_SCANS):
        leaf = BothLeaf(both.reference, both.solution, s, both.slope, both.y)
        rows, level = survey(leaf, plane.follow * s - spread, plane.follow * s + spread, 1.0, gap, ROUGH_RULE)
        if not len(rows):
            break
        found[0, count], found[1, count] = s, _reach_along(leaf, level, plane, gap)
        if not s + 0.5 * found[1, count] < end:
            return gaussian_trapezoid(found[:, : count + 1], 0.0, plane.along, 0.0, rule)
        s += min(0.7 * found[1, count], end)
    return np.empty((2, 0))


@inner(_nrt=False)
def _reach_along(leaf: BothLeaf, level: Outline, plane: _Plane, gap: float) -> float:
    """The scale on which the average over h varies with s: how soon a feature of the outline moves into it."""
    c, rows, least, reference = leaf.slope, level.rows, math.inf, leaf.reference.leaf
    blur = math.sqrt(c * c * gap + reference.precision**-2)
    yields = math.sqrt(2 * reference.beta) * (len(reference.pieces) > 1)  # after this many blurs inside its wall
    for i in range(len(rows)):
        t, away = rows[i, FIELD], abs(level.place[i] - plane.follow * leaf.offset)
        a, w = leaf.reference.point_at(leaf.offset + c * t), leaf.solution.point_at(t)
        own, other = 1 - gap * c * c * a.curvature, 1 - gap * leaf.y * w.curvature
        stretch, drift, far = own + other - 1, -gap * c * a.curvature, away**2 + (SMOOTHING * plane.across) ** 2
        partner = i + 1 if rows[i, JUMP] else i - 1 if i and rows[i - 1, JUMP] else i
        # A fold moves in h with the leaf that makes it, and a kink so as to keep its two maximisers tied.
        moving = -other / c if own < other else drift
        if partner != i:
            tied = rows[partner, FIELD]
            moving = -gap * (leaf.reference.point_at(leaf.offset + c * tied).slope - a.slope) / (tied - t)
        outside = max(away - 4 * plane.across, 0.0) / (plane.follow - moving)
        if stretch < 0.9 or partner != i:
            least = min(least, (far + level.reach[i] ** 2) / (plane.follow - moving) ** 2)
        if partner != i and leaf.reference.reach_at(leaf.offset + c * t) < (4 + yields) * blur and yields > 1:
            # Somewhere near, the reference gives up a pattern, in a kink of its own that this one may hide.
            sharp = POLE * blur / yields / (c * moving + other)
            least = min(least, outside**2 + sharp**2)
        # A feature of either leaf stays at its own field, and the other leaf narrows the Gaussian that blurs it.
        for reach, squeeze, speed in (
            (leaf.solution.reach_at(t), own, drift),
            (leaf.reference.reach_at(leaf.offset + c * t) / abs(c), other, -other / c),
        ):
            height = max((reach * stretch) ** 2, SMOOTHING**2 * gap * squeeze)
            least = min(least, (far + height) / (plane.follow - speed) ** 2)
            if partner != i:  # where it runs into a kink, the average over h does not blur it
                least = min(least, outside**2 + (height + level.reach[i] ** 2) / (moving - speed) ** 2)
    return math.sqrt(least)
