"""The prior and the teacher's law, read from the settings alone."""

from typing import NamedTuple

import numpy as np

from replica.models.perceptron import Perceptron
from replica.theory.verify.integrals import Array
from replica.theory.verify.levels import OutOfReach


class Law(NamedTuple):
    values: Array
    weights: Array  # which average to 1

    @property
    def power(self) -> float:
        return float(np.mean(self.weights * self.values**2))


NO_TEACHER = Law(np.zeros(1), np.ones(1))


def _law(values: object, weights: object = None) -> Law:
    """On the sphere every average is quadratic in the teacher, so ±1 can stand for a Gaussian."""
    values = np.array((-1, 1) if values == "spherical" else values, float)
    weights = np.ones(len(values)) if weights is None else np.array(weights, float)
    return Law(values, weights / weights.mean())


def prior_of(model: Perceptron) -> Law:
    return _law(model.weights, model.prior)


def teacher_of(model: Perceptron) -> Law:
    if model.teacher_weights == "spherical" and not model.spherical:
        raise OutOfReach
    return prior_of(model) if model.teacher_weights is None else _law(model.teacher_weights)
