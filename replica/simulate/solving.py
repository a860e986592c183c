"""One way to run any algorithm on any problem, and the one kind of result."""

import heapq
import inspect
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import starmap
from typing import Any

import numpy as np
from numba.core import event

from replica.errors import InputError, number, one_of, whole
from replica.models.perceptron import Perceptron
from replica.models.shortfall import LOSSES
from replica.simulate.algorithms import bp, edmc, exact, fbp, online, rbp, rsa, rsgd, sa, stochastic
from replica.simulate.committee.patterns import Committee
from replica.simulate.limits import generator, of_kind
from replica.simulate.perceptron.patterns import Patterns
from replica.simulate.problem import Array, Ensemble, Messages, Problem, Seed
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
# Each algorithm's options, with their defaults.
OPTIONS = {
    name: {key: option.default for key, option in list(inspect.signature(run).parameters.items())[2:]}
    for name, run in ALGORITHMS.items()
}
LAG = 10  # by default, an algorithm takes this many steps for each of the next one's, until its budget is spent
ENUMERATION = 1 / 64  # the share of its effort that exact has when they all fail: about a second


@dataclass(frozen=True, eq=False)
class Result:
    """algorithm: the one that found the weights.
    weights: a solution, or else the best weights seen. A committee machine has a row for each unit.
    errors: the patterns or clauses that they get wrong, by the problem's own exact check.
    iterations: its sweeps or epochs, over all attempts; Monte Carlo steps for edmc, and configurations for exact.
    seconds: the time of all the algorithms that ran, without compilation.
    measures: whatever else was measured, such as entropy, threshold or generalization_error.
    messages: those of bp, if it converged.
    """

    algorithm: str
    weights: Array
    errors: int
    iterations: int
    seconds: float
    measures: dict[str, Any]
    messages: Messages | None = field(default=None, repr=False)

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


def choose(subject: Problem | Ensemble, algorithm: str) -> str:
    """The name of the algorithm to run, if it exists and takes `subject`."""
    name = of_kind("algorithm", algorithm, str).strip().lower()
    if reason := subject.refusal(one_of("algorithm", name, ALGORITHMS)):
        raise InputError("algorithm", reason)
    return name


def check_options(
    names: list[str],
    effort: float = 1.0,
    loss: str | None = None,
    sharpness: float | None = None,
    replicas: int | None = None,
) -> dict[str, Any]:
    """The options that were given, each of which must mean something to one of the algorithms in `names`."""
    given = {
        "loss": None if loss is None else one_of("loss", loss, LOSSES),
        "sharpness": None if sharpness is None else Perceptron(sharpness=sharpness).sharpness,
        "replicas": None if replicas is None else whole("replicas", replicas, 1, 100),
    }
    options = {key: value for key, value in given.items() if value is not None}
    for key in options:
        if not any(key in OPTIONS[name] for name in names):
            raise InputError(key, f"only {' and '.join(name for name in OPTIONS if key in OPTIONS[name])} use this")
    return options | {"effort": number("effort", effort, 0, 1e4, ends="(]")}


def loss_for(subject: Problem | Ensemble, name: str, options: dict[str, Any]) -> dict[str, Any]:
    """The loss that the algorithm `name` anneals, as an option: the one asked for, else the model's, else its own."""
    if "loss" not in OPTIONS[name]:
        return {}
    of_model = subject.model.loss if hasattr(subject, "model") else None
    loss = options.get("loss") or of_model or OPTIONS[name]["loss"]
    if "sharpness" in options and loss not in (None, "cross-entropy"):
        raise InputError("sharpness", f"it belongs to the cross-entropy, and {name} anneals the loss {loss}")
    return {"loss": loss}


def _begin(
    problem: Problem, name: str, effort: float, rng: np.random.Generator, **options: Any
) -> tuple[Search, Callable[[], None]]:
    """A new search, and the function that makes its attempts: at first, all that `effort` allows."""
    options |= loss_for(problem, name, options)
    schedule = problem.schedule(name, options.get("loss"))
    search = Search(problem, schedule, effort, rng, schedule.attempts(effort))
    return search, partial(ALGORITHMS[name], problem, search, **options)


def _alone(problem: Problem, name: str, effort: float, rng: np.random.Generator, **options: Any) -> tuple[str, Search]:
    search, run = _begin(problem, name, effort, rng, **options)
    run()
    return name, search


def _in_turns(problem: Problem, effort: float, rng: np.random.Generator) -> tuple[str, Search]:
    """The default: the problem's algorithms take turns, an attempt at a time. Returns the one that did best."""
    names = [name for name in problem.default_algorithms if not problem.refusal(name)]
    searches: dict[str, Search] = {}
    runs: dict[str, Callable[[], None]] = {}

    def turns(rank: int, name: str) -> Iterator[tuple[int, str, int]]:
        due = 0
        for length in problem.schedule(name).attempts(effort):
            due += length * LAG**rank
            yield due, name, length

    for _, name, length in heapq.merge(*starmap(turns, enumerate(names))):
        if name not in searches:  # the first has `rng` to itself, and so does just what it would do alone
            stream = rng if name == names[0] else rng.spawn(1)[0]
            searches[name], runs[name] = _begin(problem, name, effort, stream)
        search = searches[name]
        search.lengths = [length]
        runs[name]()
        if search.errors == 0:
            return name, search
    if isinstance(problem, Patterns | Committee) and exact.fits(
        problem.model, problem.n, problem.m, effort * ENUMERATION
    ):
        return _alone(problem, "exact", effort, rng)
    return min(searches.items(), key=lambda item: item[1].errors)


def solve(
    problem: Problem,
    algorithm: str | None = None,
    *,
    effort: float = 1.0,
    loss: str | None = None,
    sharpness: float | None = None,
    replicas: int | None = None,
    rng: Seed = None,
) -> Result:
    """Look for weights that satisfy `problem`, with ever slower attempts.

    algorithm: by default several take turns: for patterns rbp, sa and rsa, and then exact if N is small enough; for a
        formula fbp and sa. The result names the one that succeeded.
    effort: multiplies the number of steps allowed before giving up. An easy problem is solved no more slowly.
    loss: the energy of sa and rsa: "cross-entropy", "linear", "quadratic" or "errors". By default the model's loss if
        it has one, and otherwise the cross-entropy for sa and the linear loss for rsa.
    sharpness: λ of the cross-entropy, in place of the model's.
    replicas: y, for rsa and rsgd.
    """
    if not hasattr(problem, "schedule"):
        raise InputError("problem", "solve needs a problem, such as Patterns.of(inputs, labels) or read_patterns(path)")
    name = choose(problem, problem.default_algorithms[0] if algorithm is None else algorithm)
    options = check_options([name], effort, loss, sharpness, replicas)
    effort, rng = options.pop("effort"), generator(rng)
    with event.install_listener("numba:compiler_lock", _Compilation()) as compilation:
        start = time.perf_counter()
        if algorithm is None:
            name, search = _in_turns(problem, effort, rng)
        else:
            name, search = _alone(problem, name, effort, rng, **options)
        seconds = time.perf_counter() - start - (compilation.duration if compilation.done else 0.0)
    assert search.weights is not None
    weights = search.weights.astype(float if (search.weights % 1).any() else np.int64)
    if isinstance(problem, Committee):
        weights = weights.reshape(problem.shape)
    measures = search.measures | problem.measure(weights)
    return Result(name, weights, problem.errors(weights), search.iterations, seconds, measures, search.messages)
