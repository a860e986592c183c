"""The patterns' side of the action in `pair`: a Gaussian integral in three dimensions."""

import math
from typing import NamedTuple

import numpy as np

from replica.models.patterns import PatternLeaf
from replica.numerics.jit import inner, jit
from replica.numerics.lanes import LANES
from replica.numerics.layout import SMOOTHING, Outline
from replica.numerics.leaf import SMOOTH, Point, plain_point
from replica.numerics.level import OWN, SHARE, A, F, W, X, posterior, shared_table, survey
from replica.numerics.quadrature import ROUGH_RULE, Array, cutoff
from replica.numerics.recursion import gate_weights
from replica.numerics.sketch import FIELD, JUMP
from replica.numerics.transitions import dot
from replica.numerics.trapezoid import gaussian_trapezoid, precision_of
from replica.theory.pair_moments import MOMENTS, Moments, Outer, add_moments

_SURPRISE = Moments._fields.index("surprise")
_MAX_SCANS = 2000


class BothLeaf(NamedTuple):
    """f_r(offset + slope · t) + y f_E(t)."""

    reference: PatternLeaf
    solution: PatternLeaf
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
        gain = self.reference.beta * (len(self.reference.pieces) > 1)
        gain += self.y * self.solution.beta * (len(self.solution.pieces) > 1)
        return -math.sqrt(2 * tilt * gain), math.sqrt(2 * tilt * gain)

    def corners(self) -> Array:
        return SMOOTH


@inner
def _kept_slant(teacher: tuple[float, float, float, float], outer: Outer) -> float:
    """Next to a singular covariance, iterates can tie the teacher to the noise across it more than is possible."""
    limit = teacher[3] * (0.8 if outer.stray < 1e-5 * outer.variance else 0.999)
    return min(max(teacher[1], -limit), limit)


@inner
def _gate(teacher: tuple[float, float, float, float], kept: float, h: float, across: float) -> tuple[float, float]:
    """The probability of this label, and the density of the teacher's field at its threshold.

    The teacher's field is teacher[0] h + teacher[1] across + teacher[2], and noise, which with the second term has the
    deviation teacher[3]. What is not `kept` of teacher[1] enters to first order, which is exact at the singularity.
    """
    along, slant, bias, deviation = teacher
    is_open, density = gate_weights(h, (along, bias + kept * across, math.sqrt(deviation**2 - kept**2)))
    if kept != slant:
        is_open += (slant - kept) * across * gate_weights(h, (along, bias, deviation))[1]
    return is_open, density


class _Plane(NamedTuple):
    """The outer fields: s has the deviation `along`, and h is follow · s plus noise of the deviation `across`."""

    along: float
    follow: float
    across: float
    gate: tuple[float, float, float, float]  # the teacher's field: its slopes in s and h, its offset, its noise


@inner
def _at(both: BothLeaf, s: float) -> BothLeaf:
    return BothLeaf(both.reference, both.solution, s, both.slope, both.y)


@inner
def _reach_along(leaf: BothLeaf, level: Outline, plane: _Plane, gap: float) -> float:
    """The scale on which the average over h varies with s: how soon a feature of the outline moves into it."""
    c, rows, least, before = leaf.slope, level.rows, math.inf, 0.0
    for i in range(len(rows)):
        t = rows[i, FIELD]
        a, w = leaf.reference.point_at(leaf.offset + c * t), leaf.solution.point_at(t)
        own, other = 1 - gap * c * c * a.curvature, 1 - gap * leaf.y * w.curvature
        stretch, drift = own + other - 1, -gap * c * a.curvature
        far = (level.place[i] - plane.follow * leaf.offset) ** 2 + (SMOOTHING * plane.across) ** 2
        # A feature of either leaf stays at its own field, and the other leaf narrows the Gaussian that blurs it.
        for reach, squeeze, speed in (
            (leaf.solution.reach_at(t), own, drift),
            (leaf.reference.reach_at(leaf.offset + c * t) / abs(c), other, -other / c),
        ):
            height = max((reach * stretch) ** 2, SMOOTHING**2 * gap * squeeze)
            least = min(least, (far + height) / (plane.follow - speed) ** 2)
        if i and rows[i - 1, JUMP]:  # a kink moves so that its two maximisers stay tied
            drift = -gap * (a.slope - before) / (t - rows[i - 1, FIELD])
        if stretch < 0.9 or (i and rows[i - 1, JUMP]):
            least = min(least, (far + level.reach[i] ** 2) / (plane.follow - drift) ** 2)
        before = a.slope
    return math.sqrt(least)


