"""Stochastic synapses: gradient ascent on Σ ln H((κ sqrt N − X m)/sqrt(Σ (1 − m²))), with m clipped to [−1, 1].

The weights are sign m.
"""

import numpy as np

from replica.numerics.jit import jit
from replica.simulate.perceptron.amp import Geometry, cut, geometry
from replica.simulate.perceptron.bits import count_below, dot, multiply, padded, total
from replica.simulate.perceptron.patterns import Patterns
from replica.simulate.problem import Array
from replica.simulate.search import Search
from replica.simulate.special import ONE, f32


@jit
def _step(x: Geometry, means: Array, g: Array, bends: Array, weights: Array, rate: float) -> None:
    n, m = len(x.columns), len(x.rows)
    for i in range(n):
        weights[i] = ONE - means[i] * means[i]  # for now, the variances
    inverse = ONE / np.sqrt(max(total(weights), ONE))
    multiply(x.rows, means, g)
    for mu in range(m):
        mean, narrowing, _, _ = cut(x.low, x.high, g[mu], inverse)
        g[mu], bends[mu] = mean * inverse, narrowing - mean * mean
    outward = total(bends) * inverse * inverse  # −2 ∂/∂V, as V falls by 2 m dm
    for i in range(n):
        means[i] = max(min(means[i] + f32(rate) * (dot(x.columns, i, g) + outward * means[i]), ONE), -ONE)
        weights[i] = np.copysign(ONE, means[i])


def run(problem: Patterns, search: Search) -> None:
    n, x = problem.n, geometry(problem)
    g, bends, weights = padded(problem.m), padded(problem.m), padded(n)
    for ramp in search.attempts():
        means = padded(n, np.clip(search.rng.normal(0, n**-0.5, n), -1, 1))
        for rate in ramp.tolist():
            search.iterations += 1
            _step(x, means, g, bends, weights, rate)
            if search.offer(weights[:n], count_below(problem.rows, weights[:n], float(x.low))):
                return
