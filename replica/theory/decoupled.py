"""Clusters of replicas that hold together with no coupling: where a local-entropy curve has γ = 0 at a small distance.

They solve `hierarchy` with one level and no coupling, on its unstable branch, which plain iteration never finds.
For each V there is one α; the least of them is the dense threshold.
"""

import math
from collections.abc import Callable, Iterator
from itertools import pairwise, product

import numpy as np

from replica.numerics.continuation import FOLD, LOST, Branch, Node, locate
from replica.numerics.solver import Method, Solution, invert, polish
from replica.numerics.start import settle
from replica.numerics.system import State, System
from replica.theory.breaking import Broken
from replica.theory.equilibrium import FULL, Equilibrium
from replica.theory.hierarchy import Hierarchy

COMPLEXITY, MEMBER = "complexity_defect1", "member_entropy"  # what can set the exponent: see `clusters`
DISSOLVED = "dissolved"  # the end of a branch whose cluster is as wide as the set of all solutions


def at_held_v(hierarchy: Hierarchy, state: State, **conditions: str) -> System:
    """The hierarchy's equations, and one of `conditions` for each further unknown, with α solved for in place of V."""
    return System(hierarchy, state, hierarchy.pairs | conditions, main="alpha").exchange("V", "alpha")


def clusters(equilibrium: Equilibrium, m: float | str, coarse: bool = False) -> Iterator[System]:
    """The equations of such clusters, with V held and α solved for, at solutions from a series of starts near capacity.

    The exponent is a number, or is set by zero COMPLEXITY, or by zero entropy of one MEMBER of the cluster.
    The starts are on the scale of the alphabet's least step, or if `coarse` on that of the typical solutions.
    """
    sides = equilibrium.sides
    if (state := equilibrium.crossing("entropy")) is None:
        return
    hierarchy = Hierarchy(sides, 1, solved=(1,) * (m == COMPLEXITY), thermal=False)
    conditions = {"m1": MEMBER} if m == MEMBER else {}
    usual = min(0.0015 * sides.least_step**2 * len(sides.levels[0]) ** 0.5, 0.05 * state["V"])
    starts = [(1.0, 7.0), (0.2, 12.0), (3.0, 4.0), (0.02, 25.0), (10.0, 2.5), (1.0, 2.5), (0.002, 25.0)]
    if coarse:
        usual, starts = state["V"], [(0.02, 6.0), (0.1, 3.0), (0.3, 2.0)]
    for persist, (share, exponent) in [*product([False], starts), *product([True] * (sides.hard > coarse), starts[:2])]:
        V = share * usual
        guess = state | {"V": V, "gap1": state["V"] - V, "m1": exponent if isinstance(m, str) else m}
        guess |= {"alpha": 0.94 * state["alpha"], "field": state["field"] * (1 + 1 / guess["m1"])}
        system = at_held_v(hierarchy, guess, **conditions)
        found = settle(system, guess, sweeps=0, persist=persist)
        if found and found["gap1"] > 0.1 * V and found["m1"] > 1.2:  # m = 1 is the frozen state, at capacity
            yield system.at(found)
    for other in clusters(equilibrium, COMPLEXITY, coarse) if m == MEMBER else ():  # for a small V the two are close
        system = at_held_v(hierarchy, other.state, **conditions)
        if (found := settle(system, other.state, sweeps=0)) and found["m1"] > 1.2:
            yield system.at(found)


def _valley(system: System) -> State | str:
    """From a solution of `clusters` down to where α is least, or else how the way down ends.

    α can be so flat in V that its fold would pass unnoticed, so V is the parameter.
    """
    along = system.at(system.state, "V")
    load = along.names.index("alpha")

    def stop(values: State) -> str | None:
        if values["V"] < 1e-12 * values["gap1"]:
            return FULL
        return DISSOLVED if values["gap1"] < 1e-2 * values["V"] else None

    def slope(node: Node) -> float:
        """Of α along the branch, from central differences: the node's own tangent can be off by more than this."""
        exact = (at := along(node.z)) and along.derivatives(at, central=True)
        inverse = None if exact is None else invert(np.vstack([exact[:-1], node.tangent]))
        return float(node.tangent[load] if inverse is None else inverse[load, -1])

    branch = Branch(along, system.state, -1, stop, through_folds=True)
    if branch.nodes and slope(branch.nodes[0]) > 0:
        branch = Branch(along, system.state, +1, stop, through_folds=True)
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
    valleys = []
    for coarse in (False, True)[: 1 + (equilibrium.sides.step > 1.5 * equilibrium.sides.least_step)]:
        for system in clusters(equilibrium, m, coarse):
            if (least := least_load(system, method)) and least.state["m1"] > 1:
                valleys.append((system, least))
                break
    return min(valleys, key=lambda valley: valley[1].state["alpha"], default=None)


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


def _tightening(equilibrium: Equilibrium, alpha: float, m: str) -> Branch | None:
    """The clusters from the dense threshold towards a smaller V, if α lies above that."""
    found = densest(equilibrium, m, Method(1e-6))
    if found is None or found[1].state["alpha"] > alpha:
        return None
    system, least = found
    floor = 1e-13 * least.values["Q"]
    return Branch(system.at(least.state, "V"), least.state, -1, lambda values: FULL if values["V"] < floor else None)


def tightest(equilibrium: Equilibrium, alpha: float, m: str) -> State | None:
    """The cluster at this α with the smaller V: the end of the small-distance branch of a curve that has a gap."""
    if (branch := _tightening(equilibrium, alpha, m)) is None:
        return None
    near = branch.cross(lambda values: math.copysign(abs(values["alpha"] - alpha) ** 0.75, values["alpha"] - alpha))
    if near is None:
        return None
    near["alpha"] = alpha
    return settle(branch.system.exchange("alpha", "V").at(near), near, sweeps=0)


def shrunk_away(equilibrium: Equilibrium, alpha: float, V: float) -> bool:
    """Whether the `tightest` cluster, if there is one at this α, is known to be smaller than V."""
    for node in _tightening(equilibrium, alpha, COMPLEXITY) or ():
        if node.values["alpha"] > alpha:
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
