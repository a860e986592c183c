"""A leaf for which every level of the recursion has a closed form."""

import math
from typing import NamedTuple

from replica.numerics.leaf import SMOOTH, Point, plain_point
from replica.numerics.quadrature import Array


class GaussianLeaf(NamedTuple):
    """f_S for real weights, with Lebesgue's measure as the prior."""

    stiffness: float
    field: float = 0.0

    def point_at(self, t: float) -> Point:
        mean = (t + self.field) / self.stiffness
        value = 0.5 * (self.stiffness * mean * mean - math.log(self.stiffness / (2 * math.pi)))
        return plain_point(value, mean, 1 / self.stiffness, 0.0)

    def reach_at(self, t: float) -> float:
        return math.inf

    def span_under(self, tilt: float) -> tuple[float, float]:
        return (0.0, 0.0) if tilt < self.stiffness else (math.nan, math.nan)

    def corners(self) -> Array:
        return SMOOTH
