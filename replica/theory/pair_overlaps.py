"""The overlaps of `pair`, and the unknowns that stand for them.

The outer fields (hr, h) have the covariance [[qr, S0], [S0, q_0]], which is nearly singular, and Vr can be 1e-11. At a
small distance the reference and the solutions also differ only by about that distance. So the unknowns are these
small differences themselves, each in its natural unit.
"""

import math
from typing import NamedTuple, Self

from replica.numerics.system import POSITIVE, State, real
from replica.theory.pair_moments import Moments, Outer

SCALES = {"gap1": POSITIVE, "residual": real(0.01), "stray": real(0.05), "stray_R": real(0.05)}
SCALES |= {"slope_excess": real(0.5), "tracking_excess": real(0.5)}


def outer_of(moments: Moments) -> Outer:
    tracking = moments.aw / moments.ww if moments.ww > 0 else 0.0
    return Outer(moments.ww, tracking, max(moments.aa - tracking * moments.aw, 0.0))


class Overlaps(NamedTuple):
    outer: Outer  # q_0, S0/q_0 and qr − S0²/q_0
    gap: float  # D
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
        return 1 / (1 / self.V + 1 / ((1 + self.slope**2) * self.gap))


class Chart(NamedTuple):
    """Between overlaps and unknowns, for weights of this variance.

    Where q_0 is a squared mean that `swings` through 0, S0/q_0 will not do. Then "tracking_excess" stands for S0 − q_0,
    and "stray" for the whole variance of hr − h.
    """

    variance: float
    swings: bool

    def apart(self, distance: float) -> float:
        """The unit of the differences between a reference and its solutions."""
        return distance / (distance + self.variance / 8)

    def bias(self, state: State) -> float:
        """The solutions' bias. The unknowns are the reference's, and the excess over that."""
        return state["reference_bias"] + self.apart(state["distance"]) * state["bias_excess"]

    def overlaps(self, state: State, q0: float) -> list[Overlaps]:
        """Those of a state. Vr is kept above the rounding of the difference that it comes from.

        Iterates stray past a singular outer covariance. Then there are two: on that edge, and mirrored in it.
        """
        unit = self.apart(state["distance"])
        slope, stray_R = 1 + unit * state["slope_excess"], unit * self.variance * state["stray_R"]
        found = Overlaps(Outer(0.0, 0.0, 0.0), state["gap1"], slope, 0.0, state["V"], state["R"], stray_R)
        residual = max(state["residual"], 1e-8) * found.residual_unit
        outers = self._outers(q0, unit * state["tracking_excess"], unit * self.variance * state["stray"])
        return [found._replace(outer=outer, residual=residual) for outer in outers]

    def _outers(self, q0: float, excess: float, stray: float) -> list[Outer]:
        if not self.swings:
            return [Outer(max(q0, 0.0), 1 + excess, each) for each in ([0.0, -stray] if stray < 0 else [stray])]
        excess *= self.variance
        mean, half = q0 + excess + stray / 2, math.hypot(excess + stray / 2, q0 + excess)  # of the two eigenvalues
        least = (q0 * stray - excess**2) / (mean + half) if mean > 0 else mean - half
        outers = []
        for lift in [-least, -2 * least] if least < 0 else [0.0]:
            variance, smaller = max(q0 + lift, 1e-200), max(least + lift, 0.0)
            outers.append(Outer(variance, (q0 + excess) / variance, smaller * (smaller + 2 * half) / variance))
        return outers

    def unknowns(self, overlaps: Overlaps, distance: float) -> State:
        unit, (q0, tracking, stray) = self.apart(distance), overlaps.outer
        found, excess = {"q0": q0, "distance": distance, "gap1": overlaps.gap, "V": overlaps.V}, tracking - 1
        if self.swings:
            excess, stray = excess * q0 / self.variance, stray + excess**2 * q0
        found |= {"tracking_excess": excess / unit, "stray": stray / (unit * self.variance)}
        found |= {"slope_excess": (overlaps.slope - 1) / unit, "residual": overlaps.residual / overlaps.residual_unit}
        return found | {"R": overlaps.R, "stray_R": overlaps.stray_R / (unit * self.variance)}
