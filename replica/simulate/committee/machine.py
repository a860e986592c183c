"""An instance as compiled code sees it, and the forward pass that steers the searches."""

from typing import NamedTuple

import numpy as np

from replica.numerics.jit import inner, jit
from replica.simulate.committee.instance import Instance
from replica.simulate.perceptron.bits import dot, padded, transpose
from replica.simulate.problem import Array
from replica.simulate.special import HALF, f32


def padded_rows(rows: int, length: int) -> Array:
    """Rows of zeros, each of which is `padded`."""
    width = len(padded(length))
    return padded(rows * width).reshape(rows, width)


class Machine(NamedTuple):
    rows: Array
    columns: Array
    signs: Array  # σ c_k, a row for each unit
    outputs: Array
    low: float
    quorum: int


def machine(patterns: Instance) -> Machine:
    layer = patterns.layer
    columns = np.stack([transpose(rows, layer.size) for rows in patterns.rows])
    signs = np.outer(layer.signs, patterns.labels).astype(f32)
    return Machine(patterns.rows, columns, signs, layer.outputs, layer.low, layer.quorum)


@inner(_nrt=False)
def load(x: Machine, weights: Array, table: Array) -> None:
    """Copy the N `weights` into the padded rows of `table`."""
    size = x.columns.shape[1]
    for k in range(len(table)):
        for i in range(size):
            table[k, i] = weights[k * size + i]


@inner(_nrt=False, forceinline=True)
def stability(x: Machine, table: Array, mu: int, sums: Array) -> float:
    """u of pattern μ under the weights in `table`. It leaves each unit's s in `sums`."""
    u = 0.0
    for k in range(len(table)):
        sums[k] = dot(x.rows[min(k, len(x.rows) - 1)], mu, table[k])
        u += x.signs[k, mu] * x.outputs[np.uint32(HALF * (sums[k] + f32(x.columns.shape[1])))]
    return u


@jit(_nrt=False)
def count_errors(x: Machine, weights: Array, table: Array, sums: Array) -> int:
    load(x, weights, table)
    errors = 0
    for mu in range(x.rows.shape[1]):
        errors += stability(x, table, mu, sums) < x.low
    return errors
