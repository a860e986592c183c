"""One row of a theory table, and the statuses."""

from collections.abc import Mapping
from typing import Any

Row = dict[str, Any]

PROOF = "proof"  # the key under which a row carries its solution, until the row is in a table
OK, SATURATED, UNPHYSICAL, NO_SOLUTION, FAILED = "ok", "saturated", "unphysical", "no-solution", "failed"


def row(values: Row, error: float, status: str, note: str = "") -> Row:
    return values | {"error": error, "status": status, "note": note}


def noted(found: Row, *notes: str) -> Row:
    """The row with these notes too."""
    return found | {"note": "; ".join(filter(None, [found["note"], *notes]))}


def no_solution(why: str) -> Row:
    return {"status": NO_SOLUTION, "note": why}


NO_START = "no start was found"


def failed(why: str = "the iteration did not converge") -> Row:
    return {"status": FAILED, "note": why}


def judged(
    values: Row,
    error: float,
    tolerance: float,
    faults: Mapping[str, bool],
    note: str = "",
    broken: bool = False,
    slack: float = 0.0,
) -> Row:
    """The row of a converged solution, with the status that its replicons and any other `faults` give it.

    Once the symmetry is `broken`, further steps change little, so an unstable outer level is only noted.
    A replicon counts as negative only beyond the `slack`, and beyond ten times the error and the tolerance.
    """
    if not error < max(1e-3, 10 * tolerance) * max(1.0, values.get("alpha", 1.0)):  # a threshold may be 1e7
        return failed()
    slack = max(slack, 10 * error, 10 * tolerance)
    unstable = [name for name, value in values.items() if name.startswith("replicon") and value < -slack]
    found = [fault for fault, present in faults.items() if present]
    remarks = [note] if note else []
    if unstable and (unstable[0] == "replicon" or not broken):
        found.append(f"{unstable[0]} < 0: the ansatz is unstable")
    elif unstable:
        remarks.append(f"{unstable[0]} < 0: one more step of symmetry breaking corrects this value")
    if error > tolerance:
        remarks.append("rounding keeps the error above the tolerance")
    return row(values, error, UNPHYSICAL if found else OK, "; ".join(found + remarks))
