"""The entropic term for real weights, where every integral is Gaussian and has a closed form.

    f_j(h) = (h + μ)² / 2a_j + constant,    a_k = A − δ^,    a_{j−1} = a_j − m_j Δ^_j

Both functions start from the `outermost` a_0, which can be 1e-10 of A.
"""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from replica.models.potentials.moments import Moments
from replica.numerics.quadrature.recursion import Averages
from replica.numerics.solve.outcomes import positive


def gaussian_averages(outermost: float, field: float, hats: list[float], m: Sequence[float], delta: float) -> Averages:
    """What the recursion would give for this potential."""
    tilts = [exponent * hat for exponent, hat in zip(m[1:], hats[1:], strict=True)]
    a = [positive(each) for each in accumulate(tilts, initial=outermost)]
    A, stretches = positive(a[-1] + delta), [tilt / outer for tilt, outer in zip(tilts, a, strict=False)]
    square, logs = (hats[0] + field * field) / outermost, [math.log1p(each) for each in stretches]
    volume = sum(log / exponent for log, exponent in zip(logs, m[1:], strict=True)) - math.log(A / (2 * math.pi))
    return Averages._make([0.0] * len(Averages._fields))._replace(
        value=(square + volume) / 2,
        slope=field / outermost,
        curvature=1 / outermost,
        excess=delta / (A * a[-1]),
        log_stretch=-math.log1p(delta / a[-1]),
        within=1 / A,
        within_squared=1 / (A * A),
        dq=[square / outermost, *(hat / (b * c) for hat, (b, c) in zip(hats[1:], pairwise(a), strict=True))],
        divergences=[0.0, *((stretch - log) / 2 for stretch, log in zip(stretches, logs, strict=True))],
        curvature_squares=[1 / (each * each) for each in a],
    )


def gaussian_moments(
    outermost: float, Ar: float, gamma: float, y: float, hats: Moments, fields: list[float], power: float, mean: float
) -> Moments:
    """For a reference and its solutions. `fields` are those that fix the mean weight of each.

    The teacher has this `mean`, and the mean square `power`.
    """
    B, pull = positive(outermost + gamma), hats.covariance + gamma
    A = positive(B + y * hats.variance_w)
    # The means [r] and [w] are linear in the outer fields (hr, h), and through those in the teacher.
    to_a = np.array([1, y * pull / B]) / Ar
    to_w = (np.array([0, 1]) + pull * to_a) / B
    both, taught = np.array([to_a, to_w]), [hats.teacher_a, hats.teacher_w]
    sources = np.array([fields, taught]).T
    crossed = sources @ [[1, mean], [mean, power]]  # the outer fields' products with 1 and with the teacher
    outer = np.array([[hats.aa, hats.aw], [hats.aw, hats.ww]]) + crossed @ sources.T
    (aa, aw), (_, ww) = (both @ outer @ both.T).tolist()
    covariance, stretch = pull / (B * Ar), A / B
    variance_w = pull * covariance / B + hats.variance_w / (A * B)
    divergence = (1 - 1 / stretch - math.log(stretch)) / 2
    value = (A * (ww + variance_w) - math.log(A / (2 * math.pi))) / 2
    cost = 1 / A + ww + variance_w + aa + 1 / Ar - 2 * (aw + covariance)
    (a, w), (teacher_a, teacher_w) = (both @ crossed).T.tolist()
    surprise = math.log(2 * math.pi * math.e / Ar) / 2 - divergence
    shared = (a, w, aa, aw, ww, 1 / Ar, covariance, variance_w, teacher_a, teacher_w, surprise)
    return Moments(*shared, value, 1 / A, 1 / (A * A), cost, 0.0, aa + 1 / Ar, 0.0, 0.0)
