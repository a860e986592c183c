"""The entropic potential: what a single weight contributes, given its field t.

    f_S(t; r) = ln Σ_W p(W) exp( (t + μ) W − A W²/2 − γ (W − r)²/2 )

A free reference r is summed over the same values, with the same prior p.
"""

import math
from typing import NamedTuple

import numpy as np

from replica.numerics import Array
from replica.numerics.jit import inner, jit
from replica.numerics.quadrature.potential import Point, crossing_distance


class WeightPotential(NamedTuple):
    """f_S for weights from a list; with γ, the mixture (1/y) ln Σ_r p(r) exp(y f_S(t; r)) over the same list.

    At y = ∞ the mixture is the best r, and `kinks` holds a row of the fields where that changes and a row of the
    reference after each, preceded by the first.
    """

    table: Array  # rows of the values and of the logarithms of their weights. `log_prior` is the mean of the last row
    A: float
    field: float = 0.0
    gamma: float = 0.0
    y: float = 0.0
    kinks: Array = np.empty((2, 0))

    @property
    def work(self) -> float:
        size = self.table.shape[1]
        return 8.0 * size * (2 * size if 0 < self.y < math.inf else 1)

    def point_at(self, t: float) -> Point:
        if self.y == 0 or self.y == math.inf:
            r = _best(self, t)
            value, mean, variance, distance, log_prior = _around(self, t, r)
            return Point(value, mean, variance, variance, variance**2, 0.0, 0.0, distance, r, r * r, log_prior, 0.0)
        return _mixture(self, t)

    def reach_at(self, t: float) -> float:
        if self.y == 0 or self.y == math.inf:
            return _reach_around(self, t, _best(self, t))
        point, reach = _mixture(self, t), math.inf
        for i in range(self.table.shape[1]):
            r = self.table[0, i]
            value, mean, _, _, _ = _around(self, t, r)
            lag = self.y * (point.value - value) - self.table[1, i]
            reach = min(reach, crossing_distance(lag, self.y * (mean - point.slope)))
            reach = min(reach, _reach_around(self, t, r) * max(1.0, lag / 8))
        return min(reach, 0.5 * math.pi / math.sqrt(self.y**2 * point.spread + 1e-300))

    def span_under(self, tilt: float) -> tuple[float, float]:
        return tilt * self.table[0, 0], tilt * self.table[0, -1]

    def corners(self) -> Array:
        return self.kinks[0][1:]


@inner(_nrt=False)
def _best(potential: WeightPotential, t: float) -> float:
    r = 0.0
    for i in range(potential.kinks.shape[1]):
        if t > potential.kinks[0, i]:
            r = potential.kinks[1, i]
    return r


@inner(_nrt=False, forceinline=True)
def _energy(potential: WeightPotential, t: float, r: float, i: int) -> float:
    w = potential.table[0, i]
    return (
        (t + potential.field - 0.5 * potential.A * w) * w - 0.5 * potential.gamma * (w - r) ** 2 + potential.table[1, i]
    )


@inner(_nrt=False)
def _likeliest(potential: WeightPotential, t: float, r: float) -> tuple[int, float]:
    top, peak = 0, -math.inf
    for i in range(potential.table.shape[1]):
        energy = _energy(potential, t, r, i)
        if energy > peak:
            top, peak = i, energy
    return top, peak


@inner(_nrt=False)
def _around(potential: WeightPotential, t: float, r: float) -> tuple[float, float, float, float, float]:
    """f_S(t; r), the mean and variance of W, and the means of (W − r)² and of ln p(W)."""
    top, peak = _likeliest(potential, t, r)
    rest = first = second = 0.0
    log_prior = potential.table[-1, top]
    for i in range(potential.table.shape[1]):
        lag = _energy(potential, t, r, i) - peak
        if i != top and lag > -80:
            share, offset = math.exp(lag), potential.table[0, i] - potential.table[0, top]
            rest += share
            first += share * offset
            second += share * offset * offset
            log_prior += share * potential.table[-1, i]
    first /= 1 + rest
    variance = second / (1 + rest) - first * first
    return (
        peak + math.log1p(rest),
        potential.table[0, top] + first,
        variance,
        variance + (potential.table[0, top] - r + first) ** 2,
        log_prior / (1 + rest),
    )


