"""Local entropy around a free reference on the sphere, which can be integrated out of y `coupled` replicas.

Their centre has the norm c = 1 − (1 − 1/y) V, and each of them overlaps the reference by S = 1 − 2d. So

    Φ = y φ_coupled(V) + ½ ln 2πe (1 − S²/c),    stationary in V where    S² = c P / (1 + P),    P = y² c × pull

At y = ∞ the reference points along the centre, and V = 1 − S². The distances d and 1 − d differ only in the sign of γ.
"""

import math
from functools import cached_property

from replica.numerics.solve.continuation import Path
from replica.numerics.solve.outcomes import NO_START, NotConverged, Solution, State, positive
from replica.theory.actions.full_rsb import deepen
from replica.theory.actions.parisi import ParisiAction
from replica.theory.actions.rsb import RSBSolution
from replica.theory.ensembles.coupled import Coupled
from replica.theory.ensembles.ensemble import Found
from replica.theory.ensembles.profile import Profile
from replica.theory.status import Outcome, Result


class AroundCentre(ParisiAction):
    """The map of a finite number of coupled replicas, whose V is an unknown, and whose distance is the reference's."""

    @cached_property
    def pairs(self) -> dict[str, str]:
        return super().pairs | {"V": "V"}

    def held_width(self, state: State) -> float:
        return state["V"]

    def __call__(self, state: State, rule: int) -> State:
        y, V, found = state[self.exponents[-1]], state["V"], super().__call__(state, rule)
        centre, pull = 1 - (1 - 1 / y) * V, found["pull"]
        focus = y * y * positive(centre) * positive(pull)
        overlap = math.sqrt(centre * focus / (1 + focus))
        found["distance"], found["gamma"] = (1 - overlap) / 2, y * pull * centre / positive(overlap)
        found["local_entropy"] -= pull * V / 2
        found["external_entropy"] += (math.log(2 * math.pi * math.e / (1 + focus)) + y * pull * V) / 2
        found |= {f"reference_{name}": found[name] * overlap / centre for name in ("R", "mean")}
        return found | {"reference_Q": 1.0, "alignment": overlap / centre}


class SphericalReference(Profile):
    y: float

    def __post_init__(self) -> None:
        super().__post_init__()
        self.coupled, self.action = (
            Coupled(self.equilibrium, self.alpha, self.y, self.rsb),
            AroundCentre(self.model, 1, "pull"),
        )

    def inside(self, distance: float) -> Outcome:
        if self.alpha == 0:
            return self.at_bound()
        found = (self._infinite if self.infinite else super().inside)(min(distance, 1 - distance))
        if distance > 0.5 and isinstance(found, Result) and found.columns.get("gamma"):
            found.columns["gamma"] *= -1
        return found

    def _infinite(self, distance: float) -> Outcome:
        mutual = 2 * distance * (1 - distance)
        if 2 * mutual >= self.typical.values["V"]:
            return self.plateau()
        if not isinstance(found := self.coupled.inside(mutual), Result) or "pull" not in found.columns:
            return found
        names = {"pull": "gamma", "centre_generalization_error": "reference_generalization_error"}
        own = {"pull": found.columns["pull"] * (1 - 2 * distance), "external_entropy": -math.inf, "y": math.inf}
        return found._replace(columns={names.get(name, name): value for name, value in (found.columns | own).items()})

    @cached_property
    def near(self) -> Path | None:
        if (path := self.coupled.near) is None or not self.coupled.action(path.state, 0)["pull"] > 0:
            return None  # replicas that draw together with no pull are not replica symmetric
        state = path.state | {"V": 2 * path.state["distance"]}
        state["distance"] = self.action(state, 0)["distance"]
        return Path(self.action.system(state, "distance"), state, lambda direction: self.events(inwards=direction > 0))

    def direct(self, value: float) -> Found:
        if self.near is None:
            return NO_START
        if (branch := self.near.towards(value)).reaches(value):
            return branch.solve(value, self.method) or NotConverged()
        return self.ended(branch, value, inwards=branch.direction > 0)

    def result(self, solution: Solution) -> Outcome:
        deepest = deepen(RSBSolution(solution), self.rsb, self.method, better=self._lower)
        return deepest.result(self.columns(deepest.solution.values, self.y), self.faults(deepest.solution, 0.0))

    def _lower(self, new: State, old: State) -> bool:
        """Whether the new solution has the lower Φ, as one with a further step of breaking must."""
        first, second = (self.y * values["local_entropy"] + values["external_entropy"] for values in (new, old))
        return first < second + 1e-12 * self.y
