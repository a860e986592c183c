"""α_LE: the least α at which the Franz–Parisi entropy around a solution of the largest margin has γ = 0.

The reference's margin is one more unknown, set by its zero entropy. At γ = 0 the equations then give α at each
distance. That curve is entered from the gap of a Franz–Parisi curve close to capacity, and
followed downhill until it returns or ends.
"""

import math
from collections.abc import Iterator
from operator import itemgetter

from replica.numerics.solve.continuation import Branch
from replica.numerics.solve.minima import descend
from replica.numerics.solve.outcomes import Ended, NotConverged, Solution, State
from replica.numerics.solve.start import settle
from replica.numerics.solve.system import System
from replica.numerics.solve.tracing import LOST, Event
from replica.theory.ensembles.clusters import SPACING, load
from replica.theory.ensembles.equilibrium import Equilibrium
from replica.theory.ensembles.solution_reference import SolutionReference
from replica.theory.status import Outcome, Result
from replica.theory.thresholds.crossings import crossing
from replica.theory.thresholds.least_load import lost_minimum

_SHARES = (0.93, 0.99, 0.999)  # of the capacity: the loads at which to look for a gap


def _system(curve: SolutionReference, state: State) -> System:
    action = curve.action(0, False)
    pairs = action.pairs | {"reference_margin": "external_entropy"}
    return System(action, state, pairs, main="alpha").exchange("gamma", "alpha")


def _valleys(curve: SolutionReference) -> Iterator[State]:
    """The lowest point of α(d) between the ends of each gap of this curve."""
    ends: list[float] = []  # the V at which each curve has come back to this load, and so to another end of a gap
    for near in curve.decouplings():
        if not any(abs(math.log(near["V"] / V)) < SPACING for V in ends):
            system = _system(curve, guess := near | {"gamma": 0.0})
            if (state := settle(system, guess, sweeps=0, persist=False)) is None:
                raise lost_minimum()
            closed = Event("closed", lambda values, start=state: (1 + 1e-4) * load(start) - load(values))  # type: ignore[misc]
            downhill = system.exchange("alpha", "distance").at(state, "alpha")
            branch = Branch(downhill, state, -1, [closed, curve.jams], through_folds=True, max_step=SPACING)
            lowest = min(branch, key=lambda node: load(node.values), default=None)
            if lowest is None or branch.end == LOST:
                raise lost_minimum()
            ends.append(branch.nodes[-1].values["V"])
            yield branch.state(lowest)


def max_margin(equilibrium: Equilibrium) -> Outcome:
    if not isinstance(full := crossing(equilibrium, "entropy"), Solution):
        return full._replace(note=f"no margin is the largest: {full.note}") if isinstance(full, Ended) else full
    for share in _SHARES:
        curve = SolutionReference(equilibrium, share * load(full.values), 0.0, widest=True)
        if valley := min(_valleys(curve), key=load, default=None):
            if (lowest := descend(_system(curve, valley), valley, ["distance"], curve.method)) is None:
                raise lost_minimum()
            return _result(equilibrium, lowest)
    return NotConverged("no-start", f"no curve up to {_SHARES[-1]} of the capacity has gamma = 0")


def _result(equilibrium: Equilibrium, lowest: Solution) -> Outcome:
    there = SolutionReference(equilibrium, load(lowest.values), 0.0, widest=True)
    if not isinstance(reference := there.reference_state, Solution):
        return reference
    if abs(reference.state["margin"] - lowest.state["reference_margin"]) > 1e-5 * there.model.prior.range:
        return NotConverged("rival", "at this load, another state has the largest margin")
    if not isinstance(found := there.result(lowest), Result):
        return found
    first = dict(zip(names := ("alpha", "distance", "reference_margin"), itemgetter(*names)(lowest.state), strict=True))
    rest = {name: cell for name, cell in found.columns.items() if name not in ("gamma", "y", "external_entropy")}
    return found._replace(columns=first | rest)
