"""Replicated stochastic gradient descent: y replicas with real h and w = sign h, drawn together ever more strongly.

Each minibatch adds to a replica's h what its errors teach (for a perceptron, their rows), and then
λ (clip(γ Σ_b w^b / y) − w), with the clip to [−1, 1]. A tanh in its place would go on shrinking h where the replicas
already agree.
"""

from typing import Any

import numpy as np

from replica.numerics.jit import jit
from replica.simulate.committee.patterns import Committee
from replica.simulate.descent import learn
from replica.simulate.perceptron.bits import padded
from replica.simulate.perceptron.patterns import Patterns
from replica.simulate.problem import Array
from replica.simulate.search import Search
from replica.simulate.special import ONE, f32

BATCHES = 4


@jit
def _epoch(
    learner: Any, h: Array, w: Array, total: Array, order: Array, starts: Array, pull: float, gamma: float
) -> int:
    """Take each replica through `order`, which lists the patterns twice, from its own start. Returns the best."""
    m, met = len(order) // 2, np.zeros(len(h), np.int64)
    for batch in range(BATCHES):
        for a in range(len(h)):
            hidden, weights = h[a], w[a]
            patterns = order[starts[a] + batch * m // BATCHES : starts[a] + (batch + 1) * m // BATCHES]
            met[a] += learn(learner, patterns, weights, hidden)
            for i in range(len(total)):
                hidden[i] += f32(pull) * (max(min(f32(gamma) * total[i], ONE), -ONE) - weights[i])
                total[i] += np.copysign(ONE, hidden[i]) - weights[i]
                weights[i] = np.copysign(ONE, hidden[i])
    return int(met.argmin())


def run(problem: Patterns | Committee, search: Search, replicas: int = 7) -> None:
    n, rng, learner = problem.n, search.rng, problem.learner()
    width = len(padded(n))
    for ramp in search.attempts():
        h, w = (padded(replicas * width).reshape(replicas, width) for _ in range(2))
        h[:, :n] = rng.uniform(-1, 1, (replicas, n))
        w[:, :n] = np.copysign(1, h[:, :n])
        total = w[:, :n].sum(axis=0)
        for pull, gamma in ramp.tolist():
            search.iterations += 1
            order, starts = rng.permutation(problem.m), rng.integers(problem.m, size=replicas)
            best = w[_epoch(learner, h, w, total, np.concatenate([order, order]), starts, pull, gamma / replicas)]
            if search.offer(best[:n], problem.quick_errors(best[:n])):
                return
