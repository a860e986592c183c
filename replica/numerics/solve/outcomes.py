"""What a search comes to: a solution, an end that was located short of the point, or a failure with its cause."""

import math
from typing import Any, NamedTuple

State = dict[str, float]


class Solution(NamedTuple):
    state: State  # the unknowns and parameters
    values: State  # what the map makes of them
    error: float  # of the main result
    map: Any


class Ended(NamedTuple):
    """There is no solution: the branch ends at an event short of the point, or there is an analytic reason."""

    reason: str
    note: str
    error: float = math.inf


class NotConverged(NamedTuple):
    """The search gave up. This says nothing about whether there is a solution."""

    reason: str = "not-converged"
    note: str = "the iteration did not converge"
    error: float = math.inf


NO_START = NotConverged("no-start", "no start was found")


class SearchFailed(Exception):
    """Abandons the whole search for a point, from however deep inside it. Its row is then `failed`."""

    def __init__(self, reason: str, note: str) -> None:
        super().__init__(reason, note)
        self.outcome = NotConverged(reason, note)


class OutOfDomain(SearchFailed):
    """A map is not defined at a state. This is the only exception that a solver catches, to try a shorter step."""

    def __init__(self) -> None:
        super().__init__("domain", "the search left the domain of the equations")


def positive(x: float) -> float:
    """For the argument of a logarithm or a root, or for a denominator."""
    if not x > 0:
        raise OutOfDomain
    return x


def finite(x: float) -> float:
    if not math.isfinite(x):
        raise OutOfDomain
    return x
