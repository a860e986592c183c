"""The overlap gap: the least α at which the entropy of y coupled replicas, φ + β·energy, is 0 at some distance."""

import math
from itertools import pairwise
from operator import itemgetter

import numpy as np

from replica.numerics.solver import Method, Solution, polish
from replica.numerics.start import settle
from replica.numerics.system import State
from replica.theory.breaking import Broken
from replica.theory.clusters import COMPLEXITY, Clusters, Held, at_held_v, at_zero_entropy, load
from replica.theory.equilibrium import Equilibrium
from replica.theory.groups import Groups
from replica.theory.hierarchy import Hierarchy
from replica.theory.least_load import Minimum, NoLeast, deepened, least_row, polished
from replica.theory.rows import Row, failed, no_solution
from replica.theory.survey import Survey, unpulled
from replica.theory.thresholds import crossing, threshold_row

_RUNG = 4  # the ratio of the y that are scanned
_VAST = 1e3  # among this many replicas, one more makes no difference
_UNRESOLVED = "with m1 below y and no gap inside it, the threshold no longer depends on y"


class OverlapGap:
    """Of single replicas, or of `groups` groups of y each."""

    def __init__(self, equilibrium: Equilibrium, groups: float, rsb: int) -> None:
        self.equilibrium, self.sides, self.method = equilibrium, equilibrium.sides, equilibrium.method
        self.groups, self.rsb = groups, rsb
        self.scanned: list[Survey] = []

    def row(self, y: float | None) -> Row:
        """With no y, the least over whole y."""

        def place(other: Minimum) -> str:
            return f"distance {other.V / 2:.3g}" + f" and y = {other.y:g}" * (y is None)

        def describe(least: Minimum) -> Row:
            extra = {"y": float(least.y)} if y is None else {}
            extra["distance"] = least.V / 2
            if self.groups > 1:
                outer = least.V and least.broken.solution.values[least.broken.hierarchy.gaps[-1]]
                extra["group_distance"] = (least.V + outer) / 2
            return threshold_row(least.broken, self.method, extra=extra)

        subject = "replicas with zero entropy"
        return least_row(lambda: self._minima(y), self.scanned, describe, place, subject)

    def _minima(self, y: float | None) -> list[Minimum]:
        plain = [(each, self.rsb * bool(each.V)) for each in (self._at(y) if y else self._over_y())]
        if self.rsb and self.groups == 1:
            # Replicas of negative complexity put their whole gap at an exponent below y, which is one step.
            unresolved = self._unresolved(y or math.inf)
            sound = [(each, steps) for each, steps in plain if not steps or _complexity(each) >= 0]
            sound += [(each, self.rsb - 1) for each in unresolved]
            plain = sound or [(self._corner(each), 0) for each, _ in plain]
        return [self._released(deepened(self._one_pull(each), steps, self.method)) for each, steps in plain]

    def _clusters(self, y: float | str) -> Clusters:
        if self.groups > 1 and not isinstance(y, str):
            return Groups(self.equilibrium, float(y), self.groups)
        return Clusters(self.equilibrium, y if isinstance(y, str) else float(y), pulled=True)

    def _valleys(self, y: float) -> list[State]:
        self.scanned.append(survey := Survey(self._clusters(y)))
        return survey.valleys

    def _at(self, y: float) -> list[Minimum]:
        """The minima for y replicas. At distance 0 they are one, at y times β, and at a small β that freezes first."""
        minima = polished(self._clusters(y), self._valleys(y), y)
        if not self.sides.hard:
            frozen = crossing(one := self._clusters(y).merged(y * self.groups), "entropy")
            if isinstance(frozen, Solution) and all(load(frozen.values) < each.alpha for each in minima):
                beta = one.parameters["beta"]
                note = f"no gap opens before the replicas freeze at distance 0, as one at beta = {beta:g}"
                minima.append(Minimum(Broken(one.hierarchy, frozen), y, note))
        return minima

    def _unresolved(self, y: float) -> list[Minimum]:
        """The minima at which zero complexity sets an exponent below y."""
        clusters = self._clusters(COMPLEXITY)
        found = [(each, _size(each)) for each in polished(clusters, Survey(clusters).valleys)]
        return [each._replace(y=float(np.ceil(m)), note=each.note or _UNRESOLVED) for each, m in found if m < y]

    def _corner(self, minimum: Minimum) -> Minimum:
        """At a finite β, the least α can lie at the distance where the exponent leaves y."""
        held, (state, _, _), _ = minimum.broken
        system = at_zero_entropy(held, state).extend("V", COMPLEXITY, main="alpha")
        near = settle(system, state, sweeps=0)
        if not (found := near and polish(system, near, self.method)):
            raise NoLeast(failed())
        return minimum._replace(broken=Broken(held, found, self.rsb))

    def _stationary(self) -> list[State]:
        """Where α is stationary in V and in y, under a hard constraint: at no pull, complexity or entropy."""
        free, system, found = unpulled(self.equilibrium), self._clusters(COMPLEXITY).system, []
        for a, b in (step for curve in free.curves for step in pairwise(curve)):
            if a["phi"] * b["phi"] <= 0 and (near := min(a, b, key=lambda point: abs(point["phi"])))["m1"] > 1:
                guess = near | {"pull_gap": near["hat_gap1"]}
                found.append(settle(system(guess), guess, sweeps=0))
        states = [*filter(None, found)]
        whole = len(states) == len(found) and free.lost > min(map(load, states), default=0.0)
        return states if whole else []

    def _over_y(self) -> list[Minimum]:
        """The minima over the distances and over whole y.

        They lie next to the `_stationary` points, if there are any. Otherwise, and where the complexity may have
        several zeros, y takes a ladder.
        """
        valleys = self._stationary() if self.sides.hard and self.groups == 1 else []
        vast = polished(self._clusters(COMPLEXITY), [valley for valley in valleys if valley["m1"] > _VAST])
        minima, ladder = [each._replace(y=round(_size(each), 0)) for each in vast], []
        if self.sides.uneven or not valleys:
            most = 10 if self.groups > 1 else 200 * max(1.0, 1 / self.equilibrium.parameters["beta"])
            ladder = [2 * _RUNG**power for power in range(math.ceil(math.log(most / 2, _RUNG)))]
        valleys = [valley for valley in valleys if valley["m1"] <= _VAST]
        rungs: list[State] = []
        for y in ladder:
            rungs += (rung := self._valleys(y))
            if rung and min(rungs, key=load) not in rung and not self.sides.rugged:
                break  # α has begun to rise with y
        valleys += [valley for valley in rungs if not any(_leads_down(valley, other) for other in rungs)]
        floor = min((load(each.floor) for each in self.scanned if each.floor), default=math.inf)
        for valley in sorted(valleys, key=load) if min(map(load, valleys), default=floor) < floor else ():
            if best := self._best_y(valley):  # at its y, another kind of cluster may have overtaken it
                rivalled = self.sides.favours_small or (self.sides.teacher and self.sides.uneven)
                minima += self._at(best.y) if rivalled else [best]
            elif not minima:
                raise NoLeast(failed())
        return minima

    def _best_y(self, valley: State) -> Minimum | None:
        """Downhill over whole y from a valley, in strides that halve."""
        y = max(round(valley["m1"] / self.groups), 2)
        if (best := self._resized(valley, y)) is None:
            return None
        tried, stride = {y}, max(y // 4, 1)
        while stride:
            if y * min(self.equilibrium.parameters["beta"], 1.0) > _VAST and not self.sides.hard:
                raise NoLeast(no_solution(f"there is no least alpha: it still falls at y = {y}, at {best.alpha:.6g}"))
            way = 1 if _complexity(best) > 0 else -1  # the likelier way down
            for other in (y + way * stride, y - way * stride):
                if other >= 2 and other not in tried:
                    tried.add(other)
                    if (there := self._resized(best.broken.solution.state, other)) and there.alpha < best.alpha:
                        best, y, stride = there, other, min(2 * stride, max(other // 4, 1))
                        break
            else:
                stride //= 2
        exact = self._clusters(y).bottom(best.broken.solution.state, self.method)
        return exact and best._replace(broken=best.broken._replace(solution=exact))

    def _resized(self, state: State, y: int) -> Minimum | None:
        """The minimum over the distances that a cluster leads to as its size goes to y."""
        clusters, sizes = self._clusters(y), [("m1", y * self.groups), ("m2", y)][: 1 + (self.groups > 1)]
        moved: State | None = state | {"cap": math.inf}
        for name, size in sorted(sizes, reverse=y * self.groups < state["m1"]):  # so that m_2 stays below m_1
            moved = moved and clusters.moved(moved, name, float(size))
        solution = moved and clusters.bottom(moved, Method(1e-3))
        return Minimum(Broken(clusters.hierarchy, solution), y) if solution else None

    def _one_pull(self, minimum: Minimum) -> Minimum:
        """Groups with no pull between them, as at a minimum under a hard constraint. They can take further steps."""
        if not (self.sides.hard and self.groups > 1):
            return minimum
        _, (state, values, error), _ = minimum.broken
        solution = Solution(state | {"gap2": values["gap2"]}, values, error)
        return minimum._replace(broken=Broken(Held(self.sides, 2, "pull"), solution))

    def _released(self, minimum: Minimum) -> Minimum:
        """Under a hard constraint the pull vanishes at a minimum, and that equation places it to the last digit."""
        held, (state, _, error), collapsed = minimum.broken
        if not self.sides.hard or state["cap"] < math.inf:
            return minimum
        free = Hierarchy(self.sides, held.depth, solved=held.solved, thermal=False)
        exact = polish(at_held_v(free, state).extend("V", "phi", main="alpha"), state, self.method)
        same = exact and abs(load(exact.values) - minimum.alpha) < 10 * max(error, self.method.tolerance)
        return minimum._replace(broken=Broken(free, exact, collapsed)) if exact and same else minimum


def _leads_down(valley: State, other: State) -> bool:
    """Whether the other is the same valley on the next rung of the ladder, and lower. Its V falls at most as 1/y²."""
    fewer, more = sorted([valley, other], key=itemgetter("m1"))
    same = more["m1"] == _RUNG * fewer["m1"] and 0.3 / _RUNG**2 < more["V"] / fewer["V"] < _RUNG
    return same and load(other) < load(valley)


def _complexity(minimum: Minimum) -> float:
    return minimum.broken.solution.values["complexity1"]


def _size(minimum: Minimum) -> float:
    return minimum.broken.solution.values["m1"]
