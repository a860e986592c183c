"""The thresholds of the typical solutions. Each solves their equations and one more, for α."""

from replica.numerics.solve.outcomes import Ended, NotConverged, Solution
from replica.numerics.solve.solver import polish
from replica.theory.actions.full_rsb import deepen
from replica.theory.actions.parisi import at_held_v
from replica.theory.actions.rsb import Pose, RSBSolution, lower_alpha
from replica.theory.ensembles.equilibrium import Equilibrium, Typical
from replica.theory.status import Outcome, Result, Row

_AT_FOLD = 1e-6  # the error of a replicon at a fold, whose place is less well known than its α


def _when(condition: str) -> Pose:
    return lambda action, state: action.system(state).extend("alpha", condition)


def threshold_result(deepest: RSBSolution, *names: str, **extra: float) -> Result:
    model, values = deepest.action.model, deepest.solution.values
    found: Row = (
        {"alpha": values["alpha"]} | extra | {name: values[name] for name in (*names, *["energy"] * model.soft)}
    )
    result = deepest.result(found | model.errors(values["R"], values["Q"], values["bias"]))
    return result._replace(error=max(result.error, 1e-16 * values["alpha"] ** 2))  # rounding, in terms as small as 1/α


def crossing(equilibrium: Equilibrium, condition: str) -> Typical:
    """The first RS solution at which a quantity vanishes."""
    model = equilibrium.model
    if condition == "entropy" and model.zeros_fit and model.hard:
        return Ended("zeros", "weights that are all 0 satisfy any number of patterns")
    if (state := equilibrium.crossing(condition)) is None:
        if model.planted_loss == 0 and model.margin < 0:
            return Ended("none", "at a negative margin, the teacher's neighbours satisfy any number of patterns")
        return equilibrium.uncrossed(condition)
    return polish(_when(condition)(equilibrium.action, state), state, equilibrium.method) or NotConverged()


def capacity(equilibrium: Equilibrium, rsb: int) -> Outcome:
    """The entropy vanishes; or, if configurations cannot be counted, the overlap reaches the norm."""
    model, method, pose = equilibrium.model, equilibrium.method, _when("entropy")
    if model.prior.countable:
        found = crossing(equilibrium, "entropy")
    else:
        found, pose = equilibrium.jammed(), at_held_v
    if not isinstance(found, Solution):
        return found
    return threshold_result(deepen(RSBSolution(found), rsb, method, pose, lower_alpha))


def instability(equilibrium: Equilibrium) -> Outcome:
    """The replicon of the RS solution vanishes."""
    fold = spinodal(equilibrium) if equilibrium.model.learns else None
    if isinstance(fold, Result) and abs(fold.columns["replicon"]) < _AT_FOLD:
        return fold  # a student with the teacher's prior and constraint is stable up to there, by Nishimori's identity
    found = crossing(equilibrium, "replicon")
    return threshold_result(RSBSolution(found), "entropy") if isinstance(found, Solution) else found


def spinodal(equilibrium: Equilibrium) -> Outcome:
    """A student's RS branch folds back."""
    if (state := equilibrium.branch.fold()) is None:
        return equilibrium.ending(prefix="there is no fold: ")
    found = polish(at_held_v(equilibrium.action, state), state, equilibrium.method)
    return threshold_result(RSBSolution(found), "entropy")._replace(slack=_AT_FOLD) if found else NotConverged()
