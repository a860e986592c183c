"""M patterns for a committee machine, and the exact check of a set of weights."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from replica.errors import InputError
from replica.models.perceptron import Perceptron
from replica.simulate.committee.layer import Layer, layer_of
from replica.simulate.limits import numeric
from replica.simulate.perceptron import bits
from replica.simulate.perceptron.instance import blocks, projections
from replica.simulate.problem import Array

TEST_PATTERNS = 1 << 16  # which give a generalization error a standard error of at most 0.002
TIE = 1e-9  # a teacher's output that is nearer to 0 gives no label


def random_rows(model: Perceptron, layer: Layer, m: int, rng: np.random.Generator) -> Array:
    groups = layer.units if model.architecture == "tree" else 1
    return rng.integers(0, 2**64, (groups, m, bits.words(layer.size)), np.uint64)


def outputs(layer: Layer, rows: Array, weights: Array) -> Array:
    """The machine's output σu for each pattern, from sums that count bits."""
    total = np.zeros(rows.shape[1])
    for k, own in enumerate(weights.reshape(layer.units, layer.size)):
        sums = projections(rows[k % len(rows)], own, zero_one=False).astype(np.int64)
        total += layer.signs[k] * layer.outputs[(sums + layer.size) // 2]
    return total


@dataclass(frozen=True, eq=False, repr=False)
class Instance:
    """The patterns of one instance of `model`.

    rows: packed M × n matrices of inputs: one for each unit of a tree, and one for all the units of a full machine.
    n: N, the weights of all the units together.
    teacher: the weights that gave the labels, a row for each unit, if they are known.
    label_source, zero_as_minus_one: as for a perceptron's patterns.
    """

    model: Perceptron
    rows: Array
    labels: Array
    n: int
    teacher: Array | None = None
    label_source: str | None = None
    zero_as_minus_one: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"<{self.m} patterns for {self.layer.units} units of {self.layer.size} inputs>"

    @cached_property
    def layer(self) -> Layer:
        return layer_of(self.model, self.n)

    @property
    def shape(self) -> tuple[int, int]:
        """Of the weights: a row for each unit."""
        return self.layer.units, self.layer.size

    @property
    def m(self) -> int:
        return len(self.labels)

    @property
    def alpha(self) -> float:
        return self.m / self.n

    @property
    def inputs(self) -> Array:
        """The matrix ξ, as int8: M × N for a tree, whose units take its columns in turn, and otherwise M × N/K."""
        return np.hstack([*bits.unpack(self.rows, self.layer.size)])

    @property
    def output_weights(self) -> Array:
        """c_k."""
        return self.layer.signs.astype(np.int64)

    def errors(self, weights: ArrayLike) -> int:
        """The number of patterns that `weights` get wrong. They are a row for each unit, or those rows end to end."""
        weights = numeric(weights, "the weights")
        if weights.shape not in (self.shape, (self.n,)) or (abs(weights) != 1).any():
            raise InputError("weights", "expected {} rows of {} values ±1".format(*self.shape))
        return int(np.count_nonzero(self.labels * outputs(self.layer, self.rows, weights) < self.layer.low))

    def generalization_error(self, weights: Array) -> float:
        """The share of new patterns with a label from the teacher that `weights` do not give it."""
        assert self.teacher is not None
        rng, wrong, labelled = np.random.default_rng(0), 0, 0
        for block in blocks(TEST_PATTERNS, self.rows[:, 0].size):
            rows = random_rows(self.model, self.layer, block.stop - block.start, rng)
            taught, own = outputs(self.layer, rows, self.teacher), outputs(self.layer, rows, weights)
            wrong += int(np.count_nonzero((abs(taught) >= TIE) & (np.sign(taught) * own < TIE)))
            labelled += int(np.count_nonzero(abs(taught) >= TIE))
        return wrong / labelled
