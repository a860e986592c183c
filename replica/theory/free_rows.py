"""The rows of the local entropy around a free reference: that of a solution, and of two limits that need no path."""

import math

import numpy as np

from replica.theory.breaking import Broken
from replica.theory.centring import CENTRED, CENTRING_LOAD, ceiling
from replica.theory.detours import CAPPED
from replica.theory.free_paths import FreePaths
from replica.theory.rivals import around_zeros
from replica.theory.rows import PROOF, Row, judged, no_solution


class FreeRows(FreePaths):
    def _judge(self, broken: Broken, note: str) -> Row:
        values = broken.solution.values
        y = math.inf if broken.hierarchy.infinite else values[broken.hierarchy.exponents[-1]]
        found = self.results(values, y) | broken.columns()
        if values.get("cap", math.inf) < math.inf:
            note = "; ".join(filter(None, [note, CAPPED]))
        elif y == math.inf and self.rsb:
            found["external_entropy"] = 0.0
        return self.judged(found, broken.solution, note, broken.steps > 0 or (self.infinite and self.rsb > 0))

    def _around_zeros(self, distance: float) -> Row | None:
        """The reference with all its weights 0, which can overtake the usual one in a first-order transition.

        Its solutions are simply those of norm 4d, and the multiplier that holds the norm is γ.
        """
        if (zeros := around_zeros(self.sides, self.typical.state, 4 * distance, self.method)) is None:
            return None
        hierarchy, solution = zeros
        values = solution.values | {"local_entropy": solution.values["phi"], "external_entropy": 0.0}
        broken = Broken(hierarchy, solution._replace(values=values | {"gamma": values["lagrange"]}), self.rsb)
        found = self.results(broken.solution.values, math.inf) | broken.columns() | {"delta": 0.0}
        del found[PROOF]  # it solves other equations than those of this ensemble
        return self.judged(found, broken.solution, "the best reference has all its weights 0")

    def _centred(self, distance: float, sign: int) -> Row | None:
        """The row from the ceiling of the symmetric constraint, if the curve is on it or a known way below."""
        if self.paired(sign) and self.alpha >= CENTRING_LOAD:
            return None
        slope = float(self.bound(np.array([distance]))[1][0])
        guess = {"distance": distance, "gamma": sign * max(sign * slope, 0.01 * self._unit(sign)[0])}
        guess["V"] = min(4 * distance, 4 * (self.sides.farthest - distance), self.typical.values["V"])
        if (top := ceiling(self.sides, self.typical.state | guess, self.method)) is None:
            return None
        values, tolerance = top.values, self.method.tolerance
        if sign * values["gamma"] <= 0:
            gap = self.paired(sign) and not self.hierarchy(sign).solved
            return no_solution(f"in the gap, where gamma would change its sign: {CENTRED}") if gap else None
        loss = values["loss"] if self.paired(sign) and self.hierarchy(sign).solved else 0.0
        if values["price"] + loss < tolerance / 2:
            return self.at_bound(values["price"] + loss)
        if values["q1"] < 1e-20 * self.sides.variance:
            return self._around_zeros(distance)
        if self.alpha >= CENTRING_LOAD:
            return None
        found = {name: values[name] for name in ("local_entropy", "gamma", *["energy"] * self.sides.soft)}
        if not self.hierarchy(sign).solved:
            return self.centred(found, top.error)
        if values["m1"] < 3e4 or values["doubt"] > max(tolerance, 1e-8) / 2:
            return None
        found |= {"local_entropy": values["local_entropy"] - values["loss"], "external_entropy": 0.0, "y": math.inf}
        found |= {"replicon": values["replicon"], "replicon0": 1 - self.alpha, "q0": 0.0}
        found |= {name: values[name] for name in ("q1", "Q", "m1")} | {"delta": 0.0}
        if not self.infinite:
            found["y"] = found.pop("m1")
            del found["delta"]
        return judged(found, top.error + values["doubt"], tolerance, {}, f"in the limit of a large exponent: {CENTRED}")
