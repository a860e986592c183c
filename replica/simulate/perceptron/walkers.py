"""Configurations of a perceptron for the Metropolis sweep, with the energy Σ_μ loss(v_μ).

v is how far the stability lies outside its bounds, and negative within them. The losses are

    errors: 1 if v > 0        linear: max(v, 0), in units of one flip        cross-entropy: ln(1 + exp(2λv))
"""

import math
from typing import NamedTuple

import numpy as np

from replica.numerics.jit import inner, jit
from replica.simulate.metropolis import accept, implements, propose
from replica.simulate.perceptron.amp import Geometry, geometry, project
from replica.simulate.perceptron.bits import add_row, dot, padded, total
from replica.simulate.perceptron.instance import Instance
from replica.simulate.problem import LOSSES, Array
from replica.simulate.special import HALF, ONE, ZERO, f32, inlined, softplus

SHARPNESS = 3.0  # λ
ERRORS, LINEAR = LOSSES.index("errors"), LOSSES.index("linear")


class Loss(NamedTuple):
    kind: int
    low: np.float32
    high: np.float32
    slope: np.float32


def _loss_of(patterns: Instance, loss: str | None) -> Loss:
    kind, alphabet = LOSSES.index(loss or LOSSES[0]), patterns.model.alphabet
    step = (alphabet[-1] - alphabet[0]) / (len(alphabet) - 1)
    slope = 1 / step if kind == LINEAR else 4 * SHARPNESS / (step * math.sqrt(patterns.n))
    return Loss(kind, *map(f32, (*patterns.smooth_bounds, slope)))


@inlined
def _cost(loss: Loss, field: np.float32) -> np.float32:
    excess = loss.slope * max(loss.low - field, field - loss.high)
    if loss.kind == ERRORS:
        return ONE if excess > ZERO else ZERO
    if loss.kind == LINEAR:
        return excess + HALF if excess > ZERO else ZERO
    return softplus(excess)


@inlined
def _outside(fields: Array, m: int, low: np.float32, high: np.float32) -> int:
    count = np.int32(0)
    for mu in range(m):
        count = np.int32(count + ((fields[mu] < low) | (fields[mu] > high)))
    return int(count)


class SpinWalker(NamedTuple):
    """±1 weights and inputs. A flip moves each sum s = X w by ∓2, so it costs Σ even(s) − w_i Σ X_μi odd(s)."""

    weights: Array
    columns: Array
    places: Array  # (s + N)/2, the place of each pattern in the tables
    even_table: Array
    odd_table: Array
    odd: Array
    even: Array
    even_total: Array  # one number
    m: int
    low: np.float32
    high: np.float32


@jit
def _tabulate(loss: Loss, n: int) -> tuple[Array, Array]:
    costs = np.empty(n + 3, f32)
    for place in range(n + 3):
        costs[place] = _cost(loss, f32(2 * (place - 1) - n))
    return HALF * (costs[2:] + costs[:-2]) - costs[1:-1], HALF * (costs[2:] - costs[:-2])


@jit(_nrt=False)
def _look_up(walker: SpinWalker) -> int:
    for mu in range(walker.m):
        place = np.uint32(walker.places[mu])
        walker.odd[mu] = walker.odd_table[place]
        walker.even[mu] = walker.even_table[place]
    walker.even_total[0] = total(walker.even)
    return _outside(walker.places, walker.m, walker.low, walker.high)


def spin_walker(patterns: Instance, weights: Array, loss: str | None) -> SpinWalker:
    n, m, cost = patterns.n, patterns.m, _loss_of(patterns, loss)
    places = padded(m)
    project(geometry(patterns), padded(n, weights / 2), 0.0, places)
    places += n / 2
    even, odd = _tabulate(cost, n)
    low, high = (cost.low + n) / 2, (cost.high + n) / 2
    sums = padded(m), padded(m), padded(1)
    walker = SpinWalker(weights.astype(f32), patterns.columns, places, even, odd, *sums, m, low, high)
    _look_up(walker)
    return walker


@implements(propose, SpinWalker)
def _propose_flip(walker: SpinWalker, i: int) -> float:
    return walker.even_total[0] - walker.weights[i] * dot(walker.columns, i, walker.odd)


