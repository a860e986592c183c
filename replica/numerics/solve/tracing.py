"""Following a curve of solutions by arclength, and so through folds, until an event ends it or it is lost.

The chain of nodes depends on its start alone, and grows on demand.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from itertools import count
from typing import NamedTuple

import numpy as np

from replica.numerics.solve.arcs import Node, coast, correct, differentiated, hold, locate, node_at
from replica.numerics.solve.outcomes import State
from replica.numerics.solve.solver import largest
from replica.numerics.solve.system import System

FOLD, LOST = "fold", "lost"  # two ways for a branch to stop; its events name the others
_LEAPS = 6  # corners that a branch may leap
# Where rounding hides the way, a branch would crawl on at great cost. It may spend this many evaluations for each
# unknown, and as many again for each unit of its length, but cannot save up.
_PATIENCE = 100.0
_NEAR_EVENT = 1e-5  # where the values of a coasted node are too rough to tell
_LEAST_STEP = 1e-6
_ALIGNED = 0.8  # the least cosine between the tangents of neighbours
_MISS = 0.04  # how far the prediction of the next node should be off


class Event(NamedTuple):
    """Where a function of the values, which is positive along a branch, reaches 0. The branch ends there.

    One that is not `final` lets the branch go on, and counts as its end only if the branch is lost beyond it.
    If the event is the zero of an `unknown`, the equations are singular there, and the branch may be lost just short
    of it. The zero is then located by Newton's method from the last nodes.
    """

    name: str
    function: Callable[[State], float]
    words: str = ""
    final: bool = True
    unknown: str | None = None


class Trace:
    """The solutions of a system with a parameter, from `state` on, as the parameter rises (+1) or falls (−1).

    It ends at the first of its `events`. A fold of the parameter is an end too, unless `through_folds`;
    then the branch may `retreat` by so much in the parameter's coordinate.
    With `leap`, the branch tries to go on past a corner. One that `coasts` saves derivatives where they are costly.
    """

    def __init__(
        self,
        system: System,
        state: State,
        direction: int,
        events: Sequence[Event] = (),
        through_folds: bool = False,
        miss: float = _MISS,
        max_nodes: int = 300,
        leap: bool = False,
        retreat: float = math.inf,
        max_step: float = 4.0,
        coasts: bool = False,
    ) -> None:
        self.system, self.direction, self.events, self._through_folds = system, direction, events, through_folds
        self._miss, self._step, self._max_step, self._max_nodes = miss, 10 * miss, max_step, max_nodes
        self._costly = system.map.costly
        self._rough, self._central = self._costly, False  # how derivatives are taken for now
        self._leaps, self._retreat = _LEAPS * leap, retreat
        self._patience, self._coasts = _PATIENCE, coasts and self._costly
        self.nodes: list[Node] = []
        self.end: str | None = None
        self._reached: list[float] = []
        self._exacts: dict[int, Node | None] = {}
        self.parameter, self._folded = system.names[-1], False
        start = system.start(state)
        self._append(start and differentiated(system, start, direction * np.eye(len(start.z))[-1]))

    def __iter__(self) -> Iterator[Node]:
        for i in count():
            if i == len(self.nodes) and not self._grow():
                return
            yield self.nodes[i]

    def state(self, node: Node) -> State:
        return self.system.decode(node.z)

    def _stop(self, values: State) -> str | None:
        return next((event.name for event in self.events if event.final and event.function(values) <= 0), None)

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
        if (new := self._coast(last)) is None and last.coasted:
            self.nodes[-1] = last = self._exact(size - 1) or last._replace(coasted=False)
        new = new or self._advance(last) or self._leap(last)
        new = None if new and self._doubles_back(new) else new
        if new and self._rough and new.tangent[-1] * last.tangent[-1] < 0:  # a fold, or the rough derivatives' error
            self.nodes[-1] = last = node_at(self.system, last.z, last.tangent) or last
            new = node_at(self.system, new.z, new.tangent) or new
            self._rough = new.tangent[-1] * last.tangent[-1] < 0
        noise = 1e-2 if new and self._through_folds and self._stop(new.values) else 1e-5
        if new and new.tangent[-1] * last.tangent[-1] < 0 and abs(last.tangent[-1] - new.tangent[-1]) > noise:
            # The parameter's error is the square of the tangent's.
            accuracy = (1e-3, 1e-2) if self._costly else (1e-7, 1e-9)
            fold = locate(self.system, last, new, lambda node: node.tangent[-1], *accuracy, central=not self._costly)
            if fold is None and (beyond := self._leap(last)):  # no fold, but a tangent that a corner has spoilt
                new = beyond
            else:
                self._append(fold)
                self._folded |= fold is not None
            self.end = self.end or (None if self._through_folds else FOLD)
        if not self.end:
            self._append(new)
        headway, spent = float(np.linalg.norm(self.nodes[-1].z - last.z)), self.system.evaluations - spent
        self._patience = min(self._patience + _PATIENCE * headway - spent / len(last.z), _PATIENCE)
        if (self.end == LOST and new is None) or (not self.end and self._patience < 0):
            self.end = None if self._refine() else LOST
        return len(self.nodes) > size or self._grow()

    def _doubles_back(self, new: Node) -> bool:
        """Whether rounding has turned a tangent round, so that the way back would pass for the far side of a fold."""
        before = next((node for node in reversed(self.nodes) if largest(node.z - new.z) > self._miss), None)
        if before is None:
            return False
        return bool(new.tangent @ before.tangent < -_ALIGNED)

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

    def _coast(self, last: Node) -> Node | None:
        """The next node of a costly map without new derivatives, where the curve is smooth and nothing happens."""
        if not self._coasts or self._central or len(self.nodes) < 2 or self._step < 3 * self._miss:
            return None
        if any(abs(event.function(last.values)) < _NEAR_EVENT for event in self.events):
            return None
        new, miss = coast(self.system, self.nodes[-3:], self._step, 8 * self._miss)
        if (
            new is None
            or new.tangent @ last.tangent < _ALIGNED
            or new.tangent[-1] * last.tangent[-1] <= 0
            or self._stop(new.values)
        ):
            return None
        self._resize(self._step, miss)
        return new

    def _exact(self, i: int) -> Node | None:
        """Node i, with derivatives of its own."""
        if (node := self.nodes[i]).coasted and i not in self._exacts:
            found = correct(self.system, node.z, node.derivatives, node.tangent, 4 * self._miss, rough=self._costly)
            aligned = found and found.tangent @ node.tangent > _ALIGNED
            self._exacts[i] = found if aligned else node_at(self.system, (found or node).z, node.tangent)
        return self._exacts[i] if node.coasted else node

    def _ends(self, i: int) -> tuple[Node, Node]:
        """Of the arc that ends at node i."""
        return self._exact(i - 1) or self.nodes[i - 1], self._exact(i) or self.nodes[i]

    def _resize(self, step: float, miss: float) -> None:
        wanted = min(self._miss, step / 12) / (miss + 1e-9)
        self._step = min(step * min(max(0.9 * wanted ** (1 / 3), 0.6), 2.0), self._max_step)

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
            if (step := self._step) <= _LEAST_STEP:
                return None
            guess, near = last.z + step * (last.tangent + step * bend), last.derivatives + step / 2 * drift
            radius = min(8 * self._miss, step / 2)
            new = correct(self.system, guess, near, last.tangent, radius, rough=self._rough, central=self._central)
            if new and new.tangent @ last.tangent > _ALIGNED:
                self._resize(step, largest(new.z - guess))
                if self._step > 10 * self._miss:  # past the hard stretch
                    self._rough, self._central = self._costly and not (self._central or self.system.finer), False
                return new
            self._step, stumbled = step / 2.5, True

    def _leap(self, last: Node) -> Node | None:
        """The next node where the curve has a corner, as it does when two kinks of a potential merge."""
        ahead = math.copysign(1, last.tangent[-1])
        for step, way in ((0.01, ahead), (0.05, ahead), (0.02, self.direction)) if self._leaps else ():
            heading = way * np.eye(len(last.z))[-1]
            z = hold(self.system, last.z + step * heading)
            new = node_at(self.system, z, heading) if z is not None and largest(z - last.z) < 3 else None
            if new and (way == self.direction or new.tangent @ last.tangent > -0.5):  # not back the way it came
                self._step, self._leaps = self._miss, self._leaps - 1
                return new
        return None
