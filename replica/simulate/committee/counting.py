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

POINTS = 512  # of the grid for u, times √K, as the rounding of K outputs adds up; and at least four times as many
TAIL = 7  # deviations of u, or of a unit's sum, that are kept
FINENESS = 16  # values of ω in a deviation, between which a unit's law is interpolated
RESOLVED = 1e-11  # the least Z that stands out from the rounding of the transform


def _laws(layer: Layer, omega: Array, variance: float) -> tuple[Array, slice, Array, Array]:
    """The chances of a `slice` of the places, for ω on a grid; the point below each ω, and how far beyond it ω is."""
    deviation = math.sqrt(variance)
    position = (omega - omega.min()) * FINENESS / deviation
    used = np.union1d(position // 1, position // 1 + 1)
    grid = omega.min() + used * deviation / FINENESS
    first, last = np.searchsorted(layer.sums, [grid[0] - TAIL * deviation, grid[-1] + TAIL * deviation])
    kept = slice(max(first - 1, 0), last + 1)
    below = ndtr((layer.sums[kept][:-1] + 1 - grid[:, None]) / deviation)
    return np.diff(below, prepend=0, append=1), kept, np.searchsorted(used, position // 1), position % 1


def _cells(values: Array, low: float) -> Array:
    """How much each of the evenly spaced `values`, which start at 0, counts: the share of its cell that is allowed.

    The cell at 0 also holds the ties of units that are off or that cancel. They are its excess over its neighbours.
    """
    shares = np.clip((values - low) / values[1] + 0.5, 0, 1)
    shares[[0, 1, -1]] += (shares[0] - (low <= 0)) * np.array([-1, 0.5, 0.5])
    return shares


def log_chances(layer: Layer, signs: Array, omega: Array, variances: Array) -> Array:
    """ln Z of each pattern, or −inf where it is too small to tell. `signs` and `omega` have a row for each unit."""
    likely = layer.outputs[abs(layer.sums) <= TAIL * math.sqrt(layer.size) + 1]
    # Var u is 1 over the patterns. The grid leaves room for one unit at its extreme, beyond all the others' spread.
    width = np.ptp(likely)
    reach = min(layer.units * abs(likely).max(), width + 2 * TAIL) + abs(layer.low)
    step = 2 * reach / (POINTS * max(math.sqrt(layer.units), 4))
    if on_lattice := layer.step > step / 4:
        step = layer.step
    points = next_fast_len(2 * round(reach / step) + 3, real=True)
    values = step * np.fft.fftfreq(points, 1 / points)
    allowed = values >= layer.low if on_lattice else _cells(values, layer.low)
    chances = np.empty(signs.shape[1])
    for block in blocks(len(chances), points):
        product = np.ones((block.stop - block.start, points // 2 + 1), complex)
        for sign, own, variance in zip(signs[:, block], omega[:, block], variances, strict=True):
            laws, kept, below, beyond = _laws(layer, own.astype(float), float(variance))
            binned = np.zeros((points, len(laws)))
            np.add.at(binned, np.rint(layer.outputs[kept] / step).astype(np.intp) % points, laws.T)
            waves = rfft(binned.T)
            waves, row = np.concatenate([waves, waves.conj()]), below + len(waves) * (sign < 0)
            product *= waves[row] + beyond[:, None] * np.diff(waves, axis=0)[row]
        chances[block] = irfft(product, points) @ allowed
    return np.log(chances, out=np.full_like(chances, -np.inf), where=chances > RESOLVED)
