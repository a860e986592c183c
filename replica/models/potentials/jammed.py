"""Both potentials in the limit V → 0 of real weights under a hard constraint, each multiplied by V.

f_E(t) = −(the distance from t to an allowed stability)² / 2
f_S(t) = max over allowed W of [ (t + μ) W − A W²/2 ]
"""

import math
from typing import NamedTuple

import numpy as np

from replica.models.potentials.patterns import HIGH, LOW, PERIOD, PatternPotential
from replica.numerics import Array
from replica.numerics.quadrature.potential import Point, plain_point
from replica.numerics.solve.outcomes import positive

_FARTHEST = 12.0  # deviations of the field, out to which a periodic constraint matters


class JammedPotential(NamedTuple):
    """( bend · (t + field)² − (the distance from t to what is allowed)² ) · give / 2."""

    allowed: Array  # rows of intervals
    kinks: Array  # their finite ends, and the midpoints between them
    bend: float
    field: float
    give: float

    @property
    def work(self) -> float:
        return 5.0 * len(self.allowed)

    def point_at(self, t: float) -> Point:
        slope = math.inf
        for p in range(len(self.allowed)):
            way = min(max(t, self.allowed[p, 0]), self.allowed[p, 1]) - t
            slope = way if abs(way) < abs(slope) else slope
        free, give = self.bend * (t + self.field), self.give
        curvature = self.bend - 1.0 if slope else self.bend
        return plain_point(give * (free * free - slope * slope) / 2, give * (free + slope), give * curvature, 0.0)

    def reach_at(self, t: float) -> float:
        return math.inf

    def span_under(self, tilt: float) -> tuple[float, float]:
        return (min(self.kinks[0], 0.0), max(self.kinks[-1], 0.0)) if len(self.kinks) else (0.0, 0.0)

    def corners(self) -> Array:
        return self.kinks


def _jammed(allowed: Array, bend: float, field: float, give: float) -> JammedPotential:
    ends = np.concatenate([allowed.ravel(), (allowed[:-1, 1] + allowed[1:, 0]) / 2])
    return JammedPotential(np.ascontiguousarray(allowed), np.unique(ends[np.isfinite(ends)]), bend, field, give)


def jammed_pattern(potential: PatternPotential, norm: float) -> JammedPotential:
    allowed = potential.pieces[:, [LOW, HIGH]] * potential.unit - potential.shift
    if period := potential.pieces[0, PERIOD] * potential.unit:
        allowed = allowed[abs(allowed).min(axis=1) < _FARTHEST * math.sqrt(norm) + period]
    return _jammed(allowed, 0.0, 0.0, potential.precision**2)


def jammed_weight(low: float, high: float, A: float, field: float) -> JammedPotential:
    return _jammed(positive(A) * np.array([[low, high]]) - field, 1.0, field, 1 / A)