@inner
def _along(both: BothLeaf, plane: _Plane, gap: float, rule: int) -> Array:
    """The rule for s, from a scan of its range in steps of the scale that is found there."""
    found, end, spread = np.empty((2, _MAX_SCANS)), math.sqrt(2 * cutoff(rule)) * plane.along, 5 * plane.across
    rate = plane.gate[0] + plane.gate[1] * plane.follow
    found[0, 0], found[1, 0] = _step(plane.gate[2], rate, math.hypot(plane.gate[3], plane.gate[1] * plane.across))
    s = -0.85 * end
    for count in range(1, _MAX_SCANS):
        leaf = _at(both, s)
        rows, level = survey(leaf, plane.follow * s - spread, plane.follow * s + spread, 1.0, gap, ROUGH_RULE)
        if not len(rows):
            break
        found[0, count], found[1, count] = s, _reach_along(leaf, level, plane, gap)
        if not s + 0.5 * found[1, count] < end:
            return gaussian_trapezoid(found[0, : count + 1], found[1, : count + 1], 0.0, plane.along, 0.0, rule)
        s += min(0.7 * found[1, count], end)
    return np.empty((2, 0))


@inner
def _step(offset: float, rate: float, noise: float) -> tuple[float, float]:
    """The place and the reach of the probability that offset + rate · x + noise · z is positive."""
    return (-offset / rate, SMOOTHING * noise / abs(rate)) if rate and offset < math.inf else (0.0, math.inf)


@inner
def _across(level: Outline, plane: _Plane, s: float, spare: float, rule: int) -> Array:
    """The rule for h at this s."""
    found = np.empty((2, len(level.place) + 1))
    for i in range(len(level.place)):
        found[0, i], found[1, i] = level.place[i], level.reach[i]
    found[0, -1], found[1, -1] = _step(plane.gate[0] * s + plane.gate[2], plane.gate[1], plane.gate[3])
    return gaussian_trapezoid(found[0], found[1], plane.follow * s, plane.across, spare, rule)


@jit
def pattern_moments(both: BothLeaf, outer: Outer, gap: float, teacher: tuple, rule: int) -> Array:
    """The patterns' side. The reference's field is s + slope · t, so all the fields h of one s share their nodes t."""
    total, kept, lean = np.zeros(MOMENTS), _kept_slant(teacher, outer), outer.tracking - both.slope
    variance, slant = lean * lean * outer.variance + outer.stray, kept / math.sqrt(outer.stray) if kept else 0.0
    plane = _Plane(
        math.sqrt(variance),
        lean * outer.variance / variance if variance > 0 else 0.0,
        math.sqrt(outer.variance * (outer.stray / variance if variance > 0 else 1.0)),
        (slant, teacher[0] - slant * lean, teacher[2], math.sqrt(teacher[3] ** 2 - kept**2)),
    )
    along = _along(both, plane, gap, rule)
    if not 0 < along.shape[1] < 1000 * (1 + rule):
        return total * math.nan
    for k in range(along.shape[1]):
        s, spare = plane.along * along[0, k], 0.5 * along[0, k] ** 2
        leaf, centre = _at(both, s), plane.follow * s
        radius = math.sqrt(2 * max(cutoff(rule) - spare, 3.0)) * plane.across
        rows, level = survey(leaf, centre - radius, centre + radius, 1.0, gap, rule)
        if not len(rows):
            return total * math.nan
        across = _across(level, plane, s, spare, rule)
        fields, depths = np.empty(across.shape[1]), np.empty(across.shape[1])
        for i in range(len(fields)):
            fields[i] = centre + plane.across * across[0, i]
            depths[i] = max(cutoff(rule) - 0.8 * spare - 0.4 * across[0, i] ** 2, 8.0)
        table, span = shared_table(rows, level, fields, depths, gap, precision_of(rule, spare), OWN + 7)
        if table.shape[1] == LANES or span[-1, 2] > 1e5 * (1 + rule) ** 2:
            return total * math.nan
        for i in range(table.shape[1] - LANES):
            r, e = leaf.reference.point_at(s + leaf.slope * table[X, i]), leaf.solution.point_at(table[X, i])
            table[F, i], table[A, i], table[W, i] = r.value + leaf.y * e.value, r.slope, e.slope
            for row, value in enumerate((r.value, e.value, e.curvature, e.curvature**2, e.cost, r.curvature, r.cost)):
                table[OWN + row, i] = value
        for i in range(len(fields)):
            h, share, is_open, density = fields[i], along[1, k] * across[1, i], 1.0, 0.0
            if teacher[2] < math.inf:
                is_open, density = _gate(teacher, kept, h, (s - lean * h) / math.sqrt(outer.stray))
            _, divergence, a, w, aa, aw, ww = posterior(table, span[i, 0], span[i, 1], h, 1.0, gap, share * is_open)
            add_moments(total, share * is_open, share * density, (a, w, aa, aw, ww), -divergence)
        for row in range(7):
            total[_SURPRISE + row] += dot(table[SHARE], table[OWN + row])
    return total
