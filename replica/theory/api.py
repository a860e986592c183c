"""The questions that the theory answers. Each function checks its input, and returns a table with a row per point.

A numeric parameter is one number or several, and several parameters make a grid. `model` is a `Perceptron`, by default
the binary one, or a list of them. The further keywords of all the functions are the `Options`.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial, update_wrapper
from typing import Any, Unpack

from numpy.typing import ArrayLike
lazy import pandas as pd

from replica.errors import InputError, number, one_of
from replica.models.model import Model
from replica.models.perceptron import Perceptron
from replica.theory import checks, curves
from replica.theory.checks import grid
from replica.theory.names import SWEEPS, THRESHOLDS
from replica.theory.plan import Curve, Models, Options, Plan, axis, method_of

Values = ArrayLike | Sequence[float | str]  # numbers, and words such as "auto"
_PROFILE = ("local_entropy", "gamma")


class Question[**Arguments]:
    """A function that makes a `Plan`, as one that returns its table."""

    def __init__(self, plan: Callable[Arguments, Plan]) -> None:
        self.plan = plan
        update_wrapper(self, plan)

    def __call__(self, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> pd.DataFrame:
        return self.plan(*arguments, **keywords).frame()


@Question
def entropy(
    model: Models = None, *, alpha: ArrayLike, beta: ArrayLike | None = None, rsb: int = 0, **options: Unpack[Options]
) -> Plan:
    """The entropy of all solutions, in nats per weight, with `rsb` steps of replica symmetry breaking.

    With `beta`, a violated pattern costs that much instead of being forbidden, and the energy is given too.
    """
    method, loads = method_of(options), checks.loads(alpha)
    found = [
        Curve(columns, partial(curves.entropy, each, method, checks.steps(rsb), **point), "alpha", loads)
        for each, point, columns in grid(model, len(loads), loads, beta=checks.betas(beta))
    ]
    return Plan(found, ("entropy",), options)


def _profiles(
    model: Models,
    distance: ArrayLike | None,
    options: Options,
    expected: tuple[str, ...],
    make: Callable[..., Any],
    check: Callable[[Perceptron], None] = lambda model: None,
    **axes: Sequence[Any],
) -> Plan:
    """One curve against the distance for each model and point of the axes."""
    method, found = method_of(options), []
    given = None if distance is None else axis("distance", distance, 0, math.inf)
    for each, point, columns in grid(model, len(given or range(100)), **axes):
        check(each)
        build = partial(make, each, method, **point)
        distances = curves.distances(make, each, point) if given is None else checks.distances(each, given)
        found.append(Curve(columns, partial(curves.profile, build), "distance", distances))
    return Plan(found, expected, options)


@Question
def local_entropy(
    model: Models = None,
    *,
    alpha: ArrayLike,
    distance: ArrayLike | None = None,
    reference: str = "free",
    y: Values | None = None,
    rsb: int | None = None,
    reference_margin: Values | None = None,
    beta: ArrayLike | None = None,
    **options: Unpack[Options],
) -> Plan:
    """The entropy of the solutions at a `distance` from a reference that is weighted by their number to the power `y`.

    A "free" `reference` is any configuration; its defaults are y="inf" and rsb=1. A "solution" satisfies the patterns,
    at `reference_margin` if that is given; its defaults are y="auto", the largest that references exist for, and rsb=0.
    With no `distance`, 100 that show the whole curve.
    """
    free = checks.reference(reference) == "free"
    steps = checks.steps(int(free) if rsb is None else rsb)
    axes: dict[str, Any] = {"beta": checks.betas(beta), "alpha": checks.loads(alpha)}
    if free:
        checks.refuse(reference_margin is not None, "reference_margin", "a free reference has no margin")
        axes["y"] = axis("y", math.inf if y is None else y, 1e-3, checks.MAX_Y, words=(math.inf, "auto"))
        make, countable = partial(curves.free_reference, rsb=steps), partial(checks.countable, ys=axes["y"])
        return _profiles(model, distance, options, (*_PROFILE, "external_entropy"), make, countable, **axes)
    checks.refuse(steps > 0, "rsb", "a reference that is a solution is computed with replica symmetry, rsb 0")
    axes["y"] = axis("y", "auto" if y is None else y, 0, checks.MAX_Y, words=(math.inf, "auto"))
    checks.refuse(
        math.inf in axes["y"], "y", "no solution is a reference at y = inf; auto gives the largest y that has one"
    )
    axes["reference_margin"] = checks.reference_margins(reference_margin)
    soft = any(beta not in (None, math.inf) for beta in axes["beta"])
    check = partial(checks.solution_reference, ys=axes["y"], margins=axes["reference_margin"], soft=soft)
    return _profiles(model, distance, options, _PROFILE, curves.solution_reference, check, **axes)


@Question
def franz_parisi(
    model: Models = None,
    *,
    alpha: ArrayLike,
    distance: ArrayLike | None = None,
    reference_margin: Values | None = None,
    beta: ArrayLike | None = None,
    **options: Unpack[Options],
) -> Plan:
    """The entropy of the solutions at a `distance` from a typical solution.

    That one may have a `reference_margin` of its own; "max" is the largest that still has solutions.
    """
    keywords = {"alpha": alpha, "distance": distance, "reference_margin": reference_margin, "beta": beta}
    return local_entropy.plan(model, reference="solution", y=0, **keywords, **options)  # type: ignore[arg-type]


@Question
def coupled(
    model: Models = None,
    *,
    alpha: ArrayLike,
    y: Values,
    distance: ArrayLike | None = None,
    rsb: int = 0,
    beta: ArrayLike | None = None,
    **options: Unpack[Options],
) -> Plan:
    """The entropy of `y` solutions at a mutual `distance`: the robust ensemble. `y` may be "inf"."""
    ys = axis("y", y, 1e-3, checks.MAX_Y, words=(math.inf,))
    expected = ("free_entropy",) * (ys != [math.inf]) + ("local_entropy", "external_entropy")
    make = partial(curves.coupled, rsb=checks.steps(rsb))
    return _profiles(model, distance, options, expected, make, beta=checks.betas(beta), alpha=checks.loads(alpha), y=ys)


@Question
def stochastic(
    model: Models = None,
    *,
    alpha: ArrayLike,
    beta: ArrayLike,
    norm: ArrayLike,
    distance: ArrayLike | None = None,
    **options: Unpack[Options],
) -> Plan:
    """Stochastic ±1 synapses whose means have the mean square `norm`, weighted by their likelihood to the power `beta`.

    It gives the error of the clipped weights, or with a `distance` the entropy of the solutions around them.
    """
    loads = checks.loads(alpha)
    axes = {"beta": axis("beta", beta, 1e-3, checks.MAX_BETA), "norm": axis("norm", norm, 1e-3, 0.999)}
    if distance is not None:
        return _profiles(model, distance, options, _PROFILE, curves.around_clipped, checks.binary, **axes, alpha=loads)
    method, found = method_of(options), []
    along = "alpha" if len(loads) > 1 else next((name for name in ("norm", "beta") if len(axes[name]) > 1), "alpha")
    axes["alpha"] = loads
    for each, point, columns in grid(model, len(axes[along]), **axes | {along: axes[along][:1]}):
        checks.binary(each)
        found.append(Curve(columns, partial(curves.stochastic, each, method, point, along), along, axes[along]))
    return Plan(found, ("free_entropy", "clipped_error"), options)


@Question
def threshold(
    name: str,
    model: Models = None,
    *,
    y: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    reference: str | None = None,
    rsb: int | None = None,
    beta: ArrayLike | None = None,
    **options: Unpack[Options],
) -> Plan:
    """The α of a threshold.

    "capacity": the entropy vanishes. With `beta`, the system freezes.
    "transition": the teacher's own state takes over from a student's. With no `beta`, that is at capacity.
    "dense": the dense regions break up, as seen from a "free" `reference` or from one that is a "solution".
    "instability": the replica symmetric solution becomes unstable.
    "spinodal": the imperfect state of a student disappears.
    "overlap-gap": the entropy of `y` solutions, or of `groups` groups of y each, vanishes at some mutual distance.
        With no `y`, it is the least over whole y.
    """
    one_of("name", name, THRESHOLDS)
    for keyword, value, owner in (
        ("y", y, "overlap-gap"),
        ("groups", groups, "overlap-gap"),
        ("reference", reference, "dense"),
    ):
        checks.refuse(value is not None and name != owner, keyword, f"only the {owner} threshold takes it")
    axes: dict[str, Sequence[Any]] = {"threshold": [name], "beta": checks.betas(beta)}
    if name == "dense":
        axes["reference"] = [checks.reference("free" if reference is None else reference)]
    if name == "overlap-gap":
        axes["y"] = [None] if y is None else axis("y", y, 1.5, 1000)
        axes["groups"] = [None] if groups is None else axis("groups", groups, 1, 1000)
    steps = checks.steps(int(axes.get("reference") == ["free"]) if rsb is None else rsb)
    method, found = method_of(options), []
    for each, point, columns in grid(model, 1, **axes):
        checks.threshold(each, steps, **point)
        found.append(Curve(columns, partial(curves.threshold, each, method, steps, **point)))
    return Plan(found, ("alpha",), options)


def _variants(model: Perceptron, over: str, values: list[float]) -> Iterator[Perceptron]:
    for value in values:
        if over == "levels":
            even = isinstance(model.weights, tuple) and not Model(model).prior.uneven
            checks.refuse(not even, "weights", "a diagram over levels replaces them by evenly spaced ones")
            checks.refuse(not value.is_integer(), "values", f"{value:g} is not a whole number of levels")
            signed = model.alphabet[0] < 0
            yield replace(model, weights=[2 * i / (value - 1) - 1 if signed else i for i in range(int(value))])
        elif over == "output-level":
            yield replace(model, output_level=value, input_level=model.input_level or 0.5)
        else:
            yield replace(model, margin=value) if over == "margin" else model


_RANGES: dict[str, tuple[float, float, Callable[[Perceptron], list[float]]]] = {
    "margin": (
        -1e7,
        1e7,
        lambda model: [(i + 1) / 15 if model.constraint == "symmetric" else i / 20 - 0.5 for i in range(31)],
    ),
    "levels": (2, 64, lambda model: list(range(2, 12))),
    "output-level": (1e-3, 0.999, lambda model: [i / 40 for i in range(1, 21)]),
    "temperature": (1 / checks.MAX_BETA, 100, lambda model: [i / 50 for i in range(1, 26)]),
}


@Question
def phase_diagram(
    model: Perceptron | None = None,
    *,
    over: str,
    values: ArrayLike | None = None,
    y: float | None = None,
    **options: Unpack[Options],
) -> Plan:
    """The dense, overlap-gap and capacity lines against "margin", "levels" or "output-level".

    The overlap gap is that of `y` replicas, or by default the least over y. The levels are 0, 1, …, unless the model's
    weights can be negative: then they are spread evenly over [−1, 1]. Over "temperature", it gives the freezing line
    and the line where replica symmetry would become unstable; and for a student, its transition and spinodal.
    """
    low, high, default = _RANGES[one_of("over", over, SWEEPS)]
    if not isinstance(model := Perceptron() if model is None else model, Perceptron):
        raise InputError("model", "a phase diagram varies one model")
    points = axis("values", default(model) if values is None else values, low, high)
    checks.refuse(len(points) > 10_000, "values", "a phase diagram has at most 10,000 points")
    size = None if y is None else number("y", y, 1.5, 1000)
    method, found = method_of(options), []
    for value, each in zip(points, _variants(model, over, points), strict=True):
        beta = 1 / value if over == "temperature" else None
        lines = ["capacity", "instability"] if beta or each.spherical else ["dense", "overlap-gap", "capacity"]
        lines = ["transition", "spinodal"] * bool(beta and each.teacher) + lines
        checks.refuse(size is not None and "overlap-gap" not in lines, "y", "this diagram has no overlap-gap line")
        checks.threshold(checks.model(each), 0, "capacity", beta)
        found.append(
            Curve({over.replace("-", "_"): value}, partial(curves.lines, each, method, beta, size), "threshold", lines)
        )
    return Plan(found, ("alpha",), options)
