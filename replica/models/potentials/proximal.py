"""Both potentials where V → 0: real weights at their capacity, or in a ground state, where V = χ/β. Per unit β,

    f_E(t) = −min over u of [ loss(u) + (u − t)²/2χ ]
    f_S(t) = max over allowed W of [ (t + μ) W − A W²/2 ]

As t grows, the minimiser u climbs through the pieces of the loss. It sticks at a corner, and it jumps over a stretch
where u²/2 + χ loss(u) is not convex.
"""

import math
from typing import NamedTuple

import numpy as np

from replica.models.potentials.patterns import (
    COUNTED,
    DEGREE,
    HIGH,
    LEAST,
    LOW,
    PERIOD,
    POLYNOMIAL,
    STEEPEST,
    STEPS,
    PatternPotential,
)
from replica.numerics import Array
from replica.numerics.jit import inner, jit
from replica.numerics.quadrature.potential import Point, plain_point
from replica.numerics.solve.outcomes import positive

# The columns of a sheet, which is a convex stretch of a piece: the field from which on it holds the minimiser, its
# ends, the fields at which those are stationary, its piece, and by how much the minimiser jumps to it.
START, FROM, TO, FREE, CAUGHT, PIECE, LEAP = range(7)
_CELLS = 8  # in which a curved piece is tested for convexity
_FARTHEST = 12.0  # deviations of the field, out to which a periodic loss matters
_SAME = 1e-9  # a difference between two pieces that is only the error of their polynomials
_PROBE = 1e-6  # half the width of the window of fields that stands for one

Window = tuple[float, float, float]
_NO_WINDOW = (0.0, 0.0, -1.0)


class Proximal(NamedTuple):
    """f_E at the field t + shift, plus bend · (t + shift)²/2χ.

    Its `cost` is the loss. With a `window` (low, high, value), it is that value for shifted fields in there, or else 0.
    """

    pieces: Array
    unit: float
    shift: float
    chi: float
    bend: float
    window: Window
    sheets: Array
    kinks: Array

    @property
    def work(self) -> float:
        return 20.0 + 200.0 * (len(self.sheets) > 3)

    def point_at(self, t: float) -> Point:
        h, chi = t + self.shift, self.chi
        sheet = self.sheets[_sheet_at(self.sheets, h)]
        u, stuck = _minimiser(self, sheet, h)
        loss, slope, bend = _loss(self, int(sheet[PIECE]), u)
        slope, curvature = ((u - h) / chi, -1 / chi) if stuck else (-slope, -bend / (1 + chi * bend))
        counted = self.pieces[int(sheet[PIECE]), COUNTED]
        low, high, value = self.window
        cost = value * (low < h < high) if value >= 0 else loss if counted < 0 else counted
        free = self.bend / chi
        return plain_point((free * h * h - chi * slope * slope) / 2 - loss, slope + free * h, curvature + free, cost)

    def reach_at(self, t: float) -> float:
        """A curved piece is about as wide as the loss is analytic."""
        h, reach = t + self.shift, math.inf
        for i in range(len(self.sheets)):
            sheet = self.sheets[i]
            if self.pieces[int(sheet[PIECE]), STEEPEST]:
                low, high = sheet[FREE], sheet[CAUGHT]
                reach = min(reach, max(low - h, h - high, 0.0) + max(high - low, (sheet[TO] - sheet[FROM]) / 4) / 2)
        return reach

    def span_under(self, tilt: float) -> tuple[float, float]:
        return (min(self.kinks[0], 0.0), max(self.kinks[-1], 0.0)) if len(self.kinks) else (0.0, 0.0)

    def corners(self) -> Array:
        return self.kinks


@inner(_nrt=False)
def _sheet_at(sheets: Array, h: float) -> int:
    i = len(sheets) - 1
    while i and sheets[i, START] > h:
        i -= 1
    return i


