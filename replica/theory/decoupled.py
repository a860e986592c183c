"""Clusters of replicas that hold together with no coupling: where a local-entropy curve has γ = 0 at a small distance.

They solve `hierarchy` with one level and no coupling, on its unstable branch, which plain iteration never finds.
For each V there is one α; the least of them is the dense threshold.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import pairwise, product
from operator import itemgetter

import numpy as np

from replica.numerics.arcs import Node, locate
from replica.numerics.continuation import FOLD, LOST, Branch
from replica.numerics.solver import Method, Solution, invert, polish
from replica.numerics.start import settle
from replica.numerics.system import State, System
from replica.theory.breaking import Broken
from replica.theory.equilibrium import FULL, Equilibrium
from replica.theory.hierarchy import Hierarchy
from replica.theory.sides import Sides

COMPLEXITY, MEMBER = "complexity_defect1", "member_entropy"  # what can set the exponent: see `clusters`
DISSOLVED = "dissolved"  # the end of a branch whose cluster is as wide as the set of all solutions


def at_held_v(hierarchy: Hierarchy, state: State, **conditions: str) -> System:
    """The hierarchy's equations, and one of `conditions` for each further unknown, with α solved for in place of V."""
    return System(hierarchy, state, hierarchy.pairs | conditions, main="alpha").exchange("V", "alpha")


def _cluster(sides: Sides, m: float | str, state: State) -> System:
    hierarchy = Hierarchy(sides, 1, solved=(1,) * (m == COMPLEXITY), thermal=False)
    return at_held_v(hierarchy, state, **({"m1": MEMBER} if m == MEMBER else {}))


def clusters(equilibrium: Equilibrium, m: float | str, coarse: bool = False, least: float = 1.2) -> Iterator[System]:
    """The equations of such clusters, with V held and α solved for, at solutions from a series of starts near capacity.

    The exponent is a number, or is set by zero COMPLEXITY, or by zero entropy of one MEMBER of the cluster.
    The starts are on the scale of the alphabet's least step, or if `coarse` on that of the typical solutions.
    The `least` exponent keeps out the frozen state at capacity, which has m = 1.
    """
    sides = equilibrium.sides
    if (state := equilibrium.crossing("entropy")) is None:
        return
    usual = min(0.0015 * sides.least_step**2 * len(sides.levels[0]) ** 0.5, 0.05 * state["V"])
    starts = [(1.0, 7.0), (0.2, 12.0), (3.0, 4.0), (0.02, 25.0), (10.0, 2.5), (1.0, 2.5), (0.002, 25.0)]
    if coarse:
        usual, starts = state["V"], [(0.02, 6.0), (0.1, 3.0), (0.3, 2.0)]
    for persist, (share, exponent) in [*product([False], starts), *product([True] * (sides.hard > coarse), starts[:2])]:
        V = share * usual
        guess = state | {"V": V, "gap1": state["V"] - V, "m1": exponent if isinstance(m, str) else m}
        guess |= {"alpha": 0.94 * state["alpha"], "field": state["field"] * (1 + 1 / guess["m1"])}
        system = _cluster(sides, m, guess)
        found = settle(system, guess, sweeps=0, persist=persist)
        if found and found["gap1"] > 0.1 * V and found["m1"] > least:
            yield system.at(found)
    for other in clusters(equilibrium, COMPLEXITY, coarse, least) if m == MEMBER else ():  # close, for a small V
        system = _cluster(sides, m, other.state)
        if (found := settle(system, other.state, sweeps=0, persist=sides.hard)) and found["m1"] > least:
            yield system.at(found)


def _along(system: System, direction: int) -> Branch:
    """The `clusters` as V changes. α can be so flat in V that its folds would pass unnoticed, so V is the parameter."""

    def stop(values: State) -> str | None:
        if values["V"] < 1e-12 * values["gap1"] or values["m1"] < 0.02:
            return FULL
        return DISSOLVED if values["gap1"] < 1e-2 * values["V"] else None

    return Branch(system.at(system.state, "V"), system.state, direction, stop, through_folds=True)


def _valley(system: System) -> State | str:
    """From a solution of `clusters` down to where α is least, or else how the way down ends."""
    branch = _along(system, -1)
    along, load = branch.system, branch.system.names.index("alpha")

    def slope(node: Node) -> float:
        """Of α along the branch, from central differences: the node's own tangent can be off by more than this."""
        exact = (at := along(node.z)) and along.derivatives(at, central=True)
        inverse = None if exact is None else invert(np.vstack([exact[:-1], node.tangent]))
        return float(node.tangent[load] if inverse is None else inverse[load, -1])

    if branch.nodes and slope(branch.nodes[0]) > 0:
        branch = _along(system, +1)
    for before, after in pairwise(branch):
        if slope(after) > 0:
            bottom = locate(along, before, after, slope, 1e-8)
            return branch.state(bottom) if bottom else LOST
    return branch.end or LOST


def least_load(system: System, method: Method) -> Solution | None:
    """The solution of `clusters` whose α is least."""
    return None if isinstance(state := _valley(system), str) else polish(system.at(state), state, method)


