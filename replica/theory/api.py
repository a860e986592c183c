"""The questions that the theory answers. Each function checks its input, and returns a table with a row per point.

A numeric parameter is one number or several, and several parameters make a grid. `model` is a `Perceptron`, by default
the binary one, or a list of them. The further keywords of all the functions are the `Options`.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial, update_wrapper
from typing import Any, Unpack

from numpy.typing import ArrayLike
lazy import pandas as pd

from replica.errors import InputError, number, one_of
from replica.models.losses import Loss
from replica.models.perceptron import Perceptron
from replica.theory import checks, curves, diagrams
from replica.theory.checks import grid
from replica.theory.names import CENTRES, THRESHOLDS
from replica.theory.observables import tables
from replica.theory.observables.tables import Observed
from replica.theory.plan import Curve, Models, Options, Plan, axis, method_of
from replica.theory.regions import Region, region

Values = ArrayLike | Sequence[float | str]  # numbers, and words such as "auto"


class Question[**Arguments]:
    """A function that makes a `Plan`, as one that returns its table."""

    def __init__(self, plan: Callable[Arguments, Plan]) -> None:
        self.plan = plan
        update_wrapper(self, plan)

    def __call__(self, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> pd.DataFrame:
        return self.plan(*arguments, **keywords).frame()


@Question
def entropy(
    model: Models = None,
    *,
    alpha: ArrayLike,
    beta: Values | None = None,
    rsb: int | str = 0,
    **options: Unpack[Options],
) -> Plan:
    """The entropy of all solutions, in nats per weight, with `rsb` steps of replica symmetry breaking.

    With `beta`, a violated pattern costs that much instead of being forbidden, and the energy is given too. With a
    loss, beta="inf" gives its ground states. `rsb` may be "full".
    """
    method, loads, steps = method_of(options, rsb), checks.loads(alpha), checks.steps(rsb)
    found = [
        Curve(columns, partial(curves.entropy, each, method, steps, **point), "alpha", loads)
        for each, point, columns in grid(model, len(loads), loads, steps, beta=checks.betas(beta))
    ]
    return Plan(found, ("entropy",), options)


def _profiles(model: Models, distance: ArrayLike | None, options: Options, kind: Region, rsb: object = 0) -> Plan:
    """One curve against the distance for each model and point of the axes."""
    method, found = method_of(options, rsb), []
    given = None if distance is None else axis("distance", distance, 0, math.inf)
    for each, point, columns in grid(model, len(given or range(100)), **kind.axes):
        kind.check(each, point)
        build = partial(kind.make, each, method, **point)
        distances = curves.distances(kind.make, each, point) if given is None else checks.distances(each, given)
        found.append(Curve(columns, partial(curves.profile, build), "distance", distances))
    return Plan(found, kind.expected, options)


@Question
def local_entropy(
    model: Models = None,
    *,
    alpha: ArrayLike,
    distance: ArrayLike | None = None,
    reference: str = "free",
    y: Values | None = None,
    rsb: int | str | None = None,
    reference_margin: Values | None = None,
    reference_loss: str | Loss | None = None,
    reference_beta: Values | None = None,
    beta: Values | None = None,
    **options: Unpack[Options],
) -> Plan:
    """The entropy of the solutions at a `distance` from a reference that is weighted by their number to the power `y`.

    A "free" `reference` is any configuration; its defaults are y="inf" and rsb=1. A "solution" satisfies the patterns,
    with any `reference_margin`, `reference_loss` or `reference_beta` of its own; its defaults are y="auto", the largest
    that references exist for, and rsb=0. With no `distance`, 100 that show the whole curve.
    """
    own = {"reference_margin": reference_margin, "reference_loss": reference_loss, "reference_beta": reference_beta}
    return _profiles(model, distance, options, region(alpha, beta, reference, y, rsb, **own), rsb)


@Question
def franz_parisi(
    model: Models = None,
    *,
    alpha: ArrayLike,
    distance: ArrayLike | None = None,
    reference_margin: Values | None = None,
    reference_loss: str | Loss | None = None,
    reference_beta: Values | None = None,
    beta: Values | None = None,
    **options: Unpack[Options],
) -> Plan:
    """The entropy of the solutions at a `distance` from a typical solution.

    That one may have a `reference_margin` of its own; "max" is the largest that still has solutions. It may also
    have its own `reference_loss` and `reference_beta`.
    """
    own = {"reference_margin": reference_margin, "reference_loss": reference_loss, "reference_beta": reference_beta}
    return _profiles(model, distance, options, region(alpha, beta, "solution", 0, 0, **own))


@Question
def coupled(
    model: Models = None,
    *,
    alpha: ArrayLike,
    y: Values,
    distance: ArrayLike | None = None,
    rsb: int | str = 0,
    beta: Values | None = None,
    **options: Unpack[Options],
) -> Plan:
    """The entropy of `y` solutions at a mutual `distance`: the robust ensemble. `y` may be "inf"."""
    ys = axis("y", y, 1e-3, checks.MAX_Y, words=(math.inf,))
    expected = ("free_entropy",) * (ys != [math.inf]) + ("local_entropy", "external_entropy")
    make = partial(curves.coupled, rsb=checks.steps(rsb))
    axes: dict[str, Any] = {"beta": checks.betas(beta), "alpha": checks.loads(alpha), "y": ys}
    return _profiles(model, distance, options, Region(make, axes, expected), rsb)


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
        clipped = Region(curves.around_clipped, {**axes, "alpha": loads}, check=lambda each, _: checks.binary(each))
        return _profiles(model, distance, options, clipped)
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
    rsb: int | str | None = None,
    beta: Values | None = None,
    **options: Unpack[Options],
) -> Plan:
    """The α of a threshold.

    "capacity": the entropy vanishes. With `beta`, the system freezes.
    "transition": the teacher's own state takes over from a student's. With no `beta`, that is at capacity.
    "dense": the dense regions break up, as seen from a "free" `reference` or from one that is a "solution",
        or from a typical solution of the largest margin, "max-margin".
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
        axes["reference"] = [one_of("reference", "free" if reference is None else reference, CENTRES)]
    if name == "overlap-gap":
        axes["y"] = [None] if y is None else axis("y", y, 1.5, 1000)
        axes["groups"] = [None] if groups is None else axis("groups", groups, 1, 1000)
    steps = checks.steps(int(axes.get("reference") == ["free"]) if rsb is None else rsb)
    method, found = method_of(options, rsb), []
    for each, point, columns in grid(model, 1, **axes):
        checks.threshold(each, steps, **point)
        found.append(Curve(columns, partial(curves.threshold, each, method, steps, **point)))
    return Plan(found, ("alpha",), options)


