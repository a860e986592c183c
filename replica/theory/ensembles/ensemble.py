"""The one driver, which every ensemble inherits: from a start, along a branch, by other routes, to a row."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial, wraps
from typing import Any, Self

from replica.models.model import Model
from replica.numerics.solve.budget import budget
from replica.numerics.solve.continuation import Branch, Path
from replica.numerics.solve.outcomes import NO_START, SearchFailed, Solution
from replica.numerics.solve.routes import Route, best
from replica.numerics.solve.solver import Method
from replica.numerics.solve.tracing import Event
from replica.theory import status
from replica.theory.status import Outcome, Row

BUDGET = 400_000  # evaluations of the simplest map for one point, at an effort of 1
_ORDINARY = 11  # values in an alphabet. A larger one has a larger budget
ROUTE_RETREAT = 0.3  # how far a route may fold back

Found = Solution | Outcome


def once[Member: Callable[..., Any]](member: Member) -> Member:
    """Let each instance compute a method once for each set of arguments."""

    @wraps(member)
    def remembering(self: Any, *arguments: Any) -> Any:
        known = vars(self).setdefault(f"_{member.__name__}_results", {})
        if arguments not in known:
            known[arguments] = member(self, *arguments)
        return known[arguments]

    return remembering  # type: ignore[return-value]


def answer(search: Callable[[], Outcome], model: Model, method: Method) -> Row:
    """The row of one search, within its budget."""
    try:
        with budget(BUDGET * method.effort * max(model.prior.size / _ORDINARY, 1) ** 2):
            outcome = search()
    except SearchFailed as failure:
        outcome = failure.outcome
    return status.row(outcome, method.tolerance, method.enough)


class Ensemble(ABC):
    """A curve of saddle points against one parameter.

    A subclass gives the `path` that a point lies on, with the events that end it, and the `result` of a solution.
    One that has to choose among several curves gives `direct` instead of `path`. If it lists `routes`, it is a
    dataclass that has their parameters as fields.
    """

    model: Model
    method: Method
    routes: tuple[Route, ...] = ()

    def path(self, value: float) -> Path | None:
        """The curve that leads to this value, if a start is found."""
        return None

    @abstractmethod
    def result(self, solution: Solution) -> Outcome:
        """The columns of a solution, and the checks that it fails."""

    def rows(self, values: Iterable[float]) -> Iterator[Row]:
        return (answer(partial(self.point, value), self.model, self.method) for value in values)

    def point(self, value: float) -> Outcome:
        found = self.solve(value)
        return self.result(found) if isinstance(found, Solution) else found

    def solve(self, value: float) -> Found:
        return best(self.attempts(value), self.method.enough)

    def attempts(self, value: float) -> Iterator[tuple[str, Found | None]]:
        yield "along the curve", self.direct(value)
        for route in self.routes:
            for easier in self._starts(route):
                if found := self.continued(
                    self.variant(route.parameter, easier).direct(value), route.parameter, easier
                ):
                    yield route.why, found
                    break

    @once
    def _starts(self, route: Route) -> list[float]:
        return list(route.easier(self))

    def direct(self, value: float) -> Found:
        path = self.path(value)
        return path.towards(value).outcome(value, self.method) if path else NO_START

    @once
    def variant(self, parameter: str, value: float) -> Self:
        """The same ensemble, at another value of one of its parameters."""
        return replace(self, **{parameter: value})  # type: ignore[type-var]

    def continued(self, start: Found, parameter: str, origin: float) -> Found | None:
        """From what a `variant` has found at the `origin`, to this ensemble's own value of the parameter."""
        if not isinstance(start, Solution):
            return None
        return self.route_branch(start, parameter, []).outcome(getattr(self, parameter), self.method)

    def route_branch(self, start: Solution, parameter: str, events: list[Event]) -> Branch:
        way = 1 if getattr(self, parameter) > start.state[parameter] else -1
        system = start.map.system(start.state, parameter)
        return Branch(
            system, start.state, way, events, through_folds=True, leap=True, coasts=True, retreat=ROUTE_RETREAT
        )
