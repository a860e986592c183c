"""Gaussian tails that keep their digits, and an exponential that vectorises."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from replica.numerics.jit import inner
from replica.numerics.quadrature.simd import floor, larger, power_of_two

LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)
_LOWEST, _HIGHEST, _PER_UNIT, _TERMS = -14, 10, 8, 9  # the range, the pieces per unit and the terms of the table
_TAYLOR = tuple(1 / math.factorial(k) for k in range(12, -1, -1))


def _tabulate_tail() -> NDArray[np.float64]:
    """Polynomials, piece by piece, for the three results of `tail`; for z < 0, without their factor exp(−z²/2)."""
    x = np.cos(np.pi * (np.arange(_TERMS) + 0.5) / _TERMS)
    z = _LOWEST + (np.arange((_HIGHEST - _LOWEST) * _PER_UNIT)[:, None] + (1 + x) / 2) / _PER_UNIT
    small, bell = 0.5 * np.vectorize(math.erfc)(abs(z) * math.sqrt(0.5)), np.exp(-z * z / 2)
    mean = bell / np.where(z > 0, small, 1 - small) / math.sqrt(2 * math.pi)
    values = np.array([np.where(z > 0, np.log(small), np.log1p(-small)), mean, -mean * (mean - z)])
    values /= np.where(z > 0, 1.0, bell)
    return np.ascontiguousarray(np.linalg.solve(np.vander(x), values.transpose(1, 2, 0)))


_TAIL = _tabulate_tail()


@inner(fastmath={"contract"}, forceinline=True)
def tail(z: float) -> tuple[float, float, float]:
    """ln H(z), and the mean of a standard Gaussian cut to x > z, and its variance minus 1; each to about 1e-13."""
    if z < _LOWEST:  # H differs from 1 by less than 1e-44
        return 0.0, 0.0, 0.0
    if not z < _HIGHEST - 1e-9:
        excess = 0.0
        for k in range(16, 0, -1):  # Laplace's continued fraction for mean − z
            excess = k / (z + excess)
        return -0.5 * z * z - LOG_ROOT_TWO_PI - math.log(z + excess), z + excess, -(z + excess) * excess
    piece = np.floor(z * _PER_UNIT)
    x, row = 2 * (z * _PER_UNIT - piece) - 1, np.uint64(piece - _LOWEST * _PER_UNIT)
    log_mass = mean = narrowing = 0.0
    for k in range(_TERMS):
        log_mass, mean = log_mass * x + _TAIL[row, k, 0], mean * x + _TAIL[row, k, 1]
        narrowing = narrowing * x + _TAIL[row, k, 2]
    bell = fast_exp(-0.5 * z * z) if z < 0 else 1.0
    return log_mass * bell, mean * bell, narrowing * bell


@inner(forceinline=True)
def slab(low: float, high: float) -> tuple[float, float, float]:
    """As `tail`, for a standard Gaussian cut to low < x < high. Either end may be infinite."""
    side = 1.0
    if high < -low:
        low, high, side = -high, -low, -1.0
    log_mass, mean, shrink = tail(low)
    if high == math.inf:
        return log_mass, side * mean, shrink
    log_cut, cut_mean, cut_shrink = tail(high)
    share = math.exp(log_cut - log_mass)
    odds, difference = share / (1 - share), cut_mean - mean
    shrink += odds * (shrink - cut_shrink - difference * difference / (1 - share))
    return log_mass + math.log1p(-share), side * (mean - odds * difference), shrink


@inner(fastmath={"contract"}, forceinline=True)
def fast_exp(x: Any) -> Any:
    """exp(x) for x < 700, to 3e-16 and never below e^−300. Unlike libm's, it vectorises, and takes lanes."""
    x = larger(x, -300.0)
    k = floor(x * 1.4426950408889634 + 0.5)
    r = x - k * 0.6931471803691238 - k * 1.9082149292705877e-10
    total = 0.0
    for coefficient in _TAYLOR:
        total = total * r + coefficient
    return total * power_of_two(k)
