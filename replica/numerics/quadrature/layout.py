"""Where the nodes of one level go. All the fields of the level outside it share them."""

import math
from typing import NamedTuple

import numpy as np

from replica.numerics import Array
from replica.numerics.jit import inner
from replica.numerics.quadrature.envelope import CURVATURE, FIELD, JUMP, REACH, SLOPE
from replica.numerics.quadrature.potential import POLE
from replica.numerics.quadrature.rules import GAUSSIAN_PANEL, fill, hermite_rule, panels

SMOOTHING = 2.5  # a step averaged over a Gaussian has its logarithm's singularities this many deviations away


class Outline(NamedTuple):
    """What is known of a level's function before it is evaluated."""

    rows: Array  # the envelope of the potential under `tilt`
    tilt: float
    laid: float  # the nodes are laid out in t − laid · f'(t): the level's own field, or for the potential t itself
    place: Array  # that position for each row,
    reach: Array  # and the distance from it to a singularity
    holes: Array  # positions that the maximiser jumps over


@inner(_nrt=False)
def _kink_reach(rows: Array, place: Array, i: int, variances: Array, exponents: Array) -> float:
    """The distance to the singularities of the kink after row i, once the levels have rounded it.

    Kinks that lie within that distance of each other act as one, with about half of their joint jump.
    """
    least, own = math.inf, abs(rows[i + 1, SLOPE] - rows[i, SLOPE])
    for k in range(len(rows) - 1):
        if rows[k, JUMP]:
            height, jump = 0.0, (own + abs(rows[max(i, k) + 1, SLOPE] - rows[min(i, k), SLOPE])) / 2
            for j in range(len(variances) - 1, -1, -1):
                height = min(math.sqrt(height**2 + SMOOTHING**2 * variances[j]), POLE / (exponents[j] * jump))
            least = min(least, max(height, abs(place[k] - place[i]) / 3))
    return least


@inner
def outline(rows: Array, tilt: float, variances: Array, exponents: Array) -> Outline:
    """The outline of the level under which lie the levels with these variances and exponents."""
    noise = 0.0
    for variance in variances:
        noise += variance
    laid = tilt if noise > 0 else 0.0
    place, reach, holes, count = np.empty(len(rows)), np.empty(len(rows)), np.empty((len(rows), 2)), 0
    for i in range(len(rows)):
        place[i] = rows[i, FIELD] - laid * rows[i, SLOPE]
        reach[i] = min(rows[i, REACH], 1e100)
        if noise > 0:
            stretch = max(1 - tilt * rows[i, CURVATURE], 0.0)
            cusp = math.sqrt(stretch) * (1 + stretch) / 2 if stretch < 1 else 1.0  # a fold is about to form
            critical = min(1.0, 0.4 * math.sqrt(noise) / reach[i])  # the stretch at which the quartic term takes over
            reach[i] = max(reach[i] * stretch * cusp, SMOOTHING * math.sqrt(noise * min(max(stretch, critical), 1.0)))
    for i in range(len(rows) - 1):
        if rows[i, JUMP] and noise > 0:
            reach[i] = reach[i + 1] = _kink_reach(rows, place, i, variances, exponents)
        elif rows[i, JUMP]:
            holes[count, 0], holes[count, 1] = place[i], place[i + 1]
            count += 1
    return Outline(rows, tilt, laid, place, reach, holes[:count])


