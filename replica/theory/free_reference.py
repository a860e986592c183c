"""Local entropy around a reference that need not be a solution.

    Φ = (1/N) ln Σ_reference 𝒩(reference, d)^y = y φ
    local_entropy = φ + y ∂φ/∂y,    external_entropy = −y² ∂φ/∂y

𝒩 counts the solutions at distance d. The action is that of `hierarchy`, with the reference in the weights' leaf.
"""

import math
from collections.abc import Iterator
from copy import copy
from functools import cached_property, partial
from operator import itemgetter

import numpy as np

from replica.numerics.continuation import LOST, Branch
from replica.numerics.solver import Solution, polish
from replica.numerics.start import settle
from replica.theory.breaking import Broken, deepen
from replica.theory.centring import CENTRED, CENTRING_LOAD, ceiling
from replica.theory.detours import CAPPED, best_of, doubt, larger_loads, lifted, lowered, smaller_loads
from replica.theory.equilibrium import FULL
from replica.theory.free_paths import MERGED, FreePaths, step_gain
from replica.theory.hierarchy import Hierarchy
from replica.theory.profile import BOUND, GAP, LOOK_AHEAD, RUNAWAY
from replica.theory.rows import NO_SOLUTION, NO_START, PROOF, Row, failed, judged, no_solution

Found = tuple[Hierarchy, Solution] | Row  # a solution, or the row that stands for it


