"""What the entropic and the energetic term of the Franz–Parisi action share.

Both return `Moments` of a pair (a, w): the reference and ⟨W⟩ for the weights, and the two slopes for the patterns.
[·] averages inside the logarithm, and E outside it.
"""

import math
from typing import NamedTuple, Self

from replica.numerics import Array
from replica.numerics.jit import inner
from replica.numerics.solve.budget import spend
from replica.numerics.solve.outcomes import positive


class Moments(NamedTuple):
    a: float  # E [a]
    w: float  # E [w]
    aa: float  # E [a]²
    aw: float  # E [a][w]
    ww: float  # E [w]²
    variance_a: float  # E ([a²] − [a]²)
    covariance: float
    variance_w: float
    teacher_a: float  # the overlaps with the teacher, or their conjugates
    teacher_w: float
    surprise: float  # this term's part of the external entropy, without the terms that cancel at a fixed point
    value: float  # E [the solutions' potential]
    curvature: float
    curvature_squared: float
    cost: float  # the solutions' mean loss, or the mean of (W − r)²
    reference_curvature: float
    reference_cost: float  # its mean loss, or the norm of what the distance is measured from
    log_prior: float  # E [ln p(W)]
    reference_log_prior: float


MOMENTS = len(Moments._fields)
MAX_SCANS = 3000  # steps in which either term looks for the features of its outermost integrand
NODE_WORK = 60  # the terms of a sum that one node costs as much as


class Outer(NamedTuple):
    """The outer fields: h has this variance, and the reference's is `tracking` × h, plus noise of variance `stray`."""

    variance: float
    tracking: float
    stray: float


def outer_of(moments: Moments) -> Outer:
    tracking = moments.aw / moments.ww if moments.ww > 0 else 0.0
    return Outer(moments.ww, tracking, max(moments.aa - tracking * moments.aw, 0.0))


class Overlaps(NamedTuple):
    outer: Outer  # q_0, S0/q_0 and qr − S0²/q_0
    dq: float  # D
    slope: float  # c
    residual: float  # Vr
    V: float
    R: float = 0.0
    stray_R: float = 0.0  # the reference's overlap with the teacher, less tracking × R

    @classmethod
    def of_weights(cls, weights: Moments) -> Self:
        slope = weights.covariance / weights.variance_w
        residual = weights.variance_a - slope * weights.covariance
        outer, R = outer_of(weights), weights.teacher_w
        return cls(
            outer, weights.variance_w, slope, residual, weights.curvature, R, weights.teacher_a - outer.tracking * R
        )

    @property
    def residual_unit(self) -> float:
        """The smaller of V and of the variance that the reference's field has in common with the solutions'."""
        return 1 / (1 / positive(self.V) + 1 / positive((1 + self.slope * self.slope) * self.dq))


def unpacked(found: Array) -> Array:
    """The `Moments` that a compiled term has found, once its work has been paid for."""
    spend(found[-1])
    return found[:-1]


@inner
def failure(total: Array) -> Array:
    """No `Moments`, and the work so far with that of the step which went astray."""
    for i in range(MOMENTS):
        total[i] = math.nan
    total[MOMENTS] += NODE_WORK * 10 * MAX_SCANS
    return total
