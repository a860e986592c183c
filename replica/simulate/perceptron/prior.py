"""The prior p of a weight, with one entry for each value of the alphabet."""

import numpy as np

from replica.models.perceptron import Perceptron
from replica.simulate.problem import Array


def chances(model: Perceptron) -> Array | None:
    """The probability of each value, or None if they are all equal, as NumPy's `average` and `choice` take it."""
    if model.prior is None or len(set(model.prior)) == 1:
        return None
    relative = np.array(model.prior, float)
    relative /= relative.max()  # so that the sum cannot overflow
    return relative / relative.sum()


def log_prior(model: Perceptron) -> Array:
    """ln p, with p scaled to average 1."""
    p = chances(model)
    return np.zeros(len(model.alphabet)) if p is None else np.log(len(p) * p)


def mean_square(model: Perceptron) -> float:
    return float(np.average(np.square(model.alphabet), weights=chances(model)))


def draw_weights(model: Perceptron, n: int, rng: np.random.Generator) -> Array:
    return rng.choice(np.array(model.alphabet), n, p=chances(model))
