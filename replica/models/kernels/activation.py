"""What the theory needs to know of an activation g, which is found from the function alone."""

import math
from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev

from replica.errors import InputError
from replica.models.activations import ACTIVATIONS
from replica.models.kernels import shapes
from replica.models.kernels.shapes import REACH, Function, Series, Shape, Tabulated
from replica.numerics import Array
from replica.numerics.solve.outcomes import OutOfDomain

_CLOSED_FORMS = {"sign": shapes.sign, "relu": shapes.relu}
_MAX_BREAKS = 12
_LOBATTO = chebyshev.chebpts2(33)
_LAST_TERMS = np.linalg.inv(chebyshev.chebvander(_LOBATTO, 32))[-6:]
_SPLIT = 0.4859  # off centre, so that no round number falls on the edge of a panel


class Activation:
    """`degree` is p if g(cx) = c^p g(x) for all c > 0, and otherwise None. Then the norm changes the shape."""

    def __init__(self, given: str | Callable[[Array], Any]) -> None:
        self.name = given if isinstance(given, str) else None
        self._function: Callable[[Array], Any] = ACTIVATIONS[given] if isinstance(given, str) else given
        x = np.geomspace(1e-2, 20, 50) * np.array([[1], [-1]])
        values, stretched = self(x), self(1.7 * x)
        if not np.ptp(values):
            raise InputError("activation", "a constant cannot tell patterns apart")
        self.even = bool((values[0] == values[1]).all())
        degree = round(math.log(abs(stretched).max() / abs(values).max() + 1e-300, 1.7), 12)
        self.degree = degree if np.allclose(stretched, 1.7**degree * values, rtol=1e-11, atol=0) else None
        self.coefficients = lru_cache(16)(self._coefficients)
        self.series, self.shape = lru_cache(16)(self._series), lru_cache(16)(self._shape)

    def __call__(self, x: Array) -> Array:
        with np.errstate(all="ignore"):
            found = np.asarray(self._function(x))
        if found.dtype.kind not in "biuf" or found.shape != x.shape or not np.isfinite(found).all():
            raise InputError("activation", "the function must return one finite real number for each field")
        return found.astype(float, copy=False)

    def _at_norm(self, norm: float) -> Function:
        return lambda z: self(math.sqrt(norm) * z)

    def _coefficients(self, norm: float) -> Array | None:
        found = shapes.hermite(self._at_norm(norm))
        if found is not None and self.even:
            found[1::2] = 0.0
        return found

    @cached_property
    def variance(self) -> float:
        return self.shape(1.0, 1.0)(1.0)[0]

    def _shape(self, a: float, b: float) -> Shape:
        """For fields of the variances a and b."""
        if self.name in _CLOSED_FORMS:
            return _CLOSED_FORMS[self.name]
        if self.coefficients(a) is not None and self.coefficients(b) is not None:
            return self.series(a, b)
        functions = {norm: self._at_norm(norm) for norm in (a, b)}
        places, jumps = zip(*(_breaks(each) for each in functions.values()), strict=True)
        found = Tabulated(functions[a], functions[b], np.concatenate(places).tolist(), any(jumps))
        if not found.error < 1e-10:
            raise InputError("activation", "its covariance cannot be resolved: it has features too close together")
        return lru_cache(64)(found)

    def _series(self, a: float, b: float, scaling: bool = False) -> Shape:
        """If `scaling`, the derivative of the shape by ln a."""
        if (first := self.coefficients(a)) is None or (second := self.coefficients(b)) is None:
            raise OutOfDomain
        if scaling:
            n = np.arange(len(first))
            first = (n * first + np.sqrt((n + 1) * (n + 2)) * np.append(first[2:], [0, 0])) / 2
        size = min(len(first), len(second))
        return lru_cache(64)(Series(first[:size] * second[:size]))  # neighbouring steps share their ends


def _breaks(function: Function) -> tuple[list[float], bool]:
    """Where a function is not smooth, found by halving; and whether it jumps."""
    scale = float(abs(function(np.linspace(-3, 3, 61))).max())
    pending = [(-1.5 * REACH, 1.5 * REACH)]
    panels: list[tuple[float, float, bool]] = []
    while pending:
        low, high = pending.pop()
        values = function((low + high + (high - low) * _LOBATTO) / 2)
        rough = abs(_LAST_TERMS @ values).max() > 1e-13 * max(scale, float(abs(values).max()))
        if rough and high - low > 1e-14 * max(abs(low), 1.0) and len(panels) < 200 * _MAX_BREAKS:
            pending += [(middle := low + _SPLIT * (high - low), high), (low, middle)]
        else:
            panels.append((low, high, bool(rough and np.ptp(values) > 1e-6 * scale)))
    low, high, jumps = np.array(panels).T
    widths = high - low
    found: list[float] = []
    for i in np.argsort(widths):  # each cluster of narrow panels closes in on one break
        place = (low[i] + high[i]) / 2
        if widths[i] < 1 and all(abs(place - other) > 4 * widths[i] for other in found):
            found.append(float(place))
    if len(found) > _MAX_BREAKS:
        raise InputError("activation", f"it has more than {_MAX_BREAKS} corners or jumps")
    return found, bool(jumps.any())


activation_of = lru_cache(16)(Activation)
