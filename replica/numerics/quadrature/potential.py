"""What the level recursion asks of the function at its bottom, the potential.

A potential is a `NamedTuple` whose methods numba compiles:

    point_at(t)     the `Point` at field t
    reach_at(t)     the distance from t to the nearest complex singularity: the scale on which f varies there
    span_under(a)   an interval that holds every field to which a tilt of strength a can carry the field 0
    corners()       the fields, ascending, at which the slope or the curvature jumps

Its property `work` is what one point costs, in terms of a sum.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import overload_method

from replica.numerics.jit import inner

POLE = 2.5  # 1 + exp(x) vanishes at ±iπ; the moments have poles of high order there, which count as nearer
SMOOTH = np.empty(0)  # the corners of a potential that has none


class Point(NamedTuple):
    """A potential f(t), perhaps a mixture (1/y) ln Σ_r exp(y f_r(t)). Brackets average over r."""

    value: float
    slope: float
    curvature: float
    within: float  # [f_r'']
    within_squared: float  # [f_r''²]
    spread: float  # the variance of f_r'
    entropy: float  # of r
    cost: float  # the mean of whatever the potential penalises
    anchor: float  # [r]
    anchor_squared: float  # [r²]
    log_prior: float  # the mean logarithm of the prior of what f sums over
    anchor_log_prior: float  # and of that of r


@inner
def plain_point(value: float, slope: float, curvature: float, cost: float) -> Point:
    """The point of a potential that is no mixture."""
    return Point(value, slope, curvature, curvature, curvature * curvature, 0.0, 0.0, cost, 0.0, 0.0, 0.0, 0.0)


@inner
def crossing_distance(difference: float, slope_difference: float) -> float:
    """How far the zero of 1 + exp(difference + slope_difference · x) lies from x = 0, in the complex plane."""
    return math.sqrt(difference * difference + POLE**2) / (abs(slope_difference) + 1e-300)


def _compile_method(name: str, takes_argument: bool) -> None:
    def unary(self: Any, x: Any) -> Any:
        return getattr(self.instance_class, name)

    def nullary(self: Any) -> Any:
        return getattr(self.instance_class, name)

    # Leaves allocate nothing, so they need no reference counts, which would cost more than their arithmetic.
    options = {"error_model": "numpy", "_nrt": takes_argument is False}
    overload_method(types.BaseNamedTuple, name, strict=False, jit_options=options)(unary if takes_argument else nullary)


for _name in ("point_at", "reach_at", "span_under", "corners"):
    _compile_method(_name, _name != "corners")
