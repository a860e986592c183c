"""The first-order transition of a student: its free entropy falls to that of the teacher's own state.

With the teacher's own rule, that state is the teacher itself, and has φ = 0. With a margin or a loss it is a second RS
solution, close to the teacher, to which the student's branch leads through two folds.
"""

import math
from operator import itemgetter
from typing import NamedTuple

from replica.numerics.solve.outcomes import Ended, NotConverged, Solution, State
from replica.numerics.solve.tracing import LOST
from replica.theory.actions.rsb import RSBSolution
from replica.theory.ensembles.equilibrium import Equilibrium
from replica.theory.status import NEGATIVE_ENTROPY, Outcome, Result
from replica.theory.thresholds.crossings import threshold_result

_AT_TEACHER = 1e-6  # a branch that is lost with V below this share of the variance has all but reached the teacher


class _Lead(NamedTuple):
    """By how much the teacher's state is ahead of the student's."""

    phi: float
    slope: float  # by α
    informed: Solution | None  # that state, unless it is the teacher itself


def _lead(equilibrium: Equilibrium, values: State) -> _Lead:
    phi, slope = equilibrium.teacher_phi(values["alpha"])
    for other in equilibrium.others(values["alpha"], values["V"]):
        exists = other.values["entropy"] > 0 or not equilibrium.model.hard
        if exists and other.values["V"] < values["V"] and other.values["phi"] > phi:
            return _Lead(other.values["phi"] - values["phi"], other.values["phi_slope"] - values["phi_slope"], other)
    return _Lead(phi - values["phi"], slope - values["phi_slope"], None)


def transition(equilibrium: Equilibrium) -> Outcome:
    branch, method = equilibrium.branch, equilibrium.method
    if branch.fold() is None and not equilibrium.rivals:
        if branch.cross(itemgetter("entropy")):
            return Ended(NEGATIVE_ENTROPY.reason, "there is no jump before the entropy of the student vanishes")
        return equilibrium.ending(math.inf, "there is no jump: ")
    lost = (each.nodes[-1].values for each in equilibrium.rivals if list(each) and each.end == LOST)
    if any(values["V"] > _AT_TEACHER * equilibrium.model.prior.variance for values in lost):
        return NotConverged(LOST, "the branch that leads to the teacher was lost")
    if (behind := next((node for node in branch.nodes[1:] if _lead(equilibrium, node.values).phi > 0), None)) is None:
        return Ended("fold", "no state close to the teacher takes over before the spinodal")
    alpha = min(behind.values["alpha"], (1 - 1e-6) * branch.nodes[-1].values["alpha"])
    for _ in range(20):  # Newton's method
        if not (found := alpha > 0 and branch.solve(alpha, method)):
            break
        lead = _lead(equilibrium, found.values)
        noise = found.error + (lead.informed.error if lead.informed else 0.0)
        if abs(lead.phi) < max(noise, 1e-3 * method.tolerance * lead.slope):
            return _result(equilibrium, found._replace(error=(abs(lead.phi) + noise) / lead.slope), lead.informed)
        alpha -= lead.phi / lead.slope
    return NotConverged()


def _result(equilibrium: Equilibrium, student: Solution, informed: Solution | None) -> Result:
    negative = (
        min(each.values["entropy"] for each in (student, informed or student)) < -10 * equilibrium.method.tolerance
    )
    found = threshold_result(RSBSolution(student), "entropy")._replace(faults=(NEGATIVE_ENTROPY,) * negative)
    if informed is None:
        return found
    (error,) = equilibrium.model.errors(informed.values["R"], informed.values["Q"], informed.values["bias"]).values()
    return found.noting(
        "informed", f"the student jumps to a generalization error of {error:.3g}, not to the teacher itself"
    )
