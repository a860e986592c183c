"""What a pattern tells its units. Unit k's sum is Gaussian, of mean ω_k and variance V_k, and Z = P(u is allowed).

Each rule writes g_k = ∂ ln Z/∂ω_k, and A_k = −Σ_μ ∂g_k/∂ω_k.
"""

import math

import numpy as np
lazy from scipy.ndimage import gaussian_filter1d
lazy from scipy.special import erfcx

from replica.numerics.jit import jit
from replica.simulate.committee.layer import Layer
from replica.simulate.perceptron.bits import total
from replica.simulate.problem import Array
from replica.simulate.special import HALF, ONE, ROOT_TWO_PI, ZERO, decay, f32, mills

BATCH = 256  # patterns at a time, so that the counts stay in the cache
STRONGEST = 10  # deviations: the most that one pattern may ask a unit to move


@jit
def voting(signs: Array, quorum: int, edge: float, omega: Array, variances: Array, g: Array, a: Array) -> None:
    """Sign units, exactly. A unit is right if σs > `edge`, and matters if just `quorum` − 1 of the others are."""
    units, m = signs.shape
    chances, norm, pivotal = np.empty((units, 3, BATCH), f32), np.empty(BATCH), np.empty(BATCH)
    before, after = np.zeros((units + 1, quorum + 1, BATCH)), np.zeros((quorum + 1, BATCH))  # P(j − 1 are right)
    for start in range(0, m, BATCH):
        count = min(BATCH, m - start)
        for mu in range(count):
            before[0, 1, mu], norm[mu] = 1.0, 1e-280
        for k in range(units):
            inverse, z, sign = ONE / np.sqrt(variances[k]), omega[k, start:], signs[k, start:]
            right, wrong, density = chances[k, 0], chances[k, 1], chances[k, 2]
            for mu in range(count):
                z[mu] = max(min((sign[mu] * z[mu] - f32(edge)) * inverse, f32(1e4)), f32(-STRONGEST))
                density[mu] = decay(HALF * z[mu] * z[mu]) / ROOT_TWO_PI
            for mu in range(count):
                tail = density[mu] * mills(abs(z[mu]))
                right[mu], wrong[mu] = ONE - tail if z[mu] > ZERO else tail, tail if z[mu] > ZERO else ONE - tail
            for mu in range(count):
                norm[mu] += right[mu] * before[k, quorum, mu]  # the quorum is reached at this unit
            for j in range(1, min(k + 2, quorum) + 1):
                for mu in range(count):
                    before[k + 1, j, mu] = wrong[mu] * before[k, j, mu] + right[mu] * before[k, j - 1, mu]
        for j in range(1, quorum + 1):
            for mu in range(count):
                after[j, mu] = (j == 1) / norm[mu]
        for k in range(units - 1, -1, -1):
            inverse, z, sign, own = ONE / np.sqrt(variances[k]), omega[k, start:], signs[k, start:], g[k, start:]
            right, wrong, density = chances[k, 0], chances[k, 1], chances[k, 2]
            for mu in range(count):
                pivotal[mu] = 0.0
            for j in range(quorum, 0, -1):
                for mu in range(count):
                    pivotal[mu] += before[k, quorum + 1 - j, mu] * after[j, mu]
                for mu in range(count):
                    after[j, mu] = wrong[mu] * after[j, mu] + right[mu] * after[j - 1, mu]
            for mu in range(count):
                pull = f32(max(pivotal[mu] * density[mu], 1e-15))  # denormal numbers are slow
                own[mu], z[mu] = sign[mu] * pull * inverse, pull * (pull + z[mu])  # ω's place now holds −V ∂g/∂ω
    for k in range(units):
        a[k] = total(omega[k]) / variances[k]


def _moments(layer: Layer, omega: Array, variance: float) -> Array:
    """The mean of a unit's output and its first two derivatives by ω; then those of its variance."""
    mean, square = gaussian_filter1d([layer.outputs, layer.outputs**2], math.sqrt(variance) / 2, mode="nearest")
    tables = [np.stack([mean, np.maximum(square - mean**2, 0)])]
    for _ in range(2):
        tables.append(np.gradient(tables[-1], 2, axis=1))
    table, places = np.stack(tables, axis=1), np.clip((omega + layer.size) / 2, 0, layer.size - 1e-3)
    below = places.astype(np.intp)
    return (table.take(below, axis=2) + (places - below) * np.diff(table).take(below, axis=2)).astype(f32)


def adding(layer: Layer, signs: Array, omega: Array, variances: Array, g: Array, a: Array) -> None:
    """Any activation, with u taken as Gaussian too: Z = Φ(z), with z = (⟨u⟩ − κ)/sqrt(Var u)."""
    m = signs.shape[1]
    moments = [_moments(layer, own[:m], float(variance)) for own, variance in zip(omega, variances, strict=True)]
    # As V has a floor, so has Var u, lest a pattern whose units are all off or saturated pull without limit.
    spread = sum(each[1, 0] for each in moments) + variances.mean() / (100 * layer.units * layer.size)
    inverse = spread**-0.5
    z = (sum(sign * each[0, 0] for sign, each in zip(signs, moments, strict=True)) - layer.smooth_low) * inverse
    z = np.clip(z, -STRONGEST, STRONGEST)
    hazard = math.sqrt(2 / math.pi) / erfcx(-z.astype(float) / math.sqrt(2))
    for k, (mean, variance) in enumerate(moments):
        (slope, bend), (widening, flare) = signs[k] * mean[1:] * inverse, variance[1:] / spread
        first = slope - z * widening / 2
        second = bend - slope * widening + z * (0.75 * widening**2 - flare / 2)
        most = STRONGEST / math.sqrt(variances[k])
        g[k, :m] = np.clip(hazard * first, -most, most)
        a[k] = np.clip(hazard * ((hazard + z) * first**2 - second), -1 / variances[k], 1 / variances[k]).sum()
