"""Hidden units with an even activation are blind to the sign of their weights, so q_0 = R = 0 solves every action.

A branch with an overlap leaves that solution where it turns unstable, or appears earlier by a jump. Its overlap has a
logarithmic coordinate, so that no step can fall back to 0.
"""

from copy import copy
from itertools import pairwise
from operator import itemgetter

from replica.models.model import Model
from replica.numerics.solve.continuation import Branch
from replica.numerics.solve.outcomes import NotConverged, SearchFailed, Solution
from replica.numerics.solve.routes import first
from replica.numerics.solve.solver import Method, polish
from replica.numerics.solve.start import settle
from replica.numerics.solve.system import POSITIVE, System, real
from replica.numerics.solve.tracing import Event
from replica.theory.actions.parisi import ParisiAction
from replica.theory.ensembles.rivals import RIVAL

_LEAST = 1e-3  # overlap, as a share of the variance. A smaller one changes the entropy by less than its cube
_SHARES = (0.1, 0.4, 0.01)  # of the outermost gap, with which to guess the overlap
NO_OVERLAP = NotConverged(RIVAL, "the state with an overlap, which may dominate that without, was not found")


def _polarising(action: ParisiAction, name: str) -> ParisiAction:
    found = copy(action)
    found.scales = action.scales | {"q0_perp": real(_LEAST * action.model.prior.variance)} | {name: POSITIVE}
    return found


def polarised_branch(model: Model, origin: Branch, events: list[Event]) -> tuple[Branch, float] | None:
    """The RS branch, and the α at which it meets q_0 = 0. It is followed in the overlap up to where α rises.

    None if α falls all the way to the teacher, so that the branch is only the barrier in front of that.
    """
    least, start = _LEAST * model.prior.variance, origin.cross(itemgetter("replicon")) or origin.state(origin.nodes[0])
    guesses = {}
    for name in model.labels.unknowns:  # a small overlap comes back in proportion to α
        guess = start | {"alpha": 1.0, "q0": least, "q0_perp": least, "R": least * (name == "R")}
        guesses[name] = guess | {"alpha": least / (ParisiAction(model)(guess, 0)[name] + 1e-300)}
    # Under a teacher, a margin can make the replicas overlap one another first. They are then unstable.
    name = min(guesses, key=lambda name: guesses[name]["alpha"] * (1 - 10 * _LEAST * (name == "R")))
    action, guess = _polarising(ParisiAction(model), name), guesses[name]
    if (state := settle(system := action.system(guess).exchange(name, "alpha"), guess, sweeps=0)) is not None:
        for low, high in pairwise(curve := Branch(system.at(state, name), state, +1, max_step=1.0)):
            if high.values["alpha"] > low.values["alpha"]:
                start = curve.state(low if low is curve.nodes[0] else high)
                return Branch(action.system(start, "alpha"), start, +1, events, miss=0.02), state["alpha"]
        if curve.nodes and curve.nodes[-1].values["V"] < 10 * least:
            return None
    raise SearchFailed(RIVAL, NO_OVERLAP.note)


def polarised(system: System, solution: Solution, method: Method) -> Solution | None:
    """The solution, unless it has no overlap and is unstable to one. Then the one that has, if that is found."""
    state, values, _, action = solution
    if not (isinstance(action, ParisiAction) and action.model.polarises and action.depth):
        return solution
    if values["q0"] > _LEAST * values["Q"] or values["replicon0"] > -2 * _LEAST:
        return solution

    def attempt(name: str, q: float) -> Solution | None:
        guess = state | {"q0": q, "q0_perp": q, "R": q * (name == "R"), "dq1": values["dq1"] - q}
        own = System(_polarising(action, name), guess, system.pairs, main=system.main)
        found = (near := settle(own, guess, sweeps=0, persist=False)) and polish(own, near, method)
        return found._replace(map=action) if found and found.values[name] > 1e-5 * values["Q"] else None

    names = reversed(action.model.labels.unknowns)  # the overlap with a teacher, or else only among the replicas
    return first("an overlap", (attempt(name, share * values["dq1"]) for name in names for share in _SHARES))
