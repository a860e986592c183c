"""Ways round a place where a curve is lost, because two kinds of reference weight tie and its exponent diverges.

Each reaches the distance along an easier curve, and goes on from there at that distance: from a curve whose exponent is
held below a cap, or from one at another load.
"""

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from statistics import median
from typing import TypeVar

from replica.numerics.continuation import Branch
from replica.numerics.solver import Solution, polish
from replica.numerics.system import State, System
from replica.theory.hierarchy import Hierarchy
from replica.theory.profile import BOUND, RUNAWAY, Profile
from replica.theory.rows import NO_SOLUTION, Row, no_solution

CAP = 1e3  # an exponent that is easy to follow
CAPPED = "the exponent stops short of zero external entropy"
_LIFTED = "lifted"  # the end of a branch whose cap no longer matters

Found = TypeVar("Found", Row, Solution | Row, tuple[Hierarchy, Solution] | Row)


def doubt(found: Solution | tuple[Hierarchy, Solution] | Row) -> float:
    """The error of a solution or a row. One with no values has an infinite one."""
    if isinstance(found, dict):
        return found.get("error", math.inf)
    return (found if isinstance(found, Solution) else found[1]).error


def best_of(attempts: Iterable[Found | None], tolerance: float) -> Found:
    """The first result within the tolerance, or else the closest. `no-solution` stands if no values came before."""
    best = None
    for found in filter(None, attempts):
        ended = isinstance(found, dict) and found["status"] == NO_SOLUTION
        if ended and (best is None or doubt(best) == math.inf):
            return found
        if best is None or doubt(found) < doubt(best):
            best = found
        if doubt(best) <= max(tolerance, 1e-8):
            break
    assert best is not None
    return best


def larger_loads(profile: Profile) -> list[float]:
    """Loads at which the curve may stay clear of the bound, to come down from."""
    full, solve = profile.equilibrium.crossing("entropy"), profile.equilibrium.solve
    loads = [share * (full["alpha"] if full else 10 * profile.alpha) for share in (0.6, 0.8, 0.9, 0.4)]
    return [load for load in loads if load > profile.alpha and isinstance(solve(load), Solution)]


def smaller_loads(profile: Profile) -> list[float]:
    """Loads at which the curve may have no gap, to come up from."""
    loads = [share * profile.alpha for share in (0.85, 0.6, 0.3, 0.1)]
    return [load for load in loads if isinstance(profile.equilibrium.solve(load), Solution)]


def lowered(profile: Profile, hierarchy: Hierarchy, start: Solution | Row) -> Solution | Row | None:
    """From the result at a larger load down to this one, at its distance.

    Fewer patterns can only bring a curve closer to the bound.
    """
    if isinstance(start, dict):
        return start if start.get("local_entropy") is BOUND else None
    system, stop = hierarchy.system(start.state, "alpha"), partial(profile.stop, inwards=False)
    branch = Branch(system, start.state, -1, stop, through_folds=True, leap=True, retreat=0.3)
    if solution := branch.solve(profile.alpha, profile.method):
        return solution
    if (deficit := _vanishing_deficit(profile, branch)) < 1e-6:
        return profile.at_bound(deficit)
    if branch.end == RUNAWAY and not hierarchy.solved:
        last = branch.nodes[-1].values
        return no_solution(f"at this distance, the branch ends at alpha = {last['alpha']:.4g}: {profile.runaway(last)}")
    return None


def _vanishing_deficit(profile: Profile, branch: Branch) -> float:
    """How far below the bound a branch in α would be at this α, if it ends with that deficit falling as 1/m or 1/δ.

    The logarithm of the deficit then falls ever faster, so its last slope gives an upper bound.
    """
    if len(branch.nodes) < 2:
        return math.inf
    last, name = branch.nodes[-1], "m1" if "m1" in branch.system.names else "softness"
    deficit = profile.deficit(last.values)
    if branch.end == BOUND:
        return deficit
    if (usual := median(profile.deficit(node.values) for node in branch.nodes[-7:])) < 1e-6 and deficit < 1e-5:
        return usual  # at a tie, the last nodes scatter
    if deficit > 1e-3 or deficit * last.values[name] > 100 or last.values[name] < 1e4 or last.tangent[-1] > 0:
        return math.inf
    rate = last.tangent[branch.system.names.index(name)] / -last.tangent[-1]
    to_go = last.z[-1] - profile.sides.scales["alpha"].encode(profile.alpha)
    return deficit * math.exp(-max(rate, 0.0) * max(to_go, 0.0))


def lifted(profile: Profile, system: System, state: State, exponent: str) -> Solution | Row | None:
    """From a solution with a cap to the one without, where the `exponent` has used up the external entropy.

    That may take an exponent far beyond what rounding allows. The result is then the last solution on the way, and its
    error includes the entropy over the exponent, which bounds what a larger one could change.
    """

    def left(values: State) -> float:
        return values[exponent] / values["cap"] ** 2

    def stop(values: State) -> str | None:
        return _LIFTED if left(values) < profile.method.tolerance / 5 else profile.stop(values, inwards=False)

    branch = Branch(system.at(state, "cap"), state, +1, stop, through_folds=True, miss=0.08, max_nodes=50)
    nodes = branch.nodes
    for node in branch:
        if node.values[exponent] > 1e5 and len(nodes) > 3 and abs(node.z[-1] - nodes[-4].z[-1]) < 0.3:
            break
    if branch.end == BOUND:
        return profile.at_bound(abs(profile.below_bound(nodes[-1].values)))
    states = [branch.state(node) for node in nodes if left(node.values) < 1e-5]
    states += [states[-1] | {"cap": math.inf}] if branch.end == _LIFTED and states else []
    found: list[Solution] = []
    for near in reversed(states):
        method = replace(profile.method, tolerance=max(profile.method.tolerance, left(near) / 3))
        if solution := polish(system.at(near), near, method):
            found.append(solution._replace(error=solution.error + left(solution.values)))
            if solution.error < max(left(solution.values), 1e-8):
                break
    return min(found, key=doubt, default=None)
