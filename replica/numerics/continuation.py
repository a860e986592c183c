"""Curves of solutions, followed by arclength and so through folds.

A branch is a chain of nodes that depends on its start alone and grows on demand. Each requested point is solved from
the two nodes around it, so its value does not depend on which other points are asked for.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator
from copy import copy
from itertools import count, pairwise

import numpy as np

from replica.numerics.arcs import Arc, Node, correct, hold, locate, node_at
from replica.numerics.solver import Method, Solution, largest, solve
from replica.numerics.system import State, System

FOLD, LOST = "fold", "lost"  # two ways for a branch to end; a caller's `stop` names the others
_LEAPS = 6  # corners that a branch may leap
# Where rounding hides the way, a branch would crawl on at great cost. It may spend this many evaluations for each
# unknown, and as many again for each unit of its length, but cannot save up.
_PATIENCE = 150.0
_MISS = 0.04  # how far the prediction of the next node should be off


class Branch:
    """The solutions of a system with a parameter, from `state` on, as the parameter rises (+1) or falls (−1).

    `stop` may name a reason to end at a node. A fold of the parameter is an end too, unless `through_folds`;
    then the branch may `retreat` by so much in the parameter's coordinate.
    With `leap`, the branch tries to go on past a corner.
    """

    def __init__(
        self,
        system: System,
        state: State,
        direction: int,
        stop: Callable[[State], str | None] = lambda values: None,
        through_folds: bool = False,
        miss: float = _MISS,
        max_nodes: int = 300,
        leap: bool = False,
        retreat: float = math.inf,
        max_step: float = 4.0,
    ) -> None:
        self.system, self.direction, self._stop, self._through_folds = system, direction, stop, through_folds
        self._miss, self._step, self._max_step, self._max_nodes = miss, 10 * miss, max_step, max_nodes
        self._rough, self._central = bool(system.map.derivative_rule), False  # how derivatives are taken for now
        self._leaps, self._least_step, self._retreat = _LEAPS * leap, 1e-6 if leap else 1e-3, retreat
        self._patience = _PATIENCE
        self.nodes: list[Node] = []
        self.end: str | None = None
        self._reached: list[float] = []
        self._arcs: dict[int, Arc] = {}
        z = system.encode(state)
        self._append(node_at(system, z, direction * np.eye(len(z))[-1]))

    def __iter__(self) -> Iterator[Node]:
        for i in count():
            if i == len(self.nodes) and not self._grow():
                return
            yield self.nodes[i]

    def state(self, node: Node) -> State:
        return self.system.decode(node.z)

    def _append(self, node: Node | None) -> None:
        if node is None or len(self.nodes) == self._max_nodes:
            self.end = LOST
            return
        self.nodes.append(node)
        self._reached.append(max([self.direction * node.z[-1], *self._reached[-1:]]))
        back = self._reached[-1] - self.direction * node.z[-1]
        self.end = self._stop(node.values) or (FOLD if back > self._retreat else None)

    def _grow(self) -> bool:
        if self.end:
            return False
        size, last, spent = len(self.nodes), self.nodes[-1], self.system.evaluations
        new = self._advance(last) or self._leap(last)
        if new and self._rough and new.tangent[-1] * last.tangent[-1] < 0:  # a fold, or the rough derivatives' error
            self._rough, last = False, node_at(self.system, last.z, last.tangent) or last
            self.nodes[-1], new = last, node_at(self.system, new.z, new.tangent) or new
        noise = 1e-2 if new and self._through_folds and self._stop(new.values) else 1e-5
        if new and new.tangent[-1] * last.tangent[-1] < 0 and abs(last.tangent[-1] - new.tangent[-1]) > noise:
            fold = locate(self.system, last, new, lambda node: node.tangent[-1], 1e-7)
            if fold is None and (beyond := self._leap(last)):  # no fold, but a tangent that a corner has spoilt
                new = beyond
            else:
                self._append(fold)
            self.end = self.end or (None if self._through_folds else FOLD)
        if not self.end:
            self._append(new)
        headway, spent = float(np.linalg.norm(self.nodes[-1].z - last.z)), self.system.evaluations - spent
        self._patience = min(self._patience + _PATIENCE * headway - spent / len(last.z), _PATIENCE)
        if (self.end == LOST and new is None) or (not self.end and self._patience < 0):
            self.end = None
            if not self._refine():
                self._append(self._vault())
        return len(self.nodes) > size or self._grow()

    def _refine(self) -> bool:
        """Go on with a finer rule, if the error of this one may be what hides the way."""
        last, finer = self.nodes[-1], copy(self.system)
        coarse, fine = (self.system(last.z + 0.01 * last.tangent, rule) for rule in (0, 1))
        if finer.finer or fine is None or (coarse and largest(fine.residual - coarse.residual) < 1e-6):
            return False
        finer.finer = 1
        chords = (last.z - node.z for node in reversed(self.nodes))  # the last tangents may be anything
        heading = next((chord for chord in chords if abs(chord[-1]) > 3 * self._miss), last.tangent)
        if (node := node_at(finer, last.z, heading)) is None:
            return False
        self.system, self.nodes[-1], self._step, self._patience = finer, node, self._miss, _PATIENCE / 3
        self._rough = self._central = False
        return True

    def _advance(self, last: Node) -> Node | None:
        """The next node. Steps shrink on failure and grow on success."""
        bend, drift = 0 * last.z, 0 * last.derivatives
        if len(self.nodes) > 1 and (length := np.linalg.norm(last.z - (before := self.nodes[-2]).z)) > 1e-3:
            bend, drift = (
                (last.tangent - before.tangent) / (2 * length),
                (last.derivatives - before.derivatives) / length,
            )
        stumbled = False
        while True:
            if not self._central and self._step < self._miss * (2 if self._rough and stumbled else 0.5):
                # The derivatives may be to blame: from rough ones to forward differences, and from those to central.
                self._rough, self._central, self._step = False, not self._rough, 4 * self._miss
                last = node_at(self.system, last.z, last.tangent, central=self._central) or last
                bend, drift = 0 * bend, 0 * drift
            if (step := self._step) <= self._least_step:
                return None
            guess, near = last.z + step * (last.tangent + step * bend), last.derivatives + step / 2 * drift
            radius = min(8 * self._miss, step / 2)
            new = correct(self.system, guess, near, last.tangent, radius, rough=self._rough, central=self._central)
            if new and new.tangent @ last.tangent > 0.8:
                wanted = min(self._miss, step / 12) / (largest(new.z - guess) + 1e-9)
                self._step = min(step * min(max(0.9 * wanted ** (1 / 3), 0.6), 2.0), self._max_step)
                self._central &= self._step < 10 * self._miss
                return new
            self._step, stumbled = step / 2.5, True

    def _leap(self, last: Node) -> Node | None:
        """The next node where the curve has a corner, as it does when two kinks of a leaf merge."""
        ahead = math.copysign(1, last.tangent[-1])
        for step, way in ((0.01, ahead), (0.05, ahead), (0.02, self.direction)) if self._leaps else ():
            heading = way * np.eye(len(last.z))[-1]
            z = hold(self.system, last.z + step * heading)
            new = node_at(self.system, z, heading) if z is not None and largest(z - last.z) < 3 else None
            if new and (way == self.direction or new.tangent @ last.tangent > -0.5):  # not back the way it came
                self._step, self._leaps = self._miss, self._leaps - 1
                return new
        return None

    def _vault(self) -> Node | None:
        """A node beyond a point where the curve is smooth but its equations are not, as where two means vanish."""
        if not self._leaps:
            return None
        behind = [self.nodes[-1].z]
        for node in reversed(self.nodes):
            if len(behind) < 3 and np.linalg.norm(behind[-1] - node.z) > 0.05:
                behind.append(node.z)
        ahead = self.direction * (np.array(behind)[:, -1] - behind[0][-1])
        if len(behind) < 3 or np.diff(ahead).max() > -1e-3:
            return None
        guess = np.polyval(np.polyfit(ahead, behind, 2), -ahead[1])  # as far again, along a parabola
        self._leaps -= 1
        if (z := hold(self.system, guess)) is None or largest(z - guess) > 0.03:
            return None
        self._step, self._patience = self._miss, _PATIENCE / 3
        return node_at(self.system, z, z - behind[0])

    def _index(self, coordinate: float) -> int | None:
        """The node that ends the first arc that reaches this coordinate of the parameter."""
        goal = self.direction * coordinate
        while (len(self.nodes) < 2 or self._reached[-1] < goal) and self._grow():
            pass
        i = max(bisect_left(self._reached, goal), 1)
        return i if i < len(self.nodes) else None

    def _coordinate(self, value: float) -> float:
        return self.system.map.scales[self.system.names[-1]].encode(value)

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

    def dominant(
        self, value: float, method: Method, margin: float, weight: Callable[[State], float]
    ) -> Solution | None:
        """As `solve`, but following the branch past the value by `margin`, in case it folds back over it.

        `weight` is the potential that the solutions make stationary. Over an S-shaped stretch it forms a swallowtail,
        and it is continuous if the solution is chosen whose weight is farthest from that of the returning arc.
        """
        coordinate = self._coordinate(value)
        if (first := self._index(coordinate)) is None:
            return None
        last = self._index(coordinate + self.direction * margin) or len(self.nodes) - 1
        past = [self.direction * (node.z[-1] - coordinate) >= 0 for node in self.nodes[first : last + 1]]
        crossings = [first + i for i in range(1, len(past)) if past[i - 1] != past[i]]
        best = self._solve(first, coordinate, method)
        for back, forth in zip(crossings[::2], crossings[1::2], strict=False):
            middle, rival = self._solve(back, coordinate, method), self._solve(forth, coordinate, method)
            if best and middle and rival:
                level = weight(middle.values)
                best = best if abs(weight(best.values) - level) > abs(weight(rival.values) - level) else rival
        return best

    def _solve(self, i: int, coordinate: float, method: Method) -> Solution | None:
        if i not in self._arcs:
            self._arcs[i] = Arc(self.nodes[i - 1], self.nodes[i])
        arc = self._arcs[i]
        z = arc.z(s := arc.where(coordinate))
        z[-1] = coordinate
        if found := solve(self.system, z, arc.derivatives(s), method, radius=0.3):
            return found
        node = locate(self.system, arc.a, arc.b, lambda node: node.z[-1] - coordinate, 1e-9)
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
                yield locate(self.system, before, after, lambda node: event(node.values), 1e-2 * scale, False)

    def every(self, value: float, method: Method, wanted: Callable[[Node], bool]) -> list[Solution]:
        """The solutions at which the parameter has this value, on all the arcs that have a `wanted` end."""
        coordinate = self._coordinate(value)
        arcs = [
            (i, a, b) for i, (a, b) in enumerate(pairwise(self), 1) if (a.z[-1] < coordinate) != (b.z[-1] < coordinate)
        ]
        return [*filter(None, (self._solve(i, coordinate, method) for i, a, b in arcs if wanted(a) or wanted(b)))]


class Path:
    """The two branches that leave a solution, one towards each end of the parameter's range.

    Their systems are the same equations, though perhaps in different coordinates.
    """

    def __init__(
        self,
        falling: System,
        rising: System,
        state: State,
        stop: Callable[[State, int], str | None],
        retreat: float = math.inf,
    ) -> None:
        self.systems, self.state, self._stop, self._retreat = {-1: falling, 1: rising}, state, stop, retreat
        self._branches: dict[int, Branch] = {}

    def branch(self, direction: int) -> Branch:
        if direction not in self._branches:
            self._branches[direction] = Branch(
                self.systems[direction],
                self.state,
                direction,
                lambda values: self._stop(values, direction),
                through_folds=True,
                leap=True,
                retreat=self._retreat,
            )
        return self._branches[direction]

    def towards(self, value: float) -> Branch:
        return self.branch(1 if value >= self.state[self.systems[1].names[-1]] else -1)
