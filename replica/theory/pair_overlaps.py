"""The overlaps of `pair`, and the unknowns that stand for them.

The outer fields (hr, h) have the covariance [[qr, S0], [S0, q_0]], which is nearly singular, and Vr can be 1e-11. At a
small distance the reference and the solutions also differ only by about that distance. So the unknowns are these
small differences themselves, each in its natural unit.
"""

from typing import NamedTuple, Self

from replica.numerics.system import POSITIVE, State, real
from replica.theory.pair_moments import Moments, Outer

SCALES = {"gap1": POSITIVE, "residual": real(0.01), "stray": real(0.05), "stray_R": real(0.05)}
SCALES |= {"slope_excess": real(0.5), "tracking_excess": real(0.5)}


def apart(distance: float, variance: float) -> float:
    """The unit of the differences between a reference and its solutions, for weights of this variance."""
    return distance / (distance + variance / 8)


def bias_of(state: State, variance: float) -> float:
    """The solutions' bias. The unknowns are the reference's, and the excess over that."""
    return state["reference_bias"] + apart(state["distance"], variance) * state["bias_excess"]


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

    @classmethod
    def of_unknowns(cls, state: State, q0: float, variance: float) -> Self:
        """Vr is kept above the rounding of the difference that it comes from. `stray` may be negative."""
        unit = apart(state["distance"], variance)
        outer = Outer(max(q0, 0.0), 1 + unit * state["tracking_excess"], unit * variance * state["stray"])
        slope, stray_R = 1 + unit * state["slope_excess"], unit * variance * state["stray_R"]
        found = cls(outer, state["gap1"], slope, 0.0, state["V"], state["R"], stray_R)
        return found._replace(residual=max(state["residual"], 1e-8) * found._residual_unit)

    def unknowns(self, distance: float, variance: float) -> State:
        unit, (q0, tracking, stray) = apart(distance, variance), self.outer
        found = {"q0": q0, "tracking_excess": (tracking - 1) / unit, "stray": stray / (unit * variance)}
        found |= {"gap1": self.gap, "slope_excess": (self.slope - 1) / unit, "V": self.V, "distance": distance}
        found |= {"R": self.R, "stray_R": self.stray_R / (unit * variance)}
        return found | {"residual": self.residual / self._residual_unit}

    @property
    def _residual_unit(self) -> float:
        """The smaller of V and of the variance that the reference's field has in common with the solutions'."""
        return 1 / (1 / self.V + 1 / ((1 + self.slope**2) * self.gap))
