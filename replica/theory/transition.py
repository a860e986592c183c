"""The first-order transition of a student: its free entropy falls to that of the teacher's own state.

With the teacher's own rule, that state is the teacher itself, and has φ = 0. With a margin or a loss it is a second RS
solution, close to the teacher, to which the student's branch leads through two folds.
"""

from operator import itemgetter
from typing import NamedTuple

from replica.numerics.continuation import LOST
from replica.numerics.solver import Solution
from replica.numerics.system import State
from replica.theory.breaking import Broken
from replica.theory.equilibrium import Equilibrium
from replica.theory.rows import Row, failed, no_solution, noted
from replica.theory.thresholds import threshold_row

_AT_TEACHER = 1e-6  # a branch that is lost with V below this share of the variance has all but reached the teacher


class _Lead(NamedTuple):
    """By how much the teacher's state is ahead of the student's."""

    phi: float
    slope: float  # by α
    informed: Solution | None  # that state, unless it is the teacher itself


def _lead(equilibrium: Equilibrium, values: State) -> _Lead:
    alpha, slope = values["alpha"], equilibrium.teacher_slope
    for other in equilibrium.others(alpha, values["V"]):
        exists = other.values["entropy"] > 0 or not equilibrium.sides.hard
        if exists and other.values["V"] < values["V"] and other.values["phi"] > alpha * slope:
            return _Lead(other.values["phi"] - values["phi"], other.values["phi_slope"] - values["phi_slope"], other)
    return _Lead(alpha * slope - values["phi"], slope - values["phi_slope"], None)


def transition(equilibrium: Equilibrium) -> Row:
    branch, method, sides = equilibrium.branch, equilibrium.method, equilibrium.sides
    if branch.fold() is None and not equilibrium.rivals:
        if branch.cross(itemgetter("entropy")):
            return no_solution("there is no jump before the entropy of the student vanishes")
        return equilibrium.past_the_end("there is no jump: ")
    lost = (each.nodes[-1].values for each in equilibrium.rivals if each.end == LOST and each.nodes)
    if any(values["V"] > _AT_TEACHER * sides.variance for values in lost):
        return failed("the branch that leads to the teacher was lost")
    if (behind := next((node for node in branch.nodes[1:] if _lead(equilibrium, node.values).phi > 0), None)) is None:
        return no_solution("no state close to the teacher takes over before the spinodal")
    alpha = min(behind.values["alpha"], (1 - 1e-6) * branch.nodes[-1].values["alpha"])
    for _ in range(20):  # Newton's method
        if not (found := alpha > 0 and branch.solve(alpha, method)):
            break
        lead = _lead(equilibrium, found.values)
        noise = found.error + (lead.informed.error if lead.informed else 0.0)
        if abs(lead.phi) < max(noise, 1e-3 * method.tolerance * lead.slope):
            return _row(equilibrium, found._replace(error=(abs(lead.phi) + noise) / lead.slope), lead.informed)
        alpha -= lead.phi / lead.slope
    return failed()


def _row(equilibrium: Equilibrium, student: Solution, informed: Solution | None) -> Row:
    least = min(each.values["entropy"] for each in (student, informed or student))
    faults = {"negative entropy": least < -10 * equilibrium.method.tolerance}
    found = threshold_row(Broken(equilibrium.hierarchy, student), equilibrium.method, "entropy", faults=faults)
    if informed is None:
        return found
    error = equilibrium.sides.generalization_error(*(informed.values[name] for name in ("R", "Q", "bias")))
    return noted(found, f"the student jumps to a generalization error of {error:.3g}, not to the teacher itself")
