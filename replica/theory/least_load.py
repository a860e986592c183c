"""What the thresholds that are a least α share: each minimum of a scan is polished, and the lowest gives the row."""

import math
from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import NamedTuple

from replica.numerics.minima import descend
from replica.numerics.solver import Method
from replica.numerics.system import State
from replica.theory.breaking import Broken, deepen
from replica.theory.clusters import Clusters, at_held_v, at_zero_entropy, load
from replica.theory.rows import FAILED, Row, failed, no_solution, noted
from replica.theory.survey import Survey
from replica.theory.thresholds import lower

_ROUGHNESS = 1e-4  # the share of α by which a point of a scan may be off
_EXTRAPOLATED = "the exponent is too large to solve for, so it and alpha are extrapolated"


class Minimum(NamedTuple):
    broken: Broken
    y: float = math.nan
    note: str = ""

    @property
    def alpha(self) -> float:
        return load(self.broken.solution.values)

    @property
    def V(self) -> float:
        """0 where the replicas coincide, and so have no level."""
        return self.broken.solution.state["V"] if self.broken.hierarchy.depth else 0.0


class NoLeast(Exception):
    """A minimum that may be the lowest was lost, or there is none. Its argument is the row that says so."""


def polished(clusters: Clusters, valleys: Iterable[State], y: float = math.nan) -> list[Minimum]:
    minima: list[Minimum] = []
    for valley in sorted(valleys, key=load):
        if solution := clusters.bottom(valley, clusters.equilibrium.method):
            note = _EXTRAPOLATED * (solution.state["cap"] < math.inf)
            minima.append(Minimum(Broken(clusters.hierarchy, solution), y, note))
        elif not minima:
            raise NoLeast(failed())
    return minima


def deepened(minimum: Minimum, steps: int, method: Method) -> Minimum:
    """With further steps of breaking, each of which moves the minimum."""
    broken = minimum.broken
    pose = at_zero_entropy if broken.hierarchy.coupling == "pull" else at_held_v
    for _ in range(steps):
        if not (broken := deepen(broken, method, pose, lower)).collapsed:
            state = broken.solution.state
            if (found := descend(pose(broken.hierarchy, state), state, ["V"], method)) is None:
                raise NoLeast(failed())
            broken = Broken(broken.hierarchy, found)
    return minimum._replace(broken=broken)


def _distinct(minima: list[Minimum]) -> list[Minimum]:
    """The lowest first, and each valley once."""
    kept: list[Minimum] = []
    for each in sorted(minima, key=attrgetter("alpha")):
        if not any(math.isclose(each.V, other.V, rel_tol=0.3) for other in kept):
            kept.append(each)
    return kept


def least_row(
    search: Callable[[], list[Minimum]],
    scanned: list[Survey],
    describe: Callable[[Minimum], Row],
    place: Callable[[Minimum], str],
    subject: str,
) -> Row:
    """The row of the lowest minimum, if what the `search` has `scanned` leaves no room for a lower α."""
    try:
        minima = _distinct(search())
    except NoLeast as reason:
        return reason.args[0]
    least = (1 - _ROUGHNESS) * minima[0].alpha if minima else math.inf
    if (lost := min((each.lost for each in scanned), default=math.inf)) < least:
        return failed(f"the scan over distances was lost at alpha = {lost:.6g}")
    floor = min(filter(None, (each.floor for each in scanned)), key=load, default=None)
    if floor and load(floor) < least:
        end = f"{load(floor):.6g}, with V = {floor['V']:.3g} and m1 = {floor['m1']:.3g}"
        return no_solution(f"the {subject} have no least alpha: it still falls at the end of the scan, at {end}")
    if not minima:
        return no_solution(f"at no distance has the dominant state {subject}, as far as its branch goes")
    if (found := describe(minima[0]))["status"] == FAILED:
        return found
    others = ", ".join(f"alpha = {each.alpha:.6g} at {place(each)}" for each in minima[1:])
    return noted(found, minima[0].note, others and f"the lowest of {len(minima)} minima; also {others}")