@inner(_nrt=False)
def _loss(potential: Proximal, p: int, u: float) -> tuple[float, float, float]:
    """With its first two derivatives."""
    pieces = potential.pieces
    if not pieces[p, STEEPEST]:
        return pieces[p, LEAST], 0.0, 0.0
    half = (pieces[p, HIGH] - pieces[p, LOW]) * potential.unit / 2
    x, loss, slope, bend = (u - pieces[p, LOW] * potential.unit) / half - 1, 0.0, 0.0, 0.0
    for k in range(DEGREE + 1):
        loss, slope, bend = loss * x + pieces[p, POLYNOMIAL + k], slope * x + loss, bend * x + 2 * slope
    return loss, slope / half, bend / (half * half)


@inner(_nrt=False)
def _field(potential: Proximal, sheet: Array, u: float) -> float:
    """The one at which u is stationary."""
    return u + potential.chi * _loss(potential, int(sheet[PIECE]), u)[1]


@inner(_nrt=False)
def _minimiser(potential: Proximal, sheet: Array, h: float) -> tuple[float, bool]:
    """On one sheet, by Newton's method within a bracket; and whether it is stuck at an end."""
    low, high = sheet[FROM], sheet[TO]
    if not sheet[FREE] < h < sheet[CAUGHT]:
        return low if h <= sheet[FREE] else high, True
    if not potential.pieces[int(sheet[PIECE]), STEEPEST]:
        return h, False
    u = low + (high - low) * (h - sheet[FREE]) / (sheet[CAUGHT] - sheet[FREE])
    for _ in range(100):
        _, slope, bend = _loss(potential, int(sheet[PIECE]), u)
        excess = u + potential.chi * slope - h
        low, high, step = u if excess < 0 else low, u if excess > 0 else high, -excess / (1 + potential.chi * bend)
        if abs(step) < 1e-9 * potential.unit:
            return u + step, False
        u = u + step if low < u + step < high else (low + high) / 2
    return u, False


@inner(_nrt=False)
def _tie(potential: Proximal, left: Array, right: Array) -> tuple[float, float]:
    """The field above which the right sheet has the lower minimum, and how far apart the two minimisers then are."""
    p, q, chi = int(left[PIECE]), int(right[PIECE]), potential.chi
    if left[TO] == right[FROM]:
        (before, fall, _), (after, rise, _) = _loss(potential, p, left[TO]), _loss(potential, q, left[TO])
        if abs(after - before) < _SAME * (1 + abs(after)) and rise - fall > -100 * _SAME * (1 + abs(rise)):
            # While it is stuck at their common end, the minimiser belongs to the piece that is constant.
            h = left[TO] + chi * (fall if potential.pieces[p, STEEPEST] else rise)
            if h > left[START]:
                return h, 0.0
    h, low, high, stride, leap = (left[TO] + right[FROM]) / 2, -math.inf, math.inf, potential.unit, 0.0
    for _ in range(200):
        u, v = _minimiser(potential, left, h)[0], _minimiser(potential, right, h)[0]
        leap = v - u
        gain = leap * (h - (u + v) / 2) - chi * (_loss(potential, q, v)[0] - _loss(potential, p, u)[0])
        low, high = (h, high) if gain < 0 else (low, h)
        step = -gain / leap if leap > 0 else math.copysign(math.inf, -gain)
        if abs(step) < 1e-14 * (abs(h) + potential.unit) or not high - low > 1e-14 * abs(h):
            break
        stride *= 4
        h += min(max(step, -stride), stride)
        h = h if low < h < high else (low + high) / 2
    return h, leap


