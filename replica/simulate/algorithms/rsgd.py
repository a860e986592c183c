"""Replicated stochastic gradient descent: y replicas with real h and w = sign h, drawn together ever more strongly.

Each minibatch adds a replica's misclassified rows to its h, and then λ (clip(γ Σ_b w^b / y) − w), with the clip to
[−1, 1]. A tanh in its place would go on shrinking h where the replicas already agree.
"""

import numpy as np

from replica.numerics.jit import jit
from replica.simulate.perceptron.bits import add_row, count_below, dot, padded
from replica.simulate.perceptron.patterns import Patterns
from replica.simulate.problem import Array
from replica.simulate.search import Search
from replica.simulate.special import ONE, f32

BATCHES = 4


@jit
def _epoch(
    rows: Array, low: float, h: Array, w: Array, total: Array, order: Array, starts: Array, pull: float, gamma: float
) -> int:
    """Take each replica through the patterns in `order`, from its own start. Returns the one that erred least."""
    m, met = len(rows), np.zeros(len(h), np.int64)
    wrong = np.empty(m, np.int64)
    for batch in range(BATCHES):
        for a in range(len(h)):
            hidden, weights, count = h[a], w[a], 0
            for k in range(starts[a] + batch * m // BATCHES, starts[a] + (batch + 1) * m // BATCHES):
                wrong[count] = order[k if k < m else k - m]
                count += dot(rows, wrong[count], weights) < low
            for k in range(count):
                add_row(rows, wrong[k], hidden, ONE)
            met[a] += count
            for i in range(len(total)):
                hidden[i] += f32(pull) * (max(min(f32(gamma) * total[i], ONE), -ONE) - weights[i])
                total[i] += np.copysign(ONE, hidden[i]) - weights[i]
                weights[i] = np.copysign(ONE, hidden[i])
    return int(met.argmin())


def run(problem: Patterns, search: Search, replicas: int = 7) -> None:
    n, rng, low = problem.n, search.rng, problem.smooth_bounds[0]
    width = len(padded(n))
    for ramp in search.attempts():
        h, w = (padded(replicas * width).reshape(replicas, width) for _ in range(2))
        h[:, :n] = rng.uniform(-1, 1, (replicas, n))
        w[:, :n] = np.copysign(1, h[:, :n])
        total = w[:, :n].sum(axis=0)
        for pull, gamma in ramp.tolist():
            search.iterations += 1
            order, starts = rng.permutation(problem.m), rng.integers(problem.m, size=replicas)
            best = w[_epoch(problem.rows, low, h, w, total, order, starts, pull, gamma / replicas)]
            if search.offer(best[:n], count_below(problem.rows, best[:n], low)):
                return
