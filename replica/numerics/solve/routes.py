"""Trying one way to a solution after another. Each attempt is logged at DEBUG."""

import logging
import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Protocol

from replica.numerics.solve.outcomes import Ended, NotConverged

_log = logging.getLogger("replica")


class _Outcome(Protocol):
    @property
    def error(self) -> float: ...


class Route(NamedTuple):
    """Solve where it is easier, and then continue in this parameter."""

    parameter: str
    easier: Callable[[Any], Iterable[float]]  # from the problem, the values of the parameter to start from
    why: str


def first[Found](what: str, attempts: Iterable[Found | None]) -> Found | None:
    """The result of the first attempt that has one."""
    for count, found in enumerate(attempts, 1):
        _log.debug("%s, attempt %d: %s", what, count, "found" if found else "nothing")
        if found:
            return found
    return None


def best[Outcome: _Outcome](attempts: Iterable[tuple[str, Outcome | None]], tolerance: float) -> Outcome | NotConverged:
    """The first outcome if it is within the tolerance, or else the better of it and the next that has values.

    An end stands unless values came before it.
    """
    closest: Outcome | None = None
    for count, (way, found) in enumerate(attempts):
        _log.debug("%s: %s, error %s", way, type(found).__name__, found and found.error)
        if found is None:
            continue
        if isinstance(found, Ended) and (closest is None or isinstance(closest, NotConverged)):
            return found
        if closest is None or found.error < closest.error:
            closest = found
        if closest.error <= tolerance or (count and found.error < math.inf):
            break
    return NotConverged() if closest is None else closest
