"""The loads at which something happens. Each is the solution of its ensemble's equations and one more, for α."""

from collections.abc import Callable

from replica.numerics.solver import Method, Solution, polish
from replica.numerics.start import settle
from replica.numerics.system import State, System
from replica.theory.breaking import Broken, deepen
from replica.theory.decoupled import (
    COMPLEXITY,
    MEMBER,
    at_held_v,
    clusters,
    densest,
    has_no_valley,
    least_load,
    nested,
    warmed,
)
from replica.theory.equilibrium import Equilibrium
from replica.theory.hierarchy import Hierarchy
from replica.theory.jamming import Jamming
from replica.theory.rows import FAILED, NO_START, Row, failed, judged, no_solution

Pose = Callable[[Hierarchy, State], System]
_AT_FOLD = 1e-6  # the error of a replicon at a fold, whose place is less well known than its α


def _lower(new: State, old: State) -> bool:
    return new["alpha"] < old["alpha"]


def _when(condition: str) -> Pose:
    return lambda hierarchy, state: hierarchy.system(state).extend("alpha", condition)


def _row(broken: Broken, method: Method, *names: str, slack: float = 0.0, **extra: float) -> Row:
    sides, values = broken.hierarchy.sides, broken.solution.values
    found = {"alpha": values["alpha"]} | extra | {name: values[name] for name in (*names, *["energy"] * sides.soft)}
    if sides.teacher:
        found["generalization_error"] = sides.generalization_error(values["R"], values["Q"], values["bias"])
    found |= broken.columns()
    error = max(broken.solution.error, 1e-16 * values["alpha"] ** 2)  # rounding, in terms that are as small as 1/α
    return judged(found, error, method.tolerance, {}, broken.note, broken.steps > 0, slack)


def _crossing(equilibrium: Equilibrium, condition: str) -> Solution | Row:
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
        found = _crossing(equilibrium, "entropy")
    else:
        hierarchy, pose = Jamming(equilibrium.sides, thermal=False), at_held_v
        guess = equilibrium.unloaded() | {"q0": 1.0, "V": 1.0, "alpha": 3 * equilibrium.sides.typical_load}
        state = settle(pose(hierarchy, guess), guess, sweeps=0)
        found = (state and polish(pose(hierarchy, state), state, method)) or failed()
    if not isinstance(found, Solution):
        return found
    broken = Broken(hierarchy, found)
    for _ in range(rsb):
        broken = deepen(broken, method, pose, _lower)
    return _row(broken, method)


def instability(equilibrium: Equilibrium) -> Row:
    """The replicon of the RS solution vanishes."""
    if equilibrium.sides.teacher and abs((fold := spinodal(equilibrium)).get("replicon", 1)) < _AT_FOLD:
        return fold  # a student with the teacher's prior and constraint is stable up to there, by Nishimori's identity
    if not isinstance(found := _crossing(equilibrium, "replicon"), Solution):
        return found
    return _row(Broken(equilibrium.hierarchy, found), equilibrium.method, "entropy")


def spinodal(equilibrium: Equilibrium) -> Row:
    """The RS branch with a teacher folds back."""
    if (state := equilibrium.branch.fold()) is None:
        return equilibrium.past_the_end("there is no fold: ")
    if (found := polish(at_held_v(equilibrium.hierarchy, state), state, equilibrium.method)) is None:
        return failed()
    return _row(Broken(equilibrium.hierarchy, found), equilibrium.method, "entropy", slack=_AT_FOLD)


def _no_clusters(equilibrium: Equilibrium) -> Row:
    """Why the search for clusters that hold together by themselves, which starts at capacity, found no threshold."""
    if isinstance(full := _crossing(equilibrium, "entropy"), dict) and full["status"] != FAILED:
        return full
    return failed(NO_START)


def dense(equilibrium: Equilibrium, reference: str, rsb: int) -> Row:
    """The least α at which the local-entropy curve has γ = 0 at a small distance."""
    method, free = equilibrium.method, reference == "free"
    condition = COMPLEXITY if free else MEMBER
    first = densest(equilibrium, condition, method) or (
        not equilibrium.sides.hard and warmed(equilibrium, condition, method)
    )
    if isinstance(first, float):
        return no_solution(f"the line of this threshold, followed from low temperatures, ends near beta = {first:.3g}")
    if not first and equilibrium.sides.hard and has_no_valley(equilibrium, condition):
        return no_solution("along the whole branch of clusters with gamma = 0, alpha has no minimum with m1 > 1")
    if not first:
        return _no_clusters(equilibrium)
    assert isinstance(first[0].map, Hierarchy)
    broken = Broken(first[0].map, first[1])
    for _ in range(rsb - free):
        deeper = deepen(broken, method, at_held_v, _lower)
        if not deeper.collapsed:
            if (found := least_load(at_held_v(deeper.hierarchy, deeper.solution.state), method)) is None:
                return failed()
            deeper = Broken(deeper.hierarchy, found)
        broken = deeper
    return _row(broken, method, "V", *["m1"] * (not free))


def overlap_gap(equilibrium: Equilibrium, y: float, groups: float, rsb: int) -> Row:
    """The least α at which y coupled replicas have zero free entropy at some distance. There the pull vanishes too."""
    method, note = equilibrium.method, ""
    if (broken := _empty_cluster(equilibrium, y)) is None:
        return _no_clusters(equilibrium)
    if groups > 1:
        if (broken := nested(broken, groups, method, _at_zero_entropy)) is None:
            return no_solution("the branch of groups at two distances does not reach this many")
    elif rsb and broken.solution.values["complexity1"] < 0:
        # The y replicas have a negative complexity. One step of breaking puts all of their gap at a smaller exponent.
        if (broken := _empty_cluster(equilibrium, COMPLEXITY)) is None:
            return failed()
        rsb, note = rsb - 1, "with m1 below y and no gap inside it, the threshold no longer depends on y"
    for _ in range(rsb):
        broken = deepen(broken, method, _at_zero_entropy, _lower)
    values = broken.solution.values
    distances = {"distance": values["V"] / 2}
    if groups > 1:
        distances["group_distance"] = (values["V"] + values[broken.hierarchy.gaps[-1]]) / 2
    found = _row(broken, method, **distances)
    return found | {"note": "; ".join(filter(None, [note, found["note"]]))}


def _at_zero_entropy(hierarchy: Hierarchy, state: State) -> System:
    return at_held_v(hierarchy, state).extend("V", "phi", main="alpha")


def _empty_cluster(equilibrium: Equilibrium, m: float | str) -> Broken | None:
    """The one of the `clusters` whose free entropy vanishes."""
    for system in clusters(equilibrium, m):
        hierarchy = system.map
        assert isinstance(hierarchy, Hierarchy)
        state = settle(_at_zero_entropy(hierarchy, system.state), system.state, sweeps=0)
        apart = state and state["gap1"] > state["V"] / 10 and state["m1"] > 1.2
        if state and apart and (found := polish(_at_zero_entropy(hierarchy, state), state, equilibrium.method)):
            return Broken(hierarchy, found)
    return None
