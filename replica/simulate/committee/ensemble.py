"""Random instances of a committee machine."""

from dataclasses import dataclass

import numpy as np

from replica.errors import InputError
from replica.models.perceptron import Perceptron
from replica.simulate.committee import patterns
from replica.simulate.committee.instance import TIE, outputs, random_rows
from replica.simulate.committee.layer import Layer, layer_of
from replica.simulate.committee.patterns import Committee
from replica.simulate.limits import factor_count
from replica.simulate.perceptron.prior import draw_weights
from replica.simulate.problem import Array

TEACHERS, PROBES = 100, 1024  # a teacher must give a label to one of so many patterns; so many teachers are tried


@dataclass(frozen=True)
class RandomCommittees:
    """The ensemble of `model`: round(αN) patterns, labelled at random or by a teacher of the same architecture."""

    model: Perceptron

    default_algorithm = Committee.default_algorithms[0]

    def refusal(self, algorithm: str) -> str | None:
        return patterns.refusal(algorithm)

    def memory(self, n: int, alpha: float) -> float:
        return patterns.memory(self.model, n, alpha * n)

    def draw(self, n: int, alpha: float, rng: np.random.Generator) -> Committee:
        model, layer, m, teacher = self.model, layer_of(self.model, n), factor_count(n, alpha), None
        rows = random_rows(model, layer, m, rng)
        if model.teacher:
            teacher = self._teacher(layer, rng)
            fields = outputs(layer, rows, teacher)
            while (tied := np.flatnonzero(abs(fields) < TIE)).size:  # they have no label, and are drawn again
                rows[:, tied] = random_rows(model, layer, len(tied), rng)
                fields[tied] = outputs(layer, rows[:, tied], teacher)
            positive = (fields > 0) ^ (rng.random(m) < model.label_noise)
        else:
            positive = rng.random(m) < model.output_level
        return Committee(model, rows, np.where(positive, 1, -1).astype(np.int8), n, teacher)

    def _teacher(self, layer: Layer, rng: np.random.Generator) -> Array:
        """Weights whose units do not cancel on every pattern, as those of a small full machine can."""
        for _ in range(TEACHERS):
            teacher = draw_weights(self.model, layer.units * layer.size, rng).reshape(layer.units, layer.size)
            if (abs(outputs(layer, random_rows(self.model, layer, PROBES, rng), teacher)) >= TIE).any():
                return teacher
        raise InputError("teacher", "with this activation its output is 0 on almost every pattern")
