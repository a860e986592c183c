"""The only place that turns the outcome of a search into a row with a status, a reason and a note."""

from typing import Any, NamedTuple

from replica.numerics.solve.outcomes import Ended, NotConverged

Row = dict[str, Any]

OK, SATURATED, UNPHYSICAL, NO_SOLUTION, FAILED = "ok", "saturated", "unphysical", "no-solution", "failed"
PROOF = "proof"  # the key under which a row carries its solution, until the row is in a table
_USELESS = 1e-3  # an error that leaves hardly a digit


class Remark(NamedTuple):
    reason: str
    words: str


class Result(NamedTuple):
    """The values at a point, and all that bears on their status."""

    columns: Row
    error: float
    faults: tuple[Remark, ...] = ()  # the physical checks that fail. The replicons among the columns are checked too
    remarks: tuple[Remark, ...] = ()
    limit: Remark | None = None  # the bound or the plateau, if the values are theirs, and `error` away from the truth
    broken: bool = False  # once the symmetry is, further steps change little, so an unstable outer level is only noted
    slack: float = 0.0  # how negative a replicon may be, if that is more than the error allows
    proof: Any = None  # the solution, for `verify`

    def noting(self, reason: str, words: str) -> Result:
        return self._replace(remarks=(*self.remarks, Remark(reason, words))) if words else self


Outcome = Result | Ended | NotConverged
NEGATIVE_ENTROPY = Remark("negative-entropy", "negative entropy")


def row(outcome: Outcome, tolerance: float, enough: float) -> Row:
    """`enough` is the tolerance, or the default one if that is larger."""
    if not isinstance(outcome, Result):
        status = NO_SOLUTION if isinstance(outcome, Ended) else FAILED
        return {"status": status, "reason": outcome.reason, "note": outcome.note}
    columns, error, limit = outcome.columns, outcome.error, outcome.limit
    useless = max(_USELESS, 10 * tolerance) * max(1.0, columns.get("alpha", 1.0))  # a threshold may be 1e7
    if not error <= (enough if limit else useless):
        return row(NotConverged("inexact", f"the error is {error:.2g}"), tolerance, enough)
    faults, remarks = list(outcome.faults), [*filter(None, [limit]), *outcome.remarks]
    slack = max(outcome.slack, 10 * error, 10 * tolerance)
    unstable = next((name for name, value in columns.items() if name.startswith("replicon") and value < -slack), None)
    if unstable and (unstable == "replicon" or not outcome.broken):
        faults.append(Remark("unstable", f"{unstable} < 0: the ansatz is unstable"))
    elif unstable:
        remarks.append(Remark("more-steps", f"{unstable} < 0: one more step of symmetry breaking corrects this value"))
    if error > tolerance:
        remarks.insert(bool(limit), Remark("inexact", "the error is above the tolerance"))
    said = faults + remarks
    return columns | {
        "error": error,
        "status": UNPHYSICAL if faults else SATURATED if limit else OK,
        "reason": said[0].reason if said else "",
        "note": "; ".join(each.words for each in said),
        PROOF: outcome.proof,
    }
