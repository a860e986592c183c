"""The energetic potential: what a single pattern contributes, given its field t and the variance V.

    f_E(t) = ln E_z exp( −β loss(t + shift + sqrt(V) z) )

The loss is a table of pieces (see `losses`). A constant piece has a closed form; the others take a Gaussian rule.
"""

import math
from typing import NamedTuple

import numpy as np

from replica.numerics import Array
from replica.numerics.jit import inner, jit
from replica.numerics.quadrature.potential import SMOOTH, Point, crossing_distance, plain_point
from replica.numerics.quadrature.rules import cutoff, legendre_rule, shrink
from replica.numerics.quadrature.special import LOG_ROOT_TWO_PI, fast_exp, slab
from replica.numerics.solve.outcomes import positive

# The columns of a table of pieces: the ends, whether the loss steps at LOW, its least value, bounds on its first two
# derivatives (0 where it is constant), and from POLYNOMIAL on its coefficients on [−1, 1], highest first. COUNTED is
# what to report in place of the loss, unless it is negative. FLOOR and PERIOD are those of the whole loss.
LOW, HIGH, STEPS, LEAST, STEEPEST, CURVIEST, COUNTED, FLOOR, PERIOD, POLYNOMIAL = range(10)
DEGREE = 11
_FEW = 8  # pieces that are quicker to sum than to choose from
_BUMP = 2.0  # the reach of a Gaussian, in its deviations
_NEGLIGIBLE = 45.0  # a piece whose mass is below exp(−this) of another's is left out

Part = tuple[float, float, float, float]  # ln of a mass; under it, the mean of z, its variance less 1, the mean loss


