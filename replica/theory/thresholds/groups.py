"""Groups of y replicas, at one distance within a group and at a larger one between groups: m_1 = G y and m_2 = y."""

from collections.abc import Iterator
from itertools import product

from replica.models.model import Model
from replica.numerics.solve.system import POSITIVE, State
from replica.theory.ensembles.clusters import Clusters, Held
from replica.theory.ensembles.equilibrium import Equilibrium

_RATIOS = (3.0, 20.0, 150.0)  # the lines along which the plane of the two distances is scanned


class TwoPulls(Held):
    """The map with a second pull, which holds the dq between the groups at `ratio` × V."""

    def __init__(self, model: Model) -> None:
        super().__init__(model, 2, "pull")
        self.scales |= {"ratio": POSITIVE, "group_held_dq_hat": POSITIVE}
        del self.pairs["dq2"]
        self.pairs["group_held_dq_hat"] = "ratio"

    def held(self, state: State, hats: list[float]) -> list[float]:
        return [hats[0], state["group_held_dq_hat"], state["held_dq_hat"]]

    def __call__(self, state: State, rule: int) -> State:
        found = super().__call__(state | {"dq2": state["ratio"] * state["V"]}, rule)
        return found | {"ratio": found["dq2"] / state["V"]}


class Groups(Clusters):
    distances = ("V", "ratio")

    def __init__(self, equilibrium: Equilibrium, y: float, groups: float) -> None:
        super().__init__(equilibrium, groups * y, pulled=True)
        self.y, self.groups = y, groups
        self.replicas = self.action = TwoPulls(self.model)

    def guesses(self, m: float) -> Iterator[State]:
        for ratio, state in product(_RATIOS, list(super().guesses(m))):
            if (apart := (1 + ratio) * state["V"]) < 0.8 * self.model.prior.variance:
                outer = self.pull_for(apart, self.groups) / self.y**2  # a group moves as one, in y times the field
                inner = max(self.pull_for(state["V"], self.y) - self.y * outer, outer)
                pulls = {"held_dq_hat": inner, "group_held_dq_hat": outer}
                yield state | pulls | {"ratio": ratio, "dq1": self.model.prior.variance - apart, "m2": self.y}
