"""The means m of a network's ±1 synapses, and the moves that training makes on them."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from replica.numerics.jit import jit
from replica.simulate.problem import Array
from replica.simulate.special import ONE, f32


def count(widths: Sequence[int]) -> int:
    """The number of synapses between layers of these widths."""
    return sum(inputs * outputs for inputs, outputs in pairwise(widths))


def matrices(flat: Array, widths: Sequence[int]) -> list[Array]:
    """Views of `flat`, one inputs × outputs matrix for each layer."""
    ends = [count(widths[: depth + 1]) for depth in range(len(widths))]
    return [
        flat[start:end].reshape(shape) for (start, end), shape in zip(pairwise(ends), pairwise(widths), strict=True)
    ]


class Weights:
    """All the means as one float32 vector, with their variances 1 − m² kept in step."""

    def __init__(self, mean: Array, widths: Sequence[int]) -> None:
        self.mean = mean
        self.variance = 1 - mean * mean
        self.widths = tuple(widths)
        self.layers = list(zip(matrices(mean, widths), matrices(self.variance, widths), strict=True))

    def copy(self) -> Weights:
        return Weights(self.mean.copy(), self.widths)

    def assign(self, mean: Array) -> None:
        self.mean[:] = mean
        self.variance[:] = 1 - mean * mean

    def descend(self, gradient: Array, rate: float, bound: float) -> None:
        """m ← clip(m − rate (1 − m²) g, ±bound)."""
        _descend(self.mean, self.variance, gradient, f32(rate), f32(bound))

    def approach(self, target: Array, share: float) -> None:
        """m ← m + share (target − m)."""
        _approach(self.mean, self.variance, target, f32(share))

    def diffuse(self, size: float, bound: float, rng: np.random.Generator) -> None:
        """m ← clip(m + size √(1 − m²) ξ, ±bound), with ξ of unit variance, and uniform because that is cheap."""
        draws = rng.bit_generator.random_raw(len(self.mean) // 8 + 1).view(np.int8)
        _diffuse(self.mean, self.variance, draws, f32(size * (12 / (256**2 - 1)) ** 0.5), f32(bound))


@jit
def _descend(mean: Array, variance: Array, gradient: Array, rate: float, bound: float) -> None:
    for i in range(len(mean)):
        m = min(max(mean[i] - rate * (ONE - mean[i] * mean[i]) * gradient[i], -bound), bound)
        mean[i], variance[i] = m, ONE - m * m


@jit
def _approach(mean: Array, variance: Array, target: Array, share: float) -> None:
    for i in range(len(mean)):
        m = mean[i] + share * (target[i] - mean[i])
        mean[i], variance[i] = m, ONE - m * m


@jit
def _diffuse(mean: Array, variance: Array, draws: Array, size: float, bound: float) -> None:
    for i in range(len(mean)):
        m = min(max(mean[i] + size * np.sqrt(variance[i]) * (f32(draws[i]) + f32(0.5)), -bound), bound)
        mean[i], variance[i] = m, ONE - m * m
