"""The limits of the theory's parameters, and the combinations that have no meaning, each with its reason."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from replica.errors import InputError, one_of
from replica.models.losses import Loss
from replica.models.model import Model
from replica.models.perceptron import Perceptron
from replica.numerics.solve.solver import Method
from replica.theory import plan
from replica.theory.actions.rsb import MAX_STEPS
from replica.theory.ensembles.ensemble import answer
from replica.theory.ensembles.equilibrium import Equilibrium
from replica.theory.ensembles.profile import NEAREST
from replica.theory.names import REFERENCES
from replica.theory.plan import Models, axis
from replica.theory.status import Row
from replica.theory.thresholds.crossings import capacity

MAX_ALPHA, MAX_BETA, MAX_Y = 1e6, 1000.0, 1e6


def refuse(condition: bool, parameter: str, reason: str) -> None:
    if condition:
        raise InputError(parameter, reason)


def loads(alpha: Any) -> list[float]:
    return axis("alpha", alpha, 0, MAX_ALPHA)


def betas(beta: Any) -> list[float | None]:
    return [None] if beta is None else axis("beta", beta, 0, MAX_BETA, words=(math.inf,))


def grid(models: Models, size: int, loads: Sequence[float] = (), **axes: Any) -> Iterator[tuple[Perceptron, Row, Row]]:
    """As `plan.grid`, with each model checked. At β = ∞ a loss gives way to the constraint that it is 0."""
    for each, point, columns in plan.grid(models, size, **axes):
        model(each)
        if point.get("beta") == math.inf:
            point["beta"] = None
            if Model(each).hard:
                del columns["beta"]
            else:
                each = _at_zero_loss(each, max([*loads, point.get("alpha", 0.0)]))
        yield each, point, columns


def _at_zero_loss(model: Perceptron, alpha: float) -> Perceptron:
    unbuilt = "at inf only solutions of zero loss are computed, not ground states, and "
    try:
        parts = Model(hard := replace(model, constraint=model.constraint.zeros))
        _ = parts.pieces
    except InputError:
        raise InputError("beta", unbuilt + "the least of this loss is not 0 between steps that it lists") from None
    if alpha and parts.planted_loss != 0:
        method = Method(1e-6)
        most = answer(partial(capacity, Equilibrium(parts, method), 0), parts, method).get("alpha", math.inf)
        refuse(alpha > most, "beta", unbuilt + f"there are none above alpha = {most:.6g}")
    return hard


def reference_margins(margin: Any) -> list[float | str | None]:
    return [None] if margin is None else axis("reference_margin", margin, -math.inf, math.inf, words=("max",))


def steps(rsb: Any) -> int:
    refuse(
        not np.isscalar(rsb) or rsb not in range(MAX_STEPS + 1),
        "rsb",
        f"must be a whole number from 0 to {MAX_STEPS}, not {rsb}",
    )
    return int(rsb)


def reference(kind: str) -> str:
    return one_of("reference", kind, REFERENCES)


def _margin(model: Perceptron, margin: float, parameter: str) -> None:
    parts = Model(model, symmetric=False)
    size, (low, high) = math.sqrt(parts.prior.power), parts.loss.margins
    refuse(
        not low * size <= margin <= high * size,
        parameter,
        f"must be from {low * size:.3g} to {high * size:.3g} for this model",
    )


def model(model: Perceptron) -> Perceptron:
    refuse(not isinstance(model.constraint, str | Loss), "constraint", "wrap your function in Constraint or Loss")
    refuse(
        bool(model.teacher) and model.constraint == "symmetric",
        "teacher",
        "the symmetric constraint ignores the labels",
    )
    _margin(model, model.margin, "margin")
    if isinstance(model.constraint, Loss):
        _ = Model(model).pieces  # tabulating the function refuses a bad one, before any long work
    return model


def distances(model: Perceptron, given: list[float]) -> list[float]:
    prior = Model(model).prior
    farthest = prior.farthest
    refuse(
        0 in given and not prior.uniform,
        "distance",
        "under a prior, the weight of the reference itself is not computed at 0",
    )
    refuse(
        max(given) > farthest, "distance", f"these weights are never more than {farthest:g} apart, not {max(given):g}"
    )
    nearest = NEAREST * farthest
    refuse(any(0 < d < nearest for d in given), "distance", f"must be 0, or at least {nearest:g}")
    return given


def countable(model: Perceptron, ys: Sequence[Any]) -> None:
    refuse(model.spherical and "auto" in ys, "y", "references on a sphere cannot be counted, so give a number")


def binary(model: Perceptron) -> None:
    refuse(model.weights != (-1, 1), "weights", "a mean fixes the law of a stochastic synapse only for ±1 weights")
    refuse(model.mean_weight is not None, "mean_weight", "clipping does not keep the mean weight")


def solution_reference(model: Perceptron, ys: Sequence[Any], margins: Sequence[Any], soft: bool) -> None:
    countable(model, ys)
    for margin in margins:
        if isinstance(margin, float):
            _margin(model, margin, "reference_margin")
    if "max" in margins:
        refuse(
            soft or not Model(model).hard,
            "reference_margin",
            "with a finite price for errors, no margin is the largest",
        )
        refuse("auto" in ys, "reference_margin", "at the largest margin there are too few references to reweight")
        refuse(
            model.spherical,
            "reference_margin",
            "spherical solutions of the largest margin are a single point; give a number",
        )


def threshold(model: Perceptron, rsb: int, threshold: str, beta: float | None, **settings: Any) -> None:
    counts = threshold in ("dense", "overlap-gap")
    refuse(
        counts and model.spherical,
        "weights",
        f"the {threshold} threshold counts configurations, so it needs discrete weights",
    )
    if threshold == "capacity" and model.spherical:
        refuse(bool(model.teacher), "teacher", "a spherical student can fit its teacher at every alpha")
        refuse(
            beta is not None or not Model(model).hard,
            "beta",
            "spherical weights have a capacity only under a hard constraint",
        )
    refuse(
        threshold in ("spinodal", "transition") and not model.teacher,
        "teacher",
        f"the {threshold} belongs to a student, so it needs a teacher",
    )
    refuse(
        (settings.get("groups") or 1) > 1 and rsb > 0 and (beta is not None or not Model(model).hard),
        "rsb",
        "at a finite temperature, groups of replicas are computed with no further breaking",
    )
    refuse(beta == 0, "beta", "at 0 the patterns have no effect, and there is no threshold")
    symmetric = threshold in ("instability", "spinodal", "transition") or settings.get("reference") == "solution"
    refuse(symmetric and rsb > 0, "rsb", "this threshold belongs to the replica symmetric solution, rsb 0")
    refuse(
        settings.get("reference") == "free" and not rsb, "rsb", "with no step of breaking, the reference does not exist"
    )
