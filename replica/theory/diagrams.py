"""What a phase diagram can vary, and which thresholds it then shows."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from replica.models.model import Model
from replica.models.perceptron import Perceptron
from replica.theory.checks import MAX_BETA, refuse


class Sweep(NamedTuple):
    low: float
    high: float
    default: Callable[[Perceptron], list[float]]
    varied: Callable[[Perceptron, float], Perceptron]


def _margins(model: Perceptron) -> list[float]:
    positive = Model(model).loss.margins[0] > 0
    return [max(i + 1, 15 * Model(model).loss.margins[0]) / 15 if positive else i / 20 - 0.5 for i in range(31)]


def _with_levels(model: Perceptron, value: float) -> Perceptron:
    even = isinstance(model.weights, tuple) and not Model(model).prior.uneven
    refuse(not even, "weights", "a diagram over levels replaces them by evenly spaced ones that count equally")
    refuse(not value.is_integer(), "values", f"{value:g} is not a whole number of levels")
    signed = model.alphabet[0] < 0
    return replace(model, weights=[2 * i / (value - 1) - 1 if signed else i for i in range(int(value))], prior=None)


def _with_sparsity(model: Perceptron, value: float) -> Perceptron:
    """The prior gives 0 this probability, and the other values keep their ratios."""
    refuse(not isinstance(model.weights, tuple), "weights", "a diagram over sparsity adds 0 to a list of values")
    given = zip(model.alphabet, Model(model).prior.probabilities.tolist(), strict=True)
    others = {weight: p for weight, p in given if weight}
    total = sum(others.values())
    return replace(model, weights={w: (1 - value) * p / total for w, p in others.items()} | {0.0: value}, prior=None)


SWEEPS = {
    "margin": Sweep(-1e7, 1e7, _margins, lambda model, value: replace(model, margin=value)),
    "levels": Sweep(2, 64, lambda model: list(range(2, 12)), _with_levels),
    "output-level": Sweep(
        1e-3,
        0.999,
        lambda model: [i / 40 for i in range(1, 21)],
        lambda model, value: replace(model, output_level=value, input_level=model.input_level or 0.5),
    ),
    "temperature": Sweep(1 / MAX_BETA, 100, lambda model: [i / 50 for i in range(1, 26)], lambda model, value: model),
    "label-noise": Sweep(
        0,
        0.5,
        lambda model: [i / 50 for i in range(26)],
        lambda model, value: replace(model, label_noise=value, teacher=model.teacher or True),
    ),
    "sparsity": Sweep(0, 0.999, lambda model: [i / 20 for i in range(1, 20)], _with_sparsity),
}


def lines(model: Perceptron, warm: bool) -> list[str]:
    counted = not warm and Model(model).prior.countable
    found = ["dense", "overlap-gap", "capacity"] if counted else ["capacity", "instability"]
    return ["transition", "spinodal"] * bool(warm and model.teacher) + found
