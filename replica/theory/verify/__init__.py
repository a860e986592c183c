"""A second opinion on a solution, in mpmath, from code that shares no arithmetic with the solver."""

import math
from collections.abc import Callable

import numpy as np

from replica.theory.breaking import Broken
from replica.theory.groups import TwoPulls
from replica.theory.rows import Row
from replica.theory.verify.action import Evaluation, Numbers, evaluate, saddle_point
from replica.theory.verify.levels import OutOfReach, mp

_FOLDS = ("spinodal", "dense")  # α has an extremum along a curve of solutions, as it has for a pulled overlap gap


def confirmed_digits(proof: Broken, row: Row | None = None) -> int | None:
    """The decimal places to which the results and all the equations hold, but no more than the error claims.

    `row` names the threshold, if this is one. None for a user's own constraint, and where the check would take minutes.
    """
    state = proof.solution.state
    if not isinstance(proof.hierarchy.sides.model.constraint, str) or isinstance(proof.hierarchy, TwoPulls):
        return None
    if row and "threshold" in row and state.get("cap", math.inf) < math.inf:  # extrapolated
        return None
    try:
        misses = [proof.solution.error, *discrepancies(proof, row or {}).values()]
    except OutOfReach:
        return None
    return max(math.floor(-math.log10(max(misses))), 0) if math.isfinite(sum(misses)) else 0


def discrepancies(proof: Broken, row: Row) -> dict[str, float]:
    """By how much each result is off, and the equation of each unknown."""
    hierarchy, threshold, x = proof.hierarchy, row.get("threshold"), saddle_point(proof)

    def conditions(found: Evaluation) -> Numbers:
        """The residuals, with the threshold's own."""
        results, residuals = found
        if threshold == "dense":
            own = {name: results[name] for name in hierarchy.exponents}
            return residuals | own | ({"m1": results["member_entropy"]} if row.get("reference") == "solution" else {})
        vanishing = {"capacity": "entropy", "instability": "replicon", "overlap-gap": "entropy"}.get(str(threshold))
        return residuals | ({"alpha": results[vanishing]} if vanishing and not hierarchy.jammed else {})

    found = evaluate(hierarchy, x)
    residuals = conditions(found)
    misses = {name: float(abs(residual)) for name, residual in residuals.items()}
    names = ["replicon"] if hierarchy.jammed else ["replicon", "energy", hierarchy.main]
    for name in names + ["phi"] * hierarchy.coupled_level:
        misses[name] = float(abs(found.results[name] - proof.solution.values[name]) / max(abs(found.results[name]), 1))
    if threshold in _FOLDS or (threshold and hierarchy.coupling == "pull"):
        misses["alpha"] = _from_extremum(lambda point: conditions(evaluate(hierarchy, point)), x, residuals)
    return misses


def _from_extremum(equations: Callable[[Numbers], Numbers], x: Numbers, residuals: Numbers) -> float:
    """How far α lies from its extremum over V, on a parabola through the solutions nearby."""
    # An overlap that symmetry holds at zero is no unknown.
    names = [name for name in residuals if name in ("bias", "field") or abs(x[name]) > 1e-12]
    unknowns = ["alpha", *("pull" if name == "alpha" else name for name in names if name != "V"), "V"]
    units = [mp.one if name in ("bias", "field", "pull") else x[name] for name in unknowns]

    def change(shift: np.ndarray) -> np.ndarray:
        moved = equations(x | {n: x[n] + unit * float(s) for n, unit, s in zip(unknowns, units, shift, strict=True)})
        return np.array([moved[name] - residuals[name] for name in names], float)

    small, large = 1e-7, 1e-3
    jacobian = np.array([change(shift) / small for shift in small * np.eye(len(unknowns))]).T
    inverse = np.linalg.inv(jacobian[:, :-1])
    tangent = np.append(-inverse @ jacobian[:, -1], 1.0)
    offset = -inverse[0] @ np.array([residuals[name] for name in names], float)
    bend = -2 * inverse[0] @ change(large * tangent) / large**2
    return float(x["alpha"] * abs(offset - tangent[0] ** 2 / (2 * bend)))
