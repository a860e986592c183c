"""What a perceptron learns from a pattern that it gets wrong: its row."""

from typing import NamedTuple

from replica.simulate.descent import learn
from replica.simulate.metropolis import implements
from replica.simulate.perceptron.bits import add_row, dot
from replica.simulate.problem import Array
from replica.simulate.special import ONE


class Learner(NamedTuple):
    rows: Array
    low: float
    wrong: Array  # room for the numbers of all the patterns


@implements(learn, Learner)
def _learn(learner: Learner, batch: Array, weights: Array, hidden: Array) -> int:
    count = 0
    for k in range(len(batch)):
        learner.wrong[count] = batch[k]
        count += dot(learner.rows, batch[k], weights) < learner.low
    for k in range(count):
        add_row(learner.rows, learner.wrong[k], hidden, ONE)
    return count
