"""The stabilities and the local energy of the solution that a run found; or, for bp, of a typical solution.

Both start from the fields s = x·W + σB = u sqrt N. In a typical solution, a pattern's field is BP's cavity Gaussian,
cut to what the constraint allows. The local energy is the share of the patterns that are violated once the signs of
a random share d/Q of the weights have flipped, at the same bias B.
"""

import math
import zlib
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from replica.simulate.perceptron import allowed
from replica.simulate.perceptron.amp import TAIL, Amp, geometry, project
from replica.simulate.perceptron.bits import padded
from replica.simulate.perceptron.patterns import Patterns
from replica.simulate.problem import Array, Row
from replica.simulate.solving import Result

DRAWS = 32  # of each pattern's field, or of the flips. Their noise is part of the error over instances


def cut_gaussians(means: Array, deviation: float, ends: Array, rng: np.random.Generator) -> Array:
    """`DRAWS` rows of Gaussians with these `means`, each cut to the intervals `ends`."""
    ends = ends[ends[:, 0] < ends[:, 1]]
    first, last = np.searchsorted(ends[:, 0], [means.min() - TAIL * deviation, means.max() + TAIL * deviation])
    low, high = (ends[max(first - 1, 0) : last + 1].T[:, :, None] - means) / deviation
    side = np.where(low + high > 0, -1, 1)  # mirrored into the left tail, where Φ keeps its digits
    upper = log_ndtr(np.maximum(side * low, side * high))
    share = -np.expm1(log_ndtr(np.minimum(side * low, side * high)) - upper)  # of Φ(upper end) that is inside
    below = np.cumsum(share * np.exp(upper - upper.max(axis=0)), axis=0)
    chosen = np.array([(below < below[-1] * rng.random(len(means))).sum(axis=0) for _ in range(DRAWS)])
    side, upper, share = (np.take_along_axis(each, chosen, axis=0) for each in (side, upper, share))
    return means + deviation * side * ndtri_exp(upper + np.log1p(-share * rng.random(chosen.shape)))


class _Found:
    """One solution. Its fields lie on a lattice, of which each point stands for a `cell` of that width."""

    def __init__(self, patterns: Patterns, weights: Array, rng: np.random.Generator) -> None:
        self.patterns, self.weights, self.x = patterns, weights, geometry(patterns)
        self.bias, self.mean_square = patterns.bias(weights, patterns.threshold(weights)), np.mean(weights**2.0)
        self.fields, self.turns = self._fields(weights), rng.random((DRAWS, patterns.n), np.float32)
        step = allowed.common_step(Fraction(str(value)) for value in np.unique(weights).tolist())
        self.cell = step * (2 if patterns.model.input_level is None else 1) / patterns.spread

    def _fields(self, weights: Array) -> Array:
        fields = padded(self.patterns.m)
        project(self.x, padded(self.patterns.n, weights), self.bias, fields)
        return fields[: self.patterns.m].astype(float)

    def flipped(self, share: float) -> Array:
        return np.array([self._fields(np.where(turn < share, -self.weights, self.weights)) for turn in self.turns])


class _Typical:
    """Draws of the fields from BP's messages."""

    cell = 0.0

    def __init__(self, messages: Amp, rng: np.random.Generator) -> None:
        patterns = messages.patterns
        self.fields = cut_gaussians(*messages.cavity_fields(), patterns.smooth_intervals, rng)
        self.biases, self.mean_square = messages.bias * patterns.labels, messages.mean_square
        self.noise = math.sqrt(patterns.n * self.mean_square) * rng.standard_normal(self.fields.shape)

    def flipped(self, share: float) -> Array:
        kept = (1 - 2 * share) * (self.fields - self.biases)
        return self.biases + kept + 2 * math.sqrt(share * (1 - share)) * self.noise


def _subject(patterns: Patterns, result: Result) -> _Found | _Typical | None:
    """None if the run gave nothing to measure. The draws depend on the instance alone."""
    rng = np.random.default_rng(zlib.crc32(patterns.rows[0].tobytes() + patterns.labels.tobytes()))
    if result.algorithm == "bp":
        return _Typical(result.messages, rng) if isinstance(result.messages, Amp) else None
    return _Found(patterns, result.weights, rng) if result.solved else None


@dataclass(frozen=True)
class Stabilities:
    """Measures the density of the stabilities between each two `edges`."""

    edges: tuple[float, ...]

    def __call__(self, patterns: Any, result: Result) -> list[Row]:
        below = np.full(len(self.edges), math.nan)
        if subject := _subject(patterns, result):
            for k, edge in enumerate(self.edges):
                gaps = edge * math.sqrt(patterns.n) - subject.fields
                below[k] = np.mean(np.clip(gaps / subject.cell + 0.5, 0, 1) if subject.cell else gaps > 0)
        return [
            {"bin_low": low, "bin_high": high, "density": mass / (high - low)}
            for (low, high), mass in zip(pairwise(self.edges), np.diff(below).tolist(), strict=True)
        ]


@dataclass(frozen=True)
class LocalEnergy:
    """Measures the local energy at each distance. It is NaN where flipping every weight would not reach so far."""

    distances: tuple[float, ...]

    def __call__(self, patterns: Any, result: Result) -> list[Row]:
        subject = _subject(patterns, result)

        def errors(distance: float) -> float:
            if subject is None or not distance <= (1 + 1e-6) * subject.mean_square > 0:
                return math.nan
            fields = subject.flipped(min(distance / subject.mean_square, 1.0))
            return float(allowed.violated(patterns.smooth_intervals, fields).mean())

        return [{"distance": distance, "local_energy": errors(distance)} for distance in self.distances]
