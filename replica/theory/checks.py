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
from replica.models.shortfall import LOSSES
from replica.models.zero_loss import at_zero_loss
from replica.numerics.solve.solver import Method
from replica.theory import plan
from replica.theory.actions.rsb import FULL, MAX_STEPS
from replica.theory.curves import reference_model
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


def betas(beta: Any, parameter: str = "beta") -> list[Any]:
    return [None] if beta is None else axis(parameter, beta, 0, MAX_BETA, words=(math.inf, "matched"))


def grid(
    models: Models, size: int, loads: Sequence[float] = (), rsb: int | None = None, /, **axes: Any
) -> Iterator[tuple[Perceptron, Row, Row]]:
    """As `plan.grid`, with each model checked.

    At β = ∞ a loss gives way to the constraint that it is 0, unless its ground states are computed, with `rsb` steps.
    """
    for each, point, columns in plan.grid(models, size, **axes):
        model(each)
        for name in ("beta", "reference_beta"):
            if point.get(name) == "matched":
                point[name] = columns[name] = _matched(each, name)
        priced(each, point)
        if point.get("beta") == math.inf and not (rsb is not None and _has_ground_states(each, rsb)):
            if point.get("reference_beta") is not None and not Model(each).hard:
                point["reference_loss"] = point["reference_loss"] or each.loss or each.constraint
            point["beta"] = None
            if Model(each).hard:
                del columns["beta"]
                each = replace(each, loss=None)
            else:
                each = _at_zero_loss(each, max([*loads, point.get("alpha", 0.0)]))
        yield each, point, columns


def _matched(model: Perceptron, parameter: str) -> float:
    """The β at which the price of an error is the odds against a flipped label."""
    refuse(not model.teacher, parameter, "matched takes it from the noise of a teacher, so it needs one")
    return math.log1p(-model.label_noise) - math.log(model.label_noise) if model.label_noise else math.inf


def priced(model: Perceptron, point: Row) -> None:
    """A named loss needs a β, and a sharpness needs the cross-entropy."""
    own = point.get("reference_loss")
    refuse(bool(model.loss) and point["beta"] is None, "beta", "a loss needs an inverse temperature")
    unpriced = isinstance(own, str) and point["beta"] is None and point["reference_beta"] is None
    refuse(unpriced, "reference_beta", "a loss needs an inverse temperature")
    idle = model.sharpness is not None and "cross-entropy" not in (model.loss, own)
    refuse(idle, "sharpness", "only the cross-entropy has one")


def _has_ground_states(model: Perceptron, rsb: int) -> bool:
    parts = Model(model)
    if model.loss is None and parts.hard:
        return False
    unheld = not parts.prior.countable and parts.norm is None
    refuse(unheld, "weights", "the ground states of a density are computed at a fixed norm, so give it one")
    refuse(
        parts.kernel.steep and not parts.prior.countable,
        "activation",
        "real units that jump fit any load, and have no finite chi",
    )
    return bool(rsb) or not parts.prior.countable


def _at_zero_loss(model: Perceptron, alpha: float) -> Perceptron:
    unbuilt = "ground states are computed by entropy and the observables, with rsb from 1 if the weights are discrete; "
    if (hard := at_zero_loss(model)) is None:
        raise InputError("beta", unbuilt + "and this loss is never 0 between steps that it lists")
    if alpha and (parts := Model(hard)).planted_loss != 0:
        method = Method(1e-6)
        most = answer(partial(capacity, Equilibrium(parts, method), 0), parts, method).get("alpha", math.inf)
        refuse(alpha > most, "beta", unbuilt + f"and there are no solutions of zero loss above alpha = {most:.6g}")
    return hard


def reference_loss(loss: Any) -> Any:
    return loss if loss is None or isinstance(loss, Loss) else one_of("reference_loss", loss, LOSSES)


def reference_margins(margin: Any) -> list[float | str | None]:
    return [None] if margin is None else axis("reference_margin", margin, -math.inf, math.inf, words=("max",))


def steps(rsb: Any) -> int:
    if isinstance(rsb, str) and rsb == "full":
        return FULL
    wrong = not np.isscalar(rsb) or rsb not in range(MAX_STEPS + 1)
    refuse(wrong, "rsb", f"must be full, or a whole number from 0 to {MAX_STEPS}, not {rsb}")
    return int(rsb)


def reference(kind: str) -> str:
    return one_of("reference", kind, REFERENCES)


def _margin(model: Perceptron, margin: float, parameter: str) -> None:
    parts = Model(model, symmetric=False)
    size, (low, high) = math.sqrt(parts.output_variance(parts.prior.power)), parts.loss.margins
    refuse(
        not low * size <= margin <= high * size,
        parameter,
        f"must be from {low * size:.3g} to {high * size:.3g} for this model",
    )


def model(model: Perceptron) -> Perceptron:
    refuse(model.hidden is not None, "hidden", "the theory is of a tree with infinitely many units; give an activation")
    refuse(not isinstance(model.constraint, str | Loss), "constraint", "wrap your function in Constraint or Loss")
    _margin(model, model.margin, "margin")
    _ = (parts := Model(model)).pieces  # tabulating a function refuses a bad one, before any long work
    refuse(parts.escapes, "input_level", "under this constraint, a threshold far from 0 would satisfy every pattern")
    return model


