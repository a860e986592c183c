"""The work that the search for one point may do. It is counted, not timed, so no result depends on the machine.

The unit is one evaluation of the simplest map. A costlier one counts for more, by its number of quadrature nodes.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from replica.numerics.solve.outcomes import SearchFailed

_TERMS = 15_000  # of a vectorised sum, that cost as much as the unit
LAYING = 30  # such terms that it costs to lay out one node
SAMPLING = 4  # points of a potential that it costs to sample one, with its distance from a singularity

_account: ContextVar[list[float]] = ContextVar("terms spent, and their limit")
_UNLIMITED = [0.0, math.inf]


@contextmanager
def budget(evaluations: float) -> Iterator[None]:
    token = _account.set([0.0, evaluations * _TERMS])
    try:
        yield
    finally:
        _account.reset(token)


def spend(terms: float = _TERMS) -> float:
    """By default, the unit. Returns the units spent so far."""
    account = _account.get(_UNLIMITED)
    account[0] += terms
    if account[0] > account[1]:
        raise SearchFailed("budget", "the search used up its budget; a larger effort may find the point")
    return account[0] / _TERMS
