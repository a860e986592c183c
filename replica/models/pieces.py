"""A loss as a table of polynomial pieces, which the compiled potential reads. So no user's function is compiled."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from itertools import pairwise

import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import NDArray

from replica.errors import InputError
from replica.models.potentials.patterns import (
    COUNTED,
    CURVIEST,
    DEGREE,
    HIGH,
    LEAST,
    LOW,
    PERIOD,
    POLYNOMIAL,
    STEEPEST,
    STEPS,
)
from replica.numerics import Array

MAX_PIECES = 1000  # of one period, if there is one
MAX_PERIODS = 10_000
OVERFLOW = 500.0  # beyond this, an infinite loss is an overflow of the user's formula and not a step

Function = Callable[[Array], Array]


def period_of(loss: Function, steps: Sequence[float]) -> float:
    """The least distance from the first step to another after which the loss repeats itself; 0 if there is none."""
    for step in steps[1:50]:
        period, shares = step - steps[0], np.arange(1, 400) * (math.sqrt(5) - 1) / 2 % 1
        u = steps[0] + period * (shares + np.array([[0], [1], [-1], [2], [-7], [30], [-101], [1000]]))
        with np.errstate(all="ignore"):
            values = loss(u.ravel()).reshape(u.shape)
            if np.allclose(values, values[0], rtol=1e-9, atol=1e-9) and values.min() < values.max():
                return period
    return 0.0


def tabulate(loss: Function, steps: Sequence[float], extent: float) -> Array:
    """The pieces out to `extent`, beyond the farthest step unless the loss is periodic."""
    if period := period_of(loss, steps):
        if (count := math.ceil(extent / period)) > MAX_PERIODS:
            raise InputError("constraint", f"its period, {period:.3g}, is too short for these weights")
        table = _between(loss, [step for step in steps if step - steps[0] <= period])
        table[0, STEPS], table[:, PERIOD], turn = 1, period, round(steps[0] / period)
        shifts = np.repeat(period * np.arange(-count - turn, count + 1 - turn), len(table))
        table = np.tile(table, (2 * count + 1, 1))
        table[:, [LOW, HIGH]] += shifts[:, None]
        table[0, STEPS], table[:-1, HIGH] = 0, table[1:, LOW]
    else:
        extent += max(map(abs, steps), default=0.0)
        table = _between(loss, [-extent, *steps, extent])
    for piece, end in ((table[0], LOW), (table[-1], HIGH)):
        if not piece[STEEPEST]:
            piece[end] *= math.inf
    return table


def _between(loss: Function, ends: Sequence[float]) -> Array:
    rows: list[Array] = []
    for low, high in pairwise(ends):
        start = len(rows)
        # Sampling at every scale, from both ends, finds a narrow feature that one wide piece would miss.
        offsets = (high - low) * np.geomspace(1e-7, 0.5, 400)
        probes = np.concatenate([low + offsets, high - offsets, (low + high) / 2 + offsets / 2, [(low + high) / 2]])
        pending = [(low, high)]
        while pending:
            a, b = pending.pop()
            if (row := _fit(loss, a, b, probes[(a < probes) & (probes < b)])) is not None:
                rows.append(row)
            elif b - a < 1e-9 and min(a - low, high - b) < 1e-8:  # a root or a logarithm, at a step
                rows.append(_constant(a, b, loss(np.array([(a + b) / 2]))[0]))
            elif b - a < 1e-9 * (1 + abs(a)) or len(rows) > MAX_PIECES:
                advice = "list that among its steps; or if it is periodic, both ends of a period and all between"
                raise InputError("constraint", f"the function is not smooth near {a:.6g}; {advice}")
            else:
                pending += [((a + b) / 2, b), (a, (a + b) / 2)]
        rows[start][STEPS] = start > 0
    table = np.array(rows)
    table[1:, STEPS] = np.maximum(table[1:, STEPS], _joints_step(table))
    return table


def _fit(loss: Function, low: float, high: float, probes: Array) -> Array | None:
    """The row for one piece, or None if a polynomial cannot follow the loss there."""
    nodes, transform, monomials, derivative = _chebyshev()
    middle, half = (low + high) / 2, (high - low) / 2
    x = np.concatenate([nodes, (probes - middle) / half])
    with np.errstate(all="ignore"):
        values = loss(middle + half * x)
    if np.isnan(values).any() or values.min() == -math.inf:
        where = middle + half * x[np.argmax(~(values > -math.inf))]
        raise InputError("constraint", f"the function has no valid value at {where:.6g}")
    row = _constant(low, high, float(values.min()))
    if values.min() == values.max() or (values.min() > OVERFLOW and values.max() == math.inf):
        return row
    if values.max() == math.inf:
        return None
    series = transform @ values[: len(nodes)]
    if (np.abs(chebyshev.chebval(x, series) - values) > 2e-12 * (1 + np.abs(values))).any():
        return None
    slopes = derivative @ series
    row[LEAST] -= 0.05 * np.ptp(values) * (abs(x[values.argmin()]) < nodes[-1]) + 0.01 * np.ptp(values)
    row[[STEEPEST, CURVIEST]] = np.abs(slopes).sum() / half + 1e-300, np.abs(derivative @ slopes).sum() / half**2
    row[POLYNOMIAL:] = (monomials @ series)[::-1]
    return row


def _constant(low: float, high: float, loss: float) -> Array:
    row = np.zeros(POLYNOMIAL + DEGREE + 1)
    row[[LOW, HIGH, LEAST, COUNTED, -1]] = low, high, loss, -1, min(loss, 1e300)
    return row


def _joints_step(table: Array) -> NDArray[np.bool]:
    """Where neighbouring pieces differ in value or slope: a step that was not listed, on which halving has landed."""
    powers, coefficients, widths = np.arange(DEGREE, -1, -1), table[:, POLYNOMIAL:], table[:, HIGH] - table[:, LOW]
    ends = [(coefficients @ x**powers, coefficients @ (x ** (powers - 1) * powers) * 2 / widths) for x in (-1.0, 1.0)]
    (start, start_slope), (end, end_slope) = ends
    size, width = 1 + abs(end[:-1]), np.minimum(widths[:-1], widths[1:])
    return (abs(start[1:] - end[:-1]) > 1e-9 * size) | (abs(start_slope[1:] - end_slope[:-1]) * width > 1e-7 * size)


@cache
def _chebyshev() -> tuple[Array, Array, Array, Array]:
    """Nodes, and matrices from values there to a Chebyshev series, and from that to monomials and to its derivative."""
    size = DEGREE + 1
    nodes = chebyshev.chebpts1(2 * size)
    monomials = [np.pad(chebyshev.cheb2poly(unit[: k + 1]), (0, DEGREE - k)) for k, unit in enumerate(np.eye(size))]
    derivative = np.vstack([chebyshev.chebder(np.eye(size)), np.zeros(size)])
    return nodes, np.linalg.pinv(chebyshev.chebvander(nodes, DEGREE)), np.array(monomials).T, derivative
