"""Z = P(u is allowed) for the entropy, by convolving the laws of the units' outputs.

The messages take u as Gaussian unless the units are signs, and miss its ties. But Bethe's entropy is stationary in
them, so with this Z their error enters it only at second order.
"""

import math

import numpy as np
lazy from scipy.fft import irfft, next_fast_len, rfft
lazy from scipy.special import ndtr

from replica.simulate.committee.layer import Layer
from replica.simulate.perceptron.instance import blocks
from replica.simulate.problem import Array

POINTS = 2048  # of the grid for u
TAIL = 7  # deviations of u, or of a unit's sum, that are kept
FINENESS = 16  # values of ω in a deviation, between which a unit's law is interpolated
RESOLVED = 1e-11  # the least Z that stands out from the rounding of the transform


def _laws(layer: Layer, omega: Array, variance: float) -> tuple[Array, slice, Array, Array]:
    """The chances of a `slice` of the places, for ω on a grid; the point below each ω, and how far beyond it ω is."""
    deviation = math.sqrt(variance)
    position = (omega - omega.min()) * FINENESS / deviation
    grid = omega.min() + np.arange(int(position.max()) + 2) * deviation / FINENESS
    first, last = np.searchsorted(layer.sums, [grid[0] - TAIL * deviation, grid[-1] + TAIL * deviation])
    kept = slice(max(first - 1, 0), last + 1)
    below = ndtr((layer.sums[kept][:-1] + 1 - grid[:, None]) / deviation)
    return np.diff(below, prepend=0, append=1), kept, position.astype(np.intp), position % 1


def log_chances(layer: Layer, signs: Array, omega: Array, variances: Array) -> Array:
    """ln Z of each pattern, or −inf where it is too small to tell. `signs` and `omega` have a row for each unit."""
    likely = layer.outputs[abs(layer.sums) <= TAIL * math.sqrt(layer.size) + 1]
    # Var u is 1 over the patterns. The grid leaves room for one unit at its extreme, beyond all the others' spread.
    width = np.ptp(likely)
    reach = min(layer.units * abs(likely).max(), width + 2 * TAIL) + abs(layer.low)
    on_lattice = layer.step * POINTS * 4 > 2 * reach
    step = layer.step if on_lattice else 2 * reach / POINTS
    points = next_fast_len(2 * round(reach / step) + 3, real=True)
    values = step * np.fft.fftfreq(points, 1 / points)
    # Off a lattice, a point of the grid stands for a cell. The tie of all units at 0 is then taken off separately.
    allowed = values >= layer.low if on_lattice else np.clip((values - layer.low) / step + 0.5, 0, 1)
    miscounted = float(allowed[0]) - (layer.low <= 0)
    chances = np.empty(signs.shape[1])
    for block in blocks(len(chances), points // 4 + 1):
        product, silent = np.ones((block.stop - block.start, points // 2 + 1), complex), 1.0
        for sign, own, variance in zip(signs[:, block], omega[:, block], variances, strict=True):
            laws, kept, below, beyond = _laws(layer, own.astype(float), float(variance))
            binned = np.zeros((points, len(laws)))
            np.add.at(binned, np.rint(layer.outputs[kept] / step).astype(np.intp) % points, laws.T)
            waves = rfft(binned.T)
            waves, row = np.concatenate([waves, waves.conj()]), below + len(waves) * (sign < 0)
            product *= waves[row] + beyond[:, None] * np.diff(waves, axis=0)[row]
            silent *= np.interp(below + beyond, np.arange(len(laws)), laws @ (layer.outputs[kept] == 0))
        chances[block] = irfft(product, points) @ allowed - miscounted * silent
    return np.log(chances, out=np.full_like(chances, -np.inf), where=chances > RESOLVED)