@inner
def with_step(level: Outline, field: float, width: float) -> Outline:
    """The outline of the level's function times a Gaussian step at this field, with one more row for that."""
    rows, size = level.rows, len(level.rows)
    for i in range(size - 1):
        before = rows[i, FIELD] - level.tilt * rows[i, SLOPE] - field
        after = rows[i + 1, FIELD] - level.tilt * rows[i + 1, SLOPE] - field
        if before < 0 <= after:
            more, place, reach = np.empty((size + 1, 6)), np.empty(size + 1), np.empty(size + 1)
            for j in range(size + 1):
                k = j - (j > i)
                share = min(max(before / (before - after), 1e-9), 1 - 1e-9) if j == i + 1 else 0.0
                for column in range(6):
                    more[j, column] = rows[k, column]
                    if share and column < JUMP:
                        more[j, column] += share * (rows[k + 1, column] - rows[k, column])
                place[j], reach[j] = more[j, FIELD] - level.laid * more[j, SLOPE], level.reach[k]
                stretch = (1 - level.tilt * more[j, CURVATURE]) / (1 - level.laid * more[j, CURVATURE])
                if stretch > 1:  # the step's tails are narrower among the positions than its middle may be
                    away = more[j, FIELD] - level.tilt * more[j, SLOPE] - field
                    reach[j] = min(reach[j], math.hypot(away, SMOOTHING * width) / stretch)
            reach[i + 1] = SMOOTHING * width * min((level.place[i + 1] - level.place[i]) / (after - before), 1.0)
            return Outline(more, level.tilt, level.laid, place, reach, level.holes)
    return level


@inner(_nrt=False, forceinline=True)
def _edge(table: Array, above: int, h: float, budget: float, side: int) -> float:
    """The position beyond which, on this side, the integrand for the outer field h has fallen by `budget`.

    `above` is the first row whose outer field is not below h.
    """
    position, field, rate, stretch, slack = table[0], table[1], table[2], table[3], table[4]
    i = min(max(above - (side > 0), 0), len(field) - 1)
    while 0 <= i + side < len(field):
        k = min(i, i + side)
        length, lead = side * (position[i + side] - position[i]), side * (field[i] - h)
        start = 0.0
        if lead < 0:  # the peak lies in this interval
            start, lead = (-lead / rate[k] if rate[k] > 0 else math.inf), 0.0
        if start < length:
            rest, room = max(length - start - slack[k], 0.0), budget / stretch[k]
            fall = rest * (lead + rate[k] * rest / 2)
            if fall > room:
                run = 2 * room / (lead + math.sqrt(lead * lead + 2 * rate[k] * room))
                return position[i] + side * (start + run + slack[k])
            budget -= fall * stretch[k]
        i += side
    return position[i]


@inner(_nrt=False, forceinline=True)
def _crest(rows: Array, i: int) -> float:
    """The largest curvature from one row to the next: that of the cubic through their slopes, with a margin."""
    left, right = rows[i, CURVATURE], rows[i + 1, CURVATURE]
    secant = (rows[i + 1, SLOPE] - rows[i, SLOPE]) / (rows[i + 1, FIELD] - rows[i, FIELD])
    bulge = 1.5 * 6 * (secant - (left + right) / 2)
    return (left + right) / 2 + (bulge + (right - left) ** 2 / bulge) / 4 if bulge > abs(right - left) else left


