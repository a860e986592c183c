"""The ensembles, set up from checked parameters. These functions can be sent to other processes."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from replica.models.perceptron import Perceptron
from replica.numerics.solver import Method
from replica.theory import thresholds
from replica.theory.coupled import Coupled
from replica.theory.dense import dense
from replica.theory.equilibrium import Equilibrium
from replica.theory.free_reference import FreeReference
from replica.theory.overlap_gap import OverlapGap
from replica.theory.profile import Profile
from replica.theory.rows import PROOF, Row
from replica.theory.sides import Sides
from replica.theory.solution_reference import SolutionReference
from replica.theory.spherical_reference import SphericalReference
from replica.theory.stochastic import Stochastic, swept
from replica.theory.transition import transition


def _equilibrium(model: Perceptron, method: Method, beta: float | None, rsb: int = 0) -> Equilibrium:
    return Equilibrium(Sides(model, soft=beta is not None), method, rsb, beta=1.0 if beta is None else beta)


def entropy(model: Perceptron, method: Method, rsb: int, loads: Sequence[float], beta: float | None) -> Iterator[Row]:
    return map(_equilibrium(model, method, beta, rsb).point, loads)


def stochastic(model: Perceptron, method: Method, point: Row, along: str, values: Sequence[float]) -> Iterator[Row]:
    if along != "alpha":
        return swept(model, method, point, along, values)
    return map(Stochastic(model, method, point["beta"], point["norm"]).point, values)


def profile(build: Callable[[], Profile], distances: Sequence[float]) -> Iterator[Row]:
    return build().rows(distances)


def distances(make: Callable[..., Profile], model: Perceptron, point: Row) -> list[float]:
    return make(model, Method(), **point).distances()


def free_reference(model: Perceptron, method: Method, beta: float | None, alpha: float, y: Any, rsb: int) -> Profile:
    return (SphericalReference if model.spherical else FreeReference)(_equilibrium(model, method, beta), alpha, y, rsb)


def coupled(model: Perceptron, method: Method, beta: float | None, alpha: float, y: float, rsb: int) -> Profile:
    return Coupled(_equilibrium(model, method, beta), alpha, y, rsb)


def solution_reference(
    model: Perceptron, method: Method, beta: float | None, alpha: float, y: Any, reference_margin: Any
) -> Profile:
    equilibrium = _equilibrium(model, method, beta)
    return SolutionReference(equilibrium, alpha, y, equilibrium, reference_margin)


def around_clipped(model: Perceptron, method: Method, beta: float, norm: float, alpha: float) -> Profile:
    return SolutionReference(_equilibrium(model, method, None), alpha, 0.0, Stochastic(model, method, beta, norm))


def _threshold(
    equilibrium: Equilibrium, name: str, rsb: int, reference: str, y: float | None, groups: float | None
) -> Row:
    match name:
        case "capacity":
            return thresholds.capacity(equilibrium, rsb)
        case "transition":
            return transition(equilibrium)
        case "dense":
            return dense(equilibrium, reference, rsb)
        case "overlap-gap":
            return OverlapGap(equilibrium, groups or 1, rsb).row(y)
    return thresholds.instability(equilibrium) if name == "instability" else thresholds.spinodal(equilibrium)


def threshold(
    model: Perceptron,
    method: Method,
    rsb: int,
    _: Sequence[None],
    threshold: str,
    beta: float | None,
    reference: str = "free",
    y: float | None = None,
    groups: float | None = None,
) -> Iterator[Row]:
    yield _threshold(_equilibrium(model, method, beta), threshold, rsb, reference, y, groups)


def lines(
    model: Perceptron, method: Method, beta: float | None, y: float | None, names: Sequence[str]
) -> Iterator[Row]:
    """The thresholds of one point of a phase diagram, which share their RS branch."""
    equilibrium = _equilibrium(model, method, beta)
    for name in names:
        found = _threshold(equilibrium, name, int(name == "dense"), "free", y, None)
        yield {key: value for key, value in found.items() if key in ("alpha", "y", "error", "status", "note", PROOF)}
