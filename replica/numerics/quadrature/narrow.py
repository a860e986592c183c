"""Levels whose Gaussian is narrow beside the spacing of the fields outside, which can then share few nodes.

Away from kinks, such a field's integrand is all but Gaussian, and takes a short Hermite rule of its own. The fields at
either end do so. Those between the first and the last that cannot are left to `lay_out`.
"""

import math

import numpy as np

from replica.numerics import Array
from replica.numerics.jit import inner
from replica.numerics.quadrature.envelope import CURVATURE, FIELD, JUMP, REACH, SLOPE
from replica.numerics.quadrature.layout import Outline
from replica.numerics.quadrature.rules import hermite_rule, shrink
from replica.numerics.quadrature.transitions import Indices

_SPARSE = 2.0  # the mean spacing of the fields, in deviations, from which rules of their own are the cheaper
# What a rule of its own allows, in deviations of the integrand:
_CLEAR, _CLEAR_OF_KINKS = 16.0, 10.0  # the distance to a singularity, and to a kink
_SKEW = 0.01  # the third derivative of the exponent
_DRIFT = 20.0  # how far the curvature's change between two rows moves the peak; a cubic misses a hundredth of that


@inner(_nrt=False, forceinline=True)
def _maximiser(rows: Array, i: int, tilt: float, h: float) -> tuple[float, float, float, float]:
    """The maximiser t for field h, by a cubic through rows i and i + 1; f' and f'' there; and how much f'' varies."""
    start, step = rows[i, FIELD], rows[i + 1, FIELD] - rows[i, FIELD]
    secant = (rows[i + 1, SLOPE] - rows[i, SLOPE]) / step
    before, after = rows[i, CURVATURE] - secant, rows[i + 1, CURVATURE] - secant
    u = (h - start + tilt * rows[i, SLOPE]) / (step * (1 - tilt * secant))
    slope = rows[i, SLOPE] + step * u * (secant + (1 - u) * (before - u * (before + after)))
    curvature = secant + before * (1 - u) * (1 - 3 * u) + after * u * (3 * u - 2)
    newton = (h - start - step * u + tilt * slope) / (1 - tilt * curvature)
    return start + step * u + newton, slope + curvature * newton, curvature, abs(before) + abs(after)


@inner
def own_rules(
    level: Outline, above: Array, tilt: float, fields: Array, variances: Array, rule: int
) -> tuple[Array, int, int]:
    """Rows of the position and deviation of each field's integrand, and the range of the fields that must share nodes.

    The level outside has the envelope `above`, under `tilt`. `variances` are this level's and those inside it.
    """
    peaks, low, high = np.empty((2, len(fields))), len(fields), 0
    if not fields[-1] - fields[0] > _SPARSE * math.sqrt(variances[0]) * len(fields):
        return peaks, 0, len(fields)
    noise, i, seen, left, right = 0.0, 0, -1, 0.0, 0.0
    for variance in variances:
        noise += variance
    for o in range(len(fields)):
        while i + 2 < len(above) and above[i + 1, FIELD] - tilt * above[i + 1, SLOPE] < fields[o]:
            i += 1
        while i and above[i, FIELD] - tilt * above[i, SLOPE] > fields[o]:
            i -= 1
        if i != seen:
            seen, (left, right) = i, _kinks_around(above, i)
        t, slope, curvature, change = _maximiser(above, i, tilt, fields[o])
        rate, stretch = 1 - tilt * curvature, 1 - level.tilt * curvature
        width, step = math.sqrt(variances[0] / (rate * stretch)), above[i + 1, FIELD] - above[i, FIELD]
        blur, bend = math.sqrt(noise / min(rate * stretch, 1.0)) / shrink(rule), tilt * change / rate
        peaks[0, o], peaks[1, o] = t - level.laid * slope, width * (1 - level.laid * curvature)
        if not (
            min(t - left, right - t) > _CLEAR_OF_KINKS * blur
            and min(above[i, REACH], above[i + 1, REACH]) > _CLEAR * blur
            and bend * blur * blur < _SKEW * step * width
            and 0 <= bend * step < _DRIFT * width * shrink(rule)
        ):
            low, high = min(low, o), o + 1
    return (peaks, low, high) if high else (peaks, 0, 1)


@inner(_nrt=False)
def _kinks_around(rows: Array, i: int) -> tuple[float, float]:
    """Where the last jump up to row i lands, and where the next one leaves. The ends of the rows count as jumps."""
    left, right = i, i
    while left and not rows[left - 1, JUMP]:
        left -= 1
    while right + 1 < len(rows) and not rows[right, JUMP]:
        right += 1
    return rows[left, FIELD], rows[right, FIELD]


@inner
def surround(shared: Array, span: Indices, peaks: Array, low: int, rule: int) -> tuple[Array, Indices]:
    """The nodes and the spans of all the fields, given those of the fields from `low` on that share theirs."""
    unit, count, high = hermite_rule(_CLEAR, rule), peaks.shape[1], low + len(span) - 1
    order, size = unit.shape[1], shared.shape[1]
    for k in range(order):
        unit[1, k] *= math.sqrt(2 * math.pi) * math.exp(0.5 * unit[0, k] ** 2)
    nodes, whole = np.empty((2, size + order * (count - high + low))), np.zeros((count + 1, 3), np.int64)
    for i in range(size):
        nodes[0, low * order + i], nodes[1, low * order + i] = shared[0, i], shared[1, i]
    for o in range(count):
        if low <= o < high:
            first, last = low * order + span[o - low, 0], low * order + span[o - low, 1]
        else:
            first = o * order if o < low else (o - high + low) * order + size
            last = first + order
            for k in range(order):
                nodes[0, first + k] = peaks[0, o] + peaks[1, o] * unit[0, k]
                nodes[1, first + k] = peaks[1, o] * unit[1, k]
        whole[o, 0], whole[o, 1], whole[o + 1, 2] = first, last, whole[o, 2] + last - first
    return nodes, whole
