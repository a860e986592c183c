"""Many integrals over a line at once, by Gauss–Legendre panels that are halved until they agree with their halves.

Three nested integrals would take hours in mpmath, so these are in doubles, and in logarithms.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

from replica.theory.verify.levels import OutOfReach

Array = NDArray[Any]
# From the number of each node's integral and its position: the logarithm of the integrand, and rows of moments.
Integrand = Callable[[Array, Array], tuple[Array, Array]]

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(10)
_TOLERANCE = 1e-9  # between a panel and its halves, which are far better than that
_MAX_PANELS = 3_000_000
_AT_ONCE = 20_000
BULK = np.array([-9.0, -4.5, 0.0, 4.5, 9.0])  # breakpoints for a standard Gaussian


def _panels(integrand: Integrand, owner: Array, low: Array, high: Array) -> tuple[Array, Array]:
    """The logarithm of each panel's mass, and its means."""
    if len(owner) > _AT_ONCE:
        parts = [
            _panels(integrand, *(x[i : i + _AT_ONCE] for x in (owner, low, high)))
            for i in range(0, len(owner), _AT_ONCE)
        ]
        return np.concatenate([part[0] for part in parts]), np.concatenate([part[1] for part in parts], axis=1)
    half = (high - low)[:, None] / 2
    logs, moments = integrand(np.repeat(owner, len(_NODES)), (low[:, None] + half * (1 + _NODES)).ravel())
    logs = logs.reshape(-1, len(_NODES)) + np.log(half * _WEIGHTS)
    mass = logsumexp(logs, axis=1)
    return mass, (moments.reshape(len(moments), *logs.shape) * np.exp(logs - mass[:, None])).sum(axis=2)


def integrate(integrand: Integrand, breakpoints: Array) -> tuple[Array, Array]:
    """For each row of `breakpoints`, the logarithm of the integral between its ends, and the means of the moments."""
    count, edges = len(breakpoints), np.sort(breakpoints, axis=1)
    owner, low, high = np.repeat(np.arange(count), edges.shape[1] - 1), edges[:, :-1].ravel(), edges[:, 1:].ravel()
    owner, low, high = (x[high > low] for x in (owner, low, high))
    mass, means = _panels(integrand, owner, low, high)
    coarse = np.ones(len(owner), bool)
    for _ in range(60):
        peak = np.full(count, -np.inf)
        np.maximum.at(peak, owner, mass)
        shares = np.exp(mass - peak[owner])
        total, sizes = np.bincount(owner, shares), np.array([np.bincount(owner, shares * abs(x)) for x in means])
        if not (coarse := coarse & (shares > 1e-16)).any():
            return peak + np.log(total), np.array([np.bincount(owner, shares * x) for x in means]) / total
        if len(owner) > _MAX_PANELS:
            break
        who, middle = owner[coarse], (low + high)[coarse] / 2
        halves = np.tile(who, 2), np.concatenate([low[coarse], middle]), np.concatenate([middle, high[coarse]])
        new_mass, new_means = _panels(integrand, *halves)
        new_shares = np.exp(np.minimum(new_mass - peak[halves[0]], 300))
        gains = new_shares.reshape(2, -1).sum(axis=0) - shares[coarse]
        shifts = (new_shares * new_means).reshape(len(means), 2, -1).sum(axis=1) - shares[coarse] * means[:, coarse]
        allowed = _TOLERANCE + 1e-14 * abs(peak[who])  # rounding, in a large logarithm
        again = (abs(gains) > allowed * total[who]) | (abs(shifts) > allowed * (sizes[:, who] + 1e-4 * total[who])).any(
            axis=0
        )
        old, new = (owner, low, high, mass, means), (*halves, new_mass, new_means)
        owner, low, high, mass, means = (
            np.concatenate([a[..., ~coarse], b], axis=-1) for a, b in zip(old, new, strict=True)
        )
        coarse = np.concatenate([np.zeros(len(owner) - 2 * len(who), bool), again, again])
    raise OutOfReach


def gaussian_mean(function: Callable[[Array, Array], Array], count: int = 1) -> Array:
    """E_z of rows of moments, for `count` functions. Each gets the numbers of the functions, and z."""
    return integrate(lambda owner, z: (-z * z / 2, function(owner, z)), np.tile(BULK * 0.8, (count, 1)))[1]
