"""Local entropy around a reference that is a solution, and at y = 0 the Franz–Parisi entropy around a typical one.

    Φ = (1/N) ln Σ_{reference that is a solution} 𝒩(reference, d)^y

An attracting reference has the sign +1 and a repelling one −1. Each has a path that starts at a small γ, where it and
the solutions are nearly independent, and first at y = 0. Above the dense threshold there is another, beyond the gap.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter
from typing import Self

from replica.models.potentials.moments import Outer, Overlaps
from replica.numerics.solve.continuation import Branch, Path
from replica.numerics.solve.outcomes import NO_START, Ended, NotConverged, SearchFailed, Solution, State
from replica.numerics.solve.routes import Route, first
from replica.numerics.solve.solver import Method, polish
from replica.numerics.solve.start import settle
from replica.numerics.solve.system import NEGATIVE, POSITIVE, System, evaluate, real
from replica.numerics.solve.tracing import FOLD, LOST, Event
from replica.theory.actions.chart import Chart
from replica.theory.actions.franz_parisi import FranzParisiAction
from replica.theory.ensembles.clusters import MEMBER
from replica.theory.ensembles.ensemble import ROUTE_RETREAT, Found, once
from replica.theory.ensembles.equilibrium import BIAS, MAJORITY, Equilibrium, Typical
from replica.theory.ensembles.gaps import Gap
from replica.theory.ensembles.profile import (
    CAPPED,
    GAP,
    LOOK_AHEAD,
    LOWER_CAP,
    SMALLER_LOAD,
    STIFF,
    UNSTABLE_REFERENCE,
    Profile,
)
from replica.theory.status import Outcome, Result, Row

_NO_SOLUTION_TO_SERVE = Ended("beyond-capacity", "there is no solution to serve as the reference")
_RETREAT = 2.0  # a branch that has come back this far from a fold, in ln d, is on its way to an unrelated reference
_WEAK = (0.15, 0.04, 0.01, 0.002, 2e-4)  # the couplings to start from, as shares of the one that starts to matter
TYPICAL_REFERENCE = Route("y", lambda profile: [0.0], "from a typical reference, which needs no reweighting")


@dataclass(eq=False)
class SolutionReference(Profile):
    """The references are the typical states of `source`, or else the model's; if `widest`, at the largest margin."""

    source: Equilibrium | None = None
    widest: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self.references = self.source or self.equilibrium
        self.alike = self.source is None and not self.widest  # whether the reference has the solutions' constraints
        # For each sign, yγ in units of a weak coupling at each fold of a branch in y.
        self._folds: dict[int, list[float]] = {1: [], -1: []}
        self.routes = (
            (LOWER_CAP,) * self.auto + (TYPICAL_REFERENCE,) * bool(self.y) + (SMALLER_LOAD,) * (not self.widest)
        )

    @once
    def variant(self, parameter: str, value: float) -> Self:
        found = super().variant(parameter, value)
        found._folds = self._folds if parameter == "cap" else found._folds
        return found

    @cached_property
    def reference_state(self) -> Typical:
        return self.references.widest(self.alpha) if self.widest else self.references.solve(self.alpha)

    @cached_property
    def reference(self) -> Solution:
        assert isinstance(self.reference_state, Solution)
        return self.reference_state

    @property
    def holds_reference(self) -> bool:
        margin = self.reference_state.state["margin"] if isinstance(self.reference_state, Solution) else math.nan
        stricter = (margin - self.model.margin) * self.model.loss.stricter >= 0
        own = self.references.model
        return super().holds_reference and own.prior.countable and own.hard and stricter

    def distances(self) -> list[float]:
        """With `auto`, the curve is whole once it has met the equilibrium entropy."""
        return (self.inside_typical() if self.auto and self.alike else None) or super().distances()

    @once
    def action(self, sign: int, auto: bool) -> FranzParisiAction:
        """With a sign, γ keeps it and may become tiny; with 0, it may pass through zero."""
        model, typical = self.model, self.typical.values
        zero_q0 = max(abs(typical["q0"]), abs(self.reference.values["q0"])) < 1e-11 * model.prior.variance
        empties = (
            model.zeros_fit and self.cap == math.inf and (self.auto or (self.fixed or 0) > 100)
        )  # then qr vanishes
        variance = min(model.prior.variance, typical["Q"])  # typical solutions may keep to the small values
        chart = Chart(variance, flipped=model.mean_changes_sign and not (empties or zero_q0))
        gamma = {1: POSITIVE, -1: NEGATIVE, 0: real(0.3 / typical["V"])}[sign]
        return FranzParisiAction(model, self.references.model, chart, zero_q0, gamma, auto, self.method.tolerance)

    # Where the paths start.

    def _uncoupled(self, gamma: float, dq: float, covariance: float, shared: float, distance: float) -> State:
        """Typical solutions and a typical reference, which γ has correlated thus: D, S − S0 and S0."""
        typical, own, action = self.typical.values, self.reference.values, self.action(0, False)
        tracking, slope = shared / typical["q0"] if typical["q0"] > 0 and not action.zero_q0 else 0.0, covariance / dq
        outer = Outer(typical["q0"], tracking, max(own["q0"] - tracking * shared, 0.0))
        residual, V = max(own["V"] - slope * covariance, 1e-6 * own["V"]), max(typical["V"] - dq, typical["V"] / 2)
        overlaps = Overlaps(outer, dq, slope, residual, V, typical["R"], own["R"] - tracking * typical["R"])
        state = self.typical.state | {f"reference_{name}": value for name, value in self.reference.state.items()}
        state["bias_excess"] = (state["bias"] - state["reference_bias"]) / action.chart.apart(distance)
        return state | action.chart.unknowns(overlaps, distance) | {"gamma": gamma, "y": 0.0, "cap": self.cap}

    def _guess(self, gamma: float) -> State:
        """The state at y = 0 and a weak coupling. Only the correlations are iterated: the rest may be unstable."""
        typical, own, along = self.typical.values, self.reference.values, self.model.labels.along
        dq = min(2 * (gamma * typical["V"]) ** 2 * own["V"], 0.3 * typical["V"])
        covariance = math.copysign(math.sqrt(0.5 * own["V"] * dq), gamma)
        # What is not along the teacher is taken to be all in common.
        rest = math.prod(each["q0"] - along(each["R"]) for each in (own, typical))
        shared = math.sqrt(along(own["R"]) * along(typical["R"])) + math.sqrt(abs(rest))
        distance = min(typical["V"] + own["V"], self.model.prior.farthest) / 4
        state = self._uncoupled(gamma, dq, covariance, shared, distance)
        for _ in range(5):
            if not ((found := evaluate(self.action(0, False), state)) and math.isfinite(found["local_entropy"])):
                break
            state = self._uncoupled(gamma, found["dq1"], found["covariance"], found["S0"], found["distance"])
        return state

    @cached_property
    def _weak_coupling(self) -> float:
        """The γ at which the reference starts to matter. Close to an instability, a small one already does."""
        scale = min(max(self.typical.values["replicon"] / 0.4, 0.02), 1.0) ** 2
        spread = math.sqrt(self.typical.values["V"] * self.reference.values["V"])
        return scale / max(spread, self.model.prior.step**2 / 10)  # a weight that is all but frozen moves by a step

    def _at_gamma(self, state: State, auto: bool) -> System:
        return self.action(0, auto).system(state).exchange("gamma", "distance")

    def _unweighted(self, gamma: float, persist: bool = False) -> State | None:
        """The solution at y = 0 and this γ."""
        system = self._at_gamma(guess := self._guess(gamma), False)
        return settle(system, guess, sweeps=0, persist=False) or settle(system, guess, sweeps=10, persist=persist)

    def _reweighting(self, system: System, state: State, retreat: float = 0.0) -> Branch:
        """The branch in y from a state at y = 0. A fold is certain only once the branch has made a `retreat`."""
        model = self.references.model
        events = [
            Event(
                BIAS,
                lambda x: model.bias_room(x["reference_bias"], x["reference_Q"]),
                "from where the bias is infinite",
                final=False,
            )
        ]
        events.append(self.jams)
        if self.typical.values["replicon"] < 0 and "distance" in system.pairs:
            # Unstable solutions fall into a cluster as y grows, however weak the coupling, and never come back.
            events.append(Event(LOST, lambda x: x["V"] - self.typical.values["V"] / 2))
        system, back = system.at(state, "y"), retreat or math.inf
        return Branch(system, state, +1, events, retreat > 0, miss=0.12, max_nodes=120, retreat=back, coasts=True)

    def _reweighted(self, branch: Branch) -> State | None:
        """A good start at the wanted y, on a `_reweighting` branch."""
        if self.fixed:
            return (found := branch.solve(self.fixed, Method(1e-6))) and found.state | {"y": self.fixed}
        return branch.cross(itemgetter("spare_references"))

    def _weakly_coupled(self, sign: int) -> Iterator[State | None]:
        """Starts at ever weaker couplings. A growing y strengthens one, and can carry it onto a sheet beyond a gap."""
        unit, folds = sign * self._weak_coupling / (1 + (self.fixed or 0) / 3), self._folds[sign]
        # On unstable solutions, a weak coupling gives a negative D.
        for share in _WEAK if self.typical.values["replicon"] > 0 else _WEAK[:1]:
            if limit := self._always_folds(sign):  # then only a y that is bounded can be reached
                share = folds[-1] / (self.fixed or self.cap) / 2
            state = self._unweighted(share * unit) if share else None
            if state and self.y and self._still_weak(state):
                state = self._reweighted(branch := self._reweighting(self._at_gamma(state, False), state))
                folds += [share * branch.nodes[-1].values["y"]] if branch.end == FOLD else []
                state = state and (settle(self._at_gamma(state, True), state, sweeps=0) if self.auto else state)
            yield state if state and self._still_weak(state) else None
            if limit:
                return

    def _always_folds(self, sign: int) -> bool:
        """Whether the branch in y has been seen to fold at a yγ that no longer depends on γ."""
        folds = self._folds[sign]
        return len(folds) > 1 and math.isclose(folds[-1], folds[-2], rel_tol=0.15)

    def _still_weak(self, state: State) -> bool:
        return self.barely_coupled(state | {"bias": self.action(0, False).chart.bias(state)})

    @once
    def _near(self, sign: int) -> Path | None:
        """The curve that leaves the plateau."""
        if (state := first("a weak coupling to a solution", self._weakly_coupled(sign))) is None:
            return None

        def system(direction: int) -> System:
            return self.action(sign * (direction == sign), self.auto).system(state, "distance")

        return Path(system, state, lambda way: self._events(abs(state["gamma"]), way == sign, sign < 0), _RETREAT)

    def _events(self, coupling: float, inwards: bool, repelled: bool) -> list[Event]:
        """Of a branch that started at this `coupling`. One that leaves the plateau may decouple again."""

        def coupled(x: State) -> float:
            return max(abs(x["gamma"]) / coupling - 0.03, x["dq1"] / x["V"] - 1e-3)

        def resolved(x: State) -> float:
            """Positive while y is small enough to follow, or is growing so that a limit is about to be reached."""
            y = x["y"]
            return min(100 * STIFF - y, 3e3 - y * min(self.deficit(x, True), self.deficit(x))) if y > STIFF else 1.0

        if inwards:
            return self.events(inwards)
        name, words = (GAP, "where gamma = 0") if self.auto else (FOLD, "where it folds back to an unrelated reference")
        hopeless = [Event(LOST, resolved)] * self.auto  # as it would be, after many short steps
        return [
            Event(name, coupled, words, unknown="gamma" if self.auto else None),
            *hopeless,
            *self.events(inwards, repelled),
        ]

    @once
    def _beyond(self, branch: Branch) -> Path | None:
        """The path from the other end of a gap, where the reference is one more member of a cluster."""
        last = branch.nodes[-1].values
        outer = {name: last[name] for name in (*self.typical.state, "dq1")} | {"m1": last["y"] + 1}
        if not (self.auto and self.alike) or (end := Gap(self.equilibrium, self.alpha, MEMBER, outer).inner) is None:
            return None
        y, V, action = end["m1"] - 1, end["V"], self.action(0, True)
        state = end | {f"reference_{name}": end[name] for name in self.typical.state} | {"cap": math.inf}
        q0 = self.model.labels.outermost(end).q0
        state |= action.chart.unknowns(Overlaps(Outer(q0, 1.0, 0.0), end["dq1"], 1.0, V, V, end["R"]), V / 2)
        state |= {"y": y, "gamma": 0.0, "bias_excess": 0.0, "field": end["field"] * (1 + y) / (2 + y)}
        return Path(action.system(state, "distance"), state, lambda way: self.events(inwards=False), _RETREAT)

    @cached_property
    def middle(self) -> float | None:
        """The distance between a reference and the solutions when nothing couples them; None if it is not found."""
        if self.alike:
            return self.typical.values["V"] / 2

        def between(share: float, persist: bool) -> float | None:
            closer, farther = (self._unweighted(sign * share * self._weak_coupling, persist) for sign in (1, -1))
            return (closer["distance"] + farther["distance"]) / 2 if closer and farther else None

        return first("the middle", (between(*each) for each in ((1e-4, False), (3e-3, True))))

    def decouplings(self) -> Iterator[State]:
        """A good start next to each place where γ changes its sign, as the solutions close in on the reference."""
        for found in (self._typical, self.reference_state):
            if not isinstance(found, Solution):
                raise SearchFailed(found.reason, found.note)
        if not (path := self.middle and self._near(1)):
            raise SearchFailed(NO_START.reason, NO_START.note)
        untouched = Event("untouched", lambda x: 1 - 1e-6 - x["replicon"])  # no pattern is near its margin any more
        branch = Branch(path.branch(-1).system, path.state, -1, [untouched, self.jams], True, coasts=True)
        yield from (branch.state(node) for node in branch.crossings(itemgetter("gamma")) if node)

    # From the paths to a point.

    def attempts(self, value: float) -> Iterator[tuple[str, Found | None]]:
        if not isinstance(self.reference_state, Solution):  # a route would bring a reference that nothing has checked
            yield "for the reference", self.direct(value)
            return
        yield from super().attempts(value)
        if self.auto and self.middle and self._always_folds(1 if value < self.middle else -1):
            yield (
                "at a weak coupling",
                Ended(FOLD, "the branch of references folds back in y before their entropy vanishes"),
            )

    def direct(self, value: float) -> Found:
        if not isinstance(self.reference_state, Solution):
            return self.reference_state._replace(note=f"for the reference, {self.reference_state.note}")
        frozen = self.references.model.prior.countable and self.reference.values["entropy"] < -self.reference.error
        if frozen and self.auto:
            return _NO_SOLUTION_TO_SERVE
        if self.model.runs_away(self.typical.values):
            return MAJORITY
        if self.alpha == 0 and (self.auto or self.model.prior.gaussian):
            return self.at_bound()
        if self.middle and abs(value - self.middle) < 1e-6 * self.middle:
            return self.plateau()
        sign = 1 if value < (self.middle or 0.0) else -1
        if not (path := self.middle and self._near(sign)):
            return _NO_SOLUTION_TO_SERVE if frozen else NO_START
        branch = path.towards(value)
        inwards = branch.direction == sign
        if inwards and self.auto and self._on_plateau(branch, value):
            return self.plateau()
        return self._along(branch, value, inwards, sign > 0 and not inwards)

    def _on_plateau(self, branch: Branch, distance: float) -> bool:
        """Whether γ vanishes before this distance. y diverges there, so that zero is located from a way off."""
        for i, node in enumerate(branch):
            if branch.direction * (node.values["distance"] - distance) >= 0:
                break
            if abs(node.values["V"] / self.typical.values["V"] - 1) < 0.05 and branch.vanishes("gamma", distance, i):
                return True
        return False

    def _along(self, branch: Branch, distance: float, inwards: bool, tightening: bool) -> Found:
        """The dominant solution on this branch and on the one beyond its gap."""
        weight = itemgetter("phi")
        solutions = [branch.dominant(distance, self.method, LOOK_AHEAD * (not inwards), weight)]
        ends = tightening and branch.nodes and branch.ended_within(distance, LOOK_AHEAD)
        if (
            ends
            and self.deficit(branch.nodes[-1].values) > 1e-6
            and branch.nodes[-1].values["y"] < STIFF
            and (far := self._beyond(branch))
        ):
            other = far.towards(distance)
            solutions.append(other.dominant(distance, self.method, LOOK_AHEAD, weight))
            branch = other if other.direction < 0 or other.reaches(distance) else branch
        if any(solutions):
            return max(filter(None, solutions), key=lambda each: weight(each.values))
        return NotConverged() if branch.reaches(distance) else self.ended(branch, distance, inwards)

    def continued(self, start: Found, parameter: str, origin: float) -> Found | None:
        if parameter != "y":
            return super().continued(start, parameter, origin)
        if not isinstance(start, Solution):
            return None
        branch = self._reweighting(self.action(0, False).system(start.state), start.state, ROUTE_RETREAT)
        if (state := self._reweighted(branch)) is None:
            return ending if isinstance(ending := branch.ending(self.fixed or math.inf), Ended) else None
        system = self.action(0, self.auto).system(state)
        near = settle(system, state, sweeps=0, persist=False)
        return polish(system, near, self.method) if near else None

    # From a point to its row.

    def rows(self, values: Iterable[float]) -> Iterator[Row]:
        for found in super().rows(values):
            if self.widest and isinstance(reference := vars(self).get("reference_state"), Solution):
                found["reference_margin"] = reference.state["margin"]
            yield found

    def result(self, solution: Solution) -> Outcome:
        values = solution.values | {"S": solution.values["S0"] + solution.values["covariance"]}
        capped = values["cap"] < math.inf
        if not values["y"]:  # the reference's own equations give this with less rounding
            values["external_entropy"] = self.reference.values["entropy"]
        if self.auto and not capped:  # the value at the true zero lies between ∂Φ/∂y and Φ/y
            solution = solution._replace(error=solution.error + max(values["external_entropy"], 0.0) / values["y"])
        found = self.columns(values, values["y"]) | {"replicon": values["replicon"]}
        if not self.references.model.prior.countable:
            del found["external_entropy"]
        found |= {"q0": values["q0"], "q1": values["q0"] + values["dq1"]}
        names = ["Q", "reference_q", "reference_Q", "S0", "S"]
        found |= {
            name: values[name]
            for name in names + [whose + name for name in self.model.reported for whose in ("", "reference_")]
        }
        faults = self.faults(solution, found.get("external_entropy", 0.0))
        if not (values["y"] or self.alike):  # the reference is then a typical state of its own model
            faults += (UNSTABLE_REFERENCE,) * (self.reference.values["replicon"] < -10 * self.method.enough)
            faults += self.references.faults(self.reference.values)
        return Result(found, solution.error, faults, (CAPPED,) * capped, proof=solution)