@inner
def windows_of(rows: Array, fields: Array, budgets: Array, tilts: tuple[float, float, float]) -> Array:
    """For each outer field, the interval of positions outside which its integrand is negligible. Both ends ascend.

    `rows` is the envelope of the outer level. `tilts` are the strengths that turn a field t into the position
    in which the inner rule is laid out, into the inner field, and into the outer field. A budget is the variance of the
    level times the fall of the exponent that may be neglected. Every estimate errs towards the wider window.
    """
    laid, below, above = tilts
    table = np.empty((5, len(rows)))
    for i in range(len(rows)):
        table[0, i] = rows[i, FIELD] - laid * rows[i, SLOPE]
        table[1, i] = rows[i, FIELD] - above * rows[i, SLOPE]
        if i:
            table[1, i] = max(table[1, i], table[1, i - 1])
    for i in range(len(rows) - 1):
        rate, stretch, slack = 0.0, 1.0, (below - laid) * abs(rows[i + 1, SLOPE] - rows[i, SLOPE])
        if not rows[i, JUMP]:
            rate, stretch, slack = (table[1, i + 1] - table[1, i]) / (table[0, i + 1] - table[0, i]), math.inf, 0.0
            for c in (rows[i, CURVATURE], rows[i + 1, CURVATURE], _crest(rows, i)):
                rate = min(rate, (1 - above * c) / (1 - laid * c))
                stretch = min(stretch, (1 - below * c) / (1 - laid * c))
        table[2, i], table[3, i], table[4, i] = rate if rate > 0 else 0.0, max(stretch, 1e-9), slack
    ends, row = np.empty((len(fields), 2)), 0
    for i in range(len(fields)):
        while row < len(rows) and table[1, row] < fields[i]:
            row += 1
        while row and table[1, row - 1] >= fields[i]:
            row -= 1
        for side in range(2):
            ends[i, side] = _edge(table, row, fields[i], budgets[i], 2 * side - 1)
        if i:
            ends[i, 1] = max(ends[i, 1], ends[i - 1, 1])
    for i in range(len(fields) - 2, -1, -1):
        ends[i, 0] = min(ends[i, 0], ends[i + 1, 0])
    return ends


@inner(_nrt=False)
def least_reach(level: Outline, low: float, high: float) -> float:
    """The distance from [low, high] to the nearest singularity."""
    least = math.inf
    for i in range(len(level.place)):
        outside = max(low - level.place[i], level.place[i] - high, 0.0)
        least = min(least, math.sqrt(level.reach[i] ** 2 + outside**2))
    return least


@inner
def lay_out(
    level: Outline, above: Array, tilt: float, fields: Array, depths: Array, variance: float, rule: int
) -> tuple[Array, Array]:
    """Rows of positions and weights for `level`, and the window of positions that each outer field needs.

    The level outside has the envelope `above`, under `tilt`. Each field's integrand is followed down to exp(−depth).
    """
    budgets = np.empty(len(fields))
    for i in range(len(fields)):
        budgets[i] = variance * depths[i]
    ends = windows_of(above, fields, budgets, (level.laid, level.tilt, tilt))
    widest = np.empty(len(level.place))
    for i in range(len(widest)):
        c = level.rows[i, CURVATURE]
        stretch, rate = (1 - level.tilt * c) / (1 - level.laid * c), (1 - tilt * c) / (1 - level.laid * c)
        widest[i] = stretch * max(stretch, rate)  # for now, the curvature of the exponent relative to 1/variance
    for i in range(len(widest) - 1):
        larger = max(widest[i], widest[i + 1], 1e-30)
        sharpness = larger if larger < 1 else math.sqrt(larger * max(min(widest[i], widest[i + 1]), 1.0))
        widest[i] = GAUSSIAN_PANEL * math.sqrt(variance / sharpness)
    return fill(panels(ends, level.place, level.reach, widest, level.holes, rule), rule), ends


@inner
def lay_out_outermost(level: Outline, centres: Array, depth: float, variance: float, rule: int) -> tuple[Array, Array]:
    """As `lay_out`, for an untilted Gaussian around each centre. One centre and a smooth level take Hermite's rule."""
    if len(centres) == 1 and level.laid == level.tilt and not len(level.holes):
        deviation = math.sqrt(variance)
        reach = least_reach(level, centres[0] - 5 * deviation, centres[0] + 5 * deviation)
        nodes = hermite_rule(reach / deviation, rule)
        for i in range(nodes.shape[1]):
            nodes[1, i] *= deviation * math.sqrt(2 * math.pi) * math.exp(0.5 * nodes[0, i] ** 2)
            nodes[0, i] = centres[0] + deviation * nodes[0, i]
        if nodes.shape[1]:
            ends = np.empty((1, 2))
            ends[0, 0], ends[0, 1] = -math.inf, math.inf
            return nodes, ends
    return lay_out(level, level.rows, level.tilt, centres, np.full(len(centres), depth), variance, rule)
