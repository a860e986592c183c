"""What a committee machine learns from a pattern that it gets wrong.

Of sign units, only as many wrong ones move as would turn the vote, those of the smallest field first. With any other
activation each unit moves by its slope, which is the gradient of the linear loss.
"""

from typing import NamedTuple

import numpy as np

from replica.simulate.committee.machine import Machine, load, stability
from replica.simulate.descent import learn
from replica.simulate.metropolis import implements
from replica.simulate.perceptron.bits import add_row
from replica.simulate.problem import Array
from replica.simulate.special import HALF, ZERO, f32


class CommitteeLearner(NamedTuple):
    x: Machine
    slopes: Array
    table: Array  # the weights, and
    steps: Array  # the changes of h, in padded rows
    sums: Array


@implements(learn, CommitteeLearner)
def _learn(learner: CommitteeLearner, batch: Array, weights: Array, hidden: Array) -> int:
    x, sums, size, count = learner.x, learner.sums, learner.x.columns.shape[1], 0
    load(x, weights, learner.table)
    for mu in batch:
        if stability(x, learner.table, mu, sums) >= x.low:
            continue
        count += 1
        for k in range(len(sums)):
            field, ahead = x.signs[k, mu] * sums[k], 0
            for other in range(len(sums) if x.quorum and field <= ZERO else 0):
                rival = x.signs[other, mu] * sums[other]
                ahead += (rival > field) | ((rival == field) & (other < k))
            if not x.quorum or (field <= ZERO and ahead < x.quorum):
                rate = f32(1 if x.quorum else learner.slopes[np.uint32(HALF * (sums[k] + f32(size)))])
                add_row(x.rows[min(k, len(x.rows) - 1)], mu, learner.steps[k], rate * x.signs[k, mu])
    for k in range(len(sums)):
        for i in range(size):
            hidden[k * size + i] += learner.steps[k, i]
            learner.steps[k, i] = ZERO
    return count
