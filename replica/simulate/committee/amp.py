"""Belief propagation for a committee machine, in its O(N)-memory form. For each unit, with inputs ξ:

    ω = ξ m − V g        g and A from `factors`
    h = ξᵀg + A m        m = tanh(h + the external field),  V = Σ (1 − m²)

The units are taken as independent given the messages. In a tree they are. In a full machine they share their inputs,
so these messages can steer a search, but do not count the solutions. There every unit also answers the same errors,
so Σ_k c_k h_k overshoots by a factor of order αK. Its steps are shortened by as much, which moves no fixed point.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from replica.numerics.jit import jit
from replica.simulate.committee import factors
from replica.simulate.committee.counting import convolving, log_chances
from replica.simulate.committee.instance import Instance
from replica.simulate.committee.machine import Machine, padded_rows
from replica.simulate.perceptron.bits import multiply, total
from replica.simulate.problem import Array
from replica.simulate.special import ONE, ZERO, decay, f32

# The largest of the random means at the start. They make each attempt a new one, tell the units of a full machine
# apart, and break the symmetry W → −W of an even activation. Random fields that stay only spoil the solution.
START = 0.1
FEW = 4  # units, up to which a count does not take u as Gaussian
STABLE_GAIN = 1.5  # the αK up to which the common mode needs no more damping than the rest


class State(NamedTuple):
    """A row, or a number, for each unit."""

    fields: Array
    means: Array
    variances: Array
    omega: Array
    g: Array
    a: Array
    mode: Array  # c_k, scaled so that its squared norm is the share of a step along it that is held back
    work: Array
    common: Array  # for each input: the step of the fields along that mode


@jit(_nrt=False)
def _forward(rows: Array, s: State) -> None:
    for k in range(len(s.g)):
        omega, g, variance = s.omega[k], s.g[k], s.variances[k]
        multiply(rows[min(k, len(rows) - 1)], s.means[k], omega)
        for mu in range(rows.shape[1]):
            omega[mu] -= variance * g[mu]


@jit(_nrt=False)
def _backward(columns: Array, s: State, prior: Array, damping: float) -> float:
    """New h, m and V. Returns the largest change of m."""
    size, rate, change = columns.shape[1], f32(1 - damping), np.int32(0)
    for i in range(size):
        s.common[i] = ZERO
    for k in range(len(s.g)):
        h, means, work, a, mode = s.fields[k], s.means[k], s.work[k], s.a[k], s.mode[k]
        multiply(columns[min(k, len(columns) - 1)], s.g[k], work)
        for i in range(size):
            work[i] += a * means[i] - h[i]
            s.common[i] += mode * work[i]
    for k in range(len(s.g)):
        h, means, work, outside, mode = s.fields[k], s.means[k], s.work[k], prior[k * size :], s.mode[k]
        for i in range(size):
            h[i] += rate * (work[i] - mode * s.common[i])
        for i in range(size):
            field = h[i] + outside[i]
            odds = decay(abs(field + field))
            mean = np.copysign((ONE - odds) / (ONE + odds), field)
            change = max(change, f32(abs(mean - means[i])).view(np.int32))  # positive floats order as their bits do
            means[i], work[i] = mean, ONE - mean * mean
        s.variances[k] = max(total(work), ONE)
    return float(np.int32(change).view(np.float32))


class CommitteeAmp:
    """The messages. `errors` is the problem's quick count."""

    binary = True

    def __init__(self, patterns: Instance, x: Machine, errors: Callable[[Array], int], rng: np.random.Generator):
        self.patterns, self.x, self.errors, (units, size) = patterns, x, errors, patterns.shape
        self.counts, self._rule = len(x.rows) == units, factors.adding
        slowing = 1 if self.counts else max(patterns.alpha * units / STABLE_GAIN, 1)
        self.state = State(
            fields=np.zeros((units, size), f32),
            means=padded_rows(units, size),
            variances=np.full(units, size, f32),
            omega=padded_rows(units, patterns.m),
            g=padded_rows(units, patterns.m),
            a=np.zeros(units, f32),
            mode=(patterns.layer.signs * math.sqrt((1 - 1 / slowing) / units)).astype(f32),
            work=padded_rows(units, size),
            common=np.zeros(size, f32),
        )
        self.state.means[:, :size] = START * (2 * rng.random((units, size), f32) - 1)
        self.cavity = self.state.fields.reshape(-1)

    @property
    def means(self) -> Array:
        return self.state.means[:, : self.patterns.layer.size].astype(float).ravel()

    @property
    def variances(self) -> Array:
        return 1 - self.means**2

    def refine(self) -> None:
        """Use the slower rule that a count needs, in place of one that is good enough for a search."""
        if self.counts and self.patterns.layer.units <= FEW:
            self._rule = convolving

    def sweep(self, prior: Array, damping: float) -> float:
        x, s, layer = self.x, self.state, self.patterns.layer
        _forward(x.rows, s)
        if x.quorum:
            factors.voting(x.signs, x.quorum, 1.0 - layer.size % 2, s.omega, s.variances, s.g, s.a)
        else:
            self._rule(layer, x.signs, s.omega, s.variances, s.g, s.a)
        return _backward(x.columns, s, prior, damping)

    def entropy(self) -> float:
        """Bethe's, per weight: Σ_i S[m_i] + Σ_μ (ln Z_μ + Σ_k V_k g_μk²/2). NaN for a full machine.

        The floor that keeps V from 0 during the sweeps does not apply here, so that a lone solution has entropy 0.
        """
        if not self.counts:
            return math.nan
        variances = np.maximum(self.variances.reshape(self.patterns.shape).sum(axis=1), 1e-6).astype(f32)
        _forward(self.x.rows, s := self.state._replace(variances=variances))
        chances = np.maximum((1 + np.outer([1, -1], self.means)) / 2, 1e-300)
        patterns = log_chances(self.patterns.layer, self.x.signs, s.omega[:, : self.patterns.m], s.variances).sum()
        reaction = s.variances @ np.square(s.g, dtype=float).sum(axis=1) / 2
        return float(patterns + reaction - (chances * np.log(chances)).sum()) / self.patterns.n

    def free_entropy(self, prior: Array) -> float:
        return self.entropy() + float(np.mean(prior * self.means))

    def typical_generalization_error(self, rng: np.random.Generator) -> float:
        """That of weights drawn from the marginals, whose overlaps with the teacher are a typical solution's."""
        weights = np.where(rng.uniform(-1, 1, self.patterns.n) < self.means, 1, -1)
        return self.patterns.generalization_error(weights) if self.counts else math.nan

    def decide(self, field: Array) -> Array:
        return np.copysign(ONE, field)
