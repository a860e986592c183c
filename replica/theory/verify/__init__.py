"""A second opinion on a solution, from the plain form of its equations, sharing no arithmetic with the solver."""

import math
from collections.abc import Callable

import numpy as np

from replica.models.perceptron import Part
from replica.numerics.solve.outcomes import Solution
from replica.theory.actions.franz_parisi import FranzParisiAction
from replica.theory.actions.parisi import GroundAction
from replica.theory.actions.rsb import RSBSolution
from replica.theory.ensembles.spherical_reference import AroundCentre
from replica.theory.status import Row
from replica.theory.thresholds.groups import TwoPulls
from replica.theory.verify.franz_parisi import reference_discrepancies, stochastic_discrepancies
from replica.theory.verify.levels import OutOfReach, mp
from replica.theory.verify.parisi import Evaluation, Numbers, evaluate, saddle_point

_FOLDS = ("spinodal", "dense")  # α has an extremum along a curve of solutions, as it has for a pulled overlap gap


def confirmed_digits(proof: RSBSolution | Solution, row: Row | None = None) -> int | None:
    """The decimal places to which the results and all the equations hold, but no more than the error claims.

    `row` names the threshold, if this is one. None for a user's own part, and where it would take minutes.
    """
    solution, row = proof.solution if isinstance(proof, RSBSolution) else proof, row or {}
    action, model = solution.map, solution.map.model.perceptron
    models = [model, getattr(action, "reference", action.model).perceptron]
    own = any(
        each.constraint not in ("half-space", "symmetric") or each.loss not in (None, "errors") for each in models
    )
    own |= any(isinstance(each, Part) for each in (model.weights, model.teacher, model.teacher_weights))
    extrapolated = "threshold" in row and solution.state.get("cap", math.inf) < math.inf
    if (
        own
        or isinstance(action, GroundAction)
        or "continuous" in solution.values
        or extrapolated
        or isinstance(action, TwoPulls | AroundCentre)
        or (isinstance(action, FranzParisiAction) and model.spherical)
    ):
        return None
    try:
        if isinstance(proof, RSBSolution):
            found = discrepancies(proof, row)
        else:
            found = (reference_discrepancies if isinstance(action, FranzParisiAction) else stochastic_discrepancies)(
                proof
            )
    except OutOfReach:
        return None
    misses = [solution.error, *found.values()]
    return max(math.floor(-math.log10(max(misses))), 0) if math.isfinite(sum(misses)) else 0


def discrepancies(proof: RSBSolution, row: Row) -> dict[str, float]:
    """By how much each result is off, and the equation of each unknown."""
    action, threshold, x = proof.action, row.get("threshold"), saddle_point(proof)

    def conditions(found: Evaluation) -> Numbers:
        """The residuals, with the threshold's own."""
        results, residuals = found
        if threshold == "dense":
            own = {name: results[name] for name in action.exponents}
            return residuals | own | ({"m1": results["member_entropy"]} if row.get("reference") == "solution" else {})
        vanishing = {"capacity": "entropy", "instability": "replicon", "overlap-gap": "entropy"}.get(str(threshold))
        return residuals | ({"alpha": results[vanishing]} if vanishing and not action.jammed else {})

    found = evaluate(action, x)
    residuals = conditions(found)
    misses = {name: float(abs(residual)) for name, residual in residuals.items()}
    names = ["replicon"] if action.jammed else ["replicon", "energy", action.main]
    finite = (name for name in names + ["phi"] * action.coupled_level if math.isfinite(proof.solution.values[name]))
    for name in finite:
        misses[name] = float(abs(found.results[name] - proof.solution.values[name]) / max(abs(found.results[name]), 1))
    if threshold in _FOLDS or (threshold and action.coupling == "pull"):
        misses["alpha"] = _from_extremum(lambda point: conditions(evaluate(action, point)), x, residuals)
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
