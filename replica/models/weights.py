"""The weights' side of the theory: what a single weight contributes, given its field t and its stiffness A.

f_S(t; r) = ln Σ_W prior(W) exp( (t + μ) W − A W²/2 − γ (W − r)²/2 )
"""

import math
from typing import NamedTuple

import numpy as np

from replica.numerics.jit import inner, jit
from replica.numerics.leaf import Point, crossing_distance
from replica.numerics.quadrature import Array


class DiscreteLeaf(NamedTuple):
    """f_S for weights from a list; with γ, the mixture (1/y) ln Σ_r exp(y f_S(t; r)) over the same list.

    At y = ∞ the mixture is the best r, and `kinks` holds a row of the fields where that changes and a row of the
    reference after each, preceded by the first.
    """

    levels: Array  # a row of values, and a row of the logarithms of their prior weights
    stiffness: float
    field: float = 0.0
    gamma: float = 0.0
    y: float = 0.0
    kinks: Array = np.empty((2, 0))

    def point_at(self, t: float) -> Point:
        if self.y == 0 or self.y == math.inf:
            r = _best(self, t)
            value, mean, variance, distance = _around(self, t, r)
            return Point(value, mean, variance, variance, variance**2, 0.0, 0.0, distance, r, r * r)
        return _mixture(self, t)

    def reach_at(self, t: float) -> float:
        if self.y == 0 or self.y == math.inf:
            return _reach_around(self, t, _best(self, t))
        point, reach = _mixture(self, t), math.inf
        for r in self.levels[0]:
            value, mean, _, _ = _around(self, t, r)
            lag = self.y * (point.value - value)
            reach = min(reach, crossing_distance(lag, self.y * (mean - point.slope)))
            reach = min(reach, _reach_around(self, t, r) * max(1.0, lag / 8))
        return min(reach, 0.5 * math.pi / math.sqrt(self.y**2 * point.spread + 1e-300))

    def span_under(self, tilt: float) -> tuple[float, float]:
        return tilt * self.levels[0, 0], tilt * self.levels[0, -1]

    def corners(self) -> Array:
        return self.kinks[0][1:]


@inner(_nrt=False)
def _best(leaf: DiscreteLeaf, t: float) -> float:
    r = 0.0
    for i in range(leaf.kinks.shape[1]):
        if t > leaf.kinks[0, i]:
            r = leaf.kinks[1, i]
    return r


@inner(_nrt=False, forceinline=True)
def _energy(leaf: DiscreteLeaf, t: float, r: float, i: int) -> float:
    w = leaf.levels[0, i]
    return (t + leaf.field - 0.5 * leaf.stiffness * w) * w - 0.5 * leaf.gamma * (w - r) ** 2 + leaf.levels[1, i]


@inner(_nrt=False)
def _likeliest(leaf: DiscreteLeaf, t: float, r: float) -> tuple[int, float]:
    top, peak = 0, -math.inf
    for i in range(leaf.levels.shape[1]):
        energy = _energy(leaf, t, r, i)
        if energy > peak:
            top, peak = i, energy
    return top, peak


@inner(_nrt=False)
def _around(leaf: DiscreteLeaf, t: float, r: float) -> tuple[float, float, float, float]:
    """f_S(t; r), the mean and variance of W, and the mean of (W − r)²."""
    top, peak = _likeliest(leaf, t, r)
    rest = first = second = 0.0
    for i in range(leaf.levels.shape[1]):
        lag = _energy(leaf, t, r, i) - peak
        if i != top and lag > -80:
            share, offset = math.exp(lag), leaf.levels[0, i] - leaf.levels[0, top]
            rest += share
            first += share * offset
            second += share * offset * offset
    first /= 1 + rest
    variance = second / (1 + rest) - first * first
    return (
        peak + math.log1p(rest),
        leaf.levels[0, top] + first,
        variance,
        variance + (leaf.levels[0, top] - r + first) ** 2,
    )


@inner(_nrt=False)
def _reach_around(leaf: DiscreteLeaf, t: float, r: float) -> float:
    top, peak = _likeliest(leaf, t, r)
    reach = math.inf
    for i in range(leaf.levels.shape[1]):
        lag, offset = peak - _energy(leaf, t, r, i), leaf.levels[0, i] - leaf.levels[0, top]
        reach = min(reach, crossing_distance(lag, offset) * (1.0 if abs(i - top) < 2 else 1.5))
    return reach


@inner(_nrt=False)
def _mixture(leaf: DiscreteLeaf, t: float) -> Point:
    top, slope = -math.inf, 0.0
    for r in leaf.levels[0]:
        value, mean, _, _ = _around(leaf, t, r)
        if value > top:
            top, slope = value, mean
    total = first = second = within = squared = lags = distances = anchor = anchor_squared = 0.0
    for r in leaf.levels[0]:
        value, mean, variance, distance = _around(leaf, t, r)
        lag = leaf.y * (top - value)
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
    spread = second / total - (first / total) ** 2
    return Point(
        top + math.log(total) / leaf.y,
        slope + first / total,
        within / total + leaf.y * spread,
        within / total,
        squared / total,
        spread,
        math.log(total) + lags / total,
        distances / total,
        anchor / total,
        anchor_squared / total,
    )


@inner
def _tie(leaf: DiscreteLeaf, before: float, after: float) -> float:
    """The field at which two references do equally well: the root of an increasing function."""
    t, low, high = leaf.stiffness * (before + after) / 2 - leaf.field, -math.inf, math.inf
    stride = 1 / abs(after - before)
    for _ in range(200):
        old, new = _around(leaf, t, before), _around(leaf, t, after)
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
def best_references(leaf: DiscreteLeaf) -> Array:
    """The `kinks` of a leaf at y = ∞. An attracting reference climbs the alphabet; a repelling one takes its ends."""
    size = leaf.levels.shape[1]
    kinks, count = np.empty((2, size)), 1
    kinks[0, 0], kinks[1, 0] = -math.inf, leaf.levels[0, 0 if leaf.gamma > 0 else -1]
    for i in range(1, size if leaf.gamma > 0 else 2):
        r = leaf.levels[0, i if leaf.gamma > 0 else 0]
        t = _tie(leaf, kinks[1, count - 1], r)
        while count > 1 and t <= kinks[0, count - 1]:
            count -= 1
            t = _tie(leaf, kinks[1, count - 1], r)
        kinks[0, count], kinks[1, count] = t, r
        count += 1
    return kinks[:, :count].copy()
