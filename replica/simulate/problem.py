"""What an algorithm needs of a problem. Perceptrons, committees and formulas supply it, so one driver serves all."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Seed = int | np.random.Generator | None
Row = dict[str, Any]


@dataclass(frozen=True)
class Schedule:
    """How an algorithm's control parameters move during an attempt, and how long the attempts are.

    ramp: from the length of an attempt to the parameters, one row for each step. The algorithm names the columns.
    first: the length of the first attempt. Each failure is followed by an attempt `growth` times as slow.
    budget: the lengths of all attempts together, at effort 1.
    damping: the share of its old value that a message keeps.
    """

    ramp: Callable[[int], Array]
    first: int
    budget: int
    growth: float = 2.0
    damping: float = 0.0

    def attempts(self, effort: float) -> Iterator[int]:
        """The length of each attempt. The last takes whatever would be too little for another."""
        left, length = max(round(self.budget * effort), 1), float(self.first)
        while left > 0:
            steps = left if left < length * (1 + self.growth) else round(length)
            yield steps
            left -= steps
            length *= self.growth


class Messages(Protocol):
    """Belief propagation on one instance. A field h on a ±1 variable w is a factor exp(hw)."""

    cavity: Array
    """For each variable, the sum of the fields that the factors send it. A sweep may overwrite this array."""

    def sweep(self, prior: Array, damping: float) -> float:
        """Update every message once under the external fields `prior`. Returns the largest change of a mean."""

    def free_entropy(self, prior: Array) -> float:
        """At a fixed point, Bethe's estimate of (1/N) ln Σ_solutions exp(prior·w), with the model's own prior."""

    def decide(self, field: Array) -> Array:
        """The likeliest value of each variable under the total `field`, as a new array."""

    def errors(self, weights: Array) -> int:
        """The number of violated factors, quickly. It steers a search, and is never the verdict."""


class Problem(Protocol):
    """One instance: N variables, and factors that must all be satisfied."""

    @property
    def default_algorithms(self) -> tuple[str, ...]:
        """Those that `solve` tries by default, where they take this problem, the usually fastest first."""

    @property
    def n(self) -> int: ...

    @property
    def alpha(self) -> float:
        """Factors per variable."""

    def errors(self, weights: Array) -> int:
        """The number of violated factors: exact, and by code that no algorithm shares."""

    def measure(self, weights: Array) -> Row:
        """Whatever else there is to report about `weights`."""

    def refusal(self, algorithm: str) -> str | None:
        """Why `algorithm` cannot be run on this problem, or None if it can."""

    def schedule(self, algorithm: str, loss: str | None = None) -> Schedule: ...

    def messages(self, rng: np.random.Generator) -> Messages:
        """Belief propagation, at a fresh start."""

    def walker(self, rng: np.random.Generator, loss: str | None = None, sharpness: float | None = None) -> Any:
        """A random configuration for `replica.simulate.metropolis`, with `loss` for its energy."""


class Ensemble(Protocol):
    """A distribution of problems, as a frozen dataclass whose fields are its settings."""

    @property
    def default_algorithm(self) -> str: ...

    def draw(self, n: int, alpha: float, rng: np.random.Generator) -> Problem: ...

    def refusal(self, algorithm: str) -> str | None:
        """Why `algorithm` cannot be run on these problems, or None if it can."""

    def memory(self, n: int, alpha: float) -> float:
        """The bytes needed to draw one instance and run any algorithm on it."""


def converge(messages: Messages, prior: Array, damping: float, tolerance: float, limit: int) -> tuple[int, bool]:
    """Sweep until no mean moves by `tolerance`, at most `limit` times. Returns the sweeps made, and whether it did."""
    for sweeps in range(1, limit + 1):
        if messages.sweep(prior, damping) < tolerance * (1 - damping) and sweeps > 1:
            return sweeps, True
    return limit, False
