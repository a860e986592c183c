"""A scan of the curve α(V) of `clusters` from end to end, on every branch, for its minima."""

import math
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice, pairwise

import numpy as np

from replica.numerics.solve.outcomes import Solution, State
from replica.numerics.solve.solver import Method
from replica.numerics.solve.tracing import LOST
from replica.theory.ensembles.clusters import COMPLEXITY, DISSOLVED, SPACING, TIGHT, Clusters, load
from replica.theory.ensembles.equilibrium import Equilibrium

_KEPT = ("phi", "Q", "dq_hat1", "complexity1")  # what a point of a curve keeps beside its state
_FLAT = 1e-10  # a change of α by this share of itself may be rounding
_LEVEL = 1e-4  # and so may this slope of α, along a tangent
_MANY = 16  # a second scan starts with this many times the replicas of the first


class Survey:
    """What the scan finds.

    curves: the points of each, from small V to large.
    valleys: a point next to each minimum.
    floor: the end of a curve, if α is least there.
    edges: the last point that counts and the next, where the solutions around zeros hide a lower stretch.
    lost: the least α at which the way was lost.
    """

    def __init__(self, clusters: Clusters) -> None:
        self.clusters, self.model = clusters, clusters.model
        self.curves: list[list[State]] = []
        self._dissolved = False  # whether a curve has reached the width of the typical solutions
        self.lost = self._scan_solved() if isinstance(clusters.m, str) else self._scan(clusters.guesses(clusters.m))
        self.valleys = [point for curve in self.curves for point in _dips(curve) if self._counts(point)]
        # With no pull, a wide end is on the plateau, and not in a gap.
        points = [point for curve in self.curves for point in curve if not clusters.capped(point)]
        points = [point for point in points if clusters.pulled or point["V"] < point["dq1"] / 10]
        floor = next(filter(self._counts, sorted([*self.valleys, *points], key=load)), None)
        self.floor = None if floor in self.valleys else floor
        steps = (sorted(step, key=load) for curve in self.curves for step in pairwise(curve))
        below = ((low, high) for low, high in steps if floor and load(low) < load(floor))
        self.edges = [(high, low) for low, high in below if clusters.hidden(low) and self._counts(high)]

    def _scan_solved(self) -> float:
        """A solved m starts from a few replicas, enough to be cold together; and from many, if those find no valley.

        With steps of several sizes its condition can hold at several m for one V, so there every start is tried.
        """
        clusters, uneven = self.clusters, self.model.prior.uneven
        few = 4 * max(1.0, 3 / clusters.equilibrium.parameters["beta"] if self.model.soft else 0.0)
        lost = self._scan(first := list(clusters.guesses(few)), uneven)
        found = any(point["m1"] > 1 for curve in self.curves for point in _dips(curve))
        if not found and clusters.merged(_MANY * few).crossing("entropy"):  # there is a valley next to that capacity
            return self._scan(clusters.guesses(_MANY * few), uneven)
        if uneven:
            self._scan([guess for guess in clusters.guesses(_MANY * few) if guess["V"] > first[0]["V"]], True)
        return lost

    def _scan(self, guesses: Iterable[State], thorough: bool = False) -> float:
        """Add a curve through each V that none has passed, or if `thorough` any new one. Returns where it was lost."""
        lost, unanswered = math.inf, []
        for guess in guesses:
            rival = guess["alpha"] > 0
            if (known := self._passing(guess)) and not (thorough or rival):
                continue
            if not isinstance(state := self.clusters.start(guess), dict):
                if state == math.inf and self._dissolved and not self.model.rugged:
                    break  # wider clusters dissolve sooner still
                unanswered.append((guess, state))
            elif not any(self._leads_to(point, state) for point in known):
                (tighter, one), (wider, other) = (self._stretch(state, way) for way in (-1, 1))
                self.curves.append([*tighter[:0:-1], *wider])
                lost = min(lost, one, other)
        return min([lost, *(reached for guess, reached in unanswered if not self._passing(guess))])

    def _passing(self, guess: State) -> list[State]:
        """The points of the curves next to where they pass the distances of a guess."""
        others = self.clusters.distances[1:]
        alike = (curve for curve in self.curves if all(curve[0][name] == guess[name] for name in others))
        steps = (step for curve in alike for step in pairwise(curve))
        return [a for a, b in steps if (a["V"] - guess["V"]) * (b["V"] - guess["V"]) <= 0]

    def _leads_to(self, point: State, state: State) -> bool:
        """Whether a state is on the curve of a point nearby."""
        there = self.clusters.moved(point, "V", state["V"])
        return bool(there and all(math.isclose(there[name], state[name], rel_tol=1e-3) for name in ("alpha", "m1")))

    def _stretch(self, state: State, direction: int) -> tuple[list[State], float]:
        """The curve from a point to one of its ends, and the α at which it is lost, if it counts there."""
        clusters, farthest = self.clusters, 0.0
        branch, values = clusters.along(state, direction), clusters.action(state, 0)
        at = branch.system.names.index("alpha")
        points = [state | {name: values[name] for name in _KEPT}]
        points[0]["slope"] = direction * branch.nodes[0].tangent[at] if branch.nodes else 0.0
        tight = TIGHT * self.model.finest**2 * (1 if isinstance(clusters.m, str) else 100 / clusters.m**2)
        for node in islice(branch, 1, None):
            point = branch.state(node) | {name: node.values[name] for name in _KEPT}
            point["slope"] = direction * node.tangent[at]
            if self.model.learns and not clusters.stable(point, node.values):
                return points, math.inf  # past the spinodal, on the way to the teacher
            points.append(point)
            farthest = max(farthest, away := float(np.linalg.norm(node.z - branch.nodes[0].z)))
            if away < min(farthest, SPACING) / 2:
                return points, math.inf  # a closed loop
            falls = load(point) < min(load(points[-2]), (1 - 100 * _FLAT) * load(points[-3:][0]))
            if point["V"] < min(tight, points[-2]["V"]) and (not falls or clusters.capped(point)):
                return points, math.inf  # from here on, α only tends to its limit
        self._dissolved |= branch.end == DISSOLVED
        return points, load(points[-1]) if branch.end == LOST and points[-1]["m1"] > 1 else math.inf

    def _outdone(self, point: State) -> bool:
        """Whether replicas of another norm do better at the distance and the α of these."""
        if not self.model.favours_small:
            return False
        if self.clusters.pulled:  # they still have an entropy
            better = [other for other in self._passing(point) if load(other) > load(point)]
        else:
            usual = self.clusters.from_unloaded(point)
            better = [usual.values] if usual and usual.values["phi"] > point["phi"] else []
        return any(not math.isclose(other["Q"], point["Q"], rel_tol=0.3) for other in better)

    def _on_plateau(self, point: State) -> bool:
        """Whether a cluster with no pull is as wide as the typical solutions, and so at no small distance."""
        if self.clusters.pulled or point["dq1"] > point["V"] / 10:
            return False
        typical = self.clusters.equilibrium.solve(load(point))
        return not isinstance(typical, Solution) or point["V"] > 0.9 * typical.values["V"]

    def _counts(self, point: State) -> bool:
        """Whether a cluster has more than one replica, and neither it nor its typical state has been overtaken."""
        equilibrium = self.clusters.equilibrium
        if point["m1"] <= 1 or self._on_plateau(point) or self._outdone(point):
            return False
        if self.clusters.hidden(point):
            return False
        if not (equilibrium.rivals and equilibrium.branch.nodes):
            return True
        own = equilibrium.branch.solve(load(point), Method(1e-6))
        first = own.values if own else equilibrium.branch.nodes[-1].values
        rival = equilibrium.overtaken(first) if own else equilibrium.rival(load(point))

        def apart(typical: State) -> float:
            norms, widths = typical["Q"] / point["Q"], typical["V"] / (point["V"] + point["dq1"])
            return abs(math.log(norms)) + abs(math.log(widths))

        return rival is None or apart(rival.values) < apart(first)


@lru_cache(maxsize=1)
def unpulled(equilibrium: Equilibrium) -> Survey:
    """Of the clusters with no pull and no complexity, which serves both the dense threshold and the overlap gap."""
    return Survey(Clusters(equilibrium, COMPLEXITY, pulled=False))


def _dips(curve: list[State]) -> Iterator[State]:
    """The points next to which α has a minimum that is deeper than rounding: by its values, or else by its slopes."""
    low, high, seen = None, -math.inf, []
    for point in curve:
        if low and load(point) > load(low) * (1 + _FLAT):
            seen.append(low)
            low, high = None, load(point)
        elif load(point) < (load(low) if low else high * (1 - _FLAT)):
            low = point
        elif not low:
            high = max(high, load(point))
    yield from seen
    for a, b in pairwise(curve):
        if a["slope"] < -_LEVEL and b["slope"] > _LEVEL and a not in seen and b not in seen:
            yield min(a, b, key=load)
