"""The chance that a student labels a new pattern unlike its teacher, taking both fields as Gaussian (large N)."""

import math

import numpy as np

from replica.simulate.perceptron.amp import Amp
from replica.simulate.perceptron.instance import Instance
from replica.simulate.problem import Array

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(64)


def _disagreement(patterns: Instance, means: Array, square: float, bias: float) -> float:
    """For a student with these `means`, Σ W² = `square`, and the field x·W + `bias` on centred, normalised inputs x."""
    teacher = patterns.teacher
    assert teacher is not None
    if square == 0:
        return math.nan
    norm = math.sqrt(teacher @ teacher)
    a, b = bias / math.sqrt(square), _bias(patterns, teacher, patterns.teacher_threshold) / norm
    overlap = float(means @ teacher)
    angle = math.atan2(math.sqrt(max(square * (teacher @ teacher) - overlap**2, 0)), overlap)
    # At angle 0 only the gap between the thresholds is in dispute. The rest is the integral of the derivative.
    t = max(angle, 1e-12) * (_NODES + 1) / 2
    growth = np.exp(-((a - b * np.cos(t)) ** 2 / np.sin(t) ** 2 + b * b) / 2)
    return abs(math.erf(a / math.sqrt(2)) - math.erf(b / math.sqrt(2))) / 2 + angle * (_WEIGHTS @ growth) / math.tau


def _bias(patterns: Instance, weights: Array, threshold: float) -> float:
    return ((patterns.model.input_level or 0.0) * weights.sum() - threshold * patterns.n) / patterns.spread


def generalization_error(patterns: Instance, weights: Array) -> float:
    bias = _bias(patterns, weights, patterns.threshold(weights))
    return float(_disagreement(patterns, weights, float(weights @ weights), bias))


def typical_generalization_error(messages: Amp) -> float:
    """That of a solution drawn uniformly, from BP's converged `messages`."""
    means = messages.means
    square = means @ means + messages.variances.sum()
    return float(_disagreement(messages.patterns, means, square, messages.bias))
