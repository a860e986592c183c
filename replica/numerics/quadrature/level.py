"""One level on its own, for averages that the recursion does not take: those of two observables together."""

import math
from typing import Any

import numpy as np

from replica.numerics import Array
from replica.numerics.jit import inner
from replica.numerics.quadrature.envelope import CURVATURE, FIELD, REACH, envelope, sample
from replica.numerics.quadrature.layout import Outline, outline, windows_of
from replica.numerics.quadrature.rules import cutoff
from replica.numerics.quadrature.simd import LANES, larger, largest_of, load, store, total_of
from replica.numerics.quadrature.special import LOG_ROOT_TWO_PI, fast_exp
from replica.numerics.quadrature.transitions import Indices, near_peak, spans
from replica.numerics.quadrature.trapezoid import trapezoid

# The first rows of a level's table. The caller fills F, A and W, and may have rows of its own from OWN on.
X, WEIGHT, ODDS, SHARE, F, A, W, OWN = range(8)


@inner
def survey(potential: Any, low: float, high: float, m: float, variance: float, rule: int) -> tuple[Array, Outline]:
    """For ln E_z exp(m f(h + sqrt(variance) z)) with h from `low` to `high`: the sample of f, and the outline."""
    radius, tilt = math.sqrt(2 * (cutoff(rule) + 4) * variance), m * variance
    rows = sample(potential, low - radius, high + radius, tilt, rule)
    return rows, outline(envelope(potential, rows, tilt), tilt, np.full(1, variance), np.full(1, m))


@inner
def shared_table(
    rows: Array, level: Outline, fields: Array, depths: Array, variance: float, precision: float, height: int
) -> tuple[Array, Indices]:
    """A table of this height, whose nodes serve all the ascending fields of a `survey`, and the span of each.

    A field's integrand is followed down to exp(−depth). The table ends with LANES nodes of no weight, and on failure
    is no longer.
    """
    shape, budgets = np.empty((3, len(rows))), np.empty(len(fields))
    for i in range(len(rows)):
        shape[0, i], shape[1, i] = rows[i, FIELD], rows[i, REACH]
        shape[2, i] = math.sqrt(variance / max(1 - level.tilt * rows[i, CURVATURE], 1.0))
    for i in range(len(fields)):
        budgets[i] = variance * depths[i]
    windows = windows_of(level.rows, fields, budgets, (0.0, 0.0, level.tilt))
    nodes = trapezoid(windows, shape[0], shape[1], shape[2], precision, 0.0)
    size = nodes.shape[1]
    table = np.zeros((height, size + LANES))
    for i in range(size):
        table[X, i], table[WEIGHT, i] = nodes[0, i], nodes[1, i]
    for i in range(LANES):
        table[F, size + i] = -1e100
    return table, spans(nodes[0], windows)


@inner(_nrt=False, forceinline=True)
def posterior(
    table: Array, first: int, last: int, h: float, m: float, variance: float, share: float
) -> tuple[float, float, float, float, float, float, float]:
    """Put the law of the nodes from `first` to `last`, given the field h, in row ODDS; SHARE gains it times `share`.

    Returns ln E_z exp(m f), the divergence of the law from a Gaussian of this variance with the same mean, the means
    of a and w, the variance of a, their covariance, and the variance of w.
    """
    rate, top = 0.5 / variance, -math.inf
    near = near_peak(table[X], table[F], first, last, h, rate / (m + 1e-100))
    x0, f0, a0, w0 = table[X, near], table[F, near], table[A, near], table[W, near]
    for i in range(first, last, LANES):
        x = load(table, X, i) - x0
        exponent = m * (load(table, F, i) - f0) - x * (x + 2 * (x0 - h)) * rate
        store(table, ODDS, i, exponent)
        top = larger(exponent, top)
    peak = largest_of(top)
    total = logs = x1 = x2 = a1 = w1 = aa = aw = ww = 0.0
    for i in range(first, last, LANES):
        exponent = load(table, ODDS, i) - peak
        odds = load(table, WEIGHT, i) * fast_exp(exponent)
        dx, da, dw = load(table, X, i) - x0, load(table, A, i) - a0, load(table, W, i) - w0
        store(table, ODDS, i, odds)
        total += odds
        logs += odds * exponent
        x1 += odds * dx
        x2 += odds * dx * dx
        a1 += odds * da
        w1 += odds * dw
        aa += odds * da * da
        aw += odds * da * dw
        ww += odds * dw * dw
    mass = total_of(total)
    norm = 1 / mass
    for i in range(first, last, LANES):
        law = norm * load(table, ODDS, i)
        store(table, ODDS, i, law)
        store(table, SHARE, i, load(table, SHARE, i) + share * law)
    log_mass = math.log(mass / math.sqrt(variance)) - LOG_ROOT_TWO_PI
    mean, a, w = total_of(x1) * norm, total_of(a1) * norm, total_of(w1) * norm
    return (
        m * f0 - (x0 - h) ** 2 * rate + peak + log_mass,
        total_of(logs + x2 * rate) * norm - mean * mean * rate - log_mass,
        a0 + a,
        w0 + w,
        total_of(aa) * norm - a * a,
        total_of(aw) * norm - a * w,
        total_of(ww) * norm - w * w,
    )


@inner(_nrt=False, forceinline=True)
def mean_under(table: Array, law: int, row: int, first: int, last: int) -> float:
    """The mean of a row under the law in another: ODDS or SHARE."""
    total = 0.0
    for i in range(first, last, LANES):
        total += load(table, law, i) * load(table, row, i)
    return total_of(total)
