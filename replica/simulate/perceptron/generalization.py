"""The chance that a student labels a new pattern unlike its teacher, taking both fields as Gaussian (large N)."""

import math

from replica.models.perceptron import disagreement
from replica.simulate.perceptron.amp import Amp
from replica.simulate.perceptron.instance import Instance
from replica.simulate.problem import Array


def _disagreement(patterns: Instance, means: Array, square: float, bias: float) -> float:
    """For a student with these `means`, Σ W² = `square`, and the field x·W + `bias` on centred, normalised inputs x."""
    teacher = patterns.teacher
    assert teacher is not None
    if square == 0:
        return math.nan
    norm = math.sqrt(teacher @ teacher)
    a, b = bias / math.sqrt(square), patterns.bias(teacher, patterns.teacher_threshold) / norm
    overlap = float(means @ teacher)
    angle = math.atan2(math.sqrt(max(square * (teacher @ teacher) - overlap**2, 0)), overlap)
    return disagreement(angle, a, b)


def generalization_error(patterns: Instance, weights: Array) -> float:
    bias = patterns.bias(weights, patterns.threshold(weights))
    return float(_disagreement(patterns, weights, float(weights @ weights), bias))


def typical_generalization_error(messages: Amp) -> float:
    """That of a solution drawn with the prior, from BP's converged `messages`."""
    means = messages.means
    square = means @ means + messages.variances.sum()
    return float(_disagreement(messages.patterns, means, square, messages.bias))
