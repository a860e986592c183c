"""Z = P(u is allowed) for any activation, by convolving the laws of the units' outputs on a grid.

That is too slow for a search. A count takes its entropy from here, and with few units its messages too. With many,
u is nearly Gaussian, and as Bethe's entropy is stationary in the messages, their error enters it at second order.
"""

import math
from functools import reduce
from typing import NamedTuple

import numpy as np
lazy from scipy.fft import irfft, next_fast_len, rfft
lazy from scipy.special import ndtr

from replica.simulate.committee.layer import Layer
from replica.simulate.perceptron.instance import blocks
from replica.simulate.problem import Array

POINTS = 512  # of the grid for the messages. The entropy has at least four times as many
TAIL = 7  # deviations of u, or of a unit's sum, that are kept
FINENESS = 16  # values of ω in a deviation, between which a unit's law is interpolated
RESOLVED = 1e-11  # the least Z that stands out from the rounding of the transform


class Grid(NamedTuple):
    """Values of u that start at 0 and wrap round, as a Fourier transform's do."""

    step: float
    allowed: Array  # how much each counts


def _grid(layer: Layer, points: float) -> Grid:
    """Of about so many `points`, or else the lattice of the outputs if that needs at most four times as many."""
    likely = layer.outputs[abs(layer.sums) <= TAIL * math.sqrt(layer.size) + 1]
    # Var u is 1 over the patterns. There is room for one unit at its extreme, beyond all the others' spread.
    reach = min(layer.units * abs(likely).max(), np.ptp(likely) + 2 * TAIL) + abs(layer.low)
    on_lattice = layer.step > reach / (2 * points)
    step = layer.step if on_lattice else 2 * reach / points
    size = next_fast_len(2 * round(reach / step) + 3, real=True)
    values = step * np.fft.fftfreq(size, 1 / size)
    if on_lattice:
        return Grid(step, 1.0 * (values >= layer.low))
    # A value counts for the share of its cell that is allowed. The cell at 0 also holds the ties of units that are
    # off or that cancel, which are its excess over its neighbours.
    shares = np.clip((values - layer.low) / step + 0.5, 0, 1)
    shares[[0, 1, -1]] += (shares[0] - (layer.low <= 0)) * np.array([-1, 0.5, 0.5])
    return Grid(step, shares)


def _waves(layer: Layer, grid: Grid, sign: Array, omega: Array, variance: float, orders: int) -> Array:
    """The transform of the law of one unit's term, for each pattern; `orders` − 1 derivatives by ω follow it."""
    deviation = math.sqrt(variance)
    below, beyond = np.divmod(omega.astype(float) * FINENESS / deviation, 1)
    used = np.union1d(below, below + 1)
    means = used * deviation / FINENESS
    first, last = np.searchsorted(layer.sums, [means[0] - TAIL * deviation, means[-1] + TAIL * deviation])
    kept = slice(max(first - 1, 0), last + 1)
    z = (layer.sums[kept][:-1, None] + 1 - means) / deviation  # the edges between the places
    slope = -np.exp(-(z**2) / 2) / (math.sqrt(2 * math.pi) * deviation)
    cumulative = np.stack([ndtr(z), slope, slope * z / deviation][:orders], axis=-1)
    laws = np.diff(
        cumulative, axis=0, prepend=0, append=np.broadcast_to(np.arange(orders) == 0, (1, len(used), orders))
    )
    binned = np.zeros((len(grid.allowed), len(used), orders))
    np.add.at(binned, np.rint(layer.outputs[kept] / grid.step).astype(np.intp) % len(binned), laws)
    waves = rfft(binned.T)
    waves, row = np.concatenate([waves, waves.conj()], axis=1), np.searchsorted(used, below) + len(used) * (sign < 0)
    return waves[:, row] + beyond[:, None] * np.diff(waves, axis=1)[:, row]


def _chances(grid: Grid, waves: Array) -> Array:
    return irfft(waves, len(grid.allowed)) @ grid.allowed


def log_chances(layer: Layer, signs: Array, omega: Array, variances: Array) -> Array:
    """ln Z of each pattern, or −inf where it is too small to tell. `signs` and `omega` have a row for each unit."""
    grid = _grid(layer, POINTS * max(math.sqrt(layer.units), 4))  # the roundings of K outputs add up
    chances = np.empty(signs.shape[1])
    for block in blocks(len(chances), len(grid.allowed)):
        units = zip(signs[:, block], omega[:, block], variances, strict=True)
        chances[block] = _chances(grid, reduce(np.multiply, (_waves(layer, grid, *unit, 1)[0] for unit in units)))
    return np.log(chances, out=np.full_like(chances, -np.inf), where=chances > RESOLVED)


def convolving(layer: Layer, signs: Array, omega: Array, variances: Array, g: Array, a: Array) -> None:
    """One more rule like those of `factors`."""
    grid = _grid(layer, POINTS)
    a[:] = 0
    for block in blocks(signs.shape[1], layer.units * len(grid.allowed)):
        units = zip(signs[:, block], omega[:, block], variances, strict=True)
        waves = [_waves(layer, grid, *unit, 3) for unit in units]
        for k, own in enumerate(waves):
            chance, slope, bend = _chances(grid, own * math.prod(each[0] for each in waves if each is not own))
            inverse = np.where(chance > RESOLVED, 1 / np.maximum(chance, RESOLVED), 0)
            g[k, block] = slope * inverse
            a[k] += np.sum((slope * inverse) ** 2 - bend * inverse)
