"""Random instances of a perceptron, and what they cost in memory."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from replica.errors import InputError
from replica.models.perceptron import Perceptron
from replica.simulate.committee.ensemble import RandomCommittees
from replica.simulate.committee.patterns import Committee
from replica.simulate.limits import draw_checked, factor_count
from replica.simulate.perceptron import bits, patterns
from replica.simulate.perceptron.instance import blocks, gauge, projections
from replica.simulate.perceptron.patterns import Patterns
from replica.simulate.perceptron.prior import chances, draw_weights
from replica.simulate.problem import Array, Seed


@dataclass(frozen=True)
class RandomPatterns:
    """The ensemble of `model`: round(αN) patterns, labelled at random or by a teacher."""

    model: Perceptron

    default_algorithm = Patterns.default_algorithms[0]

    def refusal(self, algorithm: str) -> str | None:
        return patterns.refusal(self.model, algorithm)

    def memory(self, n: int, alpha: float) -> float:
        """Three packed matrices (the rows, the columns, and a copy for the check), and the vectors."""
        m = alpha * n
        return 3 * (m + bits.WORD) * (n + bits.WORD) / 8 + 200 * (m + n) + 32 * n * len(self.model.alphabet)

    def draw(self, n: int, alpha: float, rng: np.random.Generator) -> Patterns:
        m, teacher, offset = factor_count(n, alpha), None, 0.0
        inputs = self._inputs(m, n, rng)
        if self.model.teacher:
            teacher, offset = self._teacher(n, rng)
            zero_one = self.model.input_level is not None
            fields = projections(inputs, teacher, zero_one) - offset
            # A pattern on the teacher's own boundary has no label, and is drawn again.
            while (tied := np.flatnonzero(abs(fields) < 1e-8 * abs(teacher).max())).size:
                inputs[tied] = self._inputs(len(tied), n, rng)
                fields[tied] = projections(inputs[tied], teacher, zero_one) - offset
            positive = fields > 0
            if self.model.label_noise:
                positive ^= rng.random(m) < self.model.label_noise
        else:
            positive = rng.random(m) < self.model.output_level
        labels = np.where(positive, 1, -1).astype(np.int8)
        rows = gauge(inputs, labels)
        return Patterns(self.model, rows, bits.transpose(rows, n), labels, teacher, offset / n)

    def _inputs(self, m: int, n: int, rng: np.random.Generator) -> Array:
        if self.model.input_level is None:
            return rng.integers(0, 2**64, (m, bits.words(n)), np.uint64)
        inputs = np.empty((m, bits.words(n)), np.uint64)
        for block in blocks(m, n):
            inputs[block] = bits.pack(rng.random((block.stop - block.start, n)) < self.model.input_level)
        return inputs

    def _teacher_weights(self, n: int, rng: np.random.Generator) -> Array:
        if (law := self.model.teacher_weights) is not None:
            return rng.standard_normal(n) if law == "spherical" else rng.choice(np.array(law), n)
        if (p := chances(self.model)) is not None and p[np.array(self.model.alphabet) == 0].sum() ** n > 0.999:
            raise InputError("prior", f"at N = {n} it gives almost only teachers whose weights are all 0")
        return draw_weights(self.model, n, rng)

    def _teacher(self, n: int, rng: np.random.Generator) -> tuple[Array, float]:
        """Weights that are not all 0, and the θN that gives their labels, before any noise, the output level."""
        while not (teacher := self._teacher_weights(n, rng)).any():
            pass
        if (level := self.model.input_level) is None:
            return teacher, 0.0
        deviation = math.sqrt(level * (1 - level) * (teacher @ teacher))
        return teacher, level * teacher.sum() - deviation * NormalDist().inv_cdf(self.model.output_level)


def ensemble_of(given: Perceptron | None) -> RandomPatterns | RandomCommittees:
    model = patterns.checked_model(given)
    return RandomCommittees(model) if model.hidden else RandomPatterns(model)


def random_patterns(model: Perceptron | None = None, *, n: int, alpha: float, rng: Seed = None) -> Patterns | Committee:
    """One random instance of `model` (default: ±1 weights, random labels), with round(αN) patterns."""
    return draw_checked(ensemble_of(model), n, alpha, rng)
