"""Columns that any ensemble can add to a row, from the solution behind it."""

from replica.models.model import Model
from replica.numerics.solve.outcomes import Solution
from replica.theory.actions.rsb import MAX_STEPS, RSBSolution
from replica.theory.observables.averages import Saddle
from replica.theory.status import Row

Proof = RSBSolution | Solution


def solution_of(proof: Proof) -> Solution:
    return proof.solution if isinstance(proof, RSBSolution) else proof


def with_training_errors(row: Row, proof: Proof) -> Row:
    """With the share of the patterns that violate the constraint, for all that can: after any `energy`."""
    solution, found = solution_of(proof), {}
    model, reference = solution.map.model, getattr(solution.map, "reference", None)
    if "energy" in row and model.loss.is_step and row.get("alpha"):
        found["training_error"] = row["energy"] / row["alpha"]
    elif "energy" in row:
        found["training_error"] = Saddle(solution, 1).over_patterns(Model.counting)
    if "reference_beta" in row and reference and not reference.hard:
        found["reference_training_error"] = Saddle(solution, 1).over_patterns(Model.counting, centre=True)
    cells = list(row.items())
    place = list(row).index("energy") + 1 if "energy" in row else len(cells)
    return dict([*cells[:place], *found.items(), *cells[place:]])


def conjugates(proof: Proof) -> Row:
    """A frozen state has none: they are infinite. Nor has full breaking, whose conjugate is a function."""
    _, values, _, action = solution_of(proof)
    if "frozen" in values or (isinstance(proof, RSBSolution) and proof.collapsed > MAX_STEPS):
        return {}
    return action.conjugates(values, proof.collapsed) if isinstance(proof, RSBSolution) else action.conjugates(values)
