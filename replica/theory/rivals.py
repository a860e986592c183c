"""The RS states that the branch from α = 0 does not reach before it folds. One can take over, by a jump.

They are a student close to its teacher, and, where a small norm eases the constraint, a state of small weights.
"""

import math
from collections.abc import Callable, Iterator
from copy import copy
from operator import itemgetter

import numpy as np

from replica.numerics.arcs import Node
from replica.numerics.continuation import Branch
from replica.numerics.solver import Method, Solution, polish
from replica.numerics.start import relax, settle
from replica.numerics.system import State
from replica.theory.counting import bound
from replica.theory.hierarchy import Hierarchy
from replica.theory.sides import Sides

Stop = Callable[[State], str | None]
_SHARES = (0.003, 0.03, 0.15, 0.5)  # the norms that are scanned, from the least possible to that of random weights


def stable(node: Node) -> bool:
    """Whether a node in α is on a sheet that has not folded back: the Jacobian has the sign that it has at α = 0.

    A q_0 that symmetry holds at 0 is left out, since its equation changes sign with the replicon.
    """
    first = int(abs(node.values["q0"]) < 1e-6 * node.values["Q"])
    return bool(np.linalg.det(-node.derivatives[first:-1, first:-1]) > 0)


def through_folds(hierarchy: Hierarchy, state: State, direction: int, stop: Stop) -> Branch:
    def end(values: State) -> str | None:
        return stop(values) or ("unloaded" if values["alpha"] < 0 else None)

    return Branch(hierarchy.system(state, "alpha"), state, direction, end, through_folds=True)


def informed(hierarchy: Hierarchy, last: State, stop: Stop) -> list[Branch]:
    """The branch of a student that doubts only the least steps, from the `last` state of one that never gets there."""
    sides = hierarchy.sides
    V = sides.least_step**2 / 8
    guess = last | {"R": sides.power - V, "untaught": V, "V": V, "bias": sides.labels[0].teacher_bias}
    state = settle(system := hierarchy.system(guess), relax(system, guess, 12), sweeps=0, persist=False)
    distinct = state and state["R"] > last["R"] and not math.isclose(state["V"], last["V"], rel_tol=0.01)
    return [through_folds(hierarchy, state, way, stop) for way in (-1, 1)] if state and distinct else []


def small_weights(hierarchy: Hierarchy, unloaded: State, known: list[Branch], stop: Stop) -> Iterator[Branch]:
    """The branches through those norms that no `known` branch passes.

    A multiplier holds the norm, and α rises from 0 until the multiplier is not needed.
    """
    sides, known = copy(hierarchy.sides), list(known)
    least = float((sides.levels[0] ** 2).min())
    for share in reversed(_SHARES):
        sides.norm = least + share * (sides.power - least)
        norms = ([node.values["Q"] for node in branch] for branch in known)
        if any(min(each, default=math.inf) <= sides.norm <= max(each, default=0.0) for each in norms):
            continue
        held = Hierarchy(sides)
        guess = unloaded | {"q0": unloaded["q0"] * share, "V": sides.norm, "stiffness": 1 / sides.variance}
        if (start := settle(held.system(guess), guess)) is None:
            continue
        near = Branch(held.system(start, "alpha"), start, +1, stop, miss=0.08).cross(itemgetter("lagrange"))
        if near and (state := settle(hierarchy.system(near).exchange("V", "alpha"), near, sweeps=0, persist=False)):
            known += (both := [through_folds(hierarchy, state, way, stop) for way in (-1, 1)])
            yield from both


def around_zeros(sides: Sides, state: State, norm: float, method: Method) -> tuple[Hierarchy, Solution] | None:
    """The solutions of a small norm, which lie at a quarter of that from weights that are all 0, if those may count."""
    if not (sides.trivial and sides.favours_small):
        return None
    sides, slope = copy(sides), float(bound(sides, np.array([norm / 4]))[1][0])
    sides.norm = norm
    system = (hierarchy := Hierarchy(sides)).system(guess := state | {"q0": 0.0, "V": norm, "stiffness": slope})
    near = settle(system, guess, sweeps=0, persist=False)
    return (hierarchy, found) if near and (found := polish(system.at(near), near, method)) else None
