"""The Franz–Parisi entropy around the spherical solution of the largest margin κ_r, which is a single point.

    local_entropy = ½ ln 2πV + (1 − 2χS + χ²) / 2V + α E f_E( S z + χ max(κ_r − z, 0) + sqrt(q − S²) ζ )

The reference's cavity field is z, and it lifts the stabilities below κ_r up to that margin. The solutions overlap it by
S = 1 − 2d and one another by q = 1 − V, and they follow a share χ of that lift. The entropy is stationary in q and χ.
"""

import math
from dataclasses import dataclass
from functools import cached_property

from replica.models.model import Model
from replica.models.potentials.either import Either
from replica.numerics.quadrature.recursion import average, mix
from replica.numerics.solve.continuation import Branch, Path
from replica.numerics.solve.outcomes import NO_START, Ended, Solution, State, finite, positive
from replica.numerics.solve.start import settle
from replica.numerics.solve.system import POSITIVE, System, real
from replica.theory.ensembles.ensemble import Found
from replica.theory.ensembles.equilibrium import ENDLESS, Equilibrium, Typical
from replica.theory.ensembles.profile import UNSTABLE_REFERENCE, Profile
from replica.theory.status import Outcome, Result


class PointAction:
    """The unknowns are q − S², the lag S − χ in units of the root of that, and any bias."""

    main, costly = "local_entropy", False
    multipliers: tuple[str, ...] = ()

    def __init__(self, model: Model) -> None:
        self.model, self.scales = model, model.scales | {"stray": POSITIVE, "lag": real(0.3)}

    def system(self, state: State, *parameters: str) -> System:
        pairs = {"stray": "spread_defect", "lag": "lag"} | ({"bias": "bias"} if self.model.biased else {})
        return System(self, state, pairs, *parameters)

    def __call__(self, state: State, rule: int) -> State:
        alpha, d, stray = state["alpha"], state["distance"], state["stray"]
        S, V, lag = 1 - 2 * d, positive(4 * d * (1 - d) - stray), state["lag"] * math.sqrt(stray)
        parts, lift, bend, force = [], 0.0, 0.0, 0.0
        for share, sign, _, _ in self.model.classes:
            margin = state["reference_margin"] - sign * state["reference_bias"]
            # On each side of the margin the field is Gaussian, and the side acts as a teacher's label would.
            for side, slope in ((1, S), (-1, lag)):
                variance, shift = slope * slope + stray, sign * state["bias"] + (S - slope) * margin
                chance = (side * slope / variance, -side * margin, math.sqrt(stray / variance), 0.0)
                potential = Either.of_pattern(self.model.potential(state, shift, V, 1.0, rule))
                parts.append((share, part := average(potential, [variance], [0.0], 0.0, rule, likelihood=chance)))
                force += share * sign * part.slope
            lift += share * (margin * part.slope - lag * part.curvature + part.overlap)  # E max(κ_r − z, 0) f_E'
            bend += share * part.curvature
        E = mix(parts)
        entropy = math.log(2 * math.pi * math.e * V) / 2 + (stray + lag * lag) / (2 * V) + alpha * finite(E.value)
        found = {"spread_defect": math.log(positive(alpha * V * V * E.dq[0] / (stray + lag * lag)))}
        found["lag"] = alpha * V * lift / math.sqrt(stray)
        found |= {"bias": state["bias"] + force / (abs(E.curvature) + 1e-300), "V": V, "Q": 1.0, "mu": 0.0, "S": S}
        found |= {"local_entropy": entropy, "gamma": (S - lag) * (1 / V + alpha * bend), "energy": alpha * E.cost}
        return found | {"replicon": 1 - alpha * E.within_squared * V * V, "q1": 1 - V}


@dataclass(eq=False)
class AroundPoint(Profile):
    """`source` has the reference's model, if that is not the solutions'."""

    source: Equilibrium | None = None

    @cached_property
    def reference(self) -> Typical:
        if not self.alpha:
            return Ended(ENDLESS, "no margin is the largest")
        if not isinstance(full := (self.source or self.equilibrium).jammed(), Solution):
            return full
        system = full.map.system(full.state).exchange("V", "margin")
        system.main = "margin"
        way = 1 if self.alpha > full.state["alpha"] else -1
        return Branch(system.at(full.state, "alpha"), full.state, way).outcome(self.alpha, self.method)

    @cached_property
    def _path(self) -> Path | None:
        assert isinstance(self.reference, Solution)
        action, own = PointAction(self.model), self.reference.state
        guess = self.typical.state | {"reference_margin": own["margin"], "reference_bias": own["bias"]}
        q, V = (
            self.typical.values[name] for name in ("q0", "V")
        )  # the reference is close to the mean of all solutions
        guess |= {"distance": (1 - math.sqrt(q * (1 - V / 4))) / 2, "stray": q * V / 4, "lag": 1.0}
        if (state := settle(action.system(guess), guess)) is None:
            return None
        return Path(action.system(state, "distance"), state, lambda way: self.events(inwards=False))

    def direct(self, value: float) -> Found:
        if not isinstance(self.reference, Solution):
            return self.reference
        # The reference is a positive combination of the patterns at its margin, which bounds a solution's overlap.
        if (
            self.model.hard
            and (own := self.reference.state["margin"]) > 0
            and (1 - 2 * value) * own <= self.model.margin
        ):
            return Ended("empty", f"every solution is closer than {(1 - self.model.margin / own) / 2:.6g}")
        if self._path is None:
            return NO_START
        branch = self._path.towards(value)
        return branch.outcome(value, self.method) if branch.reaches(value) else self.ended(branch, value, False)

    def result(self, solution: Solution) -> Outcome:
        assert isinstance(self.reference, Solution)
        names = ["local_entropy", "gamma", *["energy"] * self.model.soft, "replicon", "q1", "Q", "S"]
        names += ["reference_margin", *["bias", "reference_bias"] * self.model.biased]
        unstable = self.reference.values["replicon"] < -10 * self.method.enough
        faults = self.faults(solution, 0.0) + (UNSTABLE_REFERENCE,) * unstable
        return Result({name: solution.values[name] for name in names}, solution.error + self.reference.error, faults)
