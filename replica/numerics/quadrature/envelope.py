"""The Laplace envelope of a potential, from which the rules of every level are laid out before any is evaluated.

A level with exponent m and variance Δ is, by Laplace's method, the envelope

    M(h) = max over t of [ f(t) − (t − h)² / 2a ],    a = m Δ,

and the strengths a of successive levels add up. The maximiser solves h = t − a f'(t), so sampling f in t draws
every level at once. Where that map folds, the maximiser jumps and the envelope has a kink.
"""

import math
from typing import Any

import numpy as np

from replica.numerics import Array
from replica.numerics.jit import inner
from replica.numerics.quadrature.rules import shrink
from replica.numerics.quadrature.transitions import Indices

# The columns of a sample. JUMP is 1 where the maximiser jumps from this row to the next.
FIELD, VALUE, SLOPE, CURVATURE, REACH, JUMP = range(6)
MAX_ROWS = 2000


@inner(_nrt=False)
def _record(potential: Any, t: float, row: Array, jump: float) -> None:
    point = potential.point_at(t)
    row[FIELD], row[VALUE], row[SLOPE], row[CURVATURE] = t, point.value, point.slope, point.curvature
    row[REACH], row[JUMP] = potential.reach_at(t), jump


@inner(_nrt=False)
def _copy(source: Array, target: Array) -> None:
    for column in range(6):
        target[column] = source[column]


@inner(_nrt=False)
def _beyond(potential: Any, field: float, t: float, stride: float, tilt: float) -> float:
    """From t, go on in growing strides to the maximiser for a field beyond `field`."""
    for k in range(40):
        t += stride * 0.02 * 2.0**k
        if (t - tilt * potential.point_at(t).slope - field) * stride >= 0:
            return t + 0.3 * stride  # the integrand has a width of its own
    return math.nan


@inner
def sample(potential: Any, low: float, high: float, tilt: float, rule: int) -> Array:
    """Rows that sample f wherever a tilt up to `tilt` can carry the fields in [low, high]; none on failure."""
    rows = np.empty((MAX_ROWS, 6))
    return rows[: _sample(potential, potential.corners(), low, high, tilt, rule, rows)]


@inner(_nrt=False)
def _sample(potential: Any, corners: Array, low: float, high: float, tilt: float, rule: int, rows: Array) -> int:
    left, right = potential.span_under(tilt)
    size = high - low + right - left
    low = _beyond(potential, low, low + min(left, 0.0), -size, tilt)
    high = _beyond(potential, high, high + max(right, 0.0), size, tilt)
    size = high - low
    t, count, corner = low, 0, 0
    while corner < len(corners) and corners[corner] < low:
        corner += 1
    while count < MAX_ROWS - 3 and size > 0:
        _record(potential, t, rows[count], 0.0)
        count += 1
        if t >= high:
            return count
        step = shrink(rule) * min(0.4 * rows[count - 1, REACH], size / 8)
        step *= min(max(1.5 * math.sqrt(abs(1 - tilt * rows[count - 1, CURVATURE])), 0.08), 1.0)  # close to a fold
        if not step > 0:
            break
        t += step
        if corner < len(corners) and t + 0.2 * step > corners[corner]:
            t = corners[corner]
            corner += 1
            hair = 4e-16 * abs(t) + 1e-100
            _record(potential, t - hair, rows[count], 1.0)
            count += 1
            t += hair
    return 0


@inner(_nrt=False)
def _chord(left: Array, right: Array, tilt: float) -> float:
    """The field h at which two rows tie as maximisers."""
    width = right[FIELD] - left[FIELD]
    return left[FIELD] + width / 2 - tilt * (right[VALUE] - left[VALUE]) / width


@inner(_nrt=False)
def _polish(potential: Any, pair: Array, tilt: float) -> None:
    """Move two rows to the exact ends of the jump between them, by Newton's method."""
    left, right = pair[0], pair[1]
    opening, width = tilt * (right[SLOPE] - left[SLOPE]), right[FIELD] - left[FIELD]
    if width < 1e-12 * abs(left[FIELD]) + 1e-90:  # a corner of the potential itself, which opens by `opening`
        curvature = max(abs(left[CURVATURE]), abs(right[CURVATURE]))
        if opening > width:
            half = opening / (2 * max(1 - tilt * left[CURVATURE], 0.5))
            _record(potential, left[FIELD] - half, left, 1.0)
            _record(potential, right[FIELD] + half, right, 0.0)
        if opening <= width or opening * opening * curvature < 1e-13 * (
            1 + abs(left[VALUE])
        ):  # rounding would swamp Newton's step
            return
    for _ in range(30):
        width, field, moved = right[FIELD] - left[FIELD], _chord(left, right, tilt), 0.0
        for side in range(2):
            end, outward = pair[side], 2.0 * side - 1
            stretch = 1 - tilt * end[CURVATURE]
            step = outward * (field - end[FIELD] + tilt * end[SLOPE]) / stretch if stretch > 0 else width / 4
            step = min(max(step, -0.3 * width), 0.5 * width)
            _record(potential, end[FIELD] + outward * step, end, 0.0)
            moved += abs(step)
        if moved < 1e-7 * width:
            return