@inner(_nrt=False)
def _reach_around(potential: WeightPotential, t: float, r: float) -> float:
    top, peak = _likeliest(potential, t, r)
    reach = math.inf
    for i in range(potential.table.shape[1]):
        lag, offset = peak - _energy(potential, t, r, i), potential.table[0, i] - potential.table[0, top]
        reach = min(reach, crossing_distance(lag, offset) * (1.0 if abs(i - top) < 2 else 1.5))
    return reach


@inner(_nrt=False)
def _mixture(potential: WeightPotential, t: float) -> Point:
    top, slope = -math.inf, 0.0
    for i in range(potential.table.shape[1]):
        value, mean, _, _, _ = _around(potential, t, potential.table[0, i])
        if value + potential.table[1, i] / potential.y > top:
            top, slope = value + potential.table[1, i] / potential.y, mean
    total = first = second = within = squared = lags = distances = anchor = anchor_squared = 0.0
    log_priors = anchor_log_priors = 0.0
    for i in range(potential.table.shape[1]):
        r = potential.table[0, i]
        value, mean, variance, distance, log_prior = _around(potential, t, r)
        lag = potential.y * (top - (value + potential.table[1, i] / potential.y))
        share = math.exp(-lag)
        total += share
        first += share * (mean - slope)
        second += share * (mean - slope) ** 2
        within += share * variance
        squared += share * variance**2
        lags += share * lag
        distances += share * distance
        anchor += share * r
        anchor_squared += share * r * r
        log_priors += share * log_prior
        anchor_log_priors += share * potential.table[-1, i]
    spread = second / total - (first / total) ** 2
    return Point(
        top + math.log(total) / potential.y,
        slope + first / total,
        within / total + potential.y * spread,
        within / total,
        squared / total,
        spread,
        math.log(total) + lags / total,
        distances / total,
        anchor / total,
        anchor_squared / total,
        log_priors / total,
        anchor_log_priors / total,
    )


@inner
def _tie(potential: WeightPotential, before: float, after: float) -> float:
    """The field at which two references do equally well: the root of an increasing function."""
    t, low, high = potential.A * (before + after) / 2 - potential.field, -math.inf, math.inf
    stride = 1 / abs(after - before)
    for _ in range(200):
        old, new = _around(potential, t, before), _around(potential, t, after)
        gain = new[0] - old[0]
        low, high = (t, high) if gain < 0 else (low, t)
        step = -gain / (new[1] - old[1]) if new[1] > old[1] else math.copysign(math.inf, -gain)
        if abs(step) < 1e-9 * stride or not high - low > 1e-14 * stride:
            return t + step if abs(step) < stride else t
        if abs(step) > stride:
            step, stride = math.copysign(stride, step), 2 * stride
        t = t + step if low < t + step < high else (low + high) / 2
    return math.nan


@jit
def best_references(potential: WeightPotential) -> Array:
    """The `kinks` at y = ∞. An attracting reference climbs the alphabet; a repelling one takes its ends."""
    size = potential.table.shape[1]
    kinks, count = np.empty((2, size)), 1
    kinks[0, 0], kinks[1, 0] = -math.inf, potential.table[0, 0 if potential.gamma > 0 else -1]
    for i in range(1, size if potential.gamma > 0 else 2):
        r = potential.table[0, i if potential.gamma > 0 else 0]
        t = _tie(potential, kinks[1, count - 1], r)
        while count > 1 and t <= kinks[0, count - 1]:
            count -= 1
            t = _tie(potential, kinks[1, count - 1], r)
        kinks[0, count], kinks[1, count] = t, r
        count += 1
    return kinks[:, :count].copy()
