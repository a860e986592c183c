"""What a curve of solutions is asked: the solution at a point, where a quantity vanishes, and why it ends.

Each point is solved from the two nodes around it, so its value does not depend on which other points are asked for.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from replica.numerics.solve.arcs import Arc, Node, hold, locate, node_at
from replica.numerics.solve.outcomes import NO_START, Ended, NotConverged, Solution, State
from replica.numerics.solve.solver import Method, solve
from replica.numerics.solve.system import System
from replica.numerics.solve.tracing import FOLD, LOST, Event, Trace


class Branch(Trace):
    @cached_property
    def _arcs(self) -> dict[int, Arc]:
        return {}

    def _index(self, coordinate: float) -> int | None:
        """The node that ends the first arc that reaches this coordinate of the parameter."""
        goal = self.direction * coordinate
        while (len(self.nodes) < 2 or self._reached[-1] < goal) and self._grow():
            pass
        i = max(bisect_left(self._reached, goal), 1)
        return i if i < len(self.nodes) else None

    def _coordinate(self, value: float) -> float:
        return self.system.map.scales[self.parameter].encode(value)

    def ahead(self, node: Node, value: float) -> float:
        """How far beyond a node this value lies, in the parameter's coordinate."""
        return self.direction * (self._coordinate(value) - node.z[-1])

    def reaches(self, value: float) -> bool:
        return self._index(self._coordinate(value)) is not None

    def before(self, value: float) -> Node:
        """The last node before the parameter reaches this value."""
        return self.nodes[(self._index(self._coordinate(value)) or 0) - 1]

    def ended_within(self, value: float, margin: float) -> bool:
        """Whether the branch ends before it is past this value by `margin`, in the parameter's coordinate."""
        return self._index(self._coordinate(value) + self.direction * margin) is None

    def solve(self, value: float, method: Method) -> Solution | None:
        """The first solution at which the parameter has this value; None if the branch ends first or it is lost."""
        i = self._index(coordinate := self._coordinate(value))
        return None if i is None else self._solve(i, coordinate, method)

    def outcome(self, value: float, method: Method) -> Solution | Ended | NotConverged:
        """As `solve`, with the reason if there is no solution."""
        return (self.solve(value, method) or NotConverged()) if self.reaches(value) else self.ending(value)

    def ending(self, value: float) -> Ended | NotConverged:
        """Why the branch does not reach this value. One that is merely lost has not ended."""
        while self._grow():
            pass
        if not self.nodes:
            return NO_START
        last, name = self.nodes[-1], self.end
        farthest = max(self.nodes, key=lambda node: self.direction * node.z[-1])
        if name == LOST:  # rounding can feign a fold, but not the way back from one
            retreat = self.direction * (farthest.z[-1] - last.z[-1])
            passed = (each for each in self.events if each.function(last.values) <= 0 or self._foreseen(each, value))
            name = next((each.name for each in passed), FOLD if self._folded and retreat > self._miss else LOST)
        where = f"{self.parameter} = {farthest.values[self.parameter]:.6g}"
        if name == LOST:
            return NotConverged(LOST, f"the branch was lost at {where}")
        words = next((each.words for each in self.events if each.name == name), "where it folds back")
        return Ended(str(name), f"the branch ends at {where}, {words}")

    def _foreseen(self, event: Event, value: float) -> bool:
        return event.unknown in self.system.pairs and self.vanishes(str(event.unknown), value, len(self.nodes) - 1)

    def vanishes(self, unknown: str, value: float, last: int) -> bool:
        """Whether the nodes up to the `last` place a simple zero of an unknown before the parameter has this value.

        Each gives an estimate by Newton's method. These settle only at a zero, and by less than the way left to it.
        """
        at, decode, estimates = self.system.names.index(unknown), self.system.map.scales[unknown].decode, []
        for node in self.nodes[last::-1]:
            fall = 1e6 * (
                1 - decode(node.z[at] + 1e-6 * node.tangent[at]) / (decode(node.z[at]) or math.nan)
            )  # of its logarithm
            if not (fall > 0 and (pace := self.direction * node.tangent[-1]) > 0):
                return False
            estimates.append((self.direction * node.z[-1], pace / fall))
            (here, left), (there, earlier) = estimates[0], estimates[-1]
            if earlier > 1.5 * left:
                drift = here + left - there - earlier
                return bool(drift < (here - there) / 3 and here + 2 * left < self.direction * self._coordinate(value))
        return False

    def _spans(self, i: int, coordinate: float) -> bool:
        """Whether the arc that ends at node i passes this coordinate of the parameter."""
        return (self.nodes[i - 1].z[-1] < coordinate) != (self.nodes[i].z[-1] < coordinate)

    def dominant(
        self, value: float, method: Method, margin: float, weight: Callable[[State], float]
    ) -> Solution | None:
        """As `solve`, but following the branch past the value by `margin`, in case it folds back over it.

        `weight` is the potential that the solutions make stationary. Over an S-shaped stretch it forms a swallowtail,
        and it is continuous if the solution is chosen whose weight is farthest from that of the returning arc.
        """
        if (start := self._index(coordinate := self._coordinate(value))) is None:
            return None
        last = self._index(coordinate + self.direction * margin) or len(self.nodes) - 1
        arcs = [i for i in range(start + 1, last + 1) if self._spans(i, coordinate)]
        chosen = self._solve(start, coordinate, method)
        for back, forth in zip(arcs[::2], arcs[1::2], strict=False):
            middle, rival = self._solve(back, coordinate, method), self._solve(forth, coordinate, method)
            if not (chosen and middle and rival):
                return None
            level = weight(middle.values)
            chosen = max(chosen, rival, key=lambda each: abs(weight(each.values) - level))
        return chosen

    def _solve(self, i: int, coordinate: float, method: Method) -> Solution | None:
        if i not in self._arcs:
            self._arcs[i] = Arc(*self._ends(i))
        arc = self._arcs[i]
        z = arc.z(s := arc.where(coordinate))
        z[-1] = coordinate
        if found := solve(self.system, z, arc.derivatives(s), method, radius=0.3):
            return found
        node = locate(self.system, arc.a, arc.b, lambda node: node.z[-1] - coordinate, 1e-9, central=True)
        if node is None and (near := hold(self.system, z)) is not None:
            node = node_at(self.system, near, arc.b.z - arc.a.z)
        if node is None:
            return None
        return solve(self.system, np.append(node.z[:-1], coordinate), node.derivatives, method, radius=0.3)

    def fold(self) -> State | None:
        """The state at the fold that ends the branch, if one does."""
        while self._grow():
            pass
        return self.state(self.nodes[-1]) if self.end == FOLD else None

    def cross(self, event: Callable[[State], float]) -> State | None:
        """A good start for the first solution at which `event` changes sign."""
        found = next(self.crossings(event), None)
        return found and self.state(found)

    def crossings(self, event: Callable[[State], float]) -> Iterator[Node | None]:
        """A node next to each place where `event` changes sign; None for one that could not be located."""
        for before, after in pairwise(self):
            if event(before.values) * event(after.values) <= 0:
                scale = abs(event(before.values) - event(after.values))
                yield locate(self.system, before, after, lambda node: event(node.values), 1e-2 * scale)

    def every(self, value: float, method: Method, wanted: Callable[[Node], bool]) -> list[Solution | None]:
        """The solution at which the parameter has this value, on each arc that has a `wanted` end."""
        coordinate, nodes = self._coordinate(value), list(self)
        arcs = (i for i in range(1, len(nodes)) if self._spans(i, coordinate))
        return [self._solve(i, coordinate, method) for i in arcs if wanted(nodes[i - 1]) or wanted(nodes[i])]


class Path:
    """The two branches that leave a solution, one towards each end of the parameter's range.

    `system` and `events` give those of the branch in a direction. The two may differ in their coordinates.
    """

    def __init__(
        self,
        system: System | Callable[[int], System],
        state: State,
        events: Callable[[int], Sequence[Event]] = lambda direction: (),
        retreat: float = math.inf,
    ) -> None:
        self._systems = {way: system if isinstance(system, System) else system(way) for way in (-1, 1)}
        self.state, self._events, self._retreat = state, events, retreat
        self._branches: dict[int, Branch] = {}

    def branch(self, direction: int) -> Branch:
        if direction not in self._branches:
            system, events = self._systems[direction], self._events(direction)
            self._branches[direction] = Branch(
                system, self.state, direction, events, through_folds=True, leap=True, coasts=True, retreat=self._retreat
            )
        return self._branches[direction]

    def towards(self, value: float) -> Branch:
        return self.branch(1 if value >= self.state[self._systems[1].names[-1]] else -1)
