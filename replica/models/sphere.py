"""The weights' side for real weights, where every level of the recursion is Gaussian and has a closed form.

f_j(h) = (h + μ)² / 2a_j + constant,    a_k = A − δ^,    a_{j−1} = a_j − m_j Δ^_j
"""

import math
from itertools import accumulate, pairwise

from replica.numerics.recursion import Averages


def gaussian_averages(outermost: float, field: float, hats: list[float], m: list[float], delta: float) -> Averages:
    """What `average` would give for this leaf, but from the `outermost` stiffness a_0, which can be 1e-10 of A."""
    tilts = [exponent * hat for exponent, hat in zip(m[1:], hats[1:], strict=True)]
    a = list(accumulate(tilts, initial=outermost))
    A, ratios = a[-1] + delta, [tilt / outer for tilt, outer in zip(tilts, a, strict=False)]
    square = (hats[0] + field * field) / outermost
    logs = sum(math.log1p(ratio) / exponent for ratio, exponent in zip(ratios, m[1:], strict=True))
    return Averages._make([0.0] * len(Averages._fields))._replace(
        value=(square + logs - math.log(A / (2 * math.pi))) / 2,
        slope=field / outermost,
        curvature=1 / outermost,
        excess=delta / (A * a[-1]),
        log_stretch=-math.log1p(delta / a[-1]),
        within=1 / A,
        within_squared=1 / A**2,
        gaps=[square / outermost, *(hat / (b * c) for hat, (b, c) in zip(hats[1:], pairwise(a), strict=True))],
        divergences=[0.0, *((ratio - math.log1p(ratio)) / 2 for ratio in ratios)],
        stiffnesses=[1 / each**2 for each in a],
    )
