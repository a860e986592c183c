"""The book-keeping that every algorithm shares: its attempts, its count of steps, and its best weights so far."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from replica.simulate.problem import Array, Messages, Problem, Schedule


@dataclass
class Search:
    problem: Problem
    schedule: Schedule
    effort: float
    rng: np.random.Generator
    lengths: Iterable[int] = ()  # of the attempts to make now
    iterations: int = 0
    weights: Array | None = None
    errors: float = math.inf
    measures: dict[str, Any] = field(default_factory=dict)
    messages: Messages | None = None  # those of plain BP, if it converged
    _next_look: int = 0

    def attempts(self) -> Iterator[Array]:
        """The ramp of each attempt, until one finds a solution or none is left."""
        for length in self.lengths:
            yield self.schedule.ramp(length)
            if self.errors == 0:
                return

    def offer(self, weights: Array, errors: int) -> bool:
        """Keep `weights` if they are the best so far. Returns whether they are a solution."""
        if errors < self.errors:
            self.weights, self.errors = weights.copy(), errors
        return errors == 0

    def watch(self, messages: Messages, total: Array) -> bool:
        """Count a sweep, and try the weights that the `total` fields favour: the fewer the errors, the more often."""
        self.iterations += 1
        if self.iterations < self._next_look:
            return False
        weights = messages.decide(total)
        errors = messages.errors(weights)
        self._next_look = self.iterations + min(1 + errors // 4, 8)
        return self.offer(weights, errors)
