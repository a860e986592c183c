"""The combinatorial bound for discrete weights: the entropy of all that lie at distance d from the best reference.

    bound(d) = min over γ and μ of [ 2γd − μ·mean + max over r of ln Σ_W p(W) exp(μW − γ (W − r)²/2) ]

μ is there only with a fixed mean weight. For ±1 weights this is −d ln d − (1 − d) ln(1 − d). A `table` has a row of
the values and a row of ln p.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from replica.numerics import Array

_GOLDEN = (math.sqrt(5) - 1) / 2


def trial_bound(
    table: Array, distance: ArrayLike, gamma: ArrayLike, field: ArrayLike, mean: float | None, real: bool
) -> Array:
    """The bracket above. At any γ and μ it is at least the bound. If `real`, r is any real number."""
    (values, log_prior), gamma = table, np.asarray(gamma)
    coupling, tilt = gamma[..., None, None], np.asarray(field)[..., None, None] * (values - (mean or 0)) + log_prior
    r = np.interp(np.arange(0, len(values) - 0.9, 0.25), range(len(values)), values) if real else values
    for sweep in range(8 if real else 0, -1, -1):
        offsets = values - r[..., None]
        exponents = tilt - coupling * offsets**2 / 2
        top = exponents.max(axis=-1)
        odds = np.exp(exponents - top[..., None])
        mass = odds.sum(axis=-1)
        if sweep:  # Newton's method on r = ⟨W⟩
            shift, square = ((odds * offsets**power).sum(axis=-1) / mass for power in (1, 2))
            r = r + shift / np.maximum(1 - coupling[..., 0] * (square - shift**2), 0.2)
    return 2 * gamma * distance + (top + np.log(mass)).max(axis=-1)


def _minimise(function: Callable[[Array], Array], unit: float, limit: float, size: int) -> tuple[Array, Array]:
    """The minimum of each of `size` convex functions on ±limit, and where it is, by golden sections."""
    low, width = np.full(size, -math.asinh(limit / unit)), 2 * math.asinh(limit / unit)
    left, right = (function(unit * np.sinh(low + share * width)) for share in (1 - _GOLDEN, _GOLDEN))
    for _ in range(66):
        falling = right < left
        low, width = low + falling * (1 - _GOLDEN) * width, _GOLDEN * width
        new = function(unit * np.sinh(low + np.where(falling, _GOLDEN, 1 - _GOLDEN) * width))
        left, right = np.where(falling, right, new), np.where(falling, new, left)
    return np.minimum(left, right), unit * np.sinh(low + width / 2)


def bound(table: Array, distance: Array, mean: float | None, real: bool) -> tuple[Array, Array]:
    """The bound at each distance, and half its slope, γ."""
    step, size = float(np.diff(table[0]).min()), len(distance)

    def over_fields(gamma: Array) -> Array:
        def at(field: ArrayLike) -> Array:
            return trial_bound(table, distance, gamma, field, mean, real)

        return at(0.0) if mean is None else _minimise(at, 0.1 / step, 100 / step, size)[0]

    value, gamma = _minimise(over_fields, 0.4 / float(np.ptp(table[0])) ** 2, 100 / step**2, size)
    return np.maximum(value, table[1].min()), gamma
