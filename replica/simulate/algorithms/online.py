"""Two online rules on odd integers h, with w = sign h. Both add twice the row of a misclassified pattern to h.

SBPI also, with probability p, adds it for a barely correct pattern, but only where the row agrees with w.
CP+R instead moves each h away from zero, after each pattern, with probability p sqrt(2/πN).
"""

import math

import numpy as np

from replica.numerics.jit import jit
from replica.simulate.perceptron.bits import add_row, count_below, dot, padded
from replica.simulate.perceptron.patterns import Patterns
from replica.simulate.problem import Array
from replica.simulate.search import Search
from replica.simulate.special import ONE, f32

DEPTH = 3.0  # the drift stops at |h| = DEPTH sqrt N, from where errors can still bring a weight back


@jit
def _epoch(
    rows: Array, low: float, h: Array, w: Array, n: int, barely: float, drift: float, rng: np.random.Generator
) -> None:
    """As many patterns as there are, each drawn at random."""
    gap = rng.standard_exponential() / drift if drift else 1e300  # weights to pass over until the next that drifts
    for _ in range(len(rows)):
        mu = int(rng.random() * len(rows))
        stability = dot(rows, mu, w)
        if stability < low:
            add_row(rows, mu, h, f32(2))
            for i in range(n):
                w[i] = np.copysign(ONE, h[i])
        elif stability < low + 2 and rng.random() < barely:
            add_row(rows, mu, h, ONE)  # the row plus w is twice the row where they agree, and 0 elsewhere
            for i in range(n):
                h[i] += w[i]
        while gap < n:
            h[int(gap)] += 2 * w[int(gap)] * (h[int(gap)] ** 2 < DEPTH**2 * n)
            gap += rng.standard_exponential() / drift
        gap -= n


def _run(problem: Patterns, search: Search, barely: bool) -> None:
    n, low = problem.n, problem.smooth_bounds[0]
    for ramp in search.attempts():
        h = padded(n, search.rng.choice([-1, 1], n))
        w = padded(n, h[:n])
        for p in ramp.tolist():
            search.iterations += 1
            chances = (p, 0.0) if barely else (0.0, p * math.sqrt(2 / (math.pi * n)))
            _epoch(problem.rows, low, h, w, n, *chances, search.rng)
            if search.offer(w[:n], count_below(problem.rows, w[:n], low)):
                return


def sbpi(problem: Patterns, search: Search) -> None:
    _run(problem, search, barely=True)


def cpr(problem: Patterns, search: Search) -> None:
    _run(problem, search, barely=False)
