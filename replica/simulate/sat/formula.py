"""A formula in conjunctive normal form, and the ensemble of random K-SAT formulas."""

import operator
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from replica.errors import InputError, whole
from replica.simulate.limits import draw_checked, factor_count, numeric
from replica.simulate.problem import Array, Row, Schedule, Seed
from replica.simulate.sat import graph, walker
from replica.simulate.sat.messages import ClauseMessages
from replica.simulate.sat.schedules import SCHEDULES

MAX_VARIABLES = 10_000_000
MAX_LITERALS = 200_000_000


def memory(n: float, clauses: float, literals: float) -> float:
    """The bytes that a formula and any algorithm on it need."""
    return 150 * n + 80 * clauses + 50 * literals


def _plain(items: Iterable[Any]) -> Iterable[Any]:
    if isinstance(items, Mapping | str | bytes):  # whose items are only keys, or characters
        raise TypeError
    return items


def _refusal(algorithm: str) -> str | None:
    if algorithm not in SCHEDULES:
        return f"{algorithm} does not take clauses; choose from {', '.join(SCHEDULES)}"
    return None


@dataclass(frozen=True, eq=False)
class Formula:
    """Clauses on the variables 1 to `n`, as given to `Formula.of`, `read_dimacs` or `random_formula`.

    Clause a is `literals[starts[a]:starts[a + 1]]`, where −3 is "not variable 3". In an assignment, entry i − 1 is
    +1 if variable i is true and −1 if it is false.
    """

    n: int
    literals: Array
    starts: Array

    default_algorithms = ("fbp", "sa")  # annealing does better on small structured formulas

    @staticmethod
    def of(clauses: Iterable[Iterable[int]], n: int | None = None) -> Formula:
        """From lists of literals such as [[1, -2], [2, 3]]. By default, `n` is the largest variable named."""
        try:
            lists = [[operator.index(literal) for literal in _plain(clause)] for clause in _plain(clauses)]
        except TypeError:
            raise InputError("clauses", "must be lists of whole numbers, such as [[1, -2], [2, 3]]") from None
        literals = list(chain.from_iterable(lists))
        if 0 in literals:
            raise InputError("clauses", "0 is not a literal; variables count from 1")
        if (largest := max(map(abs, literals), default=0)) > MAX_VARIABLES:
            raise InputError("clauses", f"there can be at most {MAX_VARIABLES:,} variables")
        n = largest if n is None else whole("n", n, largest, MAX_VARIABLES)
        return Formula(n, np.array(literals, np.int32), np.cumsum([0, *map(len, lists)]))

    @property
    def m(self) -> int:
        """The number of clauses."""
        return len(self.starts) - 1

    @property
    def alpha(self) -> float:
        return self.m / self.n

    @cached_property
    def graph(self) -> graph.Graph:
        return graph.build(self.n, self.literals, self.starts)

    def errors(self, weights: Array) -> int:
        """The number of clauses that the assignment `weights` leaves false, by code that no algorithm shares."""
        values = numeric(weights, "the weights")
        if values.shape != (self.n,) or not (np.abs(values) == 1).all():
            raise InputError("weights", f"must be {self.n} values of +1 or −1")
        true = (values > 0)[np.abs(self.literals) - 1] == (self.literals > 0)
        true_so_far = np.zeros(len(true) + 1, np.int32)
        np.cumsum(true, out=true_so_far[1:])
        return int(np.sum(np.diff(true_so_far[self.starts]) == 0))

    def measure(self, weights: Array) -> Row:
        return {}

    def refusal(self, algorithm: str) -> str | None:
        return _refusal(algorithm) if self.n else "the formula has no variables to assign"

    def schedule(self, algorithm: str, loss: str | None = None) -> Schedule:
        if loss not in (None, "errors"):
            raise InputError("loss", "the energy of a formula is its number of violated clauses: errors")
        return SCHEDULES[algorithm]

    def messages(self, rng: np.random.Generator) -> ClauseMessages:
        return ClauseMessages(self.graph, rng)

    def walker(
        self, rng: np.random.Generator, loss: str | None = None, sharpness: float | None = None
    ) -> walker.ClauseWalker:
        if sharpness is not None:
            raise InputError(
                "sharpness", "a formula has no cross-entropy: its energy is its number of violated clauses"
            )
        return walker.start(self.graph, rng)


@dataclass(frozen=True)
class KSat:
    """Random K-SAT: round(αN) independent clauses, each on `k` distinct variables with random signs."""

    k: int

    default_algorithm = Formula.default_algorithms[0]

    def __post_init__(self) -> None:
        object.__setattr__(self, "k", whole("k", self.k, 2, 20))

    def refusal(self, algorithm: str) -> str | None:
        return _refusal(algorithm)

    def memory(self, n: int, alpha: float) -> float:
        if not self.k <= n <= MAX_VARIABLES:
            raise InputError("n", f"{self.k}-SAT takes from {self.k} to {MAX_VARIABLES:,} variables, not {n:,}")
        if alpha * n * self.k > MAX_LITERALS:
            raise InputError("n", f"that makes {alpha * n * self.k:,.0f} literals, and the limit is {MAX_LITERALS:,}")
        return memory(n, alpha * n, alpha * n * self.k)

    def draw(self, n: int, alpha: float, rng: np.random.Generator) -> Formula:
        m = factor_count(n, alpha)
        variables = np.empty((m, self.k), np.int32)
        for j, top in enumerate(range(n - self.k + 1, n + 1)):  # Floyd's way to draw a subset
            drawn = rng.integers(1, top + 1, m, np.int32)
            variables[:, j] = np.where((variables[:, :j] == drawn[:, None]).any(axis=1), top, drawn)
        variables *= 2 * rng.integers(0, 2, variables.shape, np.int8) - 1
        return Formula(n, variables.ravel(), np.arange(m + 1) * self.k)


def random_formula(k: int, *, n: int, alpha: float, rng: Seed = None) -> Formula:
    """One random K-SAT formula with `n` variables and round(αN) clauses."""
    return draw_checked(KSat(k), n, alpha, rng)
