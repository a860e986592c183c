"""The level recursion in mpmath, by adaptive Clenshaw–Curtis rules.

    f_{j−1}(h) = (1/m) ln E_z exp( m f_j(h + sqrt(Δ) z) )

Every integral takes its panels from one binary subdivision of the line, so the integrals of a level share their nodes.
Doubles only choose the panels; every sum is taken in mpmath.
"""

import heapq
import math
from collections.abc import Callable, Sequence
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

import mpmath
import numpy as np

mp = mpmath.MPContext()  # a context of our own leaves the user's precision alone
mp.dps = 36
Real = Any

# The moments of a potential. It and each level outside it then append their own f and f'².
SLOPE, CURVATURE, CURVATURE_SQUARED, COST, EXCESS, LEVELS = range(6)

_ORDER = 32
_CUTOFF = 36.0  # an integrand is dropped where it is below exp(−cutoff) of its peak
_RESOLVED = 3e-11  # of the last Chebyshev coefficients; the error of the rule is about a thousand times less
_WIDEST = 8  # standard deviations in one panel
_MAX_PANELS = 5000  # of one level
_NO_VARIANCE = 1e-28


class OutOfReach(Exception):
    """The check would take too long, or an integral diverges."""


class Node(NamedTuple):
    value: Real
    moments: list[Real]


class Function(NamedTuple):
    at: Callable[[Real], Node]
    reach: Callable[[Real, Real], Real]  # from f(h) and mΔ: how far from h the weight exp(m f) can move the integrand
    corners: Sequence[tuple[Real, Real]] = ()  # the fields where f is not smooth, each with the jump of f'


@cache
def _rule() -> tuple[list[Real], list[Real], np.ndarray, np.ndarray, np.ndarray]:
    """Nodes and weights on [0, 1], the same as doubles, and the map from values to the last Chebyshev coefficients."""
    n = _ORDER
    inside = 1 - mp.mpf(10) ** -20  # the ends stay on their own side of a corner
    nodes = [(1 - inside * mp.cospi(mp.mpf(i) / n)) / 2 for i in range(n + 1)]
    halved = [0.5, *[1.0] * (n - 1), 0.5]
    weights = [
        2 * halved[i] / n * mp.fsum(halved[k] * mp.cospi(mp.mpf(i * k) / n) / (1 - k * k) for k in range(0, n + 1, 2))
        for i in range(n + 1)
    ]
    last = np.cos(np.outer([n - 1, n], np.arange(n + 1)) * math.pi / n) * halved * 2 / n
    return nodes, weights, np.array(nodes, float), np.array(weights, float), last


