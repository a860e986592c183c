"""Any number of steps of breaking, and their limit: full replica symmetry breaking.

The best k steps are a grid for Parisi's function q(x), whose places and exponents are all solved for. Their result
converges as (k + c)⁻⁴. So three grids in a row give the limit, and the change of that from one k to the next its error.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from replica.numerics.solve.outcomes import SearchFailed, State
from replica.numerics.solve.solver import Method
from replica.theory.actions.parisi import ParisiAction
from replica.theory.actions.rsb import FULL, MAX_STEPS, Better, Pose, RSBSolution, add_rsb_step, lower_phi

FINEST = 16  # steps of a grid
_SETTLED = 5  # grids, before which two extrapolations may agree by chance
_LIMITS = ("alpha", "phi", "entropy", "energy", "local_entropy", "free_entropy", "gamma", "R")
_OFFSETS = np.geomspace(1e-2, 1e3, 2000)  # the values of k + c that are told apart


def ladder(found: RSBSolution, method: Method, pose: Pose, better: Better, quick: bool) -> Iterator[RSBSolution]:
    """This solution, and then each with one more step."""
    while True:
        yield found
        found = add_rsb_step(found, method, pose, better, quick)


def deepen(
    found: RSBSolution, steps: int, method: Method, pose: Pose = ParisiAction.system, better: Better = lower_phi
) -> RSBSolution:
    """With so many more steps. More than MAX_STEPS stands for infinitely many."""
    if steps <= MAX_STEPS:
        return next(islice(ladder(found, method, pose, better, quick=False), max(steps, 0), None))
    exact = replace(method, tolerance=min(method.tolerance, Method.tolerance))
    main = pose(found.action, found.solution.state).main
    return limit(ladder(found, exact, pose, better, quick=True), main, method.tolerance)


def _remainder(a: float, b: float, c: float) -> float:
    """What is still to come after three values in a row, as a multiple of their last difference."""
    first, second, third = ((_OFFSETS + i) ** -4.0 for i in range(3))
    ratio = (c - b) / (b - a) if b != a else 0.0
    return float(np.interp(ratio, (second - third) / (first - second), third / (second - third)))


def _extrapolated(last: list[State], main: str) -> State:
    factor = _remainder(*(each[main] for each in last))
    return {name: last[2][name] + factor * (last[2][name] - last[1][name]) for name in _LIMITS if name in last[2]}


def limit(grids: Iterable[RSBSolution], main: str, tolerance: float) -> RSBSolution:
    """The finest grid that is needed, with the values of the limit; or the one that no further step improves."""
    seen: list[RSBSolution] = []
    best = None
    try:
        for found in islice(grids, FINEST + 1):
            if found.collapsed:
                return found._replace(collapsed=FULL)
            seen.append(found)
            if len(seen) < 2:
                continue
            values = [each.solution.values for each in seen[-4:]]
            fine, settled = _extrapolated(values[-3:], main) if len(seen) > 2 else values[-1], len(seen) >= _SETTLED
            rough = _extrapolated(values[:3], main) if settled else values[-2]
            # The extrapolation errs as k⁻⁶ or so, and its changes add up to about k/6 of the last.
            error = abs(fine[main] - rough[main]) * (1 + found.steps / 4) + 10 * found.solution.error
            if best is None or error < best.solution.error or len(seen) <= _SETTLED:
                solution = found.solution._replace(values=values[-1] | fine | {"continuous": 1.0}, error=error)
                best = RSBSolution(solution, FULL)
            if settled and error < tolerance:
                break
    except SearchFailed as failure:  # a finer grid was not found, so the error stays as it is
        if best is None or failure.outcome.reason != "rsb-step":
            raise
    if best is None:
        raise SearchFailed("rsb-step", "too few steps of breaking were found to extrapolate from")
    return best
