"""A level's function on few knots, and from there on all its nodes.

The nodes of a level have to resolve its Gaussian, which can be a thousand times narrower than anything in the function.
So each long run of nodes that is clear of singularities is replaced by Legendre's knots, and filled in by the
polynomial through them. The nodes of a short run are their own knots.
"""

import math

import numpy as np
from numpy.polynomial import chebyshev, legendre

from replica.numerics import Array
from replica.numerics.jit import VECTORISE, inner
from replica.numerics.quadrature.layout import Outline
from replica.numerics.quadrature.rules import clear_width, cutoff
from replica.numerics.quadrature.transitions import Indices

_ORDER = 16
_UNIT = legendre.leggauss(_ORDER)[0]
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_UNIT, _ORDER - 1))  # from values at the knots to Chebyshev's series
_TRANSPOSED = _TO_SERIES.T.copy()


@inner
def thin(nodes: Array, level: Outline, wanted: bool, rule: int) -> tuple[Array, Indices]:
    """The knots for these rows of nodes and weights; and for each run and for the end, its first node and first knot.

    The nodes need only roughly ascend. No run crosses a kink, which is a node of weight 0. Unless thinning is `wanted`,
    the knots are the nodes.
    """
    x, ellipse = nodes[0], math.cosh(cutoff(rule) / 22)
    knots, runs = np.empty(len(x)), np.empty((len(x) + 1, 2), np.int64)
    first = count = run = 0
    while first < len(x):
        last = first + 1 if wanted else len(x)
        end = x[first] + (clear_width(x[first], level.place, level.reach, ellipse) if nodes[1, first] else 0.0)
        top = x[first]
        while last < len(x) and x[first] < x[last] < end and nodes[1, last]:
            top, last = max(top, x[last]), last + 1
        size = _ORDER if wanted and last - first > 1.25 * _ORDER else last - first
        middle, half = (x[first] + top) / 2, (top - x[first]) / 2
        for k in range(size):
            knots[count + k] = middle + half * _UNIT[k] if size < last - first else x[first + k]
        runs[run, 0], runs[run, 1] = first, count
        first, count, run = last, count + size, run + 1
    runs[run, 0], runs[run, 1] = first, count
    return knots[:count], runs[: run + 1]


@inner(_nrt=False, forceinline=True)
def _run(runs: Indices, run: int, knots: Array) -> tuple[np.uint64, np.uint64, np.uint64, float, float]:
    """A run's first node, its length and its first knot; its middle, and the factor that takes it to [−2, 2].

    The factor is 0 if the nodes are their own knots.
    """
    length, start, stop = runs[run + 1, 0] - runs[run, 0], runs[run, 1], runs[run + 1, 1]
    scale = 4 * _UNIT[-1] / (knots[stop - 1] - knots[start]) if length > stop - start else 0.0
    return np.uint64(runs[run, 0]), np.uint64(length), np.uint64(start), (knots[start] + knots[stop - 1]) / 2, scale


@inner(fastmath={"contract"})
def interpolate(runs: Indices, x: Array, knots: Array, nodes: Array) -> None:
    """Fill rows 1 to 3 of the table of the nodes at x from those of the knots, whose row 0 is their position."""
    series, places = np.empty(_ORDER), knots[0]
    for run in range(len(runs) - 1):
        first, length, start, middle, scale = _run(runs, run, places)
        for row in range(1, 4):
            if not scale:
                for i in range(length):
                    nodes[row, first + i] = knots[row, start + i]
                continue
            offset = knots[row, start]
            for k in range(len(series)):
                term = 0.0
                for j in range(_ORDER):
                    term += _TRANSPOSED[j, k] * (knots[row, start + np.uint64(j)] - offset)
                series[k] = term
            for i in range(first, first + length):
                twice, a, b = (x[i] - middle) * scale, 0.0, 0.0
                for k in range(_ORDER - 1, 0, -1):  # Clenshaw's recurrence
                    a, b = series[k] - b + twice * a, a
                nodes[row, i] = series[0] - b + twice * a / 2 + offset


@inner(fastmath=VECTORISE)
def gather(runs: Indices, x: Array, knots: Array, shares: Array) -> Array:
    """Weights on the knots that give the same averages as `shares` on the nodes at x: `interpolate`, transposed."""
    gathered, terms = np.zeros(len(knots)), np.empty((3, len(x)))
    twice, even, odd = terms[0], terms[1], terms[2]  # the last two: shares times two of Chebyshev's polynomials
    for run in range(len(runs) - 1):
        first, length, start, middle, scale = _run(runs, run, knots)
        if not scale:
            for i in range(length):
                gathered[start + i] = shares[first + i]
            continue
        for i in range(length):
            twice[i] = (x[first + i] - middle) * scale
            even[i], odd[i] = shares[first + i], shares[first + i] * twice[i] / 2
        for k in range(0, _ORDER, 2):
            a = b = 0.0
            for i in range(length):
                a, b = a + even[i], b + odd[i]
                even[i] = twice[i] * odd[i] - even[i]
                odd[i] = twice[i] * even[i] - odd[i]
            for i in range(np.uint64(_ORDER)):
                gathered[start + i] += a * _TO_SERIES[k, i] + b * _TO_SERIES[k + 1, i]
    return gathered