class _Panel:
    """A function on the nodes of one panel. Positions are in standard deviations."""

    def __init__(self, level: Level, low: Real, high: Real) -> None:
        nodes, weights, unit, _, _ = _rule()
        self.low, self.high, self.width = low, high, float((high - low) / level.deviation)
        fields = [low + (high - low) * node for node in nodes]
        found = [level.inner.at(field) for field in fields]
        self.positions = [field / level.deviation for field in fields]
        self.logs = [level.m * node.value for node in found]
        self.weights = [weight * (high - low) / level.deviation for weight in weights]
        self.moments = [node.moments for node in found]
        self.offsets = self.width * (unit - 0.5)
        self.tilts = np.array([log - self.logs[_ORDER // 2] for log in self.logs], float) - self.offsets**2 / 2
        self.columns = np.array([[1, *moments] for moments in self.moments], float)

    def rough(self, position: Real, peak: Real) -> tuple[np.ndarray, float]:
        """The logarithm of the integrand for a Gaussian at this position, less `peak`; and its rounding error."""
        away = self.positions[_ORDER // 2] - position
        middle = float(self.logs[_ORDER // 2] - away * away / 2 - peak)
        return middle + self.tilts - float(away) * self.offsets, 1e-15 * abs(float(away)) * self.width


class Level:
    """Averages of `inner` under the weight exp(m inner) times a Gaussian of this variance."""

    def __init__(self, inner: Function, variance: Real, m: Real) -> None:
        self.inner, self.variance, self.m = inner._replace(at=cache(inner.at)), variance, m
        self.deviation = mp.sqrt(max(variance, 0))
        self._panel = cache(lambda low, high: _Panel(self, low, high))

    def outer(self) -> Function:
        """The function one level further out."""

        def at(h: Real) -> Node:
            value, moments = self.average(h)
            return Node(value, [*moments, value, moments[SLOPE] ** 2])

        return Function(at, self.inner.reach, self.inner.corners if self.variance < _NO_VARIANCE else ())

    def average(self, h: Real) -> Node:
        """(1/m) ln E_z exp(m inner), or 0 at m = 0, and the mean of each moment."""
        if self.variance < _NO_VARIANCE:
            return self.inner.at(h)
        position, weights, rows = h / self.deviation, [], []
        for panel, logs in self._resolve(position, *self._support(h)):
            for i in np.flatnonzero(logs > -_CUTOFF).tolist():
                away = panel.positions[i] - position
                weights.append(panel.weights[i] * mp.exp(panel.logs[i] - mp.ldexp(away * away, -1)))
                rows.append(panel.moments[i])
        total = mp.fsum(weights)
        moments = [mp.fdot(weights, column) / total for column in zip(*rows, strict=True)]
        for field, jump in self.inner.corners:
            if jump:
                moments[EXCESS] += jump * mp.exp(self._log(field, h)) / (total * self.deviation)
        return Node(self.m and mp.log(total / mp.sqrt(2 * mp.pi)) / self.m, moments)

    def _log(self, field: Real, h: Real) -> Real:
        return (self.m and self.m * self.inner.at(field).value) - (field - h) ** 2 / (2 * self.variance)

    def _ceiling(self, low: Real, high: Real, h: Real) -> Real:
        """A bound on `_log` in an interval: between its corners, f lies under its chord or under its tangents."""

        def under(field: Real, value: Real, slope: Real, a: Real, b: Real) -> Real:
            top = min(max(h + self.m * self.variance * slope, a), b)
            return self.m * (value + slope * (top - field)) - (top - h) ** 2 / (2 * self.variance)

        if not self.m:
            return under(0, 0, 0, low, high)
        bounds = []
        for a, b in pairwise([low, *self._corners(low, high), high]):
            left, right = self.inner.at(a), self.inner.at(b)
            tangents = (under(x, node.value, node.moments[SLOPE], a, b) for x, node in ((a, left), (b, right)))
            bounds += [under(a, left.value, (right.value - left.value) / (b - a), a, b), min(tangents)]
        return max(bounds)

    def _corners(self, low: Real, high: Real) -> list[Real]:
        return [field for field, _ in self.inner.corners if low < field < high]

    def _support(self, h: Real) -> tuple[list[tuple[Real, Real]], Real]:
        """The intervals on which the integrand matters, and about its largest logarithm, by branch and bound."""
        radius = 9 * self.deviation + (self.m and self.inner.reach(self.inner.at(h).value, self.m * self.variance))
        for _ in range(40):
            size = mp.ldexp(1, int(mp.ceil(mp.log(radius, 2))))
            ends = [size * i for i in range(int(mp.floor((h - radius) / size)), int(mp.ceil((h + radius) / size)) + 1)]
            peak = max(self._log(field, h) for field in (h, *ends))
            if max(self._log(ends[0], h), self._log(ends[-1], h)) < peak - _CUTOFF:
                break
            radius *= 2
        else:
            raise OutOfReach
        queue, found = sorted((-self._ceiling(a, b, h), a, b) for a, b in pairwise(ends)), []
        while queue and -queue[0][0] > peak - _CUTOFF:
            bound, low, high = heapq.heappop(queue)
            if high - low <= _WIDEST * self.deviation:
                found.append((-bound, low, high))
                continue
            middle = (low + high) / 2
            peak = max(peak, self._log(middle, h))
            for a, b in ((low, middle), (middle, high)):
                heapq.heappush(queue, (-self._ceiling(a, b, h), a, b))
        kept = [(low, high) for bound, low, high in found if bound > peak - _CUTOFF]
        return [part for low, high in kept for part in pairwise([low, *self._corners(low, high), high])], peak

    def _resolve(self, position: Real, spans: list[tuple[Real, Real]], peak: Real) -> list[tuple[_Panel, np.ndarray]]:
        """Halve the panels until each resolves every moment. Each comes with the logarithm of its integrand."""
        _, _, _, weights, last = _rule()
        while self._panel.cache_info().currsize < _MAX_PANELS:
            panels = [self._panel(*span) for span in spans]
            logs, noise = map(np.array, zip(*(panel.rough(position, peak) for panel in panels), strict=True))
            peak, logs = peak + logs.max(), logs - logs.max()
            widths = np.array([[panel.width] for panel in panels])
            integrands = (widths * np.exp(logs))[..., None] * np.array([panel.columns for panel in panels])
            sizes = (weights @ np.abs(integrands)).sum(axis=0)
            allowed = np.outer(_RESOLVED + noise, sizes) + 1e-15 * sizes[0]
            coarse = (np.abs(last @ integrands).max(axis=1) > allowed).any(axis=1) & (widths[:, 0] > 1e-14)
            if not coarse.any():
                return list(zip(panels, logs, strict=True))
            spans = [
                part
                for (low, high), halve in zip(spans, coarse, strict=True)
                for part in pairwise([low, *[(low + high) / 2] * int(halve), high])
            ]
        raise OutOfReach
