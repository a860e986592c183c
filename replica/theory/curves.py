"""The ensembles, set up from checked parameters. These functions can be sent to other processes."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from replica.models.model import Model
from replica.models.perceptron import Perceptron
from replica.numerics.solve.solver import Method
from replica.theory.ensembles.coupled import Coupled
from replica.theory.ensembles.ensemble import answer
from replica.theory.ensembles.equilibrium import Equilibrium
from replica.theory.ensembles.free_reference import FreeReference
from replica.theory.ensembles.freezing import Freezing
from replica.theory.ensembles.profile import Profile
from replica.theory.ensembles.solution_reference import SolutionReference
from replica.theory.ensembles.spherical_reference import SphericalReference
from replica.theory.ensembles.stochastic import Stochastic, swept
from replica.theory.status import PROOF, Outcome, Row
from replica.theory.thresholds import crossings
from replica.theory.thresholds.dense import dense
from replica.theory.thresholds.overlap_gap import OverlapGap
from replica.theory.thresholds.transition import transition


def _equilibrium(
    perceptron: Perceptron, method: Method, beta: float | None, rsb: int = 0, symmetric: bool = True
) -> Equilibrium:
    model = Model(perceptron, beta is not None, symmetric)
    return (Freezing if rsb and model.prior.countable else Equilibrium)(
        model, method, rsb, beta=1.0 if beta is None else beta
    )


def entropy(model: Perceptron, method: Method, rsb: int, loads: Sequence[float], beta: float | None) -> Iterator[Row]:
    return _equilibrium(model, method, beta, rsb).rows(loads)


def stochastic(model: Perceptron, method: Method, point: Row, along: str, values: Sequence[float]) -> Iterator[Row]:
    if along != "alpha":
        return swept(model, method, point, along, values)
    return Stochastic(model, method, point["beta"], point["norm"]).rows(values)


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
    own, source = reference_margin in (None, model.margin), None
    equilibrium = _equilibrium(model, method, beta, symmetric=own)
    if not own and reference_margin != "max":
        source = Equilibrium(equilibrium.model.at_margin(reference_margin), method, beta=equilibrium.parameters["beta"])
    return SolutionReference(equilibrium, alpha, y, source=source, widest=reference_margin == "max")


def around_clipped(model: Perceptron, method: Method, beta: float, norm: float, alpha: float) -> Profile:
    return SolutionReference(
        _equilibrium(model, method, None), alpha, 0.0, source=Stochastic(model, method, beta, norm)
    )


def _threshold(
    equilibrium: Equilibrium, name: str, rsb: int, reference: str, y: float | None, groups: float | None
) -> Row:
    searches: dict[str, Callable[[], Outcome]] = {
        "capacity": partial(crossings.capacity, equilibrium, rsb),
        "instability": partial(crossings.instability, equilibrium),
        "spinodal": partial(crossings.spinodal, equilibrium),
        "transition": partial(transition, equilibrium),
        "dense": partial(dense, equilibrium, reference, rsb),
        "overlap-gap": partial(OverlapGap(equilibrium, groups or 1, rsb).outcome, y),
    }
    return answer(searches[name], equilibrium.model, equilibrium.method)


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
        yield {
            key: value
            for key, value in found.items()
            if key in ("alpha", "y", "error", "status", "reason", "note", PROOF)
        }
