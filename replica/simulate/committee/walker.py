"""A committee machine for the Metropolis sweep. The energy is a perceptron's loss, of each pattern's field.

That field is u √N. A count of votes would leave the energy flat, so for sign units it is instead σ s √K of the unit
whose vote decides: the last of a quorum, in the order of their sums. Either way, while the sweep is in one unit,

    field = clip(rest + σ c table[place], floor, ceiling)

and a flip costs Σ even − w_i Σ ξ_μi odd, as in a perceptron.
"""

import math
from typing import NamedTuple

import numpy as np

from replica.numerics.jit import inner, jit
from replica.simulate.committee.instance import Instance
from replica.simulate.committee.machine import Machine, padded_rows
from replica.simulate.metropolis import accept, implements, propose
from replica.simulate.perceptron.allowed import FAR
from replica.simulate.perceptron.bits import add_row, dot, multiply, padded, total
from replica.simulate.perceptron.losses import Loss, cost
from replica.simulate.problem import Array
from replica.simulate.special import HALF, f32

EVEN, ODD, LOWER, HIGHER, NOW = range(5)  # the rows of `CommitteeWalker.work`


class CommitteeWalker(NamedTuple):
    weights: Array
    columns: Array
    signs: Array
    places: Array  # a row for each unit
    table: Array  # at each place, with one more at either end
    rest: Array  # the sum of the other units' terms; 0 for sign units
    ranked: Array  # the other sign units' terms in falling order, between rows of ±∞; otherwise only those two rows
    quorum: int
    low: float
    smooth_low: float
    loss: Loss
    work: Array
    unit: Array  # one number: where the sweep is
    even_total: Array  # one number


def committee_walker(patterns: Instance, x: Machine, weights: Array, loss: Loss) -> CommitteeWalker:
    layer, m, scale = patterns.layer, patterns.m, math.sqrt(patterns.n)
    places = padded_rows(layer.units, m)
    for k, own in enumerate(weights.reshape(patterns.shape)):
        multiply(x.rows[k % len(x.rows)], padded(layer.size, own / 2), places[k])
    places += layer.size / 2
    if x.quorum:  # a sum of 0 is no vote, so with an even n the edge lies at 1
        table, low = math.sqrt(layer.units) * layer.sums, math.sqrt(layer.units) * (1.0 - layer.size % 2)
        smooth_low = low
    else:
        table, low, smooth_low = scale * layer.outputs, scale * layer.low, scale * layer.smooth_low
    others, far = x.signs[1:] * table[places[1:, :m].astype(np.intp)], np.full((1, m), FAR)
    ranked = np.concatenate([far, -np.sort(-others, axis=0), -far] if x.quorum else [far, -far])
    rest = np.zeros(m) if x.quorum else others.sum(axis=0)
    patterns_part = x.columns, x.signs, places, np.pad(table, 1, "edge"), rest, ranked, x.quorum, low, smooth_low, loss
    walker = CommitteeWalker(weights.astype(f32), *patterns_part, padded_rows(5, m), np.zeros(1, int), np.zeros(1))
    _look_up(walker)
    return walker


@jit(_nrt=False)
def _look_up(walker: CommitteeWalker) -> int:
    """The costs of a step up and down in the current unit. Returns the number of errors."""
    k, rank, work, errors = walker.unit[0], max(walker.quorum, 1), walker.work, 0
    floor, ceiling, signs, places = walker.ranked[rank], walker.ranked[rank - 1], walker.signs[k], walker.places[k]
    for row, shift in ((LOWER, 0), (NOW, 1), (HIGHER, 2)):
        costs, table, count = work[row], walker.table[shift:], 0
        for mu in range(len(signs)):
            field = min(max(walker.rest[mu] + signs[mu] * table[np.uint32(places[mu])], floor[mu]), ceiling[mu])
            costs[mu] = walker.smooth_low - field
            count += field < walker.low
        for mu in range(len(signs)):
            costs[mu] = cost(walker.loss.kind, walker.loss.slope * costs[mu])
        errors = count if row == NOW else errors
    for mu in range(len(signs)):
        work[EVEN, mu] = HALF * (work[HIGHER, mu] + work[LOWER, mu]) - work[NOW, mu]
        work[ODD, mu] = HALF * (work[HIGHER, mu] - work[LOWER, mu])
    walker.even_total[0] = total(work[EVEN])
    return errors


@inner(_nrt=False)
def _move_to(walker: CommitteeWalker, k: int) -> None:
    """Put the current unit among the others, and take unit k out."""
    left, ranked = walker.unit[0], walker.ranked
    for mu in range(len(walker.rest)):
        joining = walker.signs[left, mu] * walker.table[np.uint32(walker.places[left, mu]) + 1]
        leaving = walker.signs[k, mu] * walker.table[np.uint32(walker.places[k, mu]) + 1]
        if not walker.quorum:
            walker.rest[mu] += joining - leaving
        upper = max(joining, ranked[1, mu])  # the j-th largest of all K
        for j in range(1, len(ranked) - 1):
            lower = min(max(joining, ranked[j + 1, mu]), ranked[j, mu])
            ranked[j, mu], upper = upper if upper > leaving else lower, lower
    walker.unit[0] = k
    _look_up(walker)


@implements(propose, CommitteeWalker)
def _propose(walker: CommitteeWalker, i: int, temperature: float) -> float:
    k, own = divmod(i, walker.columns.shape[1])
    if k != walker.unit[0]:
        _move_to(walker, k)
    columns = walker.columns[min(k, len(walker.columns) - 1)]
    return walker.even_total[0] - walker.weights[i] * dot(columns, own, walker.work[ODD])


@implements(accept, CommitteeWalker)
def _accept(walker: CommitteeWalker, i: int) -> int:
    k, own = divmod(i, walker.columns.shape[1])
    walker.weights[i] = -walker.weights[i]
    add_row(walker.columns[min(k, len(walker.columns) - 1)], own, walker.places[k], walker.weights[i])
    return _look_up(walker)
