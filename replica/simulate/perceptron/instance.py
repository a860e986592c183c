"""M patterns with their labels, and the exact check of a set of weights."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from replica.errors import InputError
from replica.models.perceptron import Perceptron
from replica.simulate.limits import numeric
from replica.simulate.perceptron import bits
from replica.simulate.problem import Array

BLOCK = 1 << 20  # entries that a temporary array may hold


def blocks(rows: int, width: int) -> list[slice]:
    step = max(BLOCK // width, 1)
    return [slice(start, min(start + step, rows)) for start in range(0, rows, step)]


def projections(inputs: Array, weights: Array, zero_one: bool) -> Array:
    """W·ξ for each packed row ξ of `inputs`, by counting, for each value, the high inputs whose weight has it."""
    sums = np.zeros(len(inputs))
    for value in np.unique(weights).tolist():
        chosen = weights == value
        mask, size = bits.pack(chosen), np.count_nonzero(chosen)
        for block in blocks(*inputs.shape):
            high = np.bitwise_count(inputs[block] & mask).sum(axis=1, dtype=np.int64)
            sums[block] += value * (high if zero_one else 2 * high - size)
    return sums


def gauge(packed: Array, labels: Array) -> Array:
    """`packed` with the rows of label −1 negated."""
    return packed ^ np.where(labels < 0, ~np.uint64(0), np.uint64(0))[:, None]


@dataclass(frozen=True, eq=False, repr=False)
class Instance:
    """The patterns of one instance of `model`.

    rows: the packed M × N matrix X of label × input, with an input of 0 stored as −1.
    columns: its transpose.
    teacher, teacher_threshold: the weights T and the θ that gave the labels, if they are known.
    label_source: where in their file the labels were found.
    zero_as_minus_one: which of the file's "inputs" and "labels" had a 0, that was read as −1.
    """

    model: Perceptron
    rows: Array
    columns: Array
    labels: Array
    teacher: Array | None = None
    teacher_threshold: float = 0.0
    label_source: str | None = None
    zero_as_minus_one: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"<{self.m} patterns of {self.n} inputs>"

    @property
    def n(self) -> int:
        return len(self.columns)

    @property
    def m(self) -> int:
        return len(self.rows)

    @property
    def alpha(self) -> float:
        return self.m / self.n

    @property
    def inputs(self) -> Array:
        """The M × N matrix ξ, as int8."""
        signs = bits.unpack(gauge(self.rows, self.labels), self.n)
        return signs if self.model.input_level is None else (signs + 1) // 2

    @property
    def spins(self) -> bool:
        """Whether weights and inputs are both ±1."""
        return self.model.alphabet == (-1, 1) and self.model.input_level is None

    @property
    def spread(self) -> float:
        """The standard deviation of an input."""
        level = self.model.input_level
        return 1.0 if level is None else math.sqrt(level * (1 - level))

    @property
    def fixed_offset(self) -> float | None:
        """θN, or None if it may be chosen."""
        if self.model.input_level is None:
            return 0.0
        return None if self.model.mean_weight is None else self.model.input_level * self.model.mean_weight * self.n

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """The closed interval that σ (W·ξ − θN) must lie in.

        At margin 0 a tie is an error: it has no sign, and weights that are all 0 would solve everything. The hair's
        breadth that says so also keeps the rounding of a margin such as 0.1 from deciding a case of equality.
        """
        hair = 1e-9 * max(map(abs, self.model.alphabet))
        edge = self.model.margin * math.sqrt(self.n) * self.spread
        if self.model.constraint == "symmetric":
            return -edge - hair, edge + hair
        return (edge - hair if edge else hair), math.inf

    @cached_property
    def smooth_bounds(self) -> tuple[float, float]:
        """`bounds` over `spread`, for methods that treat the sum as continuous.

        Where the sum lives on a lattice, each end moves to halfway between the last allowed point and the next.
        """
        low, high = self.bounds
        if self.model.input_level is None:
            first, *others = (Fraction(str(value)) for value in self.model.alphabet)
            steps = [2 * first, *(value - first for value in others)]
            scale = math.lcm(*(step.denominator for step in steps))
            step = math.gcd(*(int(step * scale) for step in steps)) / scale
            origin = float(self.n * first) % step
            low = origin + step * (np.ceil((low - origin) / step) - 0.5)
            high = origin + step * (np.floor((high - origin) / step) + 0.5)
        else:
            low += 1e-3 * np.diff(self.model.alphabet).min()  # so that single precision sees a tie as an error
        return float(low) / self.spread, min(float(high) / self.spread, 1e15)

    def offset_bounds(self) -> tuple[Array, Array]:
        """For each pattern, the interval that W·ξ − θN must lie in."""
        low, high = self.bounds
        return np.where(self.labels > 0, low, -high), np.where(self.labels > 0, high, -low)

    def _verdict(self, weights: ArrayLike) -> tuple[int, float]:
        """The number of errors, and θN: where that is free, one that makes the fewest errors."""
        weights = numeric(weights, "the weights")
        if weights.shape != (self.n,) or not np.isin(weights, self.model.alphabet).all():
            raise InputError("weights", f"expected {self.n} values from the alphabet {self.model.alphabet}")
        sums = projections(gauge(self.rows, self.labels), weights, self.model.input_level is not None)
        low, high = self.offset_bounds()
        starts, stops = np.sort(sums - high), np.sort(sums - low)
        if self.fixed_offset is None:
            ends = np.unique(np.concatenate([starts, stops]))
            ends = ends[np.isfinite(ends)]
            offsets = np.concatenate([(ends[1:] + ends[:-1]) / 2, [ends[0] - 1, ends[-1] + 1]])
        else:
            offsets = np.array([self.fixed_offset])
        satisfied = np.searchsorted(starts, offsets, "right") - np.searchsorted(stops, offsets, "left")
        return self.m - int(satisfied.max()), float(offsets[satisfied.argmax()])

    def errors(self, weights: ArrayLike) -> int:
        """The number of patterns that `weights` get wrong, at the best threshold if that is free."""
        return self._verdict(weights)[0]

    def threshold(self, weights: ArrayLike) -> float:
        """The θ at which `errors` counts."""
        return self._verdict(weights)[1] / self.n
