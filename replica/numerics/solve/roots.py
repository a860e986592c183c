"""An equation in one unknown that a map solves within each of its evaluations."""

import math
from collections.abc import Callable

from replica.numerics.solve.outcomes import OutOfDomain


def rising_root[Result](
    function: Callable[[float], tuple[float, float, Result]], x: float, stride: float
) -> tuple[float, Result]:
    """The zero of a rising function, and the result there, by Newton's method within a bracket.

    The function returns its value, on a scale of 1, its slope, and any result. The first step is at most `stride`.
    """
    low, high, last = -math.inf, math.inf, math.inf
    for _ in range(60):
        value, slope, result = function(x)
        step = -value / slope if slope else math.copysign(math.inf, -value)
        if not abs(value) > 1e-14 or (abs(value) < 1e-11 and abs(value) > last / 2) or abs(step) < 1e-15 * abs(x):
            return x, result
        low, high = (x, high) if value < 0 else (low, x)
        x, stride, last = x + min(max(step, -stride), stride), 4 * stride, abs(value)
        x = x if low < x < high else (low + high) / 2
    raise OutOfDomain
