"""Single-precision special functions without branches or library calls, so that loops over them are vectorised."""

import math
from collections.abc import Callable

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from replica.numerics.jit import inner
from replica.simulate.problem import Array

f32 = np.float32
ZERO, HALF, ONE = f32(0), f32(0.5), f32(1)
ROOT_TWO_PI = f32(math.sqrt(2 * math.pi))
Window = tuple[np.float32, np.float32, np.float32, np.float32]
inlined = inner(forceinline=True)


def _fit(function: Callable[[float], float], degree: int, low: float, high: float) -> tuple[np.float32, ...]:
    """The coefficients of Chebyshev's interpolant on [low, high], highest power first."""
    interpolant = Chebyshev.interpolate(np.vectorize(function), degree, domain=[low, high])
    return tuple(interpolant.convert(kind=Polynomial).coef[::-1].astype(f32))


def _scaled_mills(t: float) -> float:
    """(x + 3) H(x)/φ(x) at x = 3 (1 + t)/(1 − t), from Laplace's continued fraction where erfc would underflow."""
    x = 3 * (1 + t) / (1 - t)
    if x < 30:
        return (x + 3) * math.sqrt(math.pi / 2) * math.exp(x * x / 2) * math.erfc(x / math.sqrt(2))
    return (x + 3) / (x + 1 / (x + 2 / (x + 3 / x)))


_POWER = (*_fit(lambda x: (2**x - 1) / x, 5, -0.5, 0.5), ONE)  # exact at 0
_LOG = _fit(lambda x: math.log1p(x) / x, 7, 0, 1)
_MILLS = _fit(_scaled_mills, 10, -1, 1)


@inlined
def _horner(coefficients: Array, x: np.float32) -> np.float32:
    value = ZERO
    for k in range(len(coefficients)):
        value = value * x + coefficients[k]
    return value


@inlined
def decay(x: np.float32) -> np.float32:
    """exp(−x) for x ≥ 0. It stops at 1e-15, because denormal numbers are slow."""
    exponent = max(x * f32(-1 / math.log(2)), f32(-50))
    whole = np.rint(exponent)
    return _horner(_POWER, exponent - whole) * np.int32((np.int32(whole) + 127) << 23).view(np.float32)


@inlined
def softplus(x: np.float32) -> np.float32:
    """ln(1 + exp x)."""
    small = decay(abs(x))
    return max(x, ZERO) + small * _horner(_LOG, small)


@inlined
def mills(x: np.float32) -> np.float32:
    """H(x)/φ(x) for x ≥ 0."""
    inverse = ONE / (x + f32(3))
    return inverse * _horner(_MILLS, ONE - f32(6) * inverse)


@inlined
def window(low: np.float32, high: np.float32) -> Window:
    """A standard Gaussian cut to [low, high]: its mean, 1 − its variance, and its mass as (c, e) in c exp(−e)."""
    mirrored = low + high < ZERO
    a, b = (-high, -low) if mirrored else (low, high)
    inside, outside = min(a, ZERO), max(a, ZERO)
    at_a, at_b = decay(HALF * inside * inside), decay(HALF * (b - outside) * (b + outside))
    tail = at_a * mills(abs(a))
    mass = max((tail if a > ZERO else ROOT_TWO_PI - tail) - at_b * mills(b), f32(1e-9))
    mean = (at_a - at_b) / mass
    narrowing = min(max(mean * mean - (a * at_a - b * at_b) / mass, ZERO), ONE)
    return -mean if mirrored else mean, narrowing, mass / ROOT_TWO_PI, HALF * outside * outside


@inlined
def log(x: np.float32) -> np.float32:
    """ln x, for a positive x that is not denormal."""
    bits = f32(x).view(np.int32)
    above_one = np.int32(bits & 0x7FFFFF | 0x3F800000).view(np.float32) - ONE
    return f32(np.int32((bits >> 23) - 127)) * f32(math.log(2)) + above_one * _horner(_LOG, above_one)
