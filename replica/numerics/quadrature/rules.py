"""Gaussian rules: Legendre's on panels that follow the integrand, and Hermite's where it is smooth throughout.

A `rule` is a whole number. Rule 0 aims at 1e-10, and each further one up to FINEST_RULE is finer in every respect.
"""

import math

import numpy as np
from numpy.polynomial import hermite_e, legendre

from replica.numerics import Array
from replica.numerics.jit import inner, jit

FINEST_RULE = 4
ROUGH_RULE = 5  # aims at 1e-5, for derivatives
MAX_PANELS = 8000  # at one level of rule 0
GAUSSIAN_PANEL = 6.0  # standard deviations that one panel of rule 0 integrates
_ELLIPSE = 1.33  # singularities stay outside the ellipse whose major axis is this many panel widths
# For each rule: the width of its panels, its order, and its cutoff.
_SHRINK = (1.0, 0.95, 0.65, 0.45, 0.3, 1.0)
_LEGENDRE_ORDERS = (16, 20, 20, 20, 20, 9)
_CUTOFFS = (28.0, 32.0, 36.0, 40.0, 44.0, 17.0)
_HERMITE_ORDERS = (2, 3, 4, 6, 8, 10, 12, 15, 18, 22, 26, 32, 40, 50, 64, 80, 100, 128)
_LEGENDRE = np.concatenate([legendre.leggauss(n) for n in (9, 16, 20)], axis=1)
_HERMITE = np.concatenate([hermite_e.hermegauss(n) for n in _HERMITE_ORDERS], axis=1)


@inner
def cutoff(rule: int) -> float:
    """Parts of an integrand below exp(−cutoff) of its peak are left out."""
    return _CUTOFFS[rule]


@inner
def shrink(rule: int) -> float:
    """The width of the panels, relative to rule 0."""
    return _SHRINK[rule]


@inner
def legendre_rule(rule: int) -> tuple[Array, Array]:
    """Nodes and weights on [−1, 1]."""
    first = 0 if rule == ROUGH_RULE else 9 if rule == 0 else 25
    last = first + _LEGENDRE_ORDERS[rule]
    return _LEGENDRE[0][first:last], _LEGENDRE[1][first:last]


@inner
def hermite_rule(reach: float, rule: int) -> Array:
    """Rows of nodes and weights that average, over a standard Gaussian, a function with no singularity within `reach`.

    There are none if that needs more than the highest order.
    """
    digits = cutoff(rule) - 5
    if reach * reach < 2 * digits:
        wanted = (0.5 * digits / reach + 0.25 * reach) ** 2 / shrink(rule)
    else:  # the error of order n is then that of a power series, about (2n − 1)!! / reach^2n
        wanted = log_error = 0.0
        while log_error > -digits:
            wanted += 1.0
            log_error += math.log(min((2 * wanted - 1) / (reach * reach), 0.5))
        wanted += rule % ROUGH_RULE
    first = 0
    for order in _HERMITE_ORDERS:
        if order >= wanted:
            skip = 0
            while _HERMITE[0, first + skip] ** 2 > 2 * cutoff(rule):
                skip += 1
            nodes = np.empty((2, order - 2 * skip))
            for i in range(order - 2 * skip):
                nodes[0, i] = _HERMITE[0, first + skip + i]
                nodes[1, i] = _HERMITE[1, first + skip + i] / math.sqrt(2 * math.pi)
            return nodes
        first += order
    return np.empty((2, 0))


@jit
def interval_rule(last: float, widest: float, rule: int) -> Array:
    """Rows of nodes and weights on [0, 1], on panels that narrow towards 1 until one is `last` wide."""
    ends, edge, width, count = np.empty((500, 2)), 1.0, last, 0
    while edge > 0 and count < len(ends):
        count += 1
        ends[-count, 1], edge = edge, max(edge - shrink(rule) * min(width, widest), 0.0)
        ends[-count, 0], width = edge, 3 * width
    return fill(ends[-count:], rule)


@inner
def fill(ends: Array, rule: int) -> Array:
    """Rows of nodes and weights for panels with these ends."""
    unit, weights = legendre_rule(rule)
    nodes = np.empty((2, len(ends) * len(unit)))
    for p in range(len(ends)):
        middle, half = 0.5 * (ends[p, 0] + ends[p, 1]), 0.5 * (ends[p, 1] - ends[p, 0])
        for i in range(len(unit)):
            nodes[0, p * len(unit) + i] = middle + half * unit[i]
            nodes[1, p * len(unit) + i] = half * weights[i]
    return nodes


@inner(_nrt=False, fastmath=True)
def clear_width(x: float, place: Array, reach: Array, ellipse: float) -> float:
    """The widest panel from x with no singularity, at place ± i·reach, in an ellipse this many times as long."""
    width = 1e300
    for i in range(len(place)):
        ahead = place[i] - x
        clear = ellipse * math.sqrt(ahead * ahead + reach[i] * reach[i]) - ahead
        width = clear if clear < width else width
    return width * 2 / (ellipse**2 - 1)


@inner
def _doubled(ends: Array) -> Array:
    longer = np.empty((2 * len(ends), 2))
    for i in range(len(ends)):
        longer[i, 0], longer[i, 1] = ends[i, 0], ends[i, 1]
    return longer


@inner
def panels(windows: Array, place: Array, reach: Array, widest: Array, holes: Array, rule: int) -> Array:
    """The ends of panels that cover the union of `windows`, except for `holes`. Both are rows of ascending intervals.

    The integrand has singularities at place ± i·reach, and allows panels up to widest[i] wide just after place[i].
    There are no panels if they would be more than MAX_PANELS.
    """
    ends = np.empty((256, 2))
    count = row = hole = window = 0
    while window < len(windows):
        x, stop = windows[window, 0], windows[window, 1]
        window += 1
        while window < len(windows) and windows[window, 0] <= stop:
            stop = windows[window, 1]
            window += 1
        while x < stop:
            if hole < len(holes) and x >= holes[hole, 0]:
                x = max(x, holes[hole, 1])
                hole += 1
                continue
            while row + 2 < len(place) and place[row + 1] <= x:
                row += 1
            limit = min(stop, holes[hole, 0]) if hole < len(holes) else stop
            width = min(shrink(rule) * min(clear_width(x, place, reach, _ELLIPSE), widest[row]), limit - x)
            ahead = row + 1
            while ahead + 1 < len(place) and place[ahead] < x + width:
                width = min(width, max(shrink(rule) * widest[ahead], place[ahead] - x))
                ahead += 1
            if count * shrink(rule) > MAX_PANELS or not x + width > x:
                return ends[:0]
            if count == len(ends):
                ends = _doubled(ends)
            ends[count, 0] = x
            ends[count, 1] = x = limit if width >= limit - x else x + width
            count += 1
    return ends[:count]
