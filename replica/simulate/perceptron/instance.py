"""M patterns with their labels, and the exact check of a set of weights."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from replica.errors import InputError
from replica.models.perceptron import MAX_LEVELS, Perceptron
from replica.simulate.limits import numeric
from replica.simulate.perceptron import allowed, bits
from replica.simulate.problem import Array

BLOCK = 1 << 20  # entries that a temporary array may hold


def blocks(rows: int, width: int) -> list[slice]:
    step = max(BLOCK // width, 1)
    return [slice(start, min(start + step, rows)) for start in range(0, rows, step)]


def projections(inputs: Array, weights: Array, zero_one: bool) -> Array:
    """W·ξ for each packed row ξ of `inputs`, by counting, for each value, the high inputs whose weight has it."""
    sums, values = np.zeros(len(inputs)), np.unique(weights).tolist()
    if len(values) > MAX_LEVELS:  # a spherical teacher
        for block in blocks(len(inputs), len(weights)):
            signs = bits.unpack(inputs[block], len(weights))
            sums[block] = np.einsum("mi,i->m", (signs + 1) // 2 if zero_one else signs, weights)
        return sums
    for value in values:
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
        return allowed.spread(self.model)

    @property
    def fixed_offset(self) -> float | None:
        """θN, or None if it may be chosen."""
        if self.model.input_level is None:
            return 0.0
        return None if self.model.mean_weight is None else self.model.input_level * self.model.mean_weight * self.n

    @cached_property
    def smooth_intervals(self) -> Array:
        return allowed.smooth_intervals(self.model, self.n)

    @property
    def smooth_bounds(self) -> tuple[float, float]:
        """The outer ends of `smooth_intervals`, which say everything about a convex constraint."""
        return float(self.smooth_intervals[0, 0]), float(self.smooth_intervals[-1, 1])

    def offset_bounds(self, reach: float = math.inf) -> tuple[Array, Array]:
        """The intervals that W·ξ − θN may lie in: a column for each pattern, and a row for each of its intervals."""
        low, high = allowed.intervals(self.model, self.n, reach).T[:, :, None]
        return np.where(self.labels > 0, low, -high), np.where(self.labels > 0, high, -low)

    def _verdict(self, weights: ArrayLike) -> tuple[int, float]:
        """The number of errors, and θN: where that is free, one that makes the fewest errors."""
        weights = numeric(weights, "the weights")
        if weights.shape != (self.n,) or not np.isin(weights, self.model.alphabet).all():
            raise InputError("weights", f"expected {self.n} values from the alphabet {self.model.alphabet}")
        sums = projections(gauge(self.rows, self.labels), weights, self.model.input_level is not None)
        if (period := allowed.period(self.model, self.n)) < math.inf:
            sums -= period * np.rint((sums - (self.fixed_offset or 0.0)) / period)
        low, high = self.offset_bounds(reach=2 * period)
        starts, stops = np.sort(sums - high, axis=None), np.sort(sums - low, axis=None)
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

    def bias(self, weights: Array, threshold: float) -> float:
        """B, if (W·ξ − θN)/`spread` is written x·W + B, with centred and normalised inputs x."""
        return float(((self.model.input_level or 0.0) * weights.sum() - threshold * self.n) / self.spread)

    def threshold(self, weights: ArrayLike) -> float:
        """The θ at which `errors` counts."""
        return self._verdict(weights)[1] / self.n
