"""The overlap gap: the least α at which the entropy of y coupled replicas, φ + β·energy, is 0 at some distance."""

import math
from itertools import pairwise
from operator import attrgetter, itemgetter

import numpy as np

from replica.numerics.solve.minima import descend
from replica.numerics.solve.outcomes import Ended, SearchFailed, Solution, State
from replica.numerics.solve.solver import Method, polish
from replica.numerics.solve.start import settle
from replica.theory.actions.parisi import ParisiAction, at_held_v
from replica.theory.actions.rsb import RSBSolution
from replica.theory.ensembles.clusters import COMPLEXITY, Clusters, Held, at_zero_entropy, load, narrowest
from replica.theory.ensembles.coupled import Coupled
from replica.theory.ensembles.equilibrium import ENDLESS, Equilibrium
from replica.theory.ensembles.rivals import RIVAL
from replica.theory.ensembles.survey import Survey, unpulled
from replica.theory.status import Outcome, Remark, Result
from replica.theory.thresholds.crossings import crossing, threshold_result
from replica.theory.thresholds.groups import Groups
from replica.theory.thresholds.least_load import (
    CONDENSED,
    Minimum,
    at_edge,
    at_edges,
    deepened,
    in_valley,
    least,
    lost_minimum,
    polished,
)

_RUNG = 4  # the ratio of the y that are scanned
_ROUGHLY = Method(1e-3)
_VAST = 1e3  # among this many replicas, one more makes no difference
_UNRESOLVED = Remark("collapsed", "with m1 below y and no step inside it, the threshold no longer depends on y")


