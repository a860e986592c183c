"""The entropic and the energetic potential as one type, so that the recursion is compiled once for both."""

from typing import NamedTuple, Self

import numpy as np

from replica.models.potentials.patterns import PatternPotential
from replica.models.potentials.weights import WeightPotential
from replica.numerics import Array
from replica.numerics.jit import inner
from replica.numerics.quadrature.potential import Point

_NO_KINKS = np.empty((2, 0))


class Either(NamedTuple):
    """The fields of either kind, in their order. A weight's potential has no `rule`."""

    table: Array
    a: float
    b: float
    c: float
    d: float
    e: float
    f: float
    rule: int
    kinks: Array
    work: float

    @classmethod
    def of_pattern(cls, potential: PatternPotential) -> Self:
        return cls._make((*potential, _NO_KINKS, potential.work))

    @classmethod
    def of_weight(cls, potential: WeightPotential, kinks: Array) -> Self:
        return cls._make((*potential[:-1], 0.0, 0.0, -1, kinks, potential.work))

    def point_at(self, t: float) -> Point:
        return _weight(self).point_at(t) if self.rule < 0 else _pattern(self).point_at(t)

    def reach_at(self, t: float) -> float:
        return _weight(self).reach_at(t) if self.rule < 0 else _pattern(self).reach_at(t)

    def span_under(self, tilt: float) -> tuple[float, float]:
        return _weight(self).span_under(tilt) if self.rule < 0 else _pattern(self).span_under(tilt)

    def corners(self) -> Array:
        return self.kinks[0][1:]


@inner(_nrt=False, forceinline=True)
def _pattern(x: Either) -> PatternPotential:
    return PatternPotential(x.table, x.a, x.b, x.c, x.d, x.e, x.f, x.rule)


@inner(_nrt=False, forceinline=True)
def _weight(x: Either) -> WeightPotential:
    return WeightPotential(x.table, x.a, x.b, x.c, x.d, x.kinks)