@inner
def envelope(potential: Any, rows: Array, tilt: float) -> Array:
    """The rows that are maximisers under `tilt`, with a pair of rows for the ends of each jump."""
    if not tilt > 0:
        return rows
    kept, hull, room = np.empty((4 * len(rows), 6)), np.empty(len(rows), np.int64), np.empty((len(rows) + 4, 6))
    return kept[: _maximisers(potential, rows, tilt, kept, hull, room)]


@inner(_nrt=False)
def _maximisers(potential: Any, rows: Array, tilt: float, kept: Array, hull: Indices, room: Array) -> int:
    size = count = 0
    for i in range(len(rows)):
        if i and rows[i - 1, JUMP]:  # the two rows of a corner are one vertex
            continue
        while size > 1:
            last = rows[hull[size - 1]]
            if not _chord(rows[hull[size - 2]], last, tilt) > _chord(last, rows[i], tilt):
                break
            size -= 1
        hull[size] = i
        size += 1
    for k in range(size):
        i = hull[k]
        after = i + int(rows[i, JUMP])
        if count == 0 or rows[i, FIELD] > kept[count - 1, FIELD]:
            _copy(rows[i], kept[count])
            kept[count, JUMP] = 0.0
            count += 1
        if after > i and rows[after, FIELD] > kept[count - 1, FIELD]:
            count = _add_jump(potential, rows, i, after, kept, count, tilt, room)
        if k + 1 < size and rows[hull[k + 1], FIELD] > kept[count - 1, FIELD]:
            j = hull[k + 1]
            folds = rows[j, FIELD] - rows[after, FIELD] < tilt * (rows[j, SLOPE] - rows[after, SLOPE])
            if j > after + 1 or folds:
                count = _add_jump(potential, rows, after, j, kept, count, tilt, room)
    return count


@inner(_nrt=False)
def _hidden_peak(potential: Any, rows: Array, pair: Array, tilt: float) -> bool:
    """Whether a maximiser inside the jump, too narrow for the rows to show, beats its ends. If so, it is pair[2]."""
    if pair[1, FIELD] - pair[0, FIELD] < 1e-9 * abs(pair[0, FIELD]) + 1e-90:
        return False
    field = _chord(pair[0], pair[1], tilt)
    for i in range(len(rows) - 1):
        if rows[i, FIELD] <= pair[0, FIELD] or rows[i + 1, FIELD] >= pair[1, FIELD]:
            continue
        before = field - rows[i, FIELD] + tilt * rows[i, SLOPE]
        after = field - rows[i + 1, FIELD] + tilt * rows[i + 1, SLOPE]
        if before > 0 > after:
            t = rows[i, FIELD] + (rows[i + 1, FIELD] - rows[i, FIELD]) * before / (before - after)
            _record(potential, t, pair[2], 0.0)
            t += (field - t + tilt * pair[2, SLOPE]) / (1 - tilt * pair[2, CURVATURE])
            _record(potential, min(max(t, rows[i, FIELD]), rows[i + 1, FIELD]), pair[2], 0.0)
            if _chord(pair[0], pair[2], tilt) < _chord(pair[2], pair[1], tilt):
                return True
    return False


@inner(_nrt=False)
def _add_jump(potential: Any, rows: Array, i: int, j: int, kept: Array, count: int, tilt: float, room: Array) -> int:
    """Append the jumps from about row i to about row j to the first `count` rows of `kept`, less what they overlap."""
    pair, ends, pending, patience = room[:3], room[3 : j - i + 4], 1, 2 * (j - i)
    _copy(rows[i], pair[0])
    _copy(rows[j], ends[0])
    while pending:
        _copy(ends[pending - 1], pair[1])
        _polish(potential, pair, tilt)
        pair[0, JUMP], pair[1, JUMP], merged = 1.0, 0.0, False
        _copy(pair[1], ends[pending - 1])
        while count and not merged and kept[count - 1, FIELD] >= pair[0, FIELD]:
            count -= 1
            merged = count > 0 and kept[count - 1, JUMP] == 1
        patience -= 1
        if merged:
            count -= 1
            _copy(kept[count], pair[0])
        elif patience > 0 and pending < len(ends) and _hidden_peak(potential, rows, pair, tilt):
            _copy(pair[2], ends[pending])
            pending += 1
        else:
            _copy(pair[0], kept[count])
            _copy(pair[1], kept[count + 1])
            _copy(pair[1], pair[0])
            count, pending = count + 2, pending - 1
    return count
