"""The loads at which something happens. Each is the solution of its ensemble's equations and one more, for α."""

from collections.abc import Callable

from replica.numerics.solver import Method, Solution, polish
from replica.numerics.start import settle
from replica.numerics.system import State, System
from replica.theory.breaking import Broken, deepen
from replica.theory.clusters import at_held_v
from replica.theory.equilibrium import Equilibrium
from replica.theory.hierarchy import Hierarchy
from replica.theory.jamming import Jamming
from replica.theory.rows import Row, failed, judged, no_solution

Pose = Callable[[Hierarchy, State], System]
_AT_FOLD = 1e-6  # the error of a replicon at a fold, whose place is less well known than its α


def lower(new: State, old: State) -> bool:
    return new["alpha"] < old["alpha"]


def _when(condition: str) -> Pose:
    return lambda hierarchy, state: hierarchy.system(state).extend("alpha", condition)


def threshold_row(
    broken: Broken, method: Method, *names: str, slack: float = 0.0, faults: Row | None = None, extra: Row | None = None
) -> Row:
    sides, values = broken.hierarchy.sides, broken.solution.values
    found = (
        {"alpha": values["alpha"]} | (extra or {}) | {name: values[name] for name in (*names, *["energy"] * sides.soft)}
    )
    if sides.teacher:
        found["generalization_error"] = sides.generalization_error(values["R"], values["Q"], values["bias"])
    found |= broken.columns()
    error = max(broken.solution.error, 1e-16 * values["alpha"] ** 2)  # rounding, in terms that are as small as 1/α
    return judged(found, error, method.tolerance, faults or {}, broken.note, broken.steps > 0, slack)


def crossing(equilibrium: Equilibrium, condition: str) -> Solution | Row:
    """The first RS solution at which a quantity vanishes."""
    sides = equilibrium.sides
    if condition == "entropy" and sides.trivial and sides.hard:
        return no_solution("weights that are all 0 satisfy any number of patterns")
    if (state := equilibrium.crossing(condition)) is None:
        if sides.teacher and sides.model.margin < 0:
            return no_solution("at a negative margin, the teacher's neighbours satisfy any number of patterns")
        return equilibrium.uncrossed(condition)
    return polish(_when(condition)(equilibrium.hierarchy, state), state, equilibrium.method) or failed()


def capacity(equilibrium: Equilibrium, rsb: int) -> Row:
    """The entropy vanishes; for spherical weights, the overlap reaches the norm."""
    hierarchy, method, pose = equilibrium.hierarchy, equilibrium.method, _when("entropy")
    if equilibrium.sides.discrete:
        found = crossing(equilibrium, "entropy")
    else:
        hierarchy, pose = Jamming(equilibrium.sides, thermal=False), at_held_v
        guess = equilibrium.unloaded() | {"q0": 1.0, "V": 1.0, "alpha": 3 * equilibrium.sides.typical_load}
        state = settle(pose(hierarchy, guess), guess, sweeps=0)
        found = (state and polish(pose(hierarchy, state), state, method)) or failed()
    if not isinstance(found, Solution):
        return found
    broken = Broken(hierarchy, found)
    for _ in range(rsb):
        broken = deepen(broken, method, pose, lower)
    return threshold_row(broken, method)


def instability(equilibrium: Equilibrium) -> Row:
    """The replicon of the RS solution vanishes."""
    if equilibrium.sides.teacher and abs((fold := spinodal(equilibrium)).get("replicon", 1)) < _AT_FOLD:
        return fold  # a student with the teacher's prior and constraint is stable up to there, by Nishimori's identity
    if not isinstance(found := crossing(equilibrium, "replicon"), Solution):
        return found
    return threshold_row(Broken(equilibrium.hierarchy, found), equilibrium.method, "entropy")


def spinodal(equilibrium: Equilibrium) -> Row:
    """The RS branch with a teacher folds back."""
    if (state := equilibrium.branch.fold()) is None:
        return equilibrium.past_the_end("there is no fold: ")
    if (found := polish(at_held_v(equilibrium.hierarchy, state), state, equilibrium.method)) is None:
        return failed()
    return threshold_row(Broken(equilibrium.hierarchy, found), equilibrium.method, "entropy", slack=_AT_FOLD)
