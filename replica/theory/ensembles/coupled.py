"""The robust ensemble with its centre traced out: y solutions at mutual distance d.

    free_entropy = (1/N) ln Σ_{W¹ … W^y} [all are solutions, each two at distance d] = y φ

The action is Parisi's, with m_k = y, V = 2d, and a pull that replaces the equation for the last dq^. The curve starts
just inside the distance between typical solutions, where the pull is weak.
"""

import math
from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from operator import itemgetter

import numpy as np

from replica.numerics import Array
from replica.numerics.solve.continuation import Path
from replica.numerics.solve.outcomes import NO_START, Ended, NotConverged, Solution, State
from replica.numerics.solve.routes import first
from replica.numerics.solve.start import settle
from replica.numerics.solve.system import POSITIVE
from replica.numerics.solve.tracing import LOST, Event
from replica.theory.actions.centring import CENTRING_LOAD
from replica.theory.actions.full_rsb import deepen
from replica.theory.actions.parisi import ParisiAction
from replica.theory.actions.rsb import RSBSolution, first_step
from replica.theory.ensembles.ensemble import Found
from replica.theory.ensembles.profile import BOUND, GAP, LARGER_LOAD, LOOK_AHEAD, PLATEAU, SMALLER_LOAD, Profile
from replica.theory.status import SATURATED, Outcome, Remark, Result, Row

_CEILING, _UNPOLARISED = "ceiling", "unpolarised"  # how the curve of a polarised centre ends
_BLUR = 1e-16  # the most that rounding does to the value, over δ/V