@Question
def phase_diagram(
    model: Perceptron | None = None,
    *,
    over: str,
    values: ArrayLike | None = None,
    y: float | None = None,
    **options: Unpack[Options],
) -> Plan:
    """The dense, overlap-gap and capacity lines against a parameter.

    That is "margin", "levels", "output-level", "label-noise", "sparsity" or "temperature".
    The overlap gap is that of `y` replicas, or by default the least over y. The levels are 0, 1, …, unless the model's
    weights can be negative: then they are spread evenly over [−1, 1]. Over "temperature", it gives the freezing line
    and the line where replica symmetry would become unstable; and for a student, its transition and spinodal.
    The sparsity is the probability that the prior gives to 0.
    """
    low, high, default, varied = diagrams.SWEEPS[one_of("over", over, diagrams.SWEEPS)]
    if not isinstance(model := Perceptron() if model is None else model, Perceptron):
        raise InputError("model", "a phase diagram varies one model")
    points = axis("values", default(model) if values is None else values, low, high)
    checks.refuse(len(points) > 10_000, "values", "a phase diagram has at most 10,000 points")
    size = None if y is None else number("y", y, 1.5, 1000)
    method, found = method_of(options), []
    for value in points:
        each, beta = varied(model, value), 1 / value if over == "temperature" else None
        lines = diagrams.lines(each, warm=bool(beta))
        checks.priced(each, {"beta": beta})
        checks.refuse(size is not None and "overlap-gap" not in lines, "y", "this diagram has no overlap-gap line")
        checks.threshold(checks.model(each), 0, "capacity", beta)
        found.append(
            Curve({over.replace("-", "_"): value}, partial(curves.lines, each, method, beta, size), "threshold", lines)
        )
    return Plan(found, ("alpha",), options)


@Question
def stabilities(
    model: Models = None, *, alpha: ArrayLike, stability: ArrayLike | None = None, **options: Unpack[Observed]
) -> Plan:
    """The `density` of the patterns' stabilities in a typical solution.

    With a `radius`, it is that of the solutions at this distance from the centre of a dense region, and
    `centre_density` is the centre's. `Observed` has the further keywords.
    """
    return tables.table(tables.STABILITIES, "density", model, alpha, stability, options)


@Question
def local_energy(
    model: Models = None, *, alpha: ArrayLike, distance: ArrayLike | None = None, **options: Unpack[Observed]
) -> Plan:
    """The share of `errors` once random sign flips have moved a solution by a `distance`: a measure of flatness.

    The keywords are those of `stabilities`, and a `radius` adds `centre_errors`.
    """
    return tables.table(tables.LOCAL_ENERGY, "errors", model, alpha, distance, options)


@Question
def weight_law(
    model: Models = None, *, alpha: ArrayLike, weight: ArrayLike | None = None, **options: Unpack[Observed]
) -> Plan:
    """The `probability` of each value of a `weight` in a solution, or for real weights its `density`.

    The keywords are those of `stabilities`, and a `radius` adds the same for the centre.
    """
    return tables.table(tables.WEIGHTS, "", model, alpha, weight, options)


@Question
def overlaps(
    model: Models = None, *, alpha: ArrayLike, x: ArrayLike | None = None, **options: Unpack[Observed]
) -> Plan:
    """Parisi's function `q` of `x`, with `rsb` steps. With "full", it is the finest grid that the tolerance takes.

    The keywords are those of `stabilities`. In a ground state, x stands for βx.
    """
    return tables.table(tables.OVERLAPS, "q", model, alpha, x, options)