@implements(accept, SpinWalker)
def _accept_flip(walker: SpinWalker, i: int) -> int:
    walker.weights[i] = -walker.weights[i]
    add_row(walker.columns, i, walker.places, walker.weights[i])
    return _look_up(walker)


class LevelWalker(NamedTuple):
    """Any alphabet and inputs. A weight moves to a neighbouring level; now and then a free threshold moves instead."""

    weights: Array
    alphabet: Array
    levels: Array
    x: Geometry
    loss: Loss
    fields: Array
    trial: Array  # the fields after the move last proposed
    costs: Array
    scratch: Array
    reals: Array
    integers: Array


ENERGY, TRIAL_ENERGY, BIAS, TRIAL_BIAS = range(4)  # the places in `reals`
RANDOM, TRIAL_LEVEL, MOVES = range(3)  # and in `integers`


def level_walker(patterns: Instance, weights: Array, loss: str | None, rng: np.random.Generator) -> LevelWalker:
    alphabet, n, m = np.array(patterns.model.alphabet), patterns.n, patterns.m
    walker = LevelWalker(
        weights,
        alphabet,
        levels=np.searchsorted(alphabet, weights),
        x=geometry(patterns),
        loss=_loss_of(patterns, loss),
        fields=padded(m),
        trial=padded(m),
        costs=padded(m),
        scratch=padded(n),
        reals=np.zeros(4),
        integers=np.array([rng.integers(2**62), 0, 0]),
    )
    _renew(walker)
    return walker


@inner(_nrt=False)
def _energy(walker: LevelWalker, fields: Array) -> float:
    for mu in range(len(walker.x.rows)):
        walker.costs[mu] = _cost(walker.loss, fields[mu])
    return float(total(walker.costs))


@jit(_nrt=False)
def _renew(walker: LevelWalker) -> None:
    """Compute the fields afresh, so that rounding does not pile up."""
    x = walker.x
    for i in range(len(walker.weights)):
        walker.scratch[i] = walker.weights[i]
    bias = walker.reals[BIAS] if x.slope == math.inf else x.slope * (total(walker.scratch) - x.target)
    project(x, walker.scratch, bias, walker.fields)
    walker.reals[ENERGY] = _energy(walker, walker.fields)


@implements(propose, LevelWalker)
def _propose_step(walker: LevelWalker, i: int) -> float:
    x, level = walker.x, walker.levels[i]
    walker.integers[RANDOM] = walker.integers[RANDOM] * 6364136223846793005 + 1442695040888963407  # Knuth's MMIX
    kind, size = (walker.integers[RANDOM] >> 58) & 63, (walker.integers[RANDOM] >> 42) & 0xFFFF
    if x.slope == math.inf and kind < 2:
        step, bias = ZERO, (x.alphabet[1] - x.alphabet[0]) * f32(size / 0xFFFF - 0.5)
    else:
        level = 1 - level if len(x.alphabet) == 2 else level + 2 * (kind & 1) - 1
        if not 0 <= level < len(x.alphabet):
            return 1e30
        step = x.alphabet[level] - x.alphabet[walker.levels[i]]
        bias = ZERO if x.slope == math.inf else f32(x.slope * step)
    offset = bias - x.scale * x.shift * step
    for mu in range(len(x.rows)):
        walker.trial[mu] = walker.fields[mu] + offset * x.labels[mu]
    add_row(x.columns, i, walker.trial, x.scale * step)
    walker.integers[TRIAL_LEVEL], walker.reals[TRIAL_BIAS] = level, walker.reals[BIAS] + bias
    walker.reals[TRIAL_ENERGY] = _energy(walker, walker.trial)
    return walker.reals[TRIAL_ENERGY] - walker.reals[ENERGY]


@implements(accept, LevelWalker)
def _accept_step(walker: LevelWalker, i: int) -> int:
    walker.levels[i] = walker.integers[TRIAL_LEVEL]
    walker.weights[i] = walker.alphabet[walker.levels[i]]
    walker.reals[ENERGY], walker.reals[BIAS] = walker.reals[TRIAL_ENERGY], walker.reals[TRIAL_BIAS]
    for mu in range(len(walker.x.rows)):
        walker.fields[mu] = walker.trial[mu]
    walker.integers[MOVES] += 1
    if walker.integers[MOVES] % 1024 == 0:
        _renew(walker)
    return _outside(walker.fields, len(walker.x.rows), walker.x.low, walker.x.high)
