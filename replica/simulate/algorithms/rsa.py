"""Replicated annealing: y walkers with the energy Σ_a E(w^a) − (1/β) Σ_i ln 2cosh(γ Σ_a w_i^a), as β and γ grow.

The schedule gives γ sqrt(y), so that it suits any y.
"""

import math

import numpy as np

from replica.numerics.jit import jit
from replica.simulate.metropolis import sweep
from replica.simulate.problem import Array, Problem
from replica.simulate.search import Search


@jit
def _couple(allowance: Array, weights: Array, others: Array, replicas: int, beta: float, gamma: float) -> None:
    """Charge each flip its coupling to the `others`' sum. No other flip of the same sweep can change that."""
    gains = np.empty(2 * replicas - 1, np.float32)
    for k in range(len(gains)):
        aligned = k + 1 - replicas
        gains[k] = np.logaddexp(gamma * (aligned - 1), -gamma * (aligned - 1))
        gains[k] -= np.logaddexp(gamma * (aligned + 1), -gamma * (aligned + 1))
    for i in range(len(weights)):
        allowance[i] = (allowance[i] + gains[np.uint32(weights[i] * others[i] + replicas - 1)]) / np.float32(beta)


def run(
    problem: Problem, search: Search, loss: str | None = "linear", sharpness: float | None = None, replicas: int = 5
) -> None:
    for ramp in search.attempts():
        walkers = [problem.walker(search.rng, loss, sharpness) for _ in range(replicas)]
        errors = [problem.errors(walker.weights) for walker in walkers]
        total = np.sum([walker.weights for walker in walkers], axis=0, dtype=np.float32)
        for beta, gamma in ramp.tolist():
            search.iterations += 1
            for a, walker in enumerate(walkers):
                total -= walker.weights
                allowance = search.rng.standard_exponential(problem.n, np.float32)
                _couple(allowance, walker.weights, total, replicas, beta, gamma / math.sqrt(replicas))
                errors[a] = sweep(walker, allowance, errors[a], 1 / beta)
                total += walker.weights
                if search.offer(walker.weights, errors[a]):
                    return
