"""Configurations of a perceptron for the Metropolis sweep, which weighs them by Π_i p(W_i) exp(−β Σ_μ loss_μ)."""

import math
from typing import NamedTuple

import numpy as np

from replica.numerics.jit import inner, jit
from replica.simulate.metropolis import accept, implements, propose
from replica.simulate.perceptron.allowed import violated
from replica.simulate.perceptron.amp import Geometry, geometry, nearest, project
from replica.simulate.perceptron.bits import add_row, dot, padded, total
from replica.simulate.perceptron.instance import Instance
from replica.simulate.perceptron.losses import ERRORS, LINEAR, Loss, cost
from replica.simulate.perceptron.prior import log_prior
from replica.simulate.problem import Array
from replica.simulate.special import HALF, ZERO, f32, inlined


@inlined
def _shortfall(low: np.float32, high: np.float32, field: np.float32) -> np.float32:
    return max(low - field, field - high)


@inlined
def _shortfall_from_all(x: Geometry, field: np.float32) -> np.float32:
    k = nearest(x, field)
    return _shortfall(x.intervals[k, 0], x.intervals[k, 1], field)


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
    wrong_table: Array  # 1 at each place that is an error; empty if those are just the places beyond low and high
    tilt: np.float32  # ln p(1) − ln p(−1)


@jit
def _tabulate(loss: Loss, x: Geometry) -> tuple[Array, Array]:
    n = len(x.columns)
    costs = np.empty(n + 3, f32)
    for place in range(n + 3):
        costs[place] = cost(loss.kind, loss.slope * _shortfall_from_all(x, f32(2 * (place - 1) - n)))
    return HALF * (costs[2:] + costs[:-2]) - costs[1:-1], HALF * (costs[2:] - costs[:-2])


@jit(_nrt=False)
def _look_up(walker: SpinWalker) -> int:
    for mu in range(walker.m):
        place = np.uint32(walker.places[mu])
        walker.odd[mu] = walker.odd_table[place]
        walker.even[mu] = walker.even_table[place]
    walker.even_total[0] = total(walker.even)
    if not len(walker.wrong_table):
        return _outside(walker.places, walker.m, walker.low, walker.high)
    errors = 0
    for mu in range(walker.m):
        errors += walker.wrong_table[np.uint32(walker.places[mu])]
    return errors


def spin_walker(patterns: Instance, weights: Array, loss: Loss) -> SpinWalker:
    n, m, x = patterns.n, patterns.m, geometry(patterns)
    places = padded(m)
    project(x, padded(n, weights / 2), 0.0, places)
    places += n / 2
    even, odd = _tabulate(loss, x)
    wrong = violated(x.intervals, np.arange(-n, n + 1, 2)) if len(x.intervals) > 1 else np.empty(0, bool)
    bounds, tilt = ((x.low + n) / 2, (x.high + n) / 2), f32(np.diff(log_prior(patterns.model))[0])
    sums = padded(m), padded(m), padded(1)
    walker = SpinWalker(weights.astype(f32), patterns.columns, places, even, odd, *sums, m, *bounds, wrong, tilt)
    _look_up(walker)
    return walker


@implements(propose, SpinWalker)
def _propose_flip(walker: SpinWalker, i: int, temperature: float) -> float:
    change = walker.even_total[0] - walker.weights[i] * dot(walker.columns, i, walker.odd)
    return change + f32(temperature) * walker.tilt * walker.weights[i]


@implements(accept, SpinWalker)
def _accept_flip(walker: SpinWalker, i: int) -> int:
    walker.weights[i] = -walker.weights[i]
    add_row(walker.columns, i, walker.places, walker.weights[i])
    return _look_up(walker)


class LevelWalker(NamedTuple):
    """Any alphabet and inputs. A weight moves to a neighbouring level; now and then a free threshold moves instead."""

    weights: Array
    alphabet: Array
    log_prior: Array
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


def level_walker(patterns: Instance, weights: Array, loss: Loss, rng: np.random.Generator) -> LevelWalker:
    alphabet, n, m = np.array(patterns.model.alphabet), patterns.n, patterns.m
    walker = LevelWalker(
        weights,
        alphabet,
        log_prior(patterns.model),
        levels=np.searchsorted(alphabet, weights),
        x=geometry(patterns),
        loss=loss,
        fields=padded(m),
        trial=padded(m),
        costs=padded(m),
        scratch=padded(n),
        reals=np.zeros(4),
        integers=np.array([rng.integers(2**62), 0, 0]),
    )
    _renew(walker)
    return walker


@inner(_nrt=False, forceinline=True)
def _price(walker: LevelWalker, fields: Array, kind: int) -> None:
    for mu in range(len(walker.x.rows)):
        walker.costs[mu] = cost(kind, walker.loss.slope * _shortfall(walker.x.low, walker.x.high, fields[mu]))


@inner(_nrt=False, forceinline=True)
def _energy(walker: LevelWalker, fields: Array) -> float:
    x, kind = walker.x, walker.loss.kind
    if len(x.intervals) > 1:
        for mu in range(len(x.rows)):
            walker.costs[mu] = _shortfall_from_all(x, fields[mu])
        for mu in range(len(x.rows)):
            walker.costs[mu] = cost(kind, walker.loss.slope * walker.costs[mu])
    elif kind == LINEAR:  # a vectorised loop computes every loss, unless its kind is a constant
        _price(walker, fields, np.int64(LINEAR))
    elif kind == ERRORS:
        _price(walker, fields, np.int64(ERRORS))
    else:
        _price(walker, fields, kind)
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
def _propose_step(walker: LevelWalker, i: int, temperature: float) -> float:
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
    gain = walker.log_prior[level] - walker.log_prior[walker.levels[i]]
    return walker.reals[TRIAL_ENERGY] - walker.reals[ENERGY] - temperature * gain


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
    if len(walker.x.intervals) == 1:
        return _outside(walker.fields, len(walker.x.rows), walker.x.low, walker.x.high)
    errors = 0
    for mu in range(len(walker.x.rows)):
        errors += int(_shortfall_from_all(walker.x, walker.fields[mu]) > ZERO)
    return errors
