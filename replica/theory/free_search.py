"""Finding the solution at one distance from a free reference: along its paths, and where those are lost, by detours."""

import math
from collections.abc import Iterator
from functools import cached_property, partial
from operator import itemgetter
from typing import Self

from replica.numerics.continuation import LOST, Branch
from replica.numerics.solver import Solution, polish
from replica.numerics.start import settle
from replica.theory.breaking import Broken
from replica.theory.centring import CENTRED
from replica.theory.detours import best_of, doubt, larger_loads, lifted, lowered, smaller_loads
from replica.theory.equilibrium import FULL
from replica.theory.free_paths import MERGED, step_gain
from replica.theory.free_rows import FreeRows
from replica.theory.hierarchy import Hierarchy
from replica.theory.profile import BOUND, GAP, LOOK_AHEAD, RUNAWAY
from replica.theory.rows import NO_SOLUTION, NO_START, Row, failed, no_solution

Found = tuple[Hierarchy, Solution] | Row  # a solution, or the row that stands for it


class FreeSearch(FreeRows):
    def solve(self, distance: float, detours: bool = True) -> Found:
        """The solution with the steps that continuation carries."""
        sign = 1 if distance < self.edge(1) else -1
        if sign < 0 and distance <= self.edge(-1):
            return self.plateau()
        if not self.fixed and self.sides.mirrored and (top := self._centred(distance, sign)):
            return top
        found = best_of(self._attempts(distance, sign, detours), self.method.tolerance)
        ended = isinstance(found, dict) and found["status"] == NO_SOLUTION
        if ended or doubt(found) < 1e-5 or not (detours and self.physical):
            return found
        return best_of([found, self._from_smaller_load(distance, sign)], self.method.tolerance)

    def _attempts(self, distance: float, sign: int, detours: bool) -> Iterator[Found | None]:
        """The result from the path, and then from each way round the place where that was lost."""
        solved = self.hierarchy(sign).solved
        if (path := self.near(sign)) is None:
            yield self._merged(None, distance) if solved else failed(NO_START)
            yield self._uncapped(distance, sign) if solved and detours else None
            return
        yield self._along(branch := path.towards(distance), sign, distance)
        if self.fixed or not branch.nodes:
            return
        if branch.direction == sign:
            yield self._merged(branch, distance) if solved else None
            return
        last = branch.before(distance).values
        if solved and step_gain(last) < 1e-6:  # the reference has frozen, and may thaw further on
            yield self._merged(None, distance)
            if later := self.resumed(sign, last["distance"]):
                yield self._along(later.towards(distance), sign, distance)
        if not detours:
            return
        yield self._uncapped(distance, sign) if solved else None
        yield self._from_larger_load(distance, sign) if abs(self.below_bound(last)) < 1e-2 else None
        if not solved and (later := self.past_tie(sign, branch)):
            yield self._between(branch, later.towards(distance), sign, distance)

    def _along(self, branch: Branch, sign: int, distance: float) -> Found:
        """The solution on this branch, or on one beyond its gap."""
        inwards = branch.direction == sign
        if not branch.reaches(distance):
            if inwards and self.hierarchy(sign).solved and branch.end in (MERGED, LOST):
                return failed("the branch was lost")
            if inwards or not self.decoupled(branch, sign):
                return self._ended(branch, sign)
        while not branch.reaches(distance):
            path = None if self.beyond_capacity else self.far(sign, branch)
            due = self.steps and not self.beyond_capacity
            if not path and due and not self.gap(branch).reaches(min(distance, self.sides.farthest - distance)):
                return failed("the branch beyond the gap was not found")
            branch = path.towards(distance) if path else branch
            if branch.reaches(distance):
                break
            if not (self.infinite and path and branch.direction != sign):
                return self.past_the_end(branch, False, GAP if self.infinite else None)
            if not self.decoupled(branch, sign):
                return self._ended(branch, sign)
        may_fold = not inwards and (not self.infinite or len(self.sides.levels[0]) > 2)
        solution = branch.dominant(distance, self.method, LOOK_AHEAD * may_fold, itemgetter("phi"))
        return (self.hierarchy(sign), solution) if solution else failed()

    def _ended(self, branch: Branch, sign: int) -> Row:
        """At y = ∞ a curve ends only in a gap, so one that was lost after a fold would have gone on."""
        found = self.past_the_end(branch, branch.direction == sign)
        if not (self.infinite and branch.end == LOST and found["status"] == NO_SOLUTION):
            return found
        spent = sign < 0 and min(node.values["local_entropy"] for node in branch.nodes) <= 0
        if spent or self.sides.runs_away(branch.nodes[-1].values):
            return found
        return failed("the branch was lost after a fold")

    def _merged(self, branch: Branch | None, distance: float) -> Row:
        """The row from y = ∞ with no breaking, for a distance past the `branch` with a solved exponent, if it has one.

        Towards the plateau that exponent diverges as γ⁻³ (or as γ^−1.5, if it is y), and its effect vanishes faster
        than γ². With no branch, the values are good if so few weights have a choice of reference that the
        external entropy is already zero.
        """
        unbroken = self.unbroken
        if isinstance(found := unbroken.solve(distance), dict):
            ended = found.get("local_entropy") is BOUND or found["status"] == NO_SOLUTION
            if branch is None and ended and not unbroken._frozen_at_end(distance):
                return failed(NO_START)
            return found
        hierarchy, (state, values, error) = found
        if branch:
            last = branch.before(distance).values
            shrinkage, gain = values["gamma"] / last["gamma"], step_gain(last)
            if gain > self.method.tolerance and not isinstance(there := unbroken.solve(last["distance"]), dict):
                gain = min(gain, 2 * abs(there[1].values["local_entropy"] - last["local_entropy"]) + 1e-9)
            error += gain * min(shrinkage, 1.0) ** 2
            extra = {"m1": last["m1"] / shrinkage ** (3 if self.infinite else 1.5), "outer_replicon": last["replicon0"]}
        else:
            error, extra = error + abs(values["external_entropy"]), {"m1": math.inf}
        if error > 1e-4:
            return failed("the branch was lost" if branch else NO_START)
        merged = Broken(hierarchy, Solution(state, values | extra | {"external_entropy": 0.0}, error), max(self.rsb, 1))
        found = self._judge(merged, "within its error of y = inf with no symmetry breaking, which gave the values")
        if not self.infinite:
            found["y"] = found.pop("m1")
            del found["delta"]
        return found

    def _frozen_at_end(self, distance: float) -> bool:
        """Whether this curve, which has no breaking, has zero external entropy, and so is exact, where it ends.

        Where γ = 0 that entropy vanishes in any case, and says nothing of what lies beyond.
        """
        sign = 1 if distance < self.edge(1) else -1
        if (path := self.near(sign)) is None or not (branch := path.towards(distance)).nodes:
            return False
        return abs(branch.nodes[-1].values["external_entropy"]) < 1e-6 and not self.decoupled(branch, sign)

    def _uncapped(self, distance: float, sign: int) -> Found | None:
        """By way of a finite y. What y = ∞ adds to that is δ, whose effect is of order 1/y, and less than the gap's."""
        if isinstance(start := self.capped.solve(distance, detours=False), dict):
            return None
        state, hierarchy = start[1].state, self.hierarchy(sign)
        if not isinstance(found := lifted(self, start[0].system(state), state, "m1"), Solution):
            return found
        if not self.infinite:
            return hierarchy, found
        state, values = found.state | {"softness": 0.0}, found.values | {"delta": 0.0}
        reach = (1 if values["replicon0"] > 0 else 10) / state["m1"]  # the exponent falls by up to that factor
        found = Solution(state, values, found.error + min(step_gain(values), reach))
        for share in (0.0, 0.5, 0.9, 0.99) if state["cap"] == math.inf else ():  # of the gap's work, that δ takes over
            guess = state | {"gap1": (1 - share) * state["gap1"]}
            guess["softness"] = share * state["m1"] * state["gap1"] / state["V"]
            near = settle(hierarchy.system(guess), guess, persist=False)
            exact = near and polish(hierarchy.system(near), near, self.method)
            if exact and exact.error < found.error > exact.values["phi"] - values["phi"]:
                return hierarchy, exact
        return hierarchy, found

    @cached_property
    def _loaded(self) -> list[Self]:
        return [type(self)(self.equilibrium, load, self.y, self.rsb) for load in larger_loads(self)]

    def _from_larger_load(self, distance: float, sign: int) -> Found | None:
        """At a tie of references the curve touches the bound, though it may leave it again further in."""
        for loaded in self._loaded:
            start = loaded.solve(distance, detours=False)
            if found := lowered(self, self.hierarchy(sign), start if isinstance(start, dict) else start[1]):
                return (self.hierarchy(sign), found) if isinstance(found, Solution) else found
        return None

    @cached_property
    def _relieved(self) -> list[Self]:
        return [type(self)(self.equilibrium, load, self.y, self.rsb) for load in smaller_loads(self)]

    def _from_smaller_load(self, distance: float, sign: int) -> Found | None:
        """Come up in α at this distance, until the load is reached or the branch ends, as it does where a gap opens."""
        hierarchy, stop = self.hierarchy(sign), partial(self._stop, direction=-sign, sign=sign, far=True)
        for relieved in self._relieved:
            start = relieved.solve(distance, detours=False)
            if isinstance(start, dict) or start[0].coupling != hierarchy.coupling:
                continue
            state = start[1].state
            branch = Branch(hierarchy.system(state, "alpha"), state, +1, stop, through_folds=True, retreat=0.3)
            if solution := branch.solve(self.alpha, self.method):
                return hierarchy, solution
            gap = self.decoupled(branch, sign)
            if (gap or branch.end in (FULL, RUNAWAY)) and not branch.reaches(self.alpha):
                last = max(node.values["alpha"] for node in branch.nodes)
                return no_solution("in the gap: " * gap + f"at this distance, the branch ends at alpha = {last:.4g}")
        return None

    def _between(self, branch: Branch, other: Branch, sign: int, distance: float) -> Found:
        """The result on the `other` branch. Short of that, δ is infinite if it diverges at both ends of the stretch."""
        if other.direction != sign or other.reaches(distance) or not other.nodes:
            return self._along(other, sign, distance)
        ends = [each.nodes[-1].values for each in (branch, other)]
        if (deficit := max(map(self.deficit, ends))) < 1e-6:
            return self.at_bound(deficit)
        if self.sides.even and all(values["softness"] > 1e2 for values in ends):
            return no_solution(f"between two branches, where delta is infinite: {CENTRED}")
        return failed("the branch was lost")