class PatternPotential(NamedTuple):
    """Its `cost` is the mean loss; or with a finite `probe`, the density of the argument of the loss there."""

    pieces: Array
    unit: float  # of the stabilities in the table
    shift: float
    beta: float
    precision: float  # 1/sqrt(V)
    wall: float  # f_E is multiplied by up to exp(wall²/2), so it matters out to this many deviations from a step
    probe: float
    rule: int

    @property
    def work(self) -> float:
        """A curved piece takes a Gaussian rule. If there is one, it is the first, the last or the middle one."""
        pieces = self.pieces
        curved = pieces[0, STEEPEST] or pieces[-1, STEEPEST] or pieces[len(pieces) // 2, STEEPEST]
        return 25.0 * min(len(pieces), 5 * _FEW) + (300.0 if curved else 0.0)

    def point_at(self, t: float) -> Point:
        first, last = _near(self, t)
        value, mean, narrowing, loss = _total(self, t, first, last)
        cost = _density(self, t, value) if self.probe < math.inf else loss
        return plain_point(value, mean * self.precision, narrowing * self.precision**2, cost)

    def reach_at(self, t: float) -> float:
        pieces, deviation, (first, last) = self.pieces, 1 / self.precision, _near(self, t)
        reach = math.hypot((self.probe - t - self.shift) * self.precision, _BUMP)
        for p in range(first, last):
            low, high = _ends(self, t, p)
            joined = p > 0 and pieces[p - 1, HIGH] == pieces[p, LOW]
            if pieces[p, STEEPEST]:
                reach = min(reach, max(2.5, max(low, -high, 0.0) + (high - low) / 2))
            if pieces[p, STEPS]:
                reach = min(reach, _step_reach(-low, self.wall))
            if high < math.inf and (p + 1 == len(pieces) or pieces[p + 1, STEPS]):
                reach = min(reach, _step_reach(high, self.wall))
            if p > first and (pieces[p, STEPS] or not joined):
                reach = min(reach, _takeover(self, t, first, p, last))
        return reach * deviation

    def span_under(self, tilt: float) -> tuple[float, float]:
        right = self.pieces[0, PERIOD] * self.unit
        left = -right
        for p in range(0 if right else len(self.pieces)):
            for end in (self.pieces[p, LOW], self.pieces[p, HIGH]):
                if not self.pieces[p, STEEPEST] and abs(end) < math.inf:
                    left, right = min(left, end * self.unit - self.shift), max(right, end * self.unit - self.shift)
        return left - 1 / self.precision, right + 1 / self.precision

    def corners(self) -> Array:
        return SMOOTH


@inner(_nrt=False, forceinline=True)
def _ends(potential: PatternPotential, t: float, p: int) -> tuple[float, float]:
    """The ends of a piece, in standard deviations from the field."""
    field, scale = t + potential.shift, potential.precision
    return (potential.pieces[p, LOW] * potential.unit - field) * scale, (
        potential.pieces[p, HIGH] * potential.unit - field
    ) * scale


@inner(_nrt=False)
def _holding(pieces: Array, x: float) -> int:
    """The last piece that begins at or before x, or else the first."""
    p, size = 0, len(pieces)
    while size > 1:
        half = size // 2
        p, size = p + half * (pieces[p + half, LOW] <= x), size - half
    return p


@inner(_nrt=False, forceinline=True)
def _near(potential: PatternPotential, t: float) -> tuple[int, int]:
    """The range of the pieces that matter at this field."""
    return _window(potential, t) if len(potential.pieces) > _FEW else (0, len(potential.pieces))


@inner(_nrt=False)
def _window(potential: PatternPotential, t: float) -> tuple[int, int]:
    pieces, least = potential.pieces, -math.inf
    middle = _holding(pieces, (t + potential.shift) / potential.unit)
    first, last = max(middle - 2, 0), min(middle + 3, len(pieces))
    for p in range(first, last):  # a lower bound on the logarithm of the sum
        low, high = _ends(potential, t, p)
        width = min(high - low, 1.0)
        rise = pieces[p, STEEPEST] * (pieces[p, HIGH] - pieces[p, LOW]) if pieces[p, STEEPEST] else 0.0
        loss = pieces[p, LEAST] + 2 * rise - pieces[p, FLOOR]
        least = max(least, math.log(width) - 1 - (max(low, -high, 0.0) + width) ** 2 / 2 - potential.beta * loss)
    radius = math.sqrt(2 * (_NEGLIGIBLE - least) + potential.wall**2)
    while first > 0 and _ends(potential, t, first - 1)[1] > -radius:
        first -= 1
    while last < len(pieces) and _ends(potential, t, last)[0] < radius:
        last += 1
    return first, last


@inner(_nrt=False)
def _density(potential: PatternPotential, t: float, value: float) -> float:
    """K(u) N(u; t + shift, V) exp(−f_E(t)) at the probe."""
    pieces, x = potential.pieces, potential.probe / potential.unit
    p, z = _holding(pieces, x), (potential.probe - t - potential.shift) * potential.precision
    low, high, loss = pieces[p, LOW], pieces[p, HIGH], pieces[p, LEAST]
    if not low <= x <= high:
        return 0.0
    if pieces[p, STEEPEST]:
        loss = _loss(pieces, p, (2 * x - low - high) / (high - low))
    return potential.precision * math.exp(-potential.beta * loss - z * z / 2 - LOG_ROOT_TWO_PI - value)


@inner(_nrt=False)
def _step_reach(z: float, wall: float) -> float:
    """The scale of exp(m ln H(−z)), with m = exp(wall²/2): that of ln H itself, then a wall, then a Gaussian tail."""
    reach = min(math.sqrt(z * z + 7.0), math.sqrt((z - wall) ** 2 + min(7.0, 6.0 / (wall * wall + 1e-300))))
    return min(reach, 2.6 + max(-z, z - math.sqrt(wall * wall + 40), 0.0))


@inner(_nrt=False, forceinline=True)
def _merge(a: Part, b: Part) -> Part:
    if a[0] < b[0]:
        a, b = b, a
    if b[0] == -math.inf:
        return a
    odds = math.exp(b[0] - a[0])
    p, difference = odds / (1 + odds), b[1] - a[1]
    return (
        a[0] + math.log1p(odds),
        a[1] + p * difference,
        a[2] + p * (b[2] - a[2] + (1 - p) * difference * difference),
        a[3] + p * (b[3] - a[3]),
    )


@inner(_nrt=False, fastmath={"contract"}, forceinline=True)
def _loss(pieces: Array, p: int, x: float) -> float:
    loss = 0.0
    for k in range(DEGREE + 1):
        loss = loss * x + pieces[p, POLYNOMIAL + k]
    return loss


@inner(_nrt=False, forceinline=True)
def _total(potential: PatternPotential, t: float, first: int, last: int) -> Part:
    """The sum over a range of pieces."""
    total, curved = (-math.inf, 0.0, 0.0, 0.0), False
    for p in range(first, last):
        if potential.pieces[p, STEEPEST]:
            curved = True
            continue
        low, high = _ends(potential, t, p)
        log_mass, mean, narrowing = slab(low, high)
        loss, counted = potential.pieces[p, LEAST], potential.pieces[p, COUNTED]
        total = _merge(total, (log_mass - potential.beta * loss, mean, narrowing, loss if counted < 0 else counted))
    return _merge(total, _curved(potential, t, first, last, total[0])) if curved else total


@inner(_nrt=False)
def _takeover(potential: PatternPotential, t: float, start: int, p: int, stop: int) -> float:
    """How many deviations away the pieces from p on, and those before, trade places as the larger sum."""
    difference = slope_difference = 0.0
    for side, first, last in ((1.0, start, p), (-1.0, p, stop)):
        log_mass, mean, _, _ = _total(potential, t, first, last)
        difference, slope_difference = difference + side * log_mass, slope_difference + side * mean
    return crossing_distance(difference, slope_difference)


@inner(_nrt=False, fastmath={"contract", "reassoc"})
def _curved(potential: PatternPotential, t: float, first: int, last: int, rival: float) -> Part:
    """The sum over the pieces that are not constant, leaving out what is negligible beside exp(rival)."""
    pieces, beta = potential.pieces, potential.beta
    peak, centre = -math.inf, 0.0
    for p in range(first, last):
        low, high = _ends(potential, t, p)
        near = min(max(0.0, low), high)
        if pieces[p, STEEPEST] and -beta * pieces[p, LEAST] - 0.5 * near * near > peak:
            z, scale = near, 2 / (high - low)
            for _ in range(3):  # Newton's method towards the top of this piece
                x = (z - low) * scale - 1
                loss, before, after = _loss(pieces, p, x), _loss(pieces, p, x - 1e-3), _loss(pieces, p, x + 1e-3)
                if -beta * loss - 0.5 * z * z > peak:
                    peak, centre = -beta * loss - 0.5 * z * z, z
                force, bend = (after - before) * scale / 2e-3, (after - 2 * loss + before) * (scale / 1e-3) ** 2
                step = -(z + beta * force) / max(1 + beta * bend, 1.0)
                if abs(step) < 1:
                    break
                z = min(max(z + step, low), high)
    floor = max(peak, rival - 20) - 2 - cutoff(potential.rule)
    nodes, weights = legendre_rule(potential.rule)
    ratio = 1 / (potential.precision * potential.unit)
    mass = mean = square = losses = 0.0
    for p in range(first, last):
        room = -beta * pieces[p, LEAST] - floor
        if not pieces[p, STEEPEST] or room <= 0:
            continue
        low, high = _ends(potential, t, p)
        pull = beta * pieces[p, STEEPEST] * ratio
        bound = min(math.sqrt(2 * room), max(abs(min(max(0.0, low), high)), pull) + pull + 9.0)
        start, stop = max(low, -bound), min(high, bound)
        if start >= stop:
            continue
        bend = math.sqrt(1 + beta * pieces[p, CURVIEST] * ratio * ratio) / 6
        slope = (max(start, -stop, 0.0) + pull) / 24
        count = min(math.ceil((stop - start) * max(bend, slope) / shrink(potential.rule)), 200)
        half, counted = (stop - start) / (2 * count), pieces[p, COUNTED]
        for k in range(count):
            middle = start + (2 * k + 1) * half
            for i in range(len(nodes)):
                z = middle + half * nodes[i]
                loss = _loss(pieces, p, (2 * z - low - high) / (high - low))
                share = half * weights[i] * fast_exp(-beta * loss - 0.5 * z * z - peak)
                mass += share
                mean += share * (z - centre)
                square += share * (z - centre) ** 2
                losses += share * (loss if counted < 0 else counted)
    if not mass > 0:
        return -math.inf, 0.0, 0.0, 0.0
    mean /= mass
    return peak + math.log(mass) - LOG_ROOT_TWO_PI, centre + mean, square / mass - mean * mean - 1, losses / mass


def pattern_potential(
    pieces: Array,
    unit: float,
    shift: float,
    beta: float,
    variance: float,
    exponent: float,
    rule: int,
    probe: float = math.inf,
) -> PatternPotential:
    """The potential at this variance, for levels whose exponents go up to `exponent`."""
    wall = math.sqrt(2 * math.log(exponent)) if exponent > 1 else 0.0
    return PatternPotential(pieces, unit, shift, beta, 1 / math.sqrt(positive(variance)), wall, probe, rule)


@jit
def values_of(potential: PatternPotential, fields: Array) -> Array:
    values = np.empty(len(fields))
    for i in range(len(fields)):
        values[i] = potential.point_at(fields[i]).value
    return values
