"""What the thresholds that are a least α share: each minimum of a scan is polished, and the lowest gives the row."""

import math
from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import NamedTuple

from replica.numerics.solve.minima import descend
from replica.numerics.solve.outcomes import Ended, NotConverged, SearchFailed, Solution, State
from replica.numerics.solve.solver import Method
from replica.theory.actions.parisi import at_held_v
from replica.theory.actions.rsb import RSBSolution, add_rsb_step, lower_alpha
from replica.theory.ensembles.clusters import Clusters, at_zero_entropy, load
from replica.theory.ensembles.equilibrium import ENDLESS
from replica.theory.ensembles.polarisation import polarised
from replica.theory.ensembles.survey import Survey
from replica.theory.status import Outcome, Remark, Result

CONDENSED = Ended("condensed", "there is no least alpha: many replicas condense on the likeliest value of the prior")
_ROUGHNESS = 1e-4  # the share of α by which a point of a scan may be off
_EXTRAPOLATED = Remark("extrapolated", "the exponent is too large to solve for, so it and alpha are extrapolated")
_AT_EDGE = Remark("zeros", "at the distance where the solutions around weights that are all 0 cease to dominate")


def lost_minimum() -> SearchFailed:
    return SearchFailed("not-converged", "a minimum that may be the lowest was lost")


class Minimum(NamedTuple):
    deepest: RSBSolution
    y: float = math.nan
    remark: Remark | None = None
    edge: int = 0  # at a corner, the way in V beyond which another state dominates

    @property
    def solution(self) -> Solution:
        return self.deepest.solution

    @property
    def alpha(self) -> float:
        return load(self.solution.values)

    @property
    def V(self) -> float:
        """0 where the replicas coincide, and so have no level."""
        return self.solution.state["V"] if self.deepest.action.depth else 0.0


def in_valley(clusters: Clusters, state: State, method: Method, y: float = math.nan) -> Minimum | None:
    """The minimum downhill from a state: at the bottom, unless the solutions around zeros take over on the way."""
    if (bottom := clusters.bottom(state, method)) is None:
        return None
    other = polarised(clusters.system(bottom.state), bottom, method)
    if other is not bottom and (bottom := other and clusters.bottom(other.state, method)) is None:
        return None
    if not clusters.hidden(bottom.values):
        return Minimum(RSBSolution(bottom), y, _EXTRAPOLATED if bottom.state["cap"] < math.inf else None)
    way = 1 if bottom.state["V"] > state["V"] else -1
    return at_edge(clusters, state, way, method, y) if clusters.pulled else None


def polished(clusters: Clusters, valleys: Iterable[State], y: float = math.nan) -> list[Minimum]:
    minima: list[Minimum] = []
    for valley in sorted(valleys, key=load):
        if found := in_valley(clusters, valley, clusters.equilibrium.method, y):
            minima.append(found)
        elif not minima:
            raise lost_minimum()
    return minima


def at_edge(clusters: Clusters, state: State, way: int, method: Method, y: float = math.nan) -> Minimum | None:
    """The minimum next to where the solutions around zeros take over as V goes this way. Mostly it is that corner."""
    if (found := clusters.edge(state, way, method)) is None:
        return None
    bottom = clusters.bottom(found.state, method) if found.values["rise"] > 0 else None
    if bottom and not clusters.hidden(bottom.values):
        return Minimum(RSBSolution(bottom), y)
    return Minimum(RSBSolution(found), y, _AT_EDGE, way)


def at_edges(survey: Survey, y: float = math.nan) -> list[Minimum]:
    method = survey.clusters.equilibrium.method
    found = [
        at_edge(survey.clusters, last, 1 if hidden["V"] > last["V"] else -1, method, y) for last, hidden in survey.edges
    ]
    if not all(found):
        raise lost_minimum()
    return [*filter(None, found)]


def deepened(minimum: Minimum, steps: int, method: Method) -> Minimum:
    """With further steps of breaking, each of which moves the minimum."""
    deepest = minimum.deepest
    pose = at_zero_entropy if deepest.action.coupling == "pull" else at_held_v
    for _ in range(steps):
        if not (deepest := add_rsb_step(deepest, method, pose, lower_alpha)).collapsed:
            state = deepest.solution.state
            if minimum.edge or (found := descend(pose(deepest.action, state), state, ["V"], method)) is None:
                raise lost_minimum()
            deepest = RSBSolution(found)
    return minimum._replace(deepest=deepest)


def _distinct(minima: list[Minimum]) -> list[Minimum]:
    """The lowest first, and each valley once."""
    kept: list[Minimum] = []
    for each in sorted(minima, key=attrgetter("alpha")):
        if not any(math.isclose(each.V, other.V, rel_tol=0.3) for other in kept):
            kept.append(each)
    return kept


def least(
    found: list[Minimum],
    scanned: list[Survey],
    describe: Callable[[Minimum], Result],
    place: Callable[[Minimum], str],
    subject: str,
) -> Outcome:
    """The lowest minimum, if what has been `scanned` leaves no room for a lower α."""
    minima = _distinct(found)
    lowest = (1 - _ROUGHNESS) * minima[0].alpha if minima else math.inf
    if (lost := min((each.lost for each in scanned), default=math.inf)) < lowest:
        return NotConverged("lost", f"the scan over distances was lost at alpha = {lost:.6g}")
    floor = min(filter(None, (each.floor for each in scanned)), key=load, default=None)
    if floor and load(floor) < lowest:
        end = f"{load(floor):.6g}, with V = {floor['V']:.3g} and m1 = {floor['m1']:.3g}"
        return Ended(ENDLESS, f"the {subject} have no least alpha: it still falls at the end of the scan, at {end}")
    if not minima:
        return Ended("none", f"at no distance has the dominant state {subject}, as far as its branch goes")
    others = ", ".join(f"alpha = {each.alpha:.6g} at {place(each)}" for each in minima[1:])
    result = describe(minima[0]).noting(*minima[0].remark or ("", ""))
    return result.noting("lowest", others and f"the lowest of {len(minima)} minima; also {others}")