class FreeReference(FreePaths):
    def point(self, distance: float) -> Row:
        if self.alpha == 0 and not self.fixed:
            return self.at_bound()
        found = self._chosen(distance)
        if self.fixed or not (self.sides.trivial and self.sides.favours_small) or distance > self.edge(1):
            return found
        if (zeros := self._around_zeros(distance)) is None or "error" not in zeros:
            return found
        if found["status"] == NO_SOLUTION:
            return zeros
        rival = found.get("local_entropy")
        return (
            zeros
            if isinstance(rival, float) and zeros["local_entropy"] > rival + doubt(found) + doubt(zeros)
            else found
        )

    def _around_zeros(self, distance: float) -> Row | None:
        """The reference with all its weights 0, which can overtake the usual one in a first-order transition.

        Its solutions are simply those of norm 4d, and the multiplier that holds the norm is γ.
        """
        sides = copy(self.sides)
        sides.norm = 4 * distance
        hierarchy, (_, slope) = Hierarchy(sides), self.bound(np.array([distance]))
        guess = self.typical.state | {"q0": 0.0, "V": sides.norm, "stiffness": float(slope[0])}
        state = settle(hierarchy.system(guess), guess, sweeps=0, persist=False)
        if not state or not (solution := polish(hierarchy.system(state), state, self.method)):
            return None
        values = solution.values | {"local_entropy": solution.values["phi"], "external_entropy": 0.0}
        broken = Broken(hierarchy, solution._replace(values=values | {"gamma": values["lagrange"]}), self.rsb)
        found = self.results(broken.solution.values, math.inf) | broken.columns() | {"delta": 0.0}
        del found[PROOF]  # it solves other equations than those of this ensemble
        return self.judged(found, broken.solution, "the best reference has all its weights 0")

    def _chosen(self, distance: float) -> Row:
        """The row of the reference that continues from the plateau."""
        found = self.solve(distance)
        if self.rsb and not self.infinite:
            return self._finite_broken(distance, found)
        if isinstance(found, dict):
            return found
        broken = Broken(*found)
        for _ in range(self.rsb - self.steps):
            broken = deepen(broken, self.method)
        return self._judge(broken, broken.note)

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
        """The result from the path; then, where that was lost as its exponent or δ diverged, from the ways round."""
        solved = self.hierarchy(sign).solved
        if (path := self.near(sign)) is None:
            yield self._merged(None, distance) if solved else failed(NO_START)
        else:
            yield self._along(branch := path.towards(distance), sign, distance)
            if self.fixed or not branch.nodes:
                return
            if branch.direction == sign:
                yield self._merged(branch, distance) if solved else None
                return
            last = branch.before(distance).values
            if solved and step_gain(last) < 1e-6:  # the reference has frozen, and may thaw further in
                yield self._merged(None, distance)
                if later := self.resumed(sign, last["distance"]):
                    yield self._along(later.towards(distance), sign, distance)
        if detours and solved:
            yield self._uncapped(distance, sign)
        if detours and path and abs(self.below_bound(last)) < 1e-2:
            yield self._from_larger_load(distance, sign)
        if detours and path and not solved and (later := self.past_tie(sign, branch)):
            yield self._between(branch, later.towards(distance), sign, distance)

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
            gap = self.alpha < CENTRING_LOAD and not self.hierarchy(sign).solved
            return no_solution(f"in the gap, where gamma would change its sign: {CENTRED}") if gap else None
        if values["price"] < tolerance / 2:
            return self.at_bound(values["price"])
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
            due = self.steps and self.physical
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
        return (
            found
            if spent or self.sides.runs_away(branch.nodes[-1].values)
            else failed("the branch was lost after a fold")
        )

    @cached_property
    def _loaded(self) -> list["FreeReference"]:
        return [FreeReference(self.equilibrium, load, self.y, self.rsb) for load in larger_loads(self)]

    @cached_property
    def _relieved(self) -> list["FreeReference"]:
        return [FreeReference(self.equilibrium, load, self.y, self.rsb) for load in smaller_loads(self)]

    def _from_smaller_load(self, distance: float, sign: int) -> Found | None:
        """Come up in α at this distance, until the load is reached or a gap opens."""
        for relieved in self._relieved:
            start = relieved.solve(distance, detours=False)
            if isinstance(start, dict) or start[0].coupling != (hierarchy := self.hierarchy(sign)).coupling:
                continue
            state, stop = start[1].state, partial(self._stop, direction=-sign, sign=sign, far=True)
            branch = Branch(hierarchy.system(state, "alpha"), state, +1, stop, through_folds=True, retreat=0.3)
            if solution := branch.solve(self.alpha, self.method):
                return hierarchy, solution
            if branch.nodes and not branch.reaches(self.alpha):
                last = max(node.values["alpha"] for node in branch.nodes)
                if (gap := self.decoupled(branch, sign)) or branch.end in (FULL, RUNAWAY):
                    return no_solution(
                        "in the gap: " * gap + f"at this distance, the branch ends at alpha = {last:.4g}"
                    )
        return None

    def _from_larger_load(self, distance: float, sign: int) -> Found | None:
        """At a tie of references the curve touches the bound, though it may leave it again further in."""
        for loaded in self._loaded:
            start = loaded.solve(distance, detours=False)
            if found := lowered(self, self.hierarchy(sign), start if isinstance(start, dict) else start[1]):
                return (self.hierarchy(sign), found) if isinstance(found, Solution) else found
        return None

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
        """Whether this curve, which has no breaking, has zero external entropy, and so is exact, where it ends."""
        path = self.near(1 if distance < self.edge(1) else -1)
        nodes = path.towards(distance).nodes if path else []
        return bool(nodes) and abs(nodes[-1].values["external_entropy"]) < 1e-6

    def _finite_broken(self, distance: float, unbroken: Found) -> Row:
        """At a finite y the first step of breaking is discontinuous. Its start is the same step at y = ∞."""
        limit = self.limit.solve(distance)
        if isinstance(limit, dict) and self.y == "auto":
            return limit
        broken = None if isinstance(unbroken, dict) else Broken(*unbroken, collapsed=1)
        if not isinstance(limit, dict):
            if solved := self._from_limit(*limit):
                broken = solved
            elif self.y == "auto":
                broken = Broken(*limit)
        if broken is None:
            assert isinstance(unbroken, dict)
            return unbroken
        for _ in range(self.rsb - 1):
            broken = deepen(broken, self.method)
        return self._judge(broken, broken.note)

    def _from_limit(self, infinite: Hierarchy, limit: Solution) -> Broken | None:
        """Lower y from far above the exponent of the step, unless the two meet first."""
        x, hierarchy = limit.state["m1"], Hierarchy(self.sides, 2, infinite.coupling, solved=(1,))
        y = self.fixed or 0.0
        if y < x / 2 if self.fixed else abs(limit.values["external_entropy"]) < self.method.tolerance:
            return None
        guess = limit.state | {"m2": max(y, 8 * x) if self.fixed else 8 * x}
        if (state := settle(hierarchy.system(guess), guess, sweeps=0)) is None:
            return None
        system = hierarchy.system(state, "m2")
        if self.fixed:
            branch = Branch(system, state, -1, lambda values: MERGED if values["m1"] > values["m2"] else None)
            solution = branch.solve(y, self.method)
        else:
            way = 1 if hierarchy(state, 0)["complexity2"] > 0 else -1
            branch = Branch(system, state, way, lambda values: None if x < values["m2"] < 1e7 * x else MERGED)
            near = branch.cross(lambda values: values["complexity2"])
            hierarchy = Hierarchy(self.sides, 2, infinite.coupling, solved=(1, 2))
            solution = polish(hierarchy.system(near), near, self.method) if near else None
        return Broken(hierarchy, solution) if solution and solution.values["m1"] < solution.values["m2"] else None

    def _judge(self, broken: Broken, note: str) -> Row:
        values = broken.solution.values
        y = math.inf if broken.hierarchy.infinite else values[broken.hierarchy.exponents[-1]]
        found = self.results(values, y) | broken.columns()
        if values.get("cap", math.inf) < math.inf:
            note = "; ".join(filter(None, [note, CAPPED]))
        elif y == math.inf and self.rsb:
            found["external_entropy"] = 0.0
        return self.judged(found, broken.solution, note, broken.steps > 0 or (self.infinite and self.rsb > 0))
