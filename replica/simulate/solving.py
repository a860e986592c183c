"""One way to run any algorithm on any problem, and the one kind of result."""

import inspect
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba.core import event

from replica.errors import InputError, number, one_of, whole
from replica.simulate.algorithms import bp, edmc, exact, fbp, online, rbp, rsa, rsgd, sa, stochastic
from replica.simulate.limits import generator
from replica.simulate.problem import LOSSES, Array, Ensemble, Problem, Seed
from replica.simulate.search import Search

ALGORITHMS: dict[str, Callable[..., None]] = {
    "rbp": rbp.run,
    "bp": bp.run,
    "fbp": fbp.run,
    "edmc": edmc.run,
    "sa": sa.run,
    "rsa": rsa.run,
    "rsgd": rsgd.run,
    "sbpi": online.sbpi,
    "cpr": online.cpr,
    "stochastic": stochastic.run,
    "exact": exact.run,
}
OPTIONS = {name: tuple(inspect.signature(run).parameters)[2:] for name, run in ALGORITHMS.items()}


@dataclass(frozen=True, eq=False)
class Result:
    """weights: a solution, or else the best weights seen.
    errors: the patterns or clauses that they get wrong, by the problem's own exact check.
    iterations: sweeps or epochs, over all attempts; Monte Carlo steps for edmc, and configurations for exact.
    seconds: the algorithm's own time, without compilation.
    measures: whatever else was measured, such as entropy, threshold or generalization_error.
    """

    algorithm: str
    weights: Array
    errors: int
    iterations: int
    seconds: float
    measures: dict[str, Any]

    @property
    def solved(self) -> bool:
        return self.errors == 0

    def row(self) -> dict[str, Any]:
        columns = ("solved", "errors", "iterations", "seconds")
        return {name: getattr(self, name) for name in columns} | self.measures


class _Compilation(event.TimingListener):
    """The time that this thread spends compiling, or loading compiled code."""

    def __init__(self) -> None:
        super().__init__()
        self.thread = threading.get_ident()

    def notify(self, happening: Any) -> None:
        if threading.get_ident() == self.thread:
            super().notify(happening)


def choose(subject: Problem | Ensemble, algorithm: str | None) -> str:
    """The name of the algorithm to run, if it exists and takes `subject`."""
    name = subject.default_algorithm if algorithm is None else str(algorithm).strip().lower()
    if reason := subject.refusal(one_of("algorithm", name, ALGORITHMS)):
        raise InputError("algorithm", reason)
    return name


def check_options(
    names: list[str], effort: float = 1.0, loss: str | None = None, replicas: int | None = None
) -> dict[str, Any]:
    """The options that were given, each of which must mean something to one of the algorithms in `names`."""
    given = {
        "loss": None if loss is None else one_of("loss", loss, LOSSES),
        "replicas": None if replicas is None else whole("replicas", replicas, 1, 100),
    }
    options = {key: value for key, value in given.items() if value is not None}
    for key in options:
        if not any(key in OPTIONS[name] for name in names):
            raise InputError(key, f"only {' and '.join(name for name in OPTIONS if key in OPTIONS[name])} use this")
    return options | {"effort": number("effort", effort, 0, 1e4, ends="(]")}


def solve(
    problem: Problem,
    algorithm: str | None = None,
    *,
    effort: float = 1.0,
    loss: str | None = None,
    replicas: int | None = None,
    rng: Seed = None,
) -> Result:
    """Look for weights that satisfy `problem`, with ever slower attempts.

    algorithm: by default the fastest reliable one, which for patterns is rbp.
    effort: multiplies the number of steps allowed before giving up. An easy problem is solved no more slowly.
    loss: the energy of sa and rsa: "cross-entropy" (sa's default), "linear" (rsa's) or "errors".
    replicas: y, for rsa and rsgd.
    """
    if not hasattr(problem, "schedule"):
        raise InputError(None, "solve needs a problem, such as Patterns.of(inputs, labels) or read_patterns(path)")
    name = choose(problem, algorithm)
    options = check_options([name], effort, loss, replicas)
    search = Search(problem, problem.schedule(name, loss), options.pop("effort"), generator(rng))
    with event.install_listener("numba:compiler_lock", _Compilation()) as compilation:
        start = time.perf_counter()
        ALGORITHMS[name](problem, search, **options)
        seconds = time.perf_counter() - start - (compilation.duration if compilation.done else 0.0)
    assert search.weights is not None
    weights = search.weights.astype(float if (search.weights % 1).any() else np.int64)
    measures = search.measures | problem.measure(weights)
    return Result(name, weights, problem.errors(weights), search.iterations, seconds, measures)
