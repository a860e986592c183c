"""Going from the fields of one level to the nodes of the next. Each field reaches a window of consecutive nodes."""

import math

import numpy as np
from numpy.typing import NDArray

from replica.numerics import Array
from replica.numerics.jit import VECTORISE, inner

Indices = NDArray[np.int64]
_STRIDE = 16  # what a vectorised loop takes at once. A remainder costs it more than a whole further step


@inner
def spans(positions: Array, windows: Array) -> Indices:
    """For each window, its first node, the node after its last, and its offset in a packed array of all windows."""
    found = np.zeros((len(windows) + 1, 3), np.int64)
    first = last = 0
    for i in range(len(windows)):
        while first + 1 < len(positions) and positions[first + 1] < windows[i, 0]:
            first += 1
        while last < len(positions) and (last <= first or positions[last - 1] <= windows[i, 1]):
            last += 1
        found[i, 0], found[i, 1], found[i + 1, 2] = first, last, found[i, 2] + last - first
    return found


@inner(_nrt=False, forceinline=True)
def window(span: Indices, i: int) -> tuple[np.uint64, np.uint64, np.uint64]:
    """A window's first node, length and offset. Unsigned indices cannot wrap round, so loops over them vectorise."""
    return np.uint64(span[i, 0]), np.uint64(span[i, 1] - span[i, 0]), np.uint64(span[i, 2])


@inner(_nrt=False, forceinline=True)
def near_peak(x: Array, f: Array, first: int, last: int, h: float, rate: float) -> int:
    """A node of a window near the peak of f − rate (x − h)². Sums relative to it stay in range, and keep digits."""
    top, peak = (first + last) // 2, -math.inf
    for i in range(min(first + 4, top), last, 8):
        exponent = f[i] - rate * (x[i] - h) ** 2
        top, peak = i if exponent > peak else top, max(exponent, peak)
    return top


@inner
def pad(span: Indices, size: int) -> None:
    """Widen each window to a whole number of vectors, as far as `size` nodes allow."""
    for i in range(len(span) - 1):
        length = min((span[i, 1] - span[i, 0] + _STRIDE - 1) // _STRIDE * _STRIDE, size)
        first = min(max((span[i, 0] + span[i, 1] - length) // 2, 0), size - length)
        span[i, 0], span[i, 1], span[i + 1, 2] = first, first + length, span[i, 2] + length


@inner(fastmath=VECTORISE)
def descend(shares: Array, norms: Array, span: Indices, moves: Array, size: int) -> Array:
    """The weights of a level's nodes, from those of the fields outside. A field's moves times its norm add up to 1."""
    below = np.zeros(size)
    for o in range(len(shares)):
        share, (first, length, offset) = shares[o] * norms[o], window(span, o)
        for i in range(length):
            below[first + i] += share * moves[offset + i]
    return below


@inner(fastmath=VECTORISE)
def dot(a: Array, b: Array) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total
