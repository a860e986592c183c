"""What a constraint allows: closed intervals of the sum σ (W·ξ − θN), as the rows (low, high), ascending."""

import math
from collections.abc import Iterable
from fractions import Fraction

import numpy as np

from replica.models.perceptron import Perceptron
from replica.simulate.problem import Array

FAR = 1e15  # stands for an infinite end in single precision


def spread(model: Perceptron) -> float:
    """The standard deviation of an input."""
    return 1.0 if model.input_level is None else math.sqrt(model.input_level * (1 - model.input_level))


def convex(model: Perceptron) -> bool:
    """Whether there is just one interval."""
    return model.constraint in ("half-space", "symmetric")


def period(model: Perceptron, n: int) -> float:
    """The shift that takes each interval to the next, or inf."""
    return 2 * model.margin * math.sqrt(n) * spread(model) if model.constraint == "square-wave" else math.inf


def intervals(model: Perceptron, n: int, reach: float = math.inf) -> Array:
    """Of a periodic constraint, only those that come within `reach` of 0, and that a sum can get to.

    At margin 0 a tie is an error: it has no sign, and weights that are all 0 would solve everything. The hair's
    breadth that says so also keeps the rounding of a margin such as 0.1 from deciding a case of equality.
    """
    largest = max(map(abs, model.alphabet))
    hair, edge = 1e-9 * largest, model.margin * math.sqrt(n) * spread(model)
    match model.constraint:
        case "half-space":
            return np.array([[edge - hair if edge else hair, math.inf]])
        case "symmetric":
            return np.array([[-edge - hair, edge + hair]])
        case "outside":
            return np.array([[-math.inf, -max(edge - hair, hair)], [max(edge - hair, hair), math.inf]])
    # A threshold can add as much again as the weights, or if it is free, never needs to add more than a period.
    farthest = n * largest if model.input_level is None else n * largest + max(n * largest, 2 * edge)
    periods = (min(reach, farthest) + hair) / (2 * edge)
    return 2 * edge * np.arange(-math.floor(periods + 0.5), math.floor(periods) + 1)[:, None] + [-hair, edge + hair]


def common_step(values: Iterable[Fraction]) -> float:
    """The largest number of which each of `values` is a whole multiple."""
    values = list(values)
    scale = math.lcm(*(value.denominator for value in values))
    return math.gcd(*(int(value * scale) for value in values)) / scale


def smooth_intervals(model: Perceptron, n: int) -> Array:
    """`intervals` over `spread`, for methods that treat the sum as continuous.

    Where the sum lives on a lattice, each end moves to halfway between the last allowed point and the next.
    """
    low, high = intervals(model, n).T
    if model.input_level is None:
        first, *others = (Fraction(str(value)) for value in model.alphabet)
        step = common_step([2 * first, *(value - first for value in others)])
        origin = float(n * first) % step
        low = origin + step * (np.ceil((low - origin) / step) - 0.5)
        high = origin + step * (np.floor((high - origin) / step) + 0.5)
    else:
        low = low + 1e-3 * np.diff(model.alphabet).min()  # so that single precision sees a tie as an error
    return np.clip(np.column_stack([low, np.maximum(low, high)]) / spread(model), -FAR, FAR)


def violated(ends: Array, sums: Array) -> Array:
    """Whether each of `sums` lies in none of the intervals `ends`."""
    return np.searchsorted(ends[:, 0], sums, "right") == np.searchsorted(ends[:, 1], sums, "left")
