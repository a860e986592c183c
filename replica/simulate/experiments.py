"""Algorithms run over a grid of random instances.

Each instance and each run draws from its own stream, named by the seed and its place in the grid. So a row depends
neither on the number of workers nor on the rest of the grid, and every algorithm meets the same instances.
"""

import math
import os
import zlib
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from tqdm import tqdm
lazy import pandas as pd

from replica.errors import InputError, whole
from replica.models.perceptron import Perceptron
from replica.simulate.algorithms import exact
from replica.simulate.committee.ensemble import RandomCommittees
from replica.simulate.committee.layer import layer_of
from replica.simulate.journal import Journal
from replica.simulate.limits import factor_count, listed, load
from replica.simulate.perceptron.ensemble import ensemble_of
from replica.simulate.problem import Ensemble, Problem, Row, Seed
from replica.simulate.solving import OPTIONS, Result, check_options, choose, loss_for, solve
from replica.simulate.workers import workers
from replica.stopping import hearing_signals

MAX_RUNS = 1_000_000
Models = Perceptron | Ensemble | Sequence[Perceptron | Ensemble] | None
Numbers = float | Sequence[float] | np.ndarray
Resume = str | os.PathLike[str] | Journal | None


@dataclass(frozen=True)
class Task:
    """One algorithm on one instance. `measure` makes further rows from its result; its repr must name its settings."""

    ensemble: Ensemble
    algorithm: str
    n: int
    alpha: float
    sample: int
    options: dict[str, Any]
    measure: Callable[[Problem, Result], list[Row]] | None = None
    seed: int = 0

    @property
    def key(self) -> str:
        place = [self.algorithm, self.n, self.alpha, self.sample, self.options, self.measure]
        return repr([settings(self.ensemble), *place])

    def stream(self, purpose: str) -> np.random.Generator:
        place = (self.n, factor_count(self.n, self.alpha), self.sample, zlib.crc32(purpose.encode()))
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=place))


def _ensemble(model: Any) -> Ensemble:
    return model if hasattr(model, "draw") else ensemble_of(model)


def settings(ensemble: Any) -> Row:
    """The columns that name an ensemble. For a perceptron, they are those that differ from the default."""
    return ensemble.model.changes() if hasattr(ensemble, "model") else asdict(ensemble)


def _perform(task: Task) -> tuple[str, list[Row]]:
    problem = task.ensemble.draw(task.n, task.alpha, task.stream("instance"))
    result = solve(problem, task.algorithm, rng=task.stream(task.algorithm), **task.options)
    place = {"n": task.n, "alpha": task.alpha, "m": round(problem.alpha * task.n), "sample": task.sample}
    given = {name: value for name, value in task.options.items() if (name, value) != ("effort", 1)}
    row = {"algorithm": task.algorithm} | place | {"seed": task.seed} | given | result.row()
    extras = [{}] if task.measure is None else task.measure(problem, result)
    return task.key, [row | extra for extra in extras]


def plan(model: Models, algorithm: Any, n: Numbers, alpha: Numbers, samples: int, **options: Any) -> list[Task]:
    """The tasks of a grid, each checked. `options` are those of `solve`."""
    ensembles = [_ensemble(one) for one in listed("model", model)]
    asked = listed("algorithm", algorithm.split(",") if isinstance(algorithm, str) else algorithm)
    sizes = [whole("n", value) for value in listed("n", n)]
    alphas = [load(value) for value in listed("alpha", alpha)]
    samples = whole("samples", samples)
    if (count := math.prod(map(len, (ensembles, asked, sizes, alphas))) * samples) > MAX_RUNS:
        raise InputError(None, f"an experiment has at most {MAX_RUNS:,} runs, not {count:,}")
    if len({repr(settings(ensemble)) for ensemble in ensembles}) < len(set(ensembles)):
        raise InputError("model", "two models would have the same columns; give their activations different names")
    tasks = []
    for ensemble in ensembles:
        names = listed("algorithm", [choose(ensemble, ensemble.default_algorithm if a is None else a) for a in asked])
        given = check_options(names, **options)
        for name, size, density in product(names, sizes, alphas):
            m = factor_count(size, density)
            if isinstance(ensemble, RandomCommittees):
                layer_of(ensemble.model, size)  # refuses an N that does not suit the units
            if name == "exact" and hasattr(ensemble, "model"):
                exact.check_size(ensemble.model, size, m, given["effort"])
            own = {key: value for key, value in given.items() if key in ("effort", *OPTIONS[name])}
            loss_for(ensemble, name, own)  # refuses a sharpness that would do nothing
            tasks += [Task(ensemble, name, size, density, sample, own) for sample in range(samples)]
    return tasks


def _labels(tasks: list[Task]) -> dict[Ensemble, Row]:
    """For each ensemble, the same columns: those that any of them needs."""
    own = {ensemble: settings(ensemble) for ensemble in dict.fromkeys(task.ensemble for task in tasks)}
    default = asdict(Perceptron()) | {"weights": "-1,1"}
    columns = {name: default.get(name) for row in own.values() for name in row}
    return {ensemble: columns | row for ensemble, row in own.items()}


@hearing_signals()
def perform(tasks: list[Task], rng: Seed, jobs: int, scheduler: str | None, resume: Resume) -> list[Row]:
    """The rows of all `tasks`, in their order. Those that `resume` already holds are not run again."""
    journal = resume if isinstance(resume, Journal) else Journal(resume)
    by_key, labels = {task.key: task for task in tasks}, _labels(tasks)
    memory = max(task.ensemble.memory(task.n, task.alpha) for task in tasks if task.sample == 0)
    with workers(jobs, scheduler, len(tasks), memory) as pool, journal.open(list(by_key), rng):
        todo = [replace(task, seed=journal.seed) for key, task in by_key.items() if key not in journal.done]
        with tqdm(total=len(tasks), initial=len(journal.done), unit="run", disable=None, leave=False, delay=1) as bar:

            def record(finished: tuple[str, list[Row]]) -> None:
                key, rows = finished
                journal.add(key, [labels[by_key[key].ensemble] | row for row in rows])
                bar.update()

            pool(_perform, todo, record)
    return journal.rows()


def experiment(
    model: Models = None,
    *,
    algorithm: str | Sequence[str] | None = None,
    n: Numbers,
    alpha: Numbers,
    samples: int = 1,
    effort: float = 1.0,
    loss: str | None = None,
    sharpness: float | None = None,
    replicas: int | None = None,
    rng: Seed = None,
    jobs: int = 1,
    scheduler: str | None = None,
    resume: Resume = None,
) -> pd.DataFrame:
    """Run each algorithm on `samples` random instances at each N and α: one row a run.

    model: a `Perceptron` (by default ±1 weights and random labels), a `KSat`, or several.
    effort, loss, sharpness, replicas: as in `solve`.
    rng: the seed. The column `seed` reports it, also when none was given.
    jobs: processes to use, or -1 for every core.
    scheduler: the address of a Dask scheduler, to use its workers instead.
    resume: a file that records each run as it finishes. The same call, or one with a larger grid, goes on from it.
    """
    tasks = plan(model, algorithm, n, alpha, samples, effort=effort, loss=loss, sharpness=sharpness, replicas=replicas)
    return pd.DataFrame(perform(tasks, rng, jobs, scheduler, resume))
