"""The ensembles, set up from checked parameters. These functions can be sent to other processes."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from replica.errors import InputError
from replica.models.model import Model
from replica.models.perceptron import Perceptron
from replica.models.zero_loss import at_zero_loss
from replica.numerics.solve.solver import Method
from replica.theory.ensembles.coupled import Coupled
from replica.theory.ensembles.ensemble import Ensemble, answer
from replica.theory.ensembles.equilibrium import Equilibrium
from replica.theory.ensembles.free_reference import FreeReference
from replica.theory.ensembles.freezing import Freezing
from replica.theory.ensembles.ground import FrozenGround, Ground
from replica.theory.ensembles.point_reference import AroundPoint
from replica.theory.ensembles.profile import Profile
from replica.theory.ensembles.solution_reference import SolutionReference
from replica.theory.ensembles.spherical_reference import SphericalReference
from replica.theory.ensembles.stochastic import Stochastic, swept
from replica.theory.status import PROOF, Outcome, Row
from replica.theory.thresholds import crossings
from replica.theory.thresholds.dense import dense
from replica.theory.thresholds.max_margin import max_margin
from replica.theory.thresholds.overlap_gap import OverlapGap
from replica.theory.thresholds.transition import transition


def equilibrium(
    perceptron: Perceptron, method: Method, beta: float | None, rsb: int = 0, symmetric: bool = True
) -> Equilibrium:
    model = Model(perceptron, beta is not None, symmetric)
    return (Freezing if rsb and model.prior.countable else Equilibrium)(
        model, method, rsb, beta=1.0 if beta is None else beta
    )


def states(perceptron: Perceptron, method: Method, beta: float | None, rsb: int) -> Ensemble:
    """The typical states at a β, or the ground states of a loss."""
    if beta != math.inf:
        return equilibrium(perceptron, method, beta, rsb)
    model, zeros = Model(perceptron, soft=True), at_zero_loss(perceptron)
    solutions = equilibrium(zeros, method, None, rsb) if zeros else None
    return (FrozenGround if model.prior.countable else Ground)(model, method, rsb, solutions)


def entropy(model: Perceptron, method: Method, rsb: int, loads: Sequence[float], beta: float | None) -> Iterator[Row]:
    return states(model, method, beta, rsb).rows(loads)


def stochastic(model: Perceptron, method: Method, point: Row, along: str, values: Sequence[float]) -> Iterator[Row]:
    if along != "alpha":
        return swept(model, method, point, along, values)
    return Stochastic(model, method, point["beta"], point["norm"]).rows(values)


def profile(build: Callable[[], Profile], distances: Sequence[float]) -> Iterator[Row]:
    return build().rows(distances)


def distances(make: Callable[..., Profile], model: Perceptron, point: Row) -> list[float]:
    return make(model, Method(), **point).distances()


def free_reference(model: Perceptron, method: Method, beta: float | None, alpha: float, y: Any, rsb: int) -> Profile:
    return (SphericalReference if model.spherical else FreeReference)(equilibrium(model, method, beta), alpha, y, rsb)


def coupled(model: Perceptron, method: Method, beta: float | None, alpha: float, y: float, rsb: int) -> Profile:
    return Coupled(equilibrium(model, method, beta), alpha, y, rsb)


def reference_model(model: Perceptron, beta: float | None, own: Row) -> tuple[Perceptron, float | None]:
    """The model and the β of a reference, from those of its solutions and its `own` keywords."""
    margin, loss = own["reference_margin"], own["reference_loss"]
    beta = beta if own["reference_beta"] is None else own["reference_beta"]
    if isinstance(loss, str):
        model = replace(
            model, constraint=model.constraint if isinstance(model.constraint, str) else "half-space", loss=loss
        )
    elif loss:
        model = replace(model, constraint=loss, loss=None)
    if beta == math.inf:
        if (zeros := at_zero_loss(model)) is None:
            raise InputError("reference_beta", "at inf the reference must have zero loss, and this loss is never 0")
        model, beta = zeros, None
    return replace(model, margin=margin) if isinstance(margin, float) else model, beta


def solution_reference(
    model: Perceptron, method: Method, beta: float | None, alpha: float, y: Any, **own: Any
) -> Profile:
    other, other_beta = reference_model(model, beta, own)
    alike = (other, other_beta) == (model, beta) and own["reference_margin"] != "max"
    source = None if alike else equilibrium(other, method, other_beta, symmetric=False)
    typical = equilibrium(model, method, beta, symmetric=alike)
    widest = own["reference_margin"] == "max"
    if widest and model.spherical:
        return AroundPoint(typical, alpha, y, source=source)
    return SolutionReference(typical, alpha, y, source=source, widest=widest)


def around_clipped(model: Perceptron, method: Method, beta: float, norm: float, alpha: float) -> Profile:
    return SolutionReference(equilibrium(model, method, None), alpha, 0.0, source=Stochastic(model, method, beta, norm))


def _threshold(typical: Equilibrium, name: str, rsb: int, reference: str, y: float | None, groups: float | None) -> Row:
    searches: dict[str, Callable[[], Outcome]] = {
        "capacity": partial(crossings.capacity, typical, rsb),
        "instability": partial(crossings.instability, typical),
        "spinodal": partial(crossings.spinodal, typical),
        "transition": partial(transition, typical),
        "dense": partial(max_margin, typical) if reference == "max-margin" else partial(dense, typical, reference, rsb),
        "overlap-gap": partial(OverlapGap(typical, groups or 1, rsb).outcome, y),
    }
    return answer(searches[name], typical.model, typical.method)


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
    yield _threshold(equilibrium(model, method, beta), threshold, rsb, reference, y, groups)


def lines(
    model: Perceptron, method: Method, beta: float | None, y: float | None, names: Sequence[str]
) -> Iterator[Row]:
    """The thresholds of one point of a phase diagram, which share their RS branch."""
    typical = equilibrium(model, method, beta)
    for name in names:
        found = _threshold(typical, name, int(name == "dense"), "free", y, None)
        yield {
            key: value
            for key, value in found.items()
            if key in ("alpha", "y", "error", "status", "reason", "note", PROOF)
        }
