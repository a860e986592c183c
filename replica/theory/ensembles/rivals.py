"""The RS states that the branch from α = 0 does not reach before it folds. One can take over, by a jump.

They are a student close to its teacher, and, where a small norm eases the constraint, a state of small weights.
"""

import math
from collections.abc import Iterator
from operator import itemgetter

import numpy as np

from replica.models.model import Model
from replica.numerics.solve.arcs import Node
from replica.numerics.solve.continuation import Branch
from replica.numerics.solve.outcomes import NotConverged, SearchFailed, Solution, State
from replica.numerics.solve.solver import Method, polish
from replica.numerics.solve.start import relax, settle
from replica.numerics.solve.tracing import Event
from replica.theory.actions.parisi import ParisiAction

RIVAL = "rival"  # the reason of a failure to solve for a state that may dominate
_SHARES = (0.5, 0.15, 0.03, 0.003)  # the norms that are scanned, from that of random weights to the least possible


def stable(node: Node) -> bool:
    """Whether a node in α is on a sheet that has not folded back: the Jacobian has the sign that it has at α = 0.

    A q_0 that symmetry holds at 0 is left out, since its equation changes sign with the replicon.
    """
    first = int(abs(node.values["q0"]) < 1e-6 * node.values["Q"])
    return bool(np.linalg.det(-node.derivatives[first:-1, first:-1]) > 0)


def through_folds(action: ParisiAction, state: State, direction: int, events: list[Event]) -> Branch:
    unloaded = Event("unloaded", lambda x: x["alpha"] + 1e-300)
    return Branch(action.system(state, "alpha"), state, direction, [*events, unloaded], through_folds=True)


def informed(action: ParisiAction, last: State, events: list[Event]) -> list[Branch]:
    """The branch of a student that doubts only the least steps, from the `last` state of one that never gets there."""
    model = action.model
    V = model.prior.least_step**2 / 8
    factor = math.sqrt(model.prior.power / (model.labels.teacher or model.prior).power)
    guess = last | {"R": (model.prior.power - V) / factor, "q0_perp": V, "V": V}
    guess["bias"] = factor * model.classes[0].teacher_bias
    state = settle(system := action.system(guess), relax(system, guess, 12), sweeps=0, persist=False)
    distinct = state and state["R"] > last["R"] and not math.isclose(state["V"], last["V"], rel_tol=0.01)
    return [through_folds(action, state, way, events) for way in (-1, 1)] if state and distinct else []


def _at_norm(model: Model, state: State, norm: float, q0: float) -> tuple[ParisiAction, State]:
    """The action with a multiplier that holds the norm, and a guess of its solution."""
    slope = math.log1p(model.prior.least_step**2 / norm) * 2 / model.prior.least_step**2
    stiffness = min(slope, 1 / norm) if 0 in model.prior.values else 1 / model.prior.variance
    return ParisiAction(model.at_norm(norm)), state | {"q0": q0, "V": norm, "stiffness": stiffness}


def _loading(held: ParisiAction, guess: State, events: list[Event]) -> Branch:
    start = settle(held.system(guess := guess | {"alpha": 0.0}), guess) or guess
    return Branch(held.system(start, "alpha"), start, +1, events, miss=0.08)


def small_weights(action: ParisiAction, unloaded: State, known: list[Branch], events: list[Event]) -> Iterator[Branch]:
    """The branches through those norms that no `known` branch passes.

    A multiplier holds the norm, and α rises from 0 until the multiplier is not needed.
    """
    prior, known = action.model.prior, list(known)
    least = float((prior.values**2).min())
    for share in _SHARES:
        norm = least + share * (prior.power - least)
        norms = ([node.values["Q"] for node in branch] for branch in known)
        if any(min(each, default=math.inf) <= norm <= max(each, default=0.0) for each in norms):
            continue
        near = _loading(*_at_norm(action.model, unloaded, norm, unloaded["q0"] * share), events).cross(
            itemgetter("lagrange")
        )
        if near and (state := settle(action.system(near).exchange("V", "alpha"), near, sweeps=0, persist=False)):
            known += (both := [through_folds(action, state, way, events) for way in (-1, 1)])
            yield from both


def _annealed(model: Model, state: State) -> tuple[float, float]:
    """The best bias for independent weights of the norm V; and an upper bound on φ at that norm.

    The bound holds only at the maximum, which can be as narrow as sqrt(V). So a grid closes in on its best point.
    """
    unit, origin = model.loss.place(model.margin)
    reach = abs(origin) + unit * max(map(abs, model.loss.steps), default=0.0) + 6 * math.sqrt(state["V"])

    def energetic(bias: float) -> float:
        fields = (state | {"margin": model.margin - each.sign * bias} for each in model.classes)
        return sum(
            each.share * model.annealed(x, state["V"]).value for each, x in zip(model.classes, fields, strict=True)
        )

    bias = 0.0
    while model.biased and reach > 1e-4 * math.sqrt(state["V"]):
        grid, reach = np.linspace(bias - reach, bias + reach, 101, retstep=True)
        bias = float(max(grid, key=energetic))
    return bias, float(model.bound(np.array([state["V"] / 4]))[0][0]) + state["alpha"] * energetic(bias)


def around_zeros(model: Model, state: State, norm: float, phi: float, method: Method) -> Solution | None:
    """The solutions of a small norm, which lie at a quarter of that from weights that are all 0.

    None if those do not count. If Newton's method misses them, also where they are known to do worse than `phi`.
    """
    if not model.zeros_compete:
        return None
    held, guess = _at_norm(model, state | {"bias": 0.0}, norm, 0.0)
    near = settle(held.system(guess), guess, sweeps=0, persist=False)
    if near and (found := polish(held.system(near), near, method)):
        return found
    bias, most = _annealed(model, guess)
    if most < phi:
        return None
    guess["bias"], events = bias, [Event("outweighed", lambda x: x["phi"] - phi)]
    if isinstance(outcome := _loading(held, guess, events).outcome(state["alpha"], method), NotConverged):
        raise SearchFailed(RIVAL, "the solutions around weights that are all 0, which may dominate, were lost")
    return outcome if isinstance(outcome, Solution) else None
