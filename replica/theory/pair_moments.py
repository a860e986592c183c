"""What the two sides of the action in `pair` share.

Both return `Moments` of a pair (a, w): the reference and ⟨W⟩ for the weights, and the two slopes for the patterns.
[·] averages inside the logarithm, and E outside it.
"""

from typing import NamedTuple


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
    surprise: float  # this side's part of the external entropy, without the terms that cancel at a fixed point
    value: float  # E [the solutions' leaf]
    curvature: float
    curvature_squared: float
    cost: float  # the solutions' mean loss, or the mean of (W − r)²
    reference_curvature: float
    reference_cost: float  # its mean loss, or the norm of what the distance is measured from


MOMENTS = len(Moments._fields)
MAX_SCANS = 3000  # steps in which either side looks for the features of its outermost integrand


class Outer(NamedTuple):
    """The outer fields: h has this variance, and the reference's is `tracking` × h, plus noise of variance `stray`."""

    variance: float
    tracking: float
    stray: float
