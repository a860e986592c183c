"""A costly potential, replaced by Chebyshev series on panels over the fields where it is needed most."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from replica.numerics import Array
from replica.numerics.jit import inner
from replica.numerics.quadrature.potential import Point, plain_point
from replica.numerics.quadrature.trapezoid import precision_of

_TERMS, _MAX_PANELS = 16, 1000
_NODES = chebyshev.chebpts1(_TERMS)
_TRANSFORM = np.ascontiguousarray(np.linalg.inv(chebyshev.chebvander(_NODES, _TERMS - 1)))
# The columns of a panel: its ends, the reach at both, and term by term the value, slope, curvature and cost.
_LOW, _HIGH, _LOW_REACH, _HIGH_REACH, _SERIES = range(5)


class Tabulated(NamedTuple):
    """Outside its panels, which may be none, it is the `potential` itself. That must be no mixture."""

    potential: Any
    panels: Array

    def point_at(self, t: float) -> Point:
        p, x = _locate(self.panels, t)
        return _summed(self.panels, p, 2 * x - 1) if p >= 0 else self.potential.point_at(t)

    def reach_at(self, t: float) -> float:
        p, x = _locate(self.panels, t)
        if p < 0:
            return self.potential.reach_at(t)
        return (1 - x) * self.panels[p, _LOW_REACH] + x * self.panels[p, _HIGH_REACH]


@inner(_nrt=False, forceinline=True)
def _locate(panels: Array, t: float) -> tuple[int, float]:
    """The panel that holds t, or −1, and how far along it t lies."""
    p, size = 0, len(panels)
    if not (size and panels[0, _LOW] <= t <= panels[size - 1, _HIGH]):
        return -1, 0.0
    while size > 1:
        half = size // 2
        p, size = p + half * (panels[p + half, _LOW] <= t), size - half
    return p, (t - panels[p, _LOW]) / (panels[p, _HIGH] - panels[p, _LOW])


@inner(_nrt=False, fastmath={"contract"}, forceinline=True)
def _clenshaw(panels: Array, p: int, column: int, x: float) -> float:
    last = before = 0.0
    for k in range(_TERMS - 1, 0, -1):
        last, before = 2 * x * last + (panels[p, _SERIES + 4 * k + column] - before), last
    return x * last + (panels[p, _SERIES + column] - before)


@inner(_nrt=False)
def _summed(panels: Array, p: int, x: float) -> Point:
    value, slope = _clenshaw(panels, p, 0, x), _clenshaw(panels, p, 1, x)
    return plain_point(value, slope, _clenshaw(panels, p, 2, x), _clenshaw(panels, p, 3, x))


@inner
def tabulate(potential: Any, extent: float, rule: int) -> Tabulated:
    """The potential with panels from −extent to extent, or as far as _MAX_PANELS go."""
    panels = np.empty((_MAX_PANELS if extent else 0, _SERIES + 4 * _TERMS))
    return Tabulated(potential, panels[: _fill(potential, extent, rule, panels)])


@inner(_nrt=False)
def _fill(potential: Any, extent: float, rule: int, panels: Array) -> int:
    share = 2 / math.sinh((precision_of(rule, 0.0) + 4) / _TERMS)  # of the reach, for Bernstein's ellipse to clear it
    low, count = -extent, 0
    while low < extent and count < len(panels):
        reach = potential.reach_at(low) if not count else panels[count - 1, _HIGH_REACH]
        high = low + min(share * reach / (1 + share / 2), extent)
        if not high > low:
            break
        for column, entry in enumerate((low, high, min(reach, 1e100), min(potential.reach_at(high), 1e100))):
            panels[count, column] = entry
        for column in range(_SERIES, panels.shape[1]):
            panels[count, column] = 0.0
        for i in range(_TERMS):
            point = potential.point_at((low + high + (high - low) * _NODES[i]) / 2)
            for k in range(_TERMS):
                for column, entry in enumerate((point.value, point.slope, point.curvature, point.cost)):
                    panels[count, _SERIES + 4 * k + column] += _TRANSFORM[k, i] * entry
        low, count = high, count + 1
    return count
