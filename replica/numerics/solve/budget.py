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

_left: ContextVar[list[float]] = ContextVar("terms left")
_UNLIMITED = [math.inf]


@contextmanager
def budget(evaluations: float) -> Iterator[None]:
    token = _left.set([evaluations * _TERMS])
    try:
        yield
    finally:
        _left.reset(token)


def spend(terms: float = _TERMS) -> None:
    """By default, the unit."""
    left = _left.get(_UNLIMITED)
    left[0] -= terms
    if left[0] < 0:
        raise SearchFailed("budget", "the search used up its budget; a larger effort may find the point")
