"""The covariance c(r) = Cov[g(λ), g'(λ')] of two functions of standard Gaussians whose correlation is r.

A shape takes the deficit w = 1 − r, which may be 1e-14, and returns c(1) − c(r), c'(r) and c''(r).
"""

import math
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
from numpy.polynomial import chebyshev, legendre

from replica.numerics import Array

Function = Callable[[Array], Array]
Shape = Callable[[float], tuple[float, float, float]]

REACH = 10.0  # of a standard Gaussian, as seen by a function that grows as a low power
_TERMS = (16, 64, 256, 1024, 4096)  # of a Hermite series
_ANGLES = (64, 160, 400)  # terms of a Chebyshev series in the angle
_NODES, _WEIGHTS = legendre.leggauss(16)


def _angle(w: float) -> tuple[float, float, float]:
    """θ = arccos r, its sine, and sin θ − θ cos θ."""
    w = min(max(w, 1e-100), 2 - 1e-15)
    angle, sine = 2 * math.asin(math.sqrt(w / 2)), math.sqrt(w * (2 - w))
    square = angle * angle
    small = angle * square / 3 * (1 - square / 10 * (1 - square / 28 * (1 - square / 54)))
    return angle, sine, small if angle < 0.05 else sine - (1 - w) * angle


def sign(w: float) -> tuple[float, float, float]:
    """c = (2/π) arcsin r."""
    angle, sine, _ = _angle(w)
    return 2 * angle / math.pi, 2 / (math.pi * sine), 2 * (1 - w) / (math.pi * sine**3)


def relu(w: float) -> tuple[float, float, float]:
    """c = (sin θ + r (π − θ) − 1) / 2π."""
    angle, sine, lag = _angle(w)
    return w / 2 - lag / (2 * math.pi), (1 - angle / math.pi) / 2, 1 / (2 * math.pi * sine)


class Series:
    """c = Σ b_n rⁿ over n ≥ 1, where b_n is the product of the two functions' Hermite coefficients."""

    def __init__(self, b: Array) -> None:
        self.n = n = np.arange(len(b), dtype=float)
        self.rows = np.array([b * (n > 0), np.roll(n * b, -1), np.roll(n * (n - 1) * b, -2)])
        self.at_one = self.rows.sum(axis=1).tolist()

    def __call__(self, w: float) -> tuple[float, float, float]:
        if w < 0.5:
            value, slope, bend = self.rows.dot(np.expm1(self.n * math.log1p(-w))).tolist()
            return -value, self.at_one[1] + slope, self.at_one[2] + bend
        value, slope, bend = self.rows.dot(max(1 - w, -1.0) ** self.n).tolist()
        return self.at_one[0] - value, slope, bend


@cache
def _hermite(terms: int) -> tuple[Array, Array]:
    """The nodes of a trapezoid rule, and the matrix from values there to the coefficients of He_n / sqrt(n!)."""
    step = min(2.8 / math.sqrt(terms), 0.4)
    z = step * np.arange(-(half := int(1.3 * REACH / step)), half + 1)
    rows = np.zeros((terms, len(z)))
    rows[0] = step * np.exp(-z * z / 2) / math.sqrt(2 * math.pi)
    for n in range(terms - 1):
        rows[n + 1] = (z * rows[n] - math.sqrt(n) * rows[n - 1]) / math.sqrt(n + 1)
    return z, rows


def hermite(function: Function) -> Array | None:
    """The Hermite coefficients of a function, or None if it is too sharp for their series to converge."""
    for terms in _TERMS:
        z, rows = _hermite(terms)
        found = rows @ function(z)
        shares = np.cumsum((np.arange(terms) * found**2)[::-1])[::-1]  # of c'(1), from each term on
        if shares[3 * terms // 4] <= 1e-13 * shares[0]:
            return found[: np.searchsorted(-shares, -1e-17 * shares[0]) + 3]
    return None


class Tabulated:
    """The shape of two functions that have corners or jumps, as a Chebyshev series in θ, in which it is smooth.

        c(1) − c(r) = ½ E [g(m + s) − g(m − s)] [g'(m + s) − g'(m − s)]

    m and s are independent, with the deviations cos θ/2 and sin θ/2. The functions are smooth between the `breaks`.
    That difference vanishes as θ if they jump, and otherwise as θ².
    """

    def __init__(self, first: Function, second: Function, breaks: Sequence[float], jumps: bool) -> None:
        self.power = 1 if jumps else 2

        def scaled(x: Array) -> Array:
            angles = (x + 1) * math.pi / 2
            return np.array([_drop(first, second, np.array(breaks), angle) for angle in angles]) / angles**self.power

        for terms in _ANGLES:
            series: Array = chebyshev.chebinterpolate(scaled, terms - 1)  # type: ignore[arg-type]
            self.error = float(abs(series[-6:]).max() / abs(series).max())
            if self.error < 1e-12:
                break
        series = chebyshev.chebtrim(series, 2e-15 * abs(series).max())
        derivatives = (chebyshev.chebder(series, order, 2 / math.pi) for order in range(3))
        self.rows = np.array([np.pad(each, (0, len(series) - len(each))) for each in derivatives])
        self.n = np.arange(len(series))

    def __call__(self, w: float) -> tuple[float, float, float]:
        (angle, sine, lag), p = _angle(w), self.power
        y, slope, bend = self.rows.dot(np.cos(self.n * math.acos(2 * angle / math.pi - 1))).tolist()
        rise = p * y + angle * slope  # the derivative by θ, over θ^(p − 1)
        turn = (p + 1) * slope + angle * bend
        # The derivative by θ of θ^(p − 1) / sin θ:
        factor, change = (angle / sine, lag / sine**2) if p == 2 else (1 / sine, (w - 1) / sine**2)
        return angle**p * y, factor * rise, -(factor * turn + change * rise) / max(sine, 1e-7)


def _rule(edges: Array) -> tuple[Array, Array]:
    """Nodes and weights for a standard Gaussian, on the panels between the ascending edges of each row."""
    half = np.diff(edges)[..., None] / 2
    z = edges[..., :-1, None] + half * (1 + _NODES)
    shape = (*edges.shape[:-1], -1)
    return z.reshape(shape), (half * _WEIGHTS * np.exp(-z * z / 2) / math.sqrt(2 * math.pi)).reshape(shape)


def _drop(first: Function, second: Function, breaks: Array, angle: float) -> float:
    along, across, bulk = math.cos(angle / 2), math.sin(angle / 2), np.linspace(-REACH, REACH, 7)
    # In s, the integrand bends where two breaks meet; and next to θ = π, sharply where one passes m = 0.
    bends = [*abs(np.subtract.outer(breaks, breaks)).ravel() / 2]
    bends += [*np.add.outer(abs(breaks), along * bulk).ravel()] * (along < across)
    z, outer = _rule(np.unique(np.clip([*bulk, *np.divide(bends, across)], 0, REACH).round(13)))
    s = across * z[:, None]
    edges = np.hstack([np.tile(bulk, (len(z), 1)), (breaks + s) / along, (breaks - s) / along])
    x, inner = _rule(np.sort(edges.clip(-REACH, REACH)))
    one = first(along * x + s) - first(along * x - s)
    other = one if second is first else second(along * x + s) - second(along * x - s)
    return float(outer @ (inner * one * other).sum(axis=1))