@jit
def _lay_out(potential: Proximal) -> tuple[Array, Array]:
    """The sheets that ever hold the minimiser; and the fields at which it jumps, sticks or comes free."""
    pieces, unit = potential.pieces, potential.unit
    sheets, count, new = np.zeros((_CELLS * len(pieces), 7)), 0, np.zeros(7)
    for p in range(len(pieces)):
        cells, low, high = _CELLS if pieces[p, STEEPEST] else 1, pieces[p, LOW] * unit, pieces[p, HIGH] * unit
        start = math.nan
        for cell in range(cells):
            a = low + (high - low) * cell / cells if cell else low
            b = low + (high - low) * (cell + 1) / cells if cell + 1 < cells else high
            convex = max(_loss(potential, p, a)[2], _loss(potential, p, b)[2]) * potential.chi > -1
            start = a if convex and math.isnan(start) else start
            if math.isnan(start) or (convex and cell + 1 < cells):
                continue
            new[START], new[FROM], new[TO], new[PIECE], new[LEAP] = -math.inf, start, b if convex else a, p, 0.0
            new[FREE], new[CAUGHT] = _field(potential, new, new[FROM]), _field(potential, new, new[TO])
            while count:
                new[START], new[LEAP] = _tie(potential, sheets[count - 1], new)
                if new[START] > sheets[count - 1, START]:
                    break
                count -= 1
            for column in range(7):
                sheets[count, column] = new[column]
            count, start = count + 1, math.nan
    kinks, size = np.empty(3 * count), 0
    for i in range(count):
        sheet, end = sheets[i], sheets[i + 1, START] if i + 1 < count else math.inf
        free, caught = sheet[FREE], sheet[CAUGHT]
        slack = 100 * _SAME * (potential.chi + unit)
        stepped = i > 0 and (sheet[LEAP] > 0 or pieces[int(sheet[PIECE]), STEPS] > 0)
        for h, counts in ((sheet[START], stepped), (free, free > sheet[START] + slack), (caught, caught < end - slack)):
            outermost = (h == free and i == 0) or (h == caught and i + 1 == count)
            if (
                counts
                and sheet[START] <= h < end
                and abs(h) < math.inf
                and not (outermost and pieces[int(sheet[PIECE]), STEEPEST])
            ):
                kinks[size], size = h, size + 1
    return sheets[:count], kinks[:size]


def _proximal(pieces: Array, unit: float, shift: float, chi: float, bend: float) -> Proximal:
    bare = Proximal(pieces, unit, shift, chi, bend, _NO_WINDOW, pieces, np.empty(0))
    sheets, kinks = _lay_out(bare)
    return Proximal(pieces, unit, shift, chi, bend, _NO_WINDOW, sheets, kinks - shift)


def proximal_pattern(potential: PatternPotential, norm: float) -> Proximal:
    """For a χ that is the potential's variance, and fields whose variance is about `norm`."""
    pieces, unit = potential.pieces, potential.unit
    if period := pieces[0, PERIOD]:
        pieces = pieces[abs(pieces[:, LOW] + period / 2) < _FARTHEST * math.sqrt(norm) / unit + period]
    return _proximal(pieces, unit, potential.shift, potential.precision**-2, 0.0)


def proximal_weight(low: float, high: float, A: float, field: float) -> Proximal:
    pieces = np.zeros((1, POLYNOMIAL + DEGREE + 1))
    pieces[0, [LOW, HIGH]] = low, high
    return _proximal(pieces, positive(A), field, A, 1.0)


def observing(potential: Proximal, low: float, high: float, value: float = 1.0) -> Proximal:
    kinks = np.union1d(potential.kinks, np.array([low, high]) - potential.shift)
    return potential._replace(window=(low, high, value), kinks=kinks)


def probing(potential: Proximal, u: float) -> Proximal:
    """The same, whose mean cost is the density of the minimiser at u, leaving out its `peaks`."""
    sheets = potential.sheets
    for sheet, end in zip(sheets, [*sheets[1:, START], math.inf], strict=True):
        if sheet[FROM] <= u < sheet[TO]:
            _, slope, bend = _loss.py_func(potential, int(sheet[PIECE]), u)
            if sheet[START] <= (h := float(u + potential.chi * slope)) < end:
                low, high = h - _PROBE, h + _PROBE
                return observing(potential, low, high, float(1 + potential.chi * bend) / (high - low))
    return potential._replace(window=(0.0, 0.0, 0.0))


def peaks(potential: Proximal) -> list[tuple[float, float, float]]:
    """Each argument at which the minimiser sticks, and the fields between which it does."""
    sheets, found = potential.sheets, []
    for i, (sheet, end) in enumerate(zip(sheets.tolist(), [*sheets[1:, START].tolist(), math.inf], strict=True)):
        found += [(sheet[FROM], sheet[START], min(sheet[FREE], end))] * (i > 0)
        found += [(sheet[TO], max(sheet[CAUGHT], sheet[START]), end)] * (end < math.inf)
    return [each for each in found if each[2] - each[1] > 100 * _SAME * (potential.chi + potential.unit)]
