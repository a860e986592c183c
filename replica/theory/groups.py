"""Groups of y replicas, at one distance within a group and at a larger one between groups: m_1 = G y and m_2 = y."""

from collections.abc import Iterator
from itertools import product

from replica.numerics.system import POSITIVE, State
from replica.theory.clusters import Clusters, Held
from replica.theory.equilibrium import Equilibrium
from replica.theory.sides import Sides

_RATIOS = (3.0, 20.0, 150.0)  # the lines along which the plane of the two distances is scanned


class TwoPulls(Held):
    """The map with a second pull, which holds the gap between the groups at `ratio` × V."""

    def __init__(self, sides: Sides) -> None:
        super().__init__(sides, 2, "pull")
        self.scales |= {"ratio": POSITIVE, "group_pull_gap": POSITIVE}
        del self.pairs["gap2"]
        self.pairs["group_pull_gap"] = "ratio"

    def pulled(self, state: State, hats: list[float]) -> list[float]:
        return [hats[0], state["group_pull_gap"], state["pull_gap"]]

    def __call__(self, state: State, rule: int) -> State:
        found = super().__call__(state | {"gap2": state["ratio"] * state["V"]}, rule)
        return found | {"ratio": found["gap2"] / state["V"]}


class Groups(Clusters):
    distances = ("V", "ratio")

    def __init__(self, equilibrium: Equilibrium, y: float, groups: float) -> None:
        super().__init__(equilibrium, groups * y, pulled=True)
        self.y, self.groups = y, groups
        self.replicas = self.hierarchy = TwoPulls(self.sides)

    def guesses(self, m: float) -> Iterator[State]:
        for ratio, state in product(_RATIOS, list(super().guesses(m))):
            if (apart := (1 + ratio) * state["V"]) < 0.8 * self.sides.variance:
                outer = self.pull_for(apart, self.groups) / self.y**2  # a group moves as one, in y times the field
                inner = max(self.pull_for(state["V"], self.y) - self.y * outer, outer)
                pulls = {"pull_gap": inner, "group_pull_gap": outer}
                yield state | pulls | {"ratio": ratio, "gap1": self.sides.variance - apart, "m2": self.y}
