"""From one end of a gap in a local-entropy curve to the other, along the `clusters` that have γ = 0."""

import math
from collections.abc import Iterator
from functools import cached_property
from operator import itemgetter

from replica.numerics.solve.continuation import Branch
from replica.numerics.solve.minima import descend
from replica.numerics.solve.outcomes import State
from replica.numerics.solve.solver import Method
from replica.numerics.solve.start import settle
from replica.theory.ensembles.clusters import COMPLEXITY, Clusters, load
from replica.theory.ensembles.equilibrium import Equilibrium
from replica.theory.ensembles.survey import Survey, unpulled


class Gap:
    """The gap of a curve at this α, whose outer end is about the cluster `end`. Its inner end is another cluster."""

    def __init__(self, equilibrium: Equilibrium, alpha: float, m: str, end: State) -> None:
        self.clusters, self.alpha, self.end = Clusters(equilibrium, m, pulled=False), alpha, end | {"cap": math.inf}

    def _valleys(self) -> Iterator[State]:
        system = self.clusters.system(self.end)
        state = settle(system, self.end, sweeps=0, persist=False)
        if bottom := state and descend(system, state, ["V"], Method(1e-6)):
            yield bottom.state
        survey = unpulled(self.clusters.equilibrium) if self.clusters.m == COMPLEXITY else Survey(self.clusters)
        for valley in sorted(survey.valleys, key=itemgetter("V"), reverse=True):
            if bottom := self.clusters.bottom(valley, Method(1e-6)):
                yield bottom.state

    @cached_property
    def _tightening(self) -> Branch | None:
        """The clusters towards a smaller V, from the bottom of the valley of α that the gap spans."""
        for state in self._valleys():
            if load(state) < self.alpha and state["V"] < self.end["V"] and state["m1"] > 1:
                return self.clusters.along(state, -1)
        return None

    @cached_property
    def inner(self) -> State | None:
        """The cluster at the inner end."""
        if (branch := self._tightening) is None:
            return None
        near = branch.cross(lambda values: math.copysign(abs(over := values["alpha"] - self.alpha) ** 0.75, over))
        if near is None:
            return None
        near["alpha"] = self.alpha
        return settle(branch.system.exchange("alpha", "V").at(near), near, sweeps=0)

    def reaches(self, V: float) -> bool:
        """Whether the inner end, if there is one, is known to have a smaller V than this."""
        for node in self._tightening or ():
            if node.values["alpha"] > self.alpha:
                break
            if node.values["V"] < V:
                return True
        return False
