"""Belief propagation for a committee machine, in its O(N)-memory form. For each unit, with inputs ξ:

    ω = ξ m − V g        g and A from `factors`
    h = ξᵀg + A m        m = tanh(h + the external field),  V = Σ (1 − m²)

The units are taken as independent given the messages. In a tree they are. In a full machine they share their inputs,
so these messages can steer a search, but do not count the solutions.
"""

import math
from collections.abc import Callable

import numpy as np

from replica.numerics.jit import jit
from replica.simulate.committee import factors
from replica.simulate.committee.counting import log_chances
from replica.simulate.committee.instance import Instance
from replica.simulate.committee.machine import Machine, padded_rows
from replica.simulate.perceptron.bits import multiply, total
from replica.simulate.problem import Array
from replica.simulate.special import ONE, decay, f32

START = 0.1  # the largest mean at the start. It makes each attempt a new one, and breaks W → −W of an even activation
TILT = 0.1  # the deviation of the fixed random fields that tell the units of a full machine apart


@jit(_nrt=False)
def _forward(rows: Array, means: Array, variances: Array, g: Array, omega: Array) -> None:
    for k in range(len(means)):
        multiply(rows[min(k, len(rows) - 1)], means[k], omega[k])
        for mu in range(rows.shape[1]):
            omega[k, mu] -= variances[k] * g[k, mu]


@jit(_nrt=False)
def _backward(
    columns: Array, g: Array, a: Array, fields: Array, prior: Array, damping: float, weights: Array, variances: Array
) -> float:
    """New h, m and V. `fields` holds h and the tilt, and `weights` m and scratch. Returns the largest change of m."""
    size, kept, change = columns.shape[1], f32(damping), np.int32(0)
    for k in range(len(g)):
        h, tilt, outside, means, work = fields[0, k], fields[1, k], prior[k * size :], weights[0, k], weights[1, k]
        multiply(columns[min(k, len(columns) - 1)], g[k], work)
        for i in range(size):
            h[i] = kept * h[i] + (ONE - kept) * (work[i] + a[k] * means[i] + tilt[i])
        for i in range(size):
            field = h[i] + outside[i]
            odds = decay(abs(field + field))
            mean = np.copysign((ONE - odds) / (ONE + odds), field)
            change = max(change, f32(abs(mean - means[i])).view(np.int32))  # positive floats order as their bits do
            means[i], work[i] = mean, ONE - mean * mean
        variances[k] = max(total(work), ONE)
    return float(np.int32(change).view(np.float32))


class CommitteeAmp:
    """The messages. `errors` is the problem's quick count."""

    binary = True

    def __init__(self, patterns: Instance, x: Machine, errors: Callable[[Array], int], rng: np.random.Generator):
        self.patterns, self.x, self.errors, (units, size) = patterns, x, errors, patterns.shape
        self.counts = len(x.rows) == units
        self._fields, self._weights = np.zeros((2, units, size), f32), padded_rows(2 * units, size).reshape(2, units, -1)
        self._weights[0, :, :size] = START * (2 * rng.random((units, size), f32) - 1)
        if not self.counts:
            self._fields[1] = TILT * rng.standard_normal((units, size), f32)
        self.cavity = self._fields[0].reshape(-1)
        self._g, self._omega = padded_rows(units, patterns.m), padded_rows(units, patterns.m)
        self._a, self._v = np.zeros(units, f32), np.full(units, size, f32)

    @property
    def means(self) -> Array:
        return self._weights[0, :, : self.patterns.layer.size].astype(float).ravel()

    @property
    def variances(self) -> Array:
        return 1 - self.means**2

    def sweep(self, prior: Array, damping: float) -> float:
        x, layer = self.x, self.patterns.layer
        _forward(x.rows, self._weights[0], self._v, self._g, self._omega)
        if x.quorum:
            factors.voting(x.signs, x.quorum, 1.0 - layer.size % 2, self._omega, self._v, self._g, self._a)
        else:
            factors.adding(layer, x.signs, self._omega, self._v, self._g, self._a)
        return _backward(x.columns, self._g, self._a, self._fields, prior, damping, self._weights, self._v)

    def entropy(self) -> float:
        """Bethe's, per weight: Σ_i S[m_i] + Σ_μ (ln Z_μ + Σ_k V_k g_μk²/2). NaN for a full machine."""
        if not self.counts:
            return math.nan
        _forward(self.x.rows, self._weights[0], self._v, self._g, self._omega)
        chances = np.maximum((1 + np.outer([1, -1], self.means)) / 2, 1e-300)
        patterns = log_chances(self.patterns.layer, self.x.signs, self._omega[:, : self.patterns.m], self._v).sum()
        reaction = self._v @ np.square(self._g, dtype=float).sum(axis=1) / 2
        return float(patterns + reaction - (chances * np.log(chances)).sum()) / self.patterns.n

    def free_entropy(self, prior: Array) -> float:
        return self.entropy() + float(np.mean(prior * self.means))

    def typical_generalization_error(self, rng: np.random.Generator) -> float:
        """That of weights drawn from the marginals, whose overlaps with the teacher are a typical solution's."""
        weights = np.where(rng.uniform(-1, 1, self.patterns.n) < self.means, 1, -1)
        return self.patterns.generalization_error(weights) if self.counts else math.nan

    def decide(self, field: Array) -> Array:
        return np.copysign(ONE, field)