def distances(model: Perceptron, given: list[float], parameter: str = "distance") -> list[float]:
    prior = Model(model).prior
    farthest = prior.farthest
    refuse(
        0 in given and not prior.uniform,
        parameter,
        "under a prior, the weight of the reference itself is not computed at 0",
    )
    refuse(
        max(given) > farthest, parameter, f"these weights are never more than {farthest:g} apart, not {max(given):g}"
    )
    nearest = NEAREST * farthest
    refuse(any(0 < d < nearest for d in given), parameter, f"must be 0, or at least {nearest:g}")
    return given


def _reweighted(model: Perceptron, y: Any) -> None:
    refuse(y == "auto" and not Model(model).prior.countable, "y", "real references cannot be counted, so give a number")


def free_reference(model: Perceptron, point: Row) -> None:
    prior = Model(model).prior
    refuse(not (prior.countable or prior.gaussian), "weights", "a density has no free reference here; use coupled")
    _reweighted(model, point["y"])


def binary(model: Perceptron) -> None:
    refuse(model.weights != (-1, 1), "weights", "a mean fixes the law of a stochastic synapse only for ±1 weights")
    refuse(not Model(model).prior.uniform, "prior", "the means of stochastic synapses have a flat prior of their own")
    refuse(model.mean_weight is not None, "mean_weight", "clipping does not keep the mean weight")
    refuse(model.activation is not None, "activation", "stochastic synapses are computed for a single unit")
    lopsided = model.input_level is not None and not (Model(model).labels.teacher or Model(model).prior).even
    refuse(
        lopsided, "teacher_weights", "they give the means a mean, which clipping does not keep, nor so the threshold"
    )
    refuse(model.loss is not None, "loss", "stochastic synapses have their own, which is minus their log-likelihood")


def solution_reference(model: Perceptron, point: Row) -> None:
    _reweighted(model, point["y"])
    own, margin = point["reference_loss"], point["reference_margin"]
    shaped = isinstance(own, Loss) and isinstance(model.constraint, str) and model.constraint != "half-space"
    refuse(shaped, "reference_loss", f"with the {model.constraint} constraint, it must be a named loss")
    reference, beta = reference_model(model, point["beta"], point)
    _margin(reference, reference.margin, "reference_margin")
    parts = Model(reference, beta is not None)
    hard = parts.hard  # tabulating the loss refuses a bad one
    if margin == "max":
        refuse(not hard, "reference_margin", "with a finite price for errors, no margin is the largest")
        refuse(not parts.loss.stricter, "reference_margin", "no margin of this constraint is stricter than another")
        refuse(
            point["y"] == "auto", "reference_margin", "at the largest margin there are too few references to reweight"
        )
        if not parts.prior.countable:
            point_like = "real weights of the largest margin are a single point, "
            refuse(point["y"] > 0, "y", point_like + "so there is nothing to reweight: give 0")
            plain = (
                model.spherical
                and parts.kernel.linear
                and parts.loss.is_step
                and not model.teacher
                and model.mean_weight is None
            )
            built = "computed for one spherical unit, with the half-space, random labels and a free threshold"
            refuse(not plain, "reference_margin", point_like + built)
            refuse("radius" in point, "reference_margin", point_like + "whose stabilities have no density")


def threshold(model: Perceptron, rsb: int, threshold: str, beta: float | None, **settings: Any) -> None:
    parts, counts = Model(model), threshold in ("dense", "overlap-gap")
    refuse(
        counts and not parts.prior.countable,
        "weights",
        f"the {threshold} threshold counts configurations, so it needs discrete weights",
    )
    if settings.get("reference") == "max-margin":
        refuse(beta is not None or not parts.hard, "beta", "with a finite price for errors, no margin is the largest")
        refuse(not parts.loss.stricter, "reference", "no margin of this constraint is stricter than another")
    if threshold == "capacity" and not parts.prior.countable:
        refuse(parts.kernel.steep, "activation", "units that jump have no finite capacity with real weights")
        refuse(not (parts.kernel.linear or parts.norm), "weights", "the capacity of a committee needs their norm")
        refuse(parts.scale_free, "weights", "nothing sets their scale at capacity, so give the density a norm")
        refuse(parts.planted_loss == 0, "teacher", "a student with real weights can fit its teacher at every alpha")
        refuse(
            beta is not None or not Model(model).hard,
            "beta",
            "real weights have a capacity only under a hard constraint",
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
    refuse(rsb > MAX_STEPS and threshold != "capacity", "rsb", "of the thresholds, only capacity takes full breaking")
    refuse(beta == 0, "beta", "at 0 the patterns have no effect, and there is no threshold")
    symmetric = threshold in ("instability", "spinodal", "transition") or settings.get("reference", "free") != "free"
    refuse(symmetric and rsb > 0, "rsb", "this threshold belongs to the replica symmetric solution, rsb 0")
    refuse(
        settings.get("reference") == "free" and not rsb, "rsb", "with no step of breaking, the reference does not exist"
    )
