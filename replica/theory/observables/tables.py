"""The observables as tables: where each is shown by default, and its curves over a grid."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from replica.models.model import Model
from replica.models.perceptron import Perceptron
from replica.models.potentials.patterns import HIGH, LOW
from replica.numerics.solve.solver import Method
from replica.theory import checks, curves
from replica.theory.actions.rsb import MAX_STEPS
from replica.theory.observables.laws import Laws
from replica.theory.plan import Curve, Models, Options, Plan, axis, method_of
from replica.theory.regions import region
from replica.theory.status import Row

_REGION = ("reference", "y", "reference_margin", "reference_loss", "reference_beta")


class Observed(Options, total=False):
    """The keywords that say whose observable it is. By default, that of typical solutions."""

    beta: Any
    rsb: int | str
    radius: ArrayLike  # take the solutions at this distance from the centre of a dense region, and that centre
    reference: str  # this and the rest are as in `local_entropy`, but the defaults are y="auto" and rsb=0
    y: Any
    reference_margin: Any
    reference_loss: Any
    reference_beta: Any


class Observable(NamedTuple):
    measure: Callable[..., Any]
    along: str
    low: float
    shown: Callable[[Model, bool], Any]  # the default values, given whether there is a centre or a real ground state


def _stabilities(model: Model, centred: bool) -> Any:
    reach, (unit, origin) = 4 * math.sqrt(model.output_variance(model.prior.power)), model.loss.place(model.margin)
    allowed = model.pieces[[0, -1], [LOW, HIGH]] * unit + origin + np.array([-1, 1]) * centred * reach / 4
    low, high = np.clip([-reach, reach + max(model.margin, 0)], *allowed)
    return np.linspace(low, high, 101)


def _weights(model: Model, centred: bool) -> Any:
    prior, reach = model.prior, 4 * math.sqrt(model.prior.variance)
    if prior.countable:
        return prior.values
    low, high = (-reach, reach) if prior.gaussian else np.clip([prior.mean - reach, prior.mean + reach], *prior.values)
    return np.linspace(low, high, 101)


STABILITIES = Observable(Laws.stabilities, "stability", -1e7, _stabilities)
LOCAL_ENERGY = Observable(Laws.local_energy, "distance", 0, lambda model, _: np.linspace(0, model.prior.power / 4, 101))
OVERLAPS = Observable(
    Laws.overlaps,
    "x",
    0,
    lambda model, unbounded: np.geomspace(0.01, 1e4, 301) if unbounded else np.linspace(0, 1, 201),
)
WEIGHTS = Observable(Laws.weights, "weight", -1e7, _weights)


def _rows(
    make: Callable[..., Any], model: Perceptron, method: Method, point: Row, measure: Any, values: Sequence[float]
) -> Iterator[Row]:
    place = (others := dict(point)).pop("radius" if "radius" in point else "alpha")
    return Laws(make(model, method, **others), place).rows(measure, values)


def table(observable: Observable, column: str, models: Models, alpha: Any, values: Any, given: Observed) -> Plan:
    options: Any = {name: value for name, value in given.items() if value is not None}
    beta, rsb, radius = options.pop("beta", None), options.pop("rsb", 0), options.pop("radius", None)
    around = {name: options.pop(name, None) for name in _REGION}
    steps = checks.steps(rsb)
    checks.refuse(
        steps > MAX_STEPS and observable is not OVERLAPS, "rsb", f"an observable takes up to {MAX_STEPS} steps"
    )
    if radius is None:
        for name, value in around.items():
            checks.refuse(value is not None, name, "it describes a dense region, so it needs a radius")
        make, check = partial(curves.states, rsb=steps), None
        axes: dict[str, Any] = {"beta": checks.betas(beta), "alpha": checks.loads(alpha)}
    else:
        defaults = {name: value for name, value in (("reference", "free"), ("y", "auto")) if around[name] is None}
        make, axes, _, check = region(alpha, beta, rsb=rsb, **around | defaults)  # type: ignore[assignment]
        axes["radius"] = axis("radius", radius, 0, math.inf)
    method, found = method_of(options, rsb), []
    asked = None if values is None else axis(observable.along, values, observable.low, 1e7)
    for each, point, columns in checks.grid(
        models, len(asked or range(101)), axes["alpha"], None if check else steps, **axes
    ):
        parts, cold = Model(each, point["beta"] is not None), point["beta"] == math.inf
        pressed = cold and observable is WEIGHTS and not (parts.prior.countable or parts.prior.gaussian)
        checks.refuse(pressed, "beta", "in a ground state, the weights of a density pile up at its ends")
        if check:
            check(each, point)
            checks.distances(each, [point["radius"]], "radius")
        shown = observable.shown(parts, radius is not None or (cold and not parts.prior.countable))
        run = partial(_rows, make, each, method, point, observable.measure)
        found.append(Curve(columns, run, observable.along, asked or [float(f"{value:.15g}") for value in shown]))
    return Plan(found, (column,) * bool(column), options)
