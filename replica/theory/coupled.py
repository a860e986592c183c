"""The robust ensemble with its centre traced out: y solutions at mutual distance d.

    free_entropy = (1/N) ln Σ_{W¹ … W^y} [all are solutions, each two at distance d] = y φ

The action is that of `hierarchy`, with m_k = y, V = 2d, and a pull that replaces the equation for the last hatted gap.
The curve starts just inside the distance between typical solutions, where the pull is weak.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import product
from operator import itemgetter

import numpy as np

from replica.numerics.continuation import Path
from replica.numerics.quadrature import Array
from replica.numerics.solver import Solution
from replica.numerics.start import settle
from replica.numerics.system import POSITIVE, State
from replica.theory.breaking import Broken, deepen, first_step
from replica.theory.centring import CENTRED, CENTRING_LOAD, middle
from replica.theory.counting import bound, trial_bound
from replica.theory.detours import larger_loads, lowered
from replica.theory.equilibrium import Equilibrium
from replica.theory.hierarchy import Hierarchy
from replica.theory.profile import BOUND, LOOK_AHEAD, PLATEAU, Profile
from replica.theory.rows import FAILED, NO_START, SATURATED, UNPHYSICAL, Row, failed, no_solution, noted

# How the curve of a polarised centre ends: on the ceiling of the symmetric constraint, or with q_0 = 0.
CEILING, UNPOLARISED = "ceiling", "unpolarised"
_BLUR = 1e-16  # the most that rounding does to the value, over δ/V


class Coupled(Profile):
    def __init__(self, equilibrium: Equilibrium, alpha: float, y: float, rsb: int) -> None:
        super().__init__(equilibrium, alpha)
        self.y, self.rsb, self.infinite = y, rsb, y == math.inf
        self.hierarchy = Hierarchy(self.sides, int(not self.infinite), "pull", self.infinite)
        self.mirrored = self.infinite and self.sides.mirrored

    def distances(self) -> list[float]:
        return self.inside_typical() or self.grid(self.sides.variance / 2)

    def _stop(self, values: State, direction: int) -> str | None:
        if direction > 0:
            return PLATEAU if 1 - 2 * values["distance"] / self.typical.values["V"] < 1e-6 else None
        blur = min(_BLUR * values["softness"], 1e-7)
        return BOUND if blur > 1e-12 and abs(self.below_bound(values)) < blur else self.stop(values, inwards=False)

    def below_bound(self, values: State) -> float:
        if not self.infinite:
            return math.inf
        if not self.sides.discrete:
            return super().below_bound(values)
        most = trial_bound(self.sides, values["distance"] / 2, values["A"], values["field_now"], real=True)
        return float(most) - values["local_entropy"]

    def bound(self, distances: Array) -> tuple[Array, Array]:
        """Each replica is half as far from their centre, which is real, as from another."""
        return (
            bound(self.sides, distances / 2, real=True) if self.infinite else (np.full_like(distances, math.inf),) * 2
        )

    def rows(self, distances: Sequence[float]) -> Iterator[Row]:
        for found in super().rows(distances):
            if not self.infinite and found["status"] == SATURATED:  # at distance 0, or that of typical solutions
                found.setdefault("free_entropy", self.typical.values["phi"])
            yield {name: value for name, value in found.items() if name not in ("bound", "gamma")}

    @cached_property
    def path(self) -> Path | None:
        V, m = self.typical.values["V"], 1.0 if self.infinite else self.y
        for share in (0.1, 0.02, 0.004):
            pull = share / (max(m, 1.0) * max(V, self.sides.step**2 / 4))
            guess = self.typical.state | {"pull_gap": pull, "gap1": pull * V * V, "softness": pull * V, "m1": m}
            guess["distance"] = V / 2 * (1 - min(pull * V, 0.2))
            for name in ("field", "stiffness"):
                guess[name] *= 1 if self.infinite else 1 + m
            system = self.hierarchy.system(guess)
            if (state := settle(system.exchange("pull_gap", "distance"), guess)) and self.barely_coupled(state):
                system = system.at(state, "distance")
                return Path(system, system, state, self._stop)
        return None

    @cached_property
    def polarised(self) -> Path | None:
        """At y = ∞, the curve on which the centre breaks the symmetry between W and −W, so that q_0 > 0."""
        hierarchy, V = Hierarchy(self.sides, 0, "pull", infinite=True), self.typical.values["V"]
        hierarchy.centred, hierarchy.scales["q0"] = False, POSITIVE

        def stop(near: float, values: State, direction: int) -> str | None:
            if self._below_ceiling(values) < near:
                return CEILING
            if values["q0"] < 1e-5 * values["V"]:
                return UNPOLARISED
            return self._stop(values, direction) if direction < 0 else None

        for guess in self._polarisations():
            if (state := settle(hierarchy.system(guess), guess, persist=False)) and state["q0"] > 1e-4 * V:
                system = hierarchy.system(state, "distance")
                deficit = self._below_ceiling(state | hierarchy(state, 0))  # a start may be close, and yet move away
                return Path(system, system, state, partial(stop, min(self.method.tolerance, deficit) / 2))
        return None

    def _polarisations(self) -> Iterator[State]:
        """Guesses at such a centre: first as wide as the typical solutions, and then on the two smallest values."""
        state, V = self.typical.state, self.typical.values["V"]
        for share, softness in product((0.7, 0.3, 0.1, 0.02, 0.003), (3.0, 30.0)):
            guess = state | {"distance": share * V / 2, "q0": (1 - share) * V, "softness": softness}
            yield guess | {"pull_gap": 0.9 / (share * V), "stiffness": 1.0}
        least = self.sides.least_step**2 / 4
        for share in (1.3, 1.0, 0.6, 0.3, 0.1) if self.sides.discrete and 0 not in self.sides.levels[0] else ():
            pull = float(self.bound(np.array([share * least]))[1][0])
            for softness in (3.0, 30.0, 1e3, 1e5):
                yield state | {"distance": share * least, "q0": least, "softness": softness, "pull_gap": pull}

    def _below_ceiling(self, values: State) -> float:
        return self.below_bound(values) + self.alpha * middle(self.sides, values, 2 * values["distance"]).value

    @cached_property
    def broken(self) -> Path | None:
        """At y = ∞, the curve with one step of breaking. At small distances no search would find it."""
        if (path := self.polarised if self.mirrored else self.path) is None:
            return None
        branch = path.branch(-1)
        found = first_step(self.hierarchy, branch, branch, 2e-3 * self.alpha / self.sides.typical_load)
        if found is None:
            return None
        system = found.hierarchy.system(found.solution.state, "distance")
        return Path(system, system, found.solution.state, self._stop)

    def point(self, distance: float) -> Row:
        typical = self.typical.values["V"] / 2
        if abs(distance - typical) < 2e-6 * typical:
            found = self.plateau() | self._thermal(self.typical.values)
            return found | ({} if self.infinite else {"free_entropy": self.y * self.typical.values["phi"]})
        if distance > typical and self.y == 1:  # one replica has no distance, but the derivative by y needs a gap
            found = {"free_entropy": self.typical.values["phi"]} | self.plateau() | self._thermal(self.typical.values)
            return {name: value for name, value in found.items() if name != "local_entropy"}
        if distance > typical:
            return no_solution(f"the replicas would have to repel: typical solutions are only {typical:.6g} apart")
        if self.rsb and self.infinite and self.broken and distance < self.broken.state["distance"]:
            return self._on(self.broken, distance)
        return self._mirrored(distance) if self.mirrored else self._on(self.path, distance)

    def _mirrored(self, distance: float) -> Row:
        """A polarised centre, where there is one, lies below the ceiling. Otherwise q_0 = 0, and δ may be infinite."""
        deficit = 0.0
        if self.polarised:
            if (branch := self.polarised.towards(distance)).reaches(distance) or not branch.nodes:
                return self._on(self.polarised, distance)
            if branch.end == UNPOLARISED:
                return self._on(self.path, distance)
            if branch.end != CEILING and (deficit := abs(self._below_ceiling(branch.nodes[-1].values))) > 1e-6:
                return self._on(self.polarised, distance)
        if (top := self._ceiling(distance, deficit))["local_entropy"] is BOUND:
            return top
        found = self._on(self.path, distance)
        if isinstance(value := found.get("local_entropy"), float) and abs(top["local_entropy"] - value) < 1e-6:
            return found
        known = self.polarised or self.alpha <= (CENTRING_LOAD if self.sides.discrete else 1)
        return top if known else failed(NO_START)

    def _ceiling(self, distance: float, error: float = 0.0) -> Row:
        """The row at an infinite δ."""
        most, slope = (float(part[0]) for part in self.bound(np.array([distance])))
        patterns = middle(self.sides, self.typical.state, 2 * distance, rule=1)
        if (price := -self.alpha * patterns.value) < self.method.tolerance / 2:
            return self.at_bound(price + error)
        found = {"local_entropy": most - price, "pull": slope + self.alpha * patterns.curvature}
        return self.centred(found, self.method.tolerance / 2 + error)

    def _on(self, path: Path | None, distance: float) -> Row:
        if path is None:
            return failed(NO_START)
        hierarchy = (branch := path.towards(distance)).system.map
        assert isinstance(hierarchy, Hierarchy)
        may_fold = branch.direction < 0 and not self.infinite and len(self.sides.levels[0]) > 2
        found: Solution | Row | None = branch.dominant(distance, self.method, LOOK_AHEAD * may_fold, itemgetter("phi"))
        if found is None:
            end = failed() if branch.reaches(distance) else self.past_the_end(branch, inwards=False)
            detour = end["status"] == FAILED and hierarchy is self.hierarchy and self.infinite
            found = (detour and self._from_larger_load(distance)) or end
        return self._judge(Broken(hierarchy, found)) if isinstance(found, Solution) else found

    @cached_property
    def _loaded(self) -> list["Coupled"]:
        return [Coupled(self.equilibrium, load, self.y, 0) for load in larger_loads(self)]

    def _from_larger_load(self, distance: float) -> Solution | Row | None:
        """Come down in α, instead of passing a distance at which two kinds of centre tie."""
        for loaded in self._loaded:
            if loaded.path:
                branch = loaded.path.towards(distance)
                start = branch.solve(distance, self.method) or loaded.past_the_end(branch, inwards=False)
                if found := lowered(self, loaded.hierarchy, start):
                    centred = isinstance(found, dict) and CENTRED in found["note"]
                    return self._ceiling(distance) if centred else found
        return None

    def _thermal(self, values: State) -> Row:
        """The energy and the entropy of one replica, where errors have a price."""
        return {} if self.sides.hard else {name: values[name] for name in ("energy", "entropy")}

    def _judge(self, broken: Broken) -> Row:
        for _ in range(self.rsb - broken.hierarchy.depth + self.hierarchy.depth):
            broken = deepen(broken, self.method)
        sides, values = self.sides, broken.solution.values
        names = ["free_entropy"] * (not self.infinite) + ["local_entropy", "external_entropy", "pull"]
        found = {name: values[name] for name in names} | self._thermal(values)
        if sides.teacher:
            centre = values["Q"] - values["V"] * (1 - 1 / self.y)
            found["generalization_error"] = sides.generalization_error(values["R"], values["Q"], values["bias"])
            found["centre_generalization_error"] = sides.generalization_error(values["R"], centre, values["bias"])
        counted = sides.discrete and not (self.infinite and broken.steps)
        error = max(broken.solution.error, min(_BLUR * values["softness"], 2e-9) * self.infinite)
        solution = broken.solution._replace(error=error)
        judged = self.judged(found | broken.columns(), solution, broken.note, broken.steps > 0, counted)
        if judged["status"] != FAILED and self.equilibrium.zeros_outweigh(values):
            return noted(judged, "metastable: replicas around weights that are all 0 dominate") | {"status": UNPHYSICAL}
        return judged
