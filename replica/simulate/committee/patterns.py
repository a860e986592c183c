"""One problem for a committee machine: an `Instance`, with what the algorithms need of it."""

from functools import cached_property
from typing import Any

import numpy as np

from replica.errors import InputError
from replica.models.perceptron import Perceptron
from replica.simulate.committee import schedules
from replica.simulate.committee.amp import CommitteeAmp
from replica.simulate.committee.factors import BATCH
from replica.simulate.committee.instance import Instance
from replica.simulate.committee.layer import layer_of
from replica.simulate.committee.learner import CommitteeLearner
from replica.simulate.committee.machine import Machine, count_errors, machine, padded_rows
from replica.simulate.committee.walker import committee_walker
from replica.simulate.limits import check_memory
from replica.simulate.perceptron import bits
from replica.simulate.perceptron.losses import loss_of
from replica.simulate.perceptron.prior import draw_weights
from replica.simulate.problem import Array, Row, Schedule

ALGORITHMS = ("bp", "rbp", "fbp", "sa", "rsa", "rsgd", "exact")


def refusal(algorithm: str) -> str | None:
    return None if algorithm in ALGORITHMS else f"{algorithm} takes no hidden units; {', '.join(ALGORITHMS)} do"


def memory(model: Perceptron, n: int, m: float) -> float:
    """Three copies of the packed inputs, each unit's vectors, and the tables of `voting` and of `log_chances`."""
    units = model.hidden or 1
    groups = units if model.architecture == "tree" else 1
    packed = 3 * groups * (m + bits.WORD) * (n / units + bits.WORD) / 8
    return packed + 100 * units * (m + bits.WORD) + 200 * (m + n) + 8 * BATCH * units**2 + 2e8


class Committee(Instance):
    """A problem for `solve`. `Patterns.of`, `random_patterns` and `read_patterns` make it of a model with `hidden`."""

    default_algorithms = ("rbp", "sa", "rsa")

    @classmethod
    def of(cls, model: Perceptron, high: Array, labels: Array) -> Committee:
        """From the matrix of where the inputs are +1. The units of a tree take its columns in turn."""
        assert model.hidden
        tree, width = model.architecture == "tree", high.shape[1]
        if tree and width % model.hidden:
            raise InputError("hidden", f"the {model.hidden} units of a tree cannot share {width} inputs equally")
        n = width if tree else width * model.hidden
        check_memory(memory(model, n, len(high)), parameter="hidden")
        size = layer_of(model, n).size
        return cls(model, bits.pack(high.reshape(len(high), -1, size).swapaxes(0, 1)), labels, n)

    @cached_property
    def _machine(self) -> Machine:
        return machine(self)

    def _room(self) -> tuple[Array, Array]:
        return padded_rows(*self.shape), np.zeros(self.layer.units, np.float32)

    def quick_errors(self, weights: Array) -> int:
        """Of N weights in single precision. It steers a search, and is never the verdict."""
        return count_errors(self._machine, weights, *self._room())

    def measure(self, weights: Array) -> Row:
        return {} if self.teacher is None else {"generalization_error": self.generalization_error(weights)}

    def refusal(self, algorithm: str) -> str | None:
        return refusal(algorithm)

    def schedule(self, algorithm: str, loss: str | None = None) -> Schedule:
        return schedules.default(self, algorithm, loss)

    def messages(self, rng: np.random.Generator) -> CommitteeAmp:
        return CommitteeAmp(self, self._machine, self.quick_errors, rng)

    def walker(self, rng: np.random.Generator, loss: str | None = None, sharpness: float | None = None) -> Any:
        weights, cost = draw_weights(self.model, self.n, rng), loss_of(self.model, self.n, loss, sharpness)
        return committee_walker(self, self._machine, weights, cost)

    def learner(self) -> CommitteeLearner:
        return CommitteeLearner(self._machine, self.layer.slopes, padded_rows(*self.shape), *self._room())