def densest(equilibrium: Equilibrium, m: str, method: Method) -> tuple[System, Solution] | None:
    """The `clusters` at the dense threshold. An uneven alphabet can have a valley of α for each size of step."""
    uneven = equilibrium.sides.step > 1.5 * equilibrium.sides.least_step
    valleys = [_first_valley(clusters(equilibrium, m, coarse), method) for coarse in (False, True)[: 1 + uneven]]
    if uneven and valleys[0]:  # the others may lie on the same curve
        valleys.append(_wider_valley(valleys[0][0].at(valleys[0][1].state), method))
    elif uneven and not valleys[1] and (thin := _thin(equilibrium, m)):
        valleys.append(_wider_valley(thin, method))
    return min(filter(None, valleys), key=lambda valley: valley[1].state["alpha"], default=None)


def _thin(equilibrium: Equilibrium, m: str) -> System | None:
    """One of the `clusters`, which may have an exponent below 1."""
    return next(clusters(equilibrium, m, coarse=True, least=0.1), None)


def has_no_valley(equilibrium: Equilibrium, m: str) -> bool:
    """Whether a curve of `clusters` is known from end to end, and its α has no minimum at an exponent above 1."""
    if (thin := _thin(equilibrium, m)) is None:
        return False
    tighter, wider = (_along(thin, direction) for direction in (-1, +1))
    curve = [node.values for node in (*list(tighter)[:0:-1], *wider)]
    minima = (b for a, b, c in zip(curve, curve[1:], curve[2:], strict=False) if a["alpha"] > b["alpha"] < c["alpha"])
    return LOST not in (tighter.end, wider.end) and all(values["m1"] < 1 for values in minima)


def _wider_valley(system: System, method: Method) -> tuple[System, Solution] | None:
    """The lowest valley that lies at a larger V and a smaller α than this cluster, on its curve."""
    branch = _along(system, +1)
    states = list(map(branch.state, branch))[1:]
    lower = [state for state in states if state["m1"] > 1 and state["alpha"] < system.state["alpha"]]
    return _first_valley(map(system.at, sorted(lower, key=itemgetter("alpha"))[:1]), method)


def _first_valley(systems: Iterable[System], method: Method) -> tuple[System, Solution] | None:
    for system in systems:
        if (least := least_load(system, method)) and least.state["m1"] > 1:
            return system, least
    return None


def warmed(equilibrium: Equilibrium, m: str, method: Method) -> tuple[System, Solution] | float | None:
    """`densest` with a finite price for errors, followed from a lower temperature; or the β at which that ends.

    As β falls the clusters shrink, and stay near the capacity of the hard constraint, far from the freezing point.
    """
    goal = equilibrium.parameters["beta"]
    colder = (Equilibrium(equilibrium.sides, method, beta=factor * goal) for factor in (2, 4, 16, 64))
    if (found := next(filter(None, (densest(each, m, Method(1e-6)) for each in colder)), None)) is None:
        return None
    system, state, ratio = found[0], found[1].state, 0.7
    while state["beta"] > goal:
        beta = max(ratio * state["beta"], goal)
        moved = (branch := Branch(system.at(state, "beta"), state, -1)).solve(beta, Method(1e-6))
        end = _valley(system.at(moved.state | {"beta": beta})) if moved else branch.end or LOST
        if not isinstance(end, str):
            state = end
        elif (ratio := math.sqrt(ratio)) > 0.999:
            # Without a step in the loss, the valley turns back in β, or its gap closes, or m_1 comes down to 1.
            return state["beta"] if end in (FOLD, DISSOLVED) or state["m1"] < 1.02 else None
    least = polish(system := system.at(state), state, method)
    return (system, least) if least else None


class Gap:
    """The gap of a curve at this α, whose outer end is about the cluster `end`. Its inner end is another cluster."""

    def __init__(self, equilibrium: Equilibrium, alpha: float, m: str, end: State) -> None:
        self.equilibrium, self.alpha, self.m, self.end = equilibrium, alpha, m, end

    def _valleys(self, method: Method) -> Iterator[tuple[System, Solution] | None]:
        system = _cluster(self.equilibrium.sides, self.m, self.end)
        if state := settle(system, self.end, sweeps=0, persist=False):
            yield _first_valley([system.at(state)], method)
        yield densest(self.equilibrium, self.m, method)

    @cached_property
    def _tightening(self) -> Branch | None:
        """The clusters towards a smaller V, from the bottom of the valley of α that the gap spans."""
        for found in self._valleys(Method(1e-6)):
            if found and found[1].state["alpha"] < self.alpha and found[1].state["V"] < self.end["V"]:
                return _along(found[0].at(found[1].state), -1)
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


def nested(single: Broken, groups: float, method: Method, pose: Callable[[Hierarchy, State], System]) -> Broken | None:
    """From one cluster to a cluster of `groups` such, at a second and larger distance: first two, and then more."""
    state, hierarchy = single.solution.state, Hierarchy(single.hierarchy.sides, 2, thermal=False)
    for share in (0.08, 0.04, 0.15, 0.015):
        guess = state | {"m1": 2 * state["m1"], "m2": state["m1"], "V": 0.3 * state["V"]}
        guess |= {"gap1": (1 - share) * state["gap1"], "gap2": share * state["gap1"]}
        pair = settle(pose(hierarchy, guess), guess, sweeps=0, persist=False)
        if pair and pair["gap2"] > pair["V"] / 10 and pair["alpha"] < state["alpha"]:
            branch = Branch(pose(hierarchy, pair).at(pair, "m1"), pair, 1 if groups >= 2 else -1)
            found = branch.solve(groups * state["m1"], method)
            return found and Broken(hierarchy, found)
    return None
