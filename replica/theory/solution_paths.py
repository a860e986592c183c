"""The paths along which the local entropy around a solution is followed, and where each of them starts.

An attracting reference has the sign +1 and a repelling one −1. Each has a path that starts at a small γ, where it and
the solutions are nearly independent, and first at y = 0. Above the dense threshold there is another, beyond the gap.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property, partial
from itertools import product
from operator import itemgetter
from typing import Self

from replica.numerics.continuation import FOLD, LOST, Branch, Path
from replica.numerics.solver import Method, Solution
from replica.numerics.start import settle
from replica.numerics.system import NEGATIVE, POSITIVE, State, System, real
from replica.theory.clusters import MEMBER
from replica.theory.detours import CAP
from replica.theory.equilibrium import Equilibrium
from replica.theory.gaps import Gap
from replica.theory.pair import Pair
from replica.theory.pair_moments import Outer
from replica.theory.pair_overlaps import Overlaps
from replica.theory.profile import GAP, Profile
from replica.theory.rows import NO_START, Row, failed, no_solution
from replica.theory.sides import Sides

NO_REFERENCE = "there is no solution to serve as the reference"
# The couplings to start from, in their unit, and whether to persist. Next to an instability that unit can be too small.
_STARTS = (*product((0.15, 0.04, 0.01, 0.002, 2e-4), [False]), *product((0.04, 0.6, 2.5, 10.0), [True]))
_RETREAT = 2.0  # a branch that has come back this far from a fold, in ln d, is on its way to an unrelated reference


class SolutionPaths(Profile):
    """`y` is a number, or "auto" for the zero of the external entropy. The references are those of `source`.

    With `auto`, a `cap` holds y down. `turned` takes the less usual `Chart` of the outer overlaps.
    """

    def __init__(
        self,
        equilibrium: Equilibrium,
        alpha: float,
        y: float | str,
        source: Equilibrium,
        margin: float | str | None = None,
        cap: float = math.inf,
        turned: bool = False,
    ) -> None:
        super().__init__(equilibrium, alpha)
        if isinstance(margin, float) and margin != source.parameters["margin"]:
            source = Equilibrium(
                Sides(replace(self.sides.model, margin=margin), self.sides.soft),
                self.method,
                beta=source.parameters["beta"],
            )
        self.y, self.auto, self.source, self.widest = y, y == "auto", source, margin == "max"
        self.cap, self.turned = cap, turned
        self.alike = source is equilibrium and not self.widest  # whether the reference has the solutions' constraints
        self.near, self.far = cache(self._near), cache(self._far)

    @cached_property
    def reference(self) -> Solution | Row:
        return self.source.widest(self.alpha) if self.widest else self.source.solve(self.alpha)

    def _variant(self, cap: float, turned: bool) -> Self:
        margin = "max" if self.widest else None
        return type(self)(self.equilibrium, self.alpha, self.y, self.source, margin, cap, turned)

    @cached_property
    def capped(self) -> Self:
        return self._variant(CAP, self.turned)

    @cached_property
    def in_other_chart(self) -> Self:
        return self._variant(self.cap, True)

    def _pair(self, sign: int, auto: bool) -> Pair:
        """With a sign, γ keeps it and may become tiny; with 0, it may pass through zero."""
        scale = {1: POSITIVE, -1: NEGATIVE, 0: real(0.3 / self.typical.values["V"])}[sign]
        empty = self.sides.trivial and self.cap == math.inf and (isinstance(self.y, str) or self.y > 100)
        # A reference may turn all zeros, and then it is qr that vanishes.
        flipped = self.sides.swings and empty == self.turned
        return Pair(self.sides, self.source.sides, self.typical.values, scale, auto, self.method.tolerance, flipped)

    @cached_property
    def _plain(self) -> Pair:
        """The map with y held, and γ of either sign."""
        return self._pair(0, False)

    def _uncoupled(self, gamma: float, gap: float, covariance: float, shared: float, distance: float) -> State:
        """Typical solutions and a typical reference, which γ has correlated thus: D, S − S0 and S0."""
        assert isinstance(self.reference, Solution)
        typical, own, chart = self.typical.values, self.reference.values, self._plain.chart
        tracking, slope = 0.0 if self._plain.centred else shared / typical["q0"], covariance / gap
        outer = Outer(typical["q0"], tracking, max(own["q0"] - tracking * shared, 0.0))
        residual, V = max(own["V"] - slope * covariance, 1e-6 * own["V"]), max(typical["V"] - gap, typical["V"] / 2)
        overlaps = Overlaps(outer, gap, slope, residual, V, typical["R"], own["R"] - tracking * typical["R"])
        state = self.typical.state | {f"reference_{name}": value for name, value in self.reference.state.items()}
        state["bias_excess"] = (state["bias"] - state["reference_bias"]) / chart.apart(distance)
        state |= chart.unknowns(overlaps, distance) | {"gamma": gamma, "y": 0.0, "cap": self.cap}
        return state if self.sides.discrete else state | {"stiffness": 1 / typical["V"]}

    def _guess(self, gamma: float) -> State:
        """The state at y = 0 and a weak coupling. Only the correlations are iterated: the rest may be unstable."""
        assert isinstance(self.reference, Solution)
        typical, own = self.typical.values, self.reference.values
        gap = min(2 * (gamma * typical["V"]) ** 2 * own["V"], 0.3 * typical["V"])
        covariance = math.copysign(math.sqrt(0.5 * own["V"] * gap), gamma)
        taught = self.sides.teacher / self.sides.power  # what is not the teacher's is taken to be all in common
        rest = math.prod(each["q0"] - taught * each["R"] ** 2 for each in (own, typical))
        shared = taught * own["R"] * typical["R"] + math.sqrt(abs(rest))
        state = self._uncoupled(gamma, gap, covariance, shared, min(typical["V"] + own["V"], self.sides.farthest) / 4)
        with suppress(ArithmeticError, ValueError):
            for _ in range(5):
                if not math.isfinite((found := self._plain(state, 0))["local_entropy"]):
                    break
                state = self._uncoupled(gamma, found["gap1"], found["covariance"], found["S0"], found["distance"])
        return state

    @cached_property
    def _weak(self) -> float:
        """The unit of a weak coupling. Close to an instability, a small one already has a large effect."""
        assert isinstance(self.reference, Solution)
        pliancy = min(max(self.typical.values["replicon"] / 0.4, 0.02), 1.0) ** 2
        return pliancy / math.sqrt(self.typical.values["V"] * self.reference.values["V"])

    def _at_gamma(self, state: State, auto: bool) -> System:
        return self._pair(0, auto).system(state).exchange("gamma", "distance")

    def _unweighted(self, gamma: float, persist: bool = False) -> State | None:
        system = self._at_gamma(guess := self._guess(gamma), False)
        return settle(system, guess, sweeps=0, persist=False) or settle(system, guess, sweeps=10, persist=persist)

    def _near(self, sign: int) -> Path | Row:
        """The curve that leaves the plateau."""
        unit = sign * self._weak / (1 if isinstance(self.y, str) else 1 + self.y / 3)
        folds: list[bool] = []
        least = 0.1 * (self.typical.values["replicon"] < 0)  # on unstable solutions, a weak one gives a negative gap
        for share, persist in (start for start in _STARTS if start[0] > least):
            state = None if persist and folds else self._unweighted(share * unit, persist)
            if state and self.y and self._still_weak(state):
                state = self._reweighted(branch := self._rising(state, self._collapsed))
                runaway = any(self._reference_runs_away(node.values) for node in branch.nodes[-1:])
                folds.append(branch.end == FOLD or runaway)
            if state and self._still_weak(state):
                inward, outward = (self._pair(way, self.auto).system(state, "distance") for way in (sign, 0))
                systems = (outward, inward) if sign > 0 else (inward, outward)
                return Path(*systems, state, partial(self._stop, sign, abs(state["gamma"])), _RETREAT)
        if sum(folds) > 1 or folds == [True]:
            return no_solution("the branch of references ends before this y, in a fold or at an infinite bias")
        return self.no_start()

    def _rising(self, state: State, stop: Callable[[State], str | None] = lambda values: None) -> Branch:
        """The branch in y, at the γ of a state at y = 0."""
        return Branch(self._at_gamma(state, False).at(state, "y"), state, +1, stop, miss=0.12, max_nodes=120)

    def _collapsed(self, values: State) -> str | None:
        """Unstable solutions fall into a cluster as y grows, however weak the coupling, and never come back."""
        return LOST if self.typical.values["replicon"] < 0 and not self.barely_coupled(values) else None

    def _still_weak(self, state: State) -> bool:
        """A growing y strengthens the coupling, and can carry the state onto a sheet beyond a gap."""
        return self.barely_coupled(state | {"bias": self._plain.chart.bias(state)})

    def no_start(self) -> Row:
        assert isinstance(self.reference, Solution)
        if self.source.sides.discrete and self.reference.values["entropy"] < 0:
            return no_solution(NO_REFERENCE)
        if not self.alike and self.reference.values["replicon"] < 0:
            return no_solution("the references, from which the curve starts, are not replica symmetric")
        return failed(NO_START)

    def _reference_runs_away(self, values: State) -> bool:
        return self.source.sides.runs_away({"bias": values["reference_bias"], "Q": values["reference_Q"]})

    def _reweighted(self, branch: Branch) -> State | None:
        """The solution at the wanted y, on a branch that starts from the typical references at y = 0."""
        if not isinstance(self.y, str):
            return (found := branch.solve(self.y, Method(1e-6))) and found.state | {"y": self.y}
        state = branch.cross(itemgetter("spare_references"))
        return state and settle(self._at_gamma(state, True), state, sweeps=0)

    def _stop(self, sign: int, coupling: float, values: State, direction: int) -> str | None:
        """Why a branch that started at this `coupling` ends. One that leaves the plateau may decouple again."""
        if direction != sign and abs(values["gamma"]) < 0.03 * coupling and values["gap1"] < 1e-3 * values["V"]:
            return GAP if self.auto else FOLD
        steep = self.auto and direction != sign and values["y"] > 1e6
        if steep and values["y"] * min(self._below_plateau(values), abs(self.below_bound(values))) > 3e3:
            return LOST  # as it would be, after many short steps
        return self.stop(values, direction == sign)

    def decoupled(self, branch: Branch) -> bool:
        """Whether an outward branch ends with γ = 0, or was lost on the way there, as y diverges with 1/γ."""
        if not (branch.end == LOST and branch.nodes and self.auto):
            return branch.end == GAP
        last, strongest = branch.nodes[-1].values, max(abs(node.values["gamma"]) for node in branch.nodes)
        return abs(last["gamma"]) < 0.2 * strongest and last["gap1"] < 1e-3 * last["V"]

    def _far(self, branch: Branch) -> Path | None:
        """The path beyond the gap at the end of this branch."""
        if not self.auto:
            return None
        last = branch.nodes[-1].values
        tight = self.decoupled(branch) and last["y"] > CAP and self._tight(last["distance"])
        if not (state := tight or (self.alike and self._member(last))):
            return None
        system, coupling = self._pair(0, True).system(state, "distance"), abs(state["gamma"])
        return Path(system, system, state, lambda values, way: self._stop(1, coupling, values, -1), _RETREAT)

    def _tight(self, distance: float) -> State | None:
        """A solution at less than this distance, from a coupling that is strong enough to carry it across the gap."""
        for share in (0.15, 0.5, 1.5, 5.0):
            state = self._unweighted(share * self._weak)
            if state and (state := self._reweighted(self._rising(state))) and state["distance"] < 0.9 * distance:
                return state
        return None

    def _member(self, last: State) -> State | None:
        """The other end of a gap that begins near `last`, where the reference is one more member of a cluster."""
        outer = {name: last[name] for name in (*self.typical.state, "gap1")} | {"m1": last["y"] + 1}
        if (end := Gap(self.equilibrium, self.alpha, MEMBER, outer).inner) is None:
            return None
        y, V = end["m1"] - 1, end["V"]
        state = end | {f"reference_{name}": end[name] for name in self.typical.state}
        alike = Overlaps(Outer(end["q0"], 1.0, 0.0), end["gap1"], 1.0, V, V, end["R"])
        state |= self._plain.chart.unknowns(alike, V / 2) | {"cap": math.inf}
        return state | {"y": y, "gamma": 0.0, "bias_excess": 0.0, "field": end["field"] * (1 + y) / (2 + y)}

    @cached_property
    def middle(self) -> float | None:
        """The distance between a reference and the solutions when nothing couples them; None if it is not found."""
        if self.alike:
            return self.typical.values["V"] / 2
        for share, persist in ((1e-4, False), (3e-3, False), (3e-3, True)):
            closer, farther = (self._unweighted(sign * share * self._weak, persist) for sign in (1, -1))
            if closer and farther:
                return (closer["distance"] + farther["distance"]) / 2
        return None
