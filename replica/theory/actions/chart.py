"""The overlaps of the Franz–Parisi action, and the unknowns that stand for them.

The outer fields (hr, h) have the covariance [[qr, S0], [S0, q_0]], which is nearly singular, and Vr can be 1e-11. At a
small distance the reference and the solutions also differ only by about that distance. So the unknowns are these
small differences themselves, each in its natural unit.
"""

from typing import NamedTuple

from replica.models.potentials.moments import Outer, Overlaps
from replica.numerics.solve.outcomes import State, positive
from replica.numerics.solve.system import POSITIVE, real

SCALES = {"dq1": POSITIVE, "residual": real(0.01), "stray": real(0.05), "stray_R": real(0.05)}
SCALES |= {"slope_excess": real(0.5), "tracking_excess": real(0.5)}


class Chart(NamedTuple):
    """Between overlaps and unknowns, for weights of this variance.

    Where q_0 is a squared mean that may pass through 0, S0/q_0 will not do. If `flipped`, the two outer fields trade
    places: the unknowns stand for qr, S0/qr and q_0 − S0²/qr.
    """

    variance: float
    flipped: bool

    def apart(self, distance: float) -> float:
        """The unit of the differences between a reference and its solutions."""
        return positive(distance) / (distance + self.variance / 8)

    def bias(self, state: State) -> float:
        """The solutions' bias. The unknowns are the reference's, and the excess over that."""
        return state["reference_bias"] + self.apart(state["distance"]) * state["bias_excess"]

    def overlaps(self, state: State, q0: float) -> Overlaps:
        """Vr is kept above the rounding of the difference that it comes from."""
        unit = self.apart(state["distance"])
        tracking, stray = 1 + unit * state["tracking_excess"], unit * self.variance * state["stray"]
        outer = Outer(max(state["reference_q"] if self.flipped else q0, 0.0), tracking, stray)
        slope, stray_R = 1 + unit * state["slope_excess"], unit * self.variance * state["stray_R"]
        found = Overlaps(self._turned(outer), state["dq1"], slope, 0.0, state["V"], state["R"], stray_R)
        return found._replace(residual=max(state["residual"], 1e-8) * found.residual_unit)

    def unknowns(self, overlaps: Overlaps, distance: float) -> State:
        unit, (variance, tracking, stray) = self.apart(distance), self._turned(overlaps.outer)
        found = {"q0": overlaps.outer.variance, "distance": distance, "dq1": overlaps.dq, "V": overlaps.V}
        found |= {"reference_q": variance} if self.flipped else {}
        found |= {"tracking_excess": (tracking - 1) / unit, "stray": stray / (unit * self.variance)}
        found |= {
            "slope_excess": (overlaps.slope - 1) / unit,
            "residual": overlaps.residual / positive(overlaps.residual_unit),
        }
        return found | {"R": overlaps.R, "stray_R": overlaps.stray_R / (unit * self.variance)}

    def _turned(self, outer: Outer) -> Outer:
        if not self.flipped:
            return outer
        variance, tracking, stray = outer
        other = tracking * tracking * variance + stray + 1e-200
        return Outer(other, tracking * variance / other, variance * stray / other)