class OverlapGap:
    """Of single replicas, or of `groups` groups of y each."""

    def __init__(self, equilibrium: Equilibrium, groups: float, rsb: int) -> None:
        self.equilibrium, self.model, self.method = equilibrium, equilibrium.model, equilibrium.method
        self.groups, self.rsb = groups, rsb
        self.scanned: list[Survey] = []
        self.still_falling: Minimum | None = None  # the last one of a descent in y that has no end

    def outcome(self, y: float | None) -> Outcome:
        """With no y, the least over whole y."""

        def place(other: Minimum) -> str:
            return f"distance {other.V / 2:.3g}" + f" and y = {other.y:g}" * (y is None)

        def describe(lowest: Minimum) -> Result:
            if self._outdone(lowest):
                raise SearchFailed(RIVAL, "at the lowest minimum, other replicas dominate and still have an entropy")
            extra = ({"y": float(lowest.y)} if y is None else {}) | {"distance": lowest.V / 2}
            if self.groups > 1:
                extra["group_distance"] = (
                    lowest.V + (lowest.V and lowest.solution.values[lowest.deepest.action.dq[-1]])
                ) / 2
            return threshold_result(lowest.deepest, **extra)

        if y is None and self.model.condenses:
            return CONDENSED
        minima = self._minima(y)
        if last := self.still_falling:
            return Ended(ENDLESS, f"there is no least alpha: it still falls at y = {last.y}, at {last.alpha:.6g}")
        return least(minima, self.scanned, describe, place, "replicas with zero entropy")

    def _outdone(self, minimum: Minimum) -> bool:
        """Whether the curve of `coupled` passes a minimum on another sheet, where it has a larger free entropy."""
        if self.groups > 1 or minimum.deepest.action.depth != 1 or minimum.solution.values["m1"] != minimum.y:
            return False
        curve = Coupled(self.equilibrium, minimum.alpha, float(minimum.y))
        if not (curve.may_fold and isinstance(self.equilibrium.solve(minimum.alpha), Solution)) or curve.metastable:
            return False
        found = curve.direct(minimum.V / 2)
        return isinstance(found, Solution) and found.values["phi"] > minimum.solution.values["phi"] + 1e-6

    def _minima(self, y: float | None) -> list[Minimum]:
        plain = [(each, self.rsb * bool(each.V)) for each in (self._at(y) if y else self._over_y())]
        if self.rsb and self.groups == 1:
            # Replicas of negative complexity put their whole dq at an exponent below y, which is one step.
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
        minima += at_edges(self.scanned[-1], y)
        if not self.model.hard:
            frozen = crossing(one := self._clusters(y).merged(y * self.groups), "entropy")
            if isinstance(frozen, Solution) and all(load(frozen.values) < each.alpha for each in minima):
                beta = one.parameters["beta"]
                note = f"no gap opens before the replicas freeze at distance 0, as one at beta = {beta:g}"
                minima.append(Minimum(RSBSolution(frozen), y, Remark("frozen", note)))
        return minima

    def _unresolved(self, y: float) -> list[Minimum]:
        """The minima at which zero complexity sets an exponent below y."""
        clusters = self._clusters(COMPLEXITY)
        found = [(each, _size(each)) for each in polished(clusters, Survey(clusters).valleys)]
        return [each._replace(y=float(np.ceil(m)), remark=each.remark or _UNRESOLVED) for each, m in found if m < y]

    def _corner(self, minimum: Minimum) -> Minimum:
        """At a finite β, the least α can lie at the distance where the exponent leaves y."""
        state, _, _, held = minimum.solution
        system = at_zero_entropy(held, state).extend("V", COMPLEXITY, main="alpha")
        near = settle(system, state, sweeps=0)
        if not (found := near and polish(system, near, self.method)):
            raise lost_minimum()
        return minimum._replace(deepest=RSBSolution(found, self.rsb))

    def _stationary(self) -> list[State]:
        """Where α is stationary in V and in y, under a hard constraint: at no pull, complexity or entropy."""
        free, system, found = unpulled(self.equilibrium), self._clusters(COMPLEXITY).system, []
        for a, b in (step for curve in free.curves for step in pairwise(curve)):
            if a["phi"] * b["phi"] <= 0 and (near := min(a, b, key=lambda point: abs(point["phi"])))["m1"] > 1:
                guess = near | {"held_dq_hat": near["dq_hat1"], "phi": 0.0}
                found.append(settle(system(guess), guess, sweeps=0))
        states = [*filter(None, found)]
        whole = len(states) == len(found) and free.lost > min(map(load, states), default=0.0)
        return states if whole else []

    def _over_y(self) -> list[Minimum]:
        """The minima over the distances and over whole y.

        They lie next to the `_stationary` points, if there are any. Otherwise, and where the complexity may have
        several zeros or another state may hide them, y takes a ladder.
        """
        valleys = self._stationary() if self.model.hard and self.groups == 1 else []
        vast = polished(self._clusters(COMPLEXITY), [valley for valley in valleys if valley["m1"] > _VAST])
        minima, ladder = [each._replace(y=round(_size(each), 0)) for each in vast], []
        if self.model.prior.uneven or self.model.zeros_compete or not valleys:
            most = 10 if self.groups > 1 else 200 * max(1.0, 1 / self.equilibrium.parameters["beta"])
            ladder = [2 * _RUNG**power for power in range(math.ceil(math.log(most / 2, _RUNG)))]
        valleys = [valley for valley in valleys if valley["m1"] <= _VAST]
        rungs: list[State] = []
        for y in ladder:
            rungs += (rung := self._valleys(y))
            if rung and min(rungs, key=load) not in rung and not self.model.rugged:
                break  # α has begun to rise with y
        valleys += [valley for valley in rungs if not any(self._leads_down(valley, other) for other in rungs)]
        edges = [each for y, survey in zip(ladder, self.scanned, strict=False) for each in at_edges(survey, y)]
        floor = min((load(each.floor) for each in self.scanned if each.floor), default=math.inf)
        for valley in sorted(valleys, key=load) if min(map(load, valleys), default=floor) < floor else ():
            if best := self._best_y(valley):  # at its y, another kind of cluster may have overtaken it
                rivalled = self.model.favours_small or (self.model.learns and self.model.prior.uneven)
                minima += self._at(best.y) if rivalled else [best]
            elif not (minima or self._clusters(valley["m1"]).hidden(valley)):
                raise lost_minimum()
        if corner := min((each for each in edges + minima if each.edge), key=attrgetter("alpha"), default=None):
            if (best := self._best_y(corner.solution.state, corner.edge)) is None:
                raise lost_minimum()
            minima.append(best)
        return minima

    def _leads_down(self, valley: State, other: State) -> bool:
        """Whether the other is the same valley on another rung of the ladder, and lower.

        From one rung to the next its V falls at most as 1/y². At a finite β it first has to rise from distance 0.
        """
        fewer, more = sorted([valley, other], key=itemgetter("m1"))
        nascent = fewer["V"] < narrowest(self.model, fewer["m1"]) / 10
        neighbours = more["m1"] == _RUNG * fewer["m1"] and 0.3 / _RUNG**2 < more["V"] / fewer["V"] < _RUNG
        return (neighbours or (nascent and more is other)) and load(other) < load(valley)

    def _best_y(self, valley: State, edge: int = 0) -> Minimum | None:
        """Downhill over whole y from a valley or an `edge`, in strides that halve. A real y leads the way if it can."""
        most = math.inf if self.model.hard else _VAST / min(self.equilibrium.parameters["beta"], 1.0)
        if (best := self._resized(valley, valley["m1"] / self.groups, edge)) is None:
            return None
        led = None
        if self.groups == 1 and not best.edge and best.y == valley["m1"]:
            clusters, state = self._clusters(best.y), best.solution.state
            led = descend(clusters.system(state), state, ["V", "m1"], _ROUGHLY, until=lambda x: not 2 <= x["m1"] < most)
            led = None if led and clusters.hidden(led.values) else led
            best = (led and self._resized(led.state, led.state["m1"], 0)) or best
        y = int(best.y)
        tried, stride = {y}, 1 if led else max(y // 4, 1)
        while stride:
            # Under a hard constraint, dα/dy in a valley has the sign of −complexity. Elsewhere that is only likely.
            way = 1 if _complexity(best) > 0 else -1
            certain = self.model.hard and self.groups == 1 and not (best.edge or best.remark)
            for other in [y + way * stride] if certain else [y + way * stride, y - way * stride]:
                if other >= 2 and other not in tried:
                    tried.add(other)
                    if (there := self._resized(best.solution.state, other, best.edge)) and there.alpha < best.alpha:
                        if other > max(y, most):
                            self.still_falling = there
                            return there
                        best, y, stride = there, other, min(2 * stride, max(other // 4, 1))
                        break
            else:
                stride //= 2
        final = self.groups == 1 and not (self.rsb or self.model.zeros_compete)  # nothing else will move it
        if final and (exact := self._released(best)) is not best:
            return exact
        return self._resized(best.solution.state, y, best.edge, self.method)

    def _resized(self, state: State, y: float, edge: int, method: Method = _ROUGHLY) -> Minimum | None:
        """The minimum over the distances that a cluster leads to as its size goes to the whole y next to this."""
        y = max(round(y), 2)
        clusters, sizes = self._clusters(y), [("m1", y * self.groups), ("m2", y)][: 1 + (self.groups > 1)]
        moved: State | None = state | {"cap": math.inf}
        for name, size in sorted(sizes, reverse=y * self.groups < state["m1"]):  # so that m_2 stays below m_1
            moved = moved and clusters.moved(moved, name, float(size))
        if not moved:
            return None
        return at_edge(clusters, moved, edge, method, y) if edge else in_valley(clusters, moved, method, y)

    def _one_pull(self, minimum: Minimum) -> Minimum:
        """Groups with no pull between them, as at a minimum under a hard constraint. They can take further steps."""
        if not (self.model.hard and self.groups > 1):
            return minimum
        state, values, error, _ = minimum.solution
        solution = Solution(state | {"dq2": values["dq2"]}, values, error, Held(self.model, 2, "pull"))
        return minimum._replace(deepest=RSBSolution(solution))

    def _released(self, minimum: Minimum) -> Minimum:
        """Under a hard constraint the pull vanishes at a minimum, and that equation places it to the last digit."""
        (state, _, error, held), collapsed = minimum.deepest
        if not self.model.hard or minimum.remark not in (None, _UNRESOLVED):
            return minimum
        free = ParisiAction(self.model, held.depth, solved=held.solved, thermal=False)
        exact = polish(at_held_v(free, state).extend("V", "phi", main="alpha"), state, self.method)
        same = exact and abs(load(exact.values) - minimum.alpha) < 10 * max(error, self.method.tolerance)
        return minimum._replace(deepest=RSBSolution(exact, collapsed)) if exact and same else minimum


def _complexity(minimum: Minimum) -> float:
    return minimum.solution.values["complexity1"]


def _size(minimum: Minimum) -> float:
    return minimum.solution.values["m1"]
