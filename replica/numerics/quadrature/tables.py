"""The tables of a level of the recursion, and the steps that fill them from the potential outwards."""

import math
from typing import Any, NamedTuple

import numpy as np

from replica.numerics import Array
from replica.numerics.jit import VECTORISE, inner
from replica.numerics.quadrature.envelope import JUMP, SLOPE, VALUE
from replica.numerics.quadrature.potential import Point
from replica.numerics.quadrature.special import LOG_ROOT_TWO_PI, fast_exp
from replica.numerics.quadrature.transitions import Indices, near_peak, window

# The rows. Every table has the field, the function and its two derivatives.
X, F, F1, F2 = range(4)
WEIGHT, EXCESS, STRETCH = range(4, 7)  # then for nodes; the last two for the innermost level only
NORM, SPREAD, DIVERGENCE = range(4, 7)  # then for knots; the innermost have the rest of a `Point` instead
POINT_SIZE = len(Point._fields)
_KINK_WEIGHT = 1e-100  # a kink is a node with next to no weight, and a curvature to match


class Tables(NamedTuple):
    places: Array  # of the nodes, as they were laid out
    nodes: Array  # the table that the level outside integrates
    knots: Array  # the table in which this level's function is computed
    runs: Indices  # which knots stand for which nodes
    span: Indices  # which nodes each knot of the level outside needs,
    moves: Array  # and their probabilities, up to that knot's NORM


@inner
def new_tables(nodes: Array, knots: Array, runs: Indices, span: Indices) -> Tables:
    fine, coarse = np.empty((STRETCH + 1, nodes.shape[1])), np.zeros((F + POINT_SIZE, len(knots)))
    for i in range(nodes.shape[1]):
        fine[X, i], fine[WEIGHT, i] = nodes[0, i], nodes[1, i]
    for i in range(len(knots)):
        coarse[X, i] = knots[i]
    return Tables(nodes[0], fine, coarse, runs, span, np.empty(span[-1, 2]))


@inner
def evaluate(potential: Any, knots: Array) -> None:
    for i in range(knots.shape[1]):
        point = potential.point_at(knots[X, i])
        for k in range(POINT_SIZE):
            knots[F + k, i] = point[k]


@inner
def maximise(table: Array, rows: Array, delta: float) -> None:
    """Turn the table of f into that of its envelope `rows`. The nodes are maximisers, so none is searched for."""
    x, f, slope, curvature, weight = table[X], table[F], table[F1], table[F2], table[WEIGHT]
    for i in range(len(x)):
        table[STRETCH, i] = stretch = 1 - delta * curvature[i]
        table[EXCESS, i] = delta * curvature[i] * (curvature[i] / stretch)
        curvature[i] /= stretch
    row = -1
    for i in range(len(x)):
        if weight[i] == 0:
            row += 1
            while not rows[row, JUMP]:
                row += 1
            f[i], slope[i], weight[i], table[STRETCH, i] = rows[row, VALUE], rows[row, SLOPE], _KINK_WEIGHT, 1.0
            curvature[i] = table[EXCESS, i] = (rows[row + 1, SLOPE] - slope[i]) / _KINK_WEIGHT
    for i in range(len(x)):
        x[i] -= delta * slope[i]
        f[i] -= delta * slope[i] * slope[i] / 2
        weight[i] *= table[STRETCH, i]


@inner(_nrt=False, fastmath=VECTORISE)
def climb(level: Tables, m: float, variance: float, outer: Array) -> None:
    """Fill the level's moves, and the table of the knots outside."""
    table, span, precision = level.nodes, level.span, 0.5 / variance
    for o in range(outer.shape[1]):
        first, size, offset = window(span, o)
        top = near_peak(table[X], table[F], span[o, 0], span[o, 1], outer[X, o], precision / m)
        x0, f0, slope0 = table[X, top], table[F, top], table[F1, top]
        lead = 2 * (x0 - outer[X, o])
        total = logs = x1 = x2 = slope1 = slope2 = curved = 0.0
        for i in range(first, first + size):
            dx, ds = table[X, i] - x0, table[F1, i] - slope0
            power = min(m * (table[F, i] - f0) - dx * (dx + lead) * precision, 300.0)
            level.moves[offset + i - first] = share = table[WEIGHT, i] * fast_exp(power)
            total += share
            logs += share * power
            x1 += share * dx
            x2 += share * dx * dx
            slope1 += share * ds
            slope2 += share * ds * ds
            curved += share * table[F2, i]
        outer[NORM, o] = norm = 1 / total
        log_total = math.log(total / math.sqrt(variance)) - LOG_ROOT_TWO_PI
        outer[F, o] = f0 + (log_total - lead * lead * precision / 4) / m
        outer[F1, o], outer[SPREAD, o] = slope0 + slope1 * norm, (slope2 - slope1 * slope1 * norm) * norm
        outer[F2, o] = curved * norm + m * outer[SPREAD, o]
        width = (x2 - x1 * x1 * norm) * norm / variance
        outer[DIVERGENCE, o] = logs * norm - log_total + width / 2
        swing, tilt = m * m * variance, m * variance
        if swing * outer[SPREAD, o] > 4 * (1 + width):  # at a wall, these have more digits as moments of the field
            outer[F1, o], outer[F2, o] = (lead / 2 + x1 * norm) / tilt, (width - 1) / tilt
        wider, uneven = tilt * outer[F2, o], outer[SPREAD, o] - variance * width * (curved * norm) ** 2
        if abs(wider) < 1e-3 and swing * abs(uneven) < 1e-12 + 1e-14 * m:  # a Gaussian, whose divergence may be 1e-20
            outer[DIVERGENCE, o] = wider * wider * (1 / 4 - wider * (1 / 6 - wider / 8))


@inner(fastmath=VECTORISE)
def mean_squares(table: Array, shares: Array) -> tuple[float, float]:
    """⟨f'²⟩ and ⟨f''²⟩, the latter without the kinks, where it diverges."""
    slopes = curvatures = 0.0
    for i in range(len(shares)):
        slopes += shares[i] * table[F1, i] * table[F1, i]
        curvatures += shares[i] * table[F2, i] * table[F2, i] * (table[WEIGHT, i] != _KINK_WEIGHT)
    return slopes, curvatures
