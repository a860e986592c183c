"""Local entropy around a free reference on the sphere, which can be integrated out of y `coupled` replicas.

Their centre has the norm c = 1 − (1 − 1/y) V, and each of them overlaps the reference by S = 1 − 2d. So

    Φ = y φ_coupled(V) + ½ ln 2πe (1 − S²/c),    stationary in V where    S² = c P / (1 + P),    P = y² c × pull

At y = ∞ the reference points along the centre, and V = 1 − S². The distances d and 1 − d differ only in the sign of γ.
"""

import math
from functools import cached_property

from replica.numerics.continuation import Path
from replica.numerics.system import State
from replica.theory.breaking import Broken, deepen
from replica.theory.coupled import Coupled
from replica.theory.equilibrium import Equilibrium
from replica.theory.hierarchy import Hierarchy
from replica.theory.profile import Profile
from replica.theory.rows import NO_START, PROOF, Row, failed


class _Referenced(Hierarchy):
    """The map of a finite number of coupled replicas, whose V is an unknown, and whose distance is the reference's."""

    @cached_property
    def pairs(self) -> dict[str, str]:
        return super().pairs | {"V": "V"}

    def __call__(self, state: State, rule: int) -> State:
        y, V = state[self.exponents[-1]], state["V"]
        found = super().__call__(state | {"distance": V / 2}, rule)
        centre, pull = 1 - (1 - 1 / y) * V, found["pull"]
        focus = y * y * centre * pull
        overlap = math.sqrt(centre * focus / (1 + focus))
        found["distance"], found["gamma"] = (1 - overlap) / 2, y * pull * centre / overlap
        found["local_entropy"] -= pull * V / 2
        found["external_entropy"] += (math.log(2 * math.pi * math.e / (1 + focus)) + y * pull * V) / 2
        found["reference_R"], found["reference_Q"] = found.get("R", 0.0) * overlap / centre, 1.0
        return found


class SphericalReference(Profile):
    def __init__(self, equilibrium: Equilibrium, alpha: float, y: float, rsb: int) -> None:
        super().__init__(equilibrium, alpha)
        self.y, self.rsb, self.coupled = y, rsb, Coupled(equilibrium, alpha, y, rsb)
        self.hierarchy = _Referenced(self.sides, 1, "pull")

    def point(self, distance: float) -> Row:
        if self.alpha == 0:
            return self.at_bound()
        found = (self._infinite if self.y == math.inf else self._finite)(min(distance, 1 - distance))
        return found | {"gamma": -found["gamma"]} if distance > 0.5 and found.get("gamma") else found

    def _infinite(self, distance: float) -> Row:
        mutual = 2 * distance * (1 - distance)
        if 2 * mutual >= self.typical.values["V"]:
            return self.plateau()
        found = self.coupled.point(mutual)
        if "pull" not in found:
            return found
        names = {"pull": "gamma", "centre_generalization_error": "reference_generalization_error"}
        found |= {"pull": found["pull"] * (1 - 2 * distance), "external_entropy": -math.inf, "y": math.inf}
        return {names.get(name, name): value for name, value in found.items()}

    @cached_property
    def path(self) -> Path | None:
        if self.coupled.path is None or not self.coupled.hierarchy(self.coupled.path.state, 0)["pull"] > 0:
            return None  # replicas that draw together with no pull are not replica symmetric
        state = self.coupled.path.state | {"V": 2 * self.coupled.path.state["distance"]}
        state["distance"] = self.hierarchy(state, 0)["distance"]
        system = self.hierarchy.system(state, "distance")
        return Path(system, system, state, lambda values, direction: self.stop(values, inwards=direction > 0))

    def _finite(self, distance: float) -> Row:
        if self.path is None:
            return failed(NO_START)
        if not (branch := self.path.towards(distance)).reaches(distance):
            return self.past_the_end(branch, inwards=branch.direction > 0)
        if (solution := branch.solve(distance, self.method)) is None:
            return failed()
        broken = Broken(self.hierarchy, solution)
        for _ in range(self.rsb):
            broken = deepen(broken, self.method, better=self._lower)
        found = self.results(broken.solution.values, self.y) | broken.columns()
        del found[PROOF]  # the check in mpmath knows no reference on a sphere
        return self.judged(found, broken.solution, broken.note, broken.steps > 0, references=False)

    def _lower(self, new: State, old: State) -> bool:
        """Whether Φ is."""
        first, second = (self.y * values["local_entropy"] + values["external_entropy"] for values in (new, old))
        return first < second + 1e-12 * self.y