class Coupled(Profile):
    y: float

    def __post_init__(self) -> None:
        super().__post_init__()
        self.action = ParisiAction(self.model, int(not self.infinite), "pull", self.infinite)
        self.centring = self.infinite and self.model.mirrored and self.model.centred
        self.blind = self.model.mirrored or self.model.polarises  # to the sign of the weights
        self.may_fold = not self.infinite and len(self.model.prior.values) > 2
        self.routes = (LARGER_LOAD,) * self.infinite + (SMALLER_LOAD,)

    def distances(self) -> list[float]:
        return self.inside_typical() or self.grid(self.model.prior.variance / 2)

    def bounds(self, distances: Array) -> tuple[Array, Array]:
        """Each replica is half as far from their centre, which is real, as from another."""
        return self.model.bound(distances / 2, real=True) if self.infinite else (np.full_like(distances, math.inf),) * 2

    def deficit(self, values: State, inwards: bool = False) -> float:
        if inwards:
            return super().deficit(values, inwards)
        if not self.infinite:
            return math.inf
        most = self.model.prior.trial_bound(
            values["distance"] / 2, values["A"], values["mu"], self.model.mean_weight, True
        )
        return abs(most - values["local_entropy"])

    def _events(self, direction: int) -> list[Event]:
        if direction > 0:
            return [Event(PLATEAU.reason, lambda x: 1 - 2 * x["distance"] / self.typical.values["V"] - 1e-6)]
        slack = Event(GAP, lambda x: x["held_dq_hat"] * x["V"] - 1e-9, "where the pull vanishes", unknown="held_dq_hat")
        blurred = Event(LOST, lambda x: self.deficit(x) - _BLUR * x["delta_over_V"])  # rounding hides the deficit
        return [slack, blurred] * self.infinite + self.events(inwards=False)

    # Where the paths start.

    @cached_property
    def near(self) -> Path | None:
        """The curve that leaves the typical solutions."""
        V, m = self.typical.values["V"], 1.0 if self.infinite else self.y
        pull = 0.1 / (max(m, 1.0) * max(V, self.model.prior.step**2 / 4))
        guess = self.typical.state | {"held_dq_hat": pull, "dq1": pull * V * V, "delta_over_V": pull * V, "m1": m}
        guess["distance"] = V / 2 * (1 - pull * V)
        for name in ("field", "stiffness"):
            guess[name] *= 1 if self.infinite else 1 + m
        state = settle(self.action.system(guess).exchange("held_dq_hat", "distance"), guess)
        if not (state and self.barely_coupled(state)):
            return None
        return Path(self.action.system(state, "distance"), state, self._events)

    @cached_property
    def polarised(self) -> Path | None:
        """At y = ∞, the curve on which the centre breaks the symmetry between W and −W, so that q_0 > 0."""
        action, V = ParisiAction(self.model, 0, "pull", infinite=True), self.typical.values["V"]
        action.zero_q0, action.scales["q0"] = False, POSITIVE

        def events(near: float, direction: int) -> list[Event]:
            own = [Event(_CEILING, lambda x: self._below_ceiling(x) - near)] * self.centring
            own.append(Event(_UNPOLARISED, lambda x: x["q0"] - 1e-5 * x["V"], unknown="q0"))
            return own + (self._events(direction) if direction < 0 else [])

        guesses = (guess | {"q0_perp": guess["q0"]} for guess in self._polarisations())
        settled = (settle(action.system(guess), guess, persist=False) for guess in guesses)
        if not (
            state := first("a polarised centre", (each if each and each["q0"] > 1e-4 * V else None for each in settled))
        ):
            return None
        deficit = self._below_ceiling(state | action(state, 0))  # a start may be close, and yet move away
        return Path(action.system(state, "distance"), state, partial(events, min(self.method.tolerance, deficit) / 2))

    def _polarisations(self) -> Iterator[State]:
        """Guesses at such a centre: first as wide as the typical solutions, and then on the two smallest values."""
        state, V, prior = self.typical.state, self.typical.values["V"], self.model.prior
        for share in (0.7, 0.3, 0.1, 0.02):
            guess = state | {"distance": share * V / 2, "q0": (1 - share) * V, "delta_over_V": 3.0}
            yield guess | {"held_dq_hat": 0.9 / (share * V), "stiffness": 1.0}
        least = prior.least_step**2 / 4
        for share in (1.3, 1.0, 0.6, 0.3) if prior.countable and 0 not in prior.values else ():
            guess = state | {"distance": share * least, "q0": least, "held_dq_hat": self.bound(share * least)[1]}
            yield from (guess | {"delta_over_V": ratio} for ratio in (3.0, 30.0))

    def _below_ceiling(self, values: State) -> float:
        return self.deficit(values) + self.alpha * self.model.annealed(values, 2 * values["distance"]).value

    @cached_property
    def broken(self) -> Path | None:
        """At y = ∞, the curve with one step of breaking. At small distances no search would find it."""
        if (path := self._unbroken) is None:
            return None
        found = first_step(path.branch(-1), 2e-3 * self.alpha / self.model.typical_load)
        return found and Path(found.map.system(found.state, "distance"), found.state, self._events)

    def path(self, value: float) -> Path | None:
        if self.rsb and self.infinite and self.broken and value < self.broken.state["distance"]:
            return self.broken
        return self._unbroken

    @property
    def _polarises(self) -> bool:
        return self.infinite and self.blind and self.typical.values["q0"] < 1e-9 * self.model.prior.variance

    @property
    def _unbroken(self) -> Path | None:
        return self.polarised if self._polarises else self.near

    # From the paths to a point.

    def direct(self, value: float) -> Found:
        typical = self.typical.values
        if abs(value - (apart := typical["V"] / 2)) < 2e-6 * apart or (value > apart and self.y == 1):
            found = self.plateau()
            found.columns.update(
                self._thermal(typical) | ({} if self.infinite else {"free_entropy": self.y * typical["phi"]})
            )
            if value > (1 + 2e-6) * apart:  # one replica has no distance, but the derivative by y needs one
                del found.columns["local_entropy"]
            return found
        if value > apart:
            return Ended("repelled", f"the replicas would have to repel: typical solutions are only {apart:.6g} apart")
        path = self.path(value)
        return self._centring(value) if self._polarises and path is self.polarised else self._on(path, value)

    def _on(self, path: Path | None, distance: float) -> Found:
        if path is None:
            return NO_START
        if not (branch := path.towards(distance)).reaches(distance):
            return self.ended(branch, distance, inwards=False)
        margin = LOOK_AHEAD * (branch.direction < 0 and self.may_fold)
        return branch.dominant(distance, self.method, margin, itemgetter("phi")) or NotConverged()

    def _centring(self, distance: float) -> Found:
        """A polarised centre, where there is one, lies below the ceiling. Otherwise q_0 = 0, and δ may be infinite."""
        deficit = 0.0
        if self.polarised:
            if (branch := self.polarised.towards(distance)).reaches(distance) or not branch.nodes:
                return self._on(self.polarised, distance)
            if branch.ending(distance).reason == _UNPOLARISED:
                return self._on(self.near, distance)
            if branch.end != _CEILING and (deficit := abs(self._below_ceiling(branch.nodes[-1].values))) > 1e-6:
                return self._on(self.polarised, distance)
        if not self.centring:
            return self._on(self.polarised or self.near, distance)
        if (top := self._at_ceiling(distance, deficit)).limit == BOUND:
            return top
        found = self._on(self.near, distance)
        if isinstance(found, Solution) and abs(top.columns["local_entropy"] - found.values["local_entropy"]) < 1e-6:
            return found
        return top if self.polarised or self.alpha <= (CENTRING_LOAD if self.model.prior.countable else 1) else NO_START

    def _at_ceiling(self, distance: float, error: float = 0.0) -> Result:
        """At an infinite δ."""
        (most, slope), E = self.bound(distance), self.model.annealed(self.typical.state, 2 * distance, rule=1)
        if (price := -self.alpha * E.value) < self.method.tolerance / 2:
            return self.at_bound(price + error)
        found = {"local_entropy": most - price, "pull": slope + self.alpha * E.curvature}
        return self.centred(found, self.method.tolerance / 2 + error)

    # From a point to its row.

    def rows(self, values: Iterable[float]) -> Iterator[Row]:
        for found in super().rows(values):
            if not self.infinite and found["status"] == SATURATED:  # at distance 0, or that of typical solutions
                found.setdefault("free_entropy", self.typical.values["phi"])
            yield {name: value for name, value in found.items() if name not in ("bound", "gamma")}

    def _thermal(self, values: State) -> Row:
        """The energy and the entropy of one replica, where a loss or a prior sets that apart from φ."""
        names = ["energy", "entropy"] if not self.model.hard else ["entropy"] * (not self.model.prior.uniform)
        return {name: values[name] for name in names}

    def result(self, solution: Solution) -> Outcome:
        deepest = deepen(RSBSolution(solution), self.rsb - solution.map.depth + self.action.depth, self.method)
        values, errors = deepest.solution.values, self.model.errors
        names = ["free_entropy"] * (not self.infinite) + ["local_entropy", "external_entropy", "pull"]
        found = (
            {name: values[name] for name in names}
            | self._thermal(values)
            | errors(values["R"], values["Q"], values["bias"])
        )
        found |= errors(values["R"], values["Q"] - values["V"] * (1 - 1 / self.y), values["bias"], "centre_")
        error = max(deepest.solution.error, _BLUR * values["delta_over_V"] * self.infinite)
        deepest = deepest._replace(solution=deepest.solution._replace(error=error))
        counted = self.model.prior.countable and not (self.infinite and deepest.steps)
        zeros = Remark("metastable", "metastable: replicas around weights that are all 0 dominate")
        faults = self.faults(deepest.solution, values["external_entropy"] if counted else 0.0)
        outweighed = self.equilibrium.lead_over_zeros(self.alpha, values["V"], values["phi"]) < -1e-6
        return deepest.result(found, faults + (zeros,) * outweighed)
