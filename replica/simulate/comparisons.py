"""Measurements beside the theory's predictions. Each function returns one tidy table.

The theory is taken at M/N, which is α up to the rounding of the number of patterns. Errors of means are standard
errors over instances. The keywords `rng`, `jobs`, `scheduler` and `resume` are those of `experiment`.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from replica.errors import InputError, number
from replica.models.perceptron import Perceptron
from replica.simulate.experiments import Numbers, Resume, Task, perform, plan, settings
from replica.simulate.limits import factor_count, listed
from replica.simulate.perceptron.ensemble import RandomPatterns
from replica.simulate.perceptron.patterns import checked_model
from replica.simulate.problem import Ensemble, Row, Seed
from replica.simulate.profiles import bp_profile, unit
from replica.simulate.solving import Result
from replica.simulate.statistics import binomial_interval, crossing, mean_and_error
from replica.stopping import Abandoned, hearing_signals
from replica.theory import api

Algorithms = str | Sequence[str] | None
EXACT_BY_DEFAULT = 2**25  # configurations


def _groups(rows: list[Row], *columns: str) -> Iterator[tuple[Row, list[Row]]]:
    groups: dict[tuple[Any, ...], list[Row]] = {}
    for row in rows:
        groups.setdefault(tuple(row[column] for column in columns), []).append(row)
    return ((dict(zip(columns, key, strict=True)), group) for key, group in groups.items())


def _table(tasks: list[Task], summary: list[Row], seed: int) -> pd.DataFrame:
    return pd.DataFrame([settings(tasks[0].ensemble) | row | {"seed": seed} for row in summary])


def _loads(tasks: list[Task]) -> list[float]:
    return sorted({factor_count(task.n, task.alpha) / task.n for task in tasks})


@hearing_signals(Abandoned)
def compare_entropy(
    model: Perceptron | None = None,
    *,
    alpha: Numbers,
    n: Numbers | None = None,
    algorithm: Algorithms = None,
    samples: int = 20,
    rng: Seed = None,
    jobs: int = 1,
    scheduler: str | None = None,
    resume: Resume = None,
) -> pd.DataFrame:
    """The entropy of the solutions against the replica-symmetric one; with a teacher, the generalization error too.

    n: by default one N small enough to enumerate, and 4001.
    algorithm: "exact" or "bp". By default exact up to 2^25 configurations, and bp beyond.

    The means are over the `counted` instances: those that have a solution, or on which BP converged.
    """
    model = checked_model(model)
    bits = math.log2(len(model.alphabet)) + (0.5 if model.input_level and model.mean_weight is None else 0)
    tasks = []
    for size in listed("n", [int(21 / bits) | 1, 4001] if n is None else n):
        small = number("n", size) * bits <= math.log2(EXACT_BY_DEFAULT)
        tasks += plan(model, ("exact" if small else "bp") if algorithm is None else algorithm, size, alpha, samples)
    if any(task.algorithm not in ("exact", "bp") for task in tasks):
        raise InputError("algorithm", "only exact and bp count solutions")
    loads = _loads(tasks)
    theory = dict(zip(loads, api.entropy(model, alpha=loads).to_dict("records"), strict=True))
    rows, summary = perform(tasks, rng, jobs, scheduler, resume), []
    for place, group in _groups(rows, "algorithm", "n", "alpha", "m"):
        predicted = theory[place["m"] / place["n"]]
        counted, mean, error = mean_and_error([row["entropy"] for row in group])
        line = place | {"samples": len(group), "counted": counted, "entropy": mean, "entropy_error": error}
        line["theory"] = predicted.get("entropy", math.nan)
        if model.teacher:
            column = "typical_generalization_error" if place["algorithm"] == "bp" else "generalization_error"
            _, mean, error = mean_and_error([row[column] for row in group if not math.isnan(row["entropy"])])
            line |= {"generalization_error": mean, "generalization_error_error": error}
            line["generalization_error_theory"] = predicted.get("generalization_error", math.nan)
        summary.append(line | {"theory_status": predicted["status"]})
    return _table(tasks, summary, rows[0]["seed"])


@dataclass(frozen=True)
class Profile:
    """Measures the local entropy around the solution that a run found."""

    distances: tuple[float, ...]

    def __call__(self, patterns: Any, result: Result) -> list[Row]:
        if result.solved:
            return bp_profile(patterns, result.weights, self.distances)
        return [{"distance": distance, "local_entropy": math.nan} for distance in self.distances]


def _distances(model: Perceptron, distance: Numbers | None, n: int) -> list[float]:
    if distance is not None:
        farthest = np.ptp(model.alphabet) ** 2 / 4
        return [number("distance", value, 0, farthest, ends="()") for value in listed("distance", distance)]
    step, farthest = unit(model.alphabet), np.ptp(model.alphabet) ** 2 / (20 * (len(model.alphabet) - 1))
    nearest = min(step * max(5 / n, 0.005), farthest / 2)
    return [float(f"{root**2:.3g}") for root in np.linspace(math.sqrt(nearest), math.sqrt(farthest), 12)]


@hearing_signals(Abandoned)
def compare_local_entropy(
    model: Perceptron | None = None,
    *,
    alpha: Numbers,
    n: Numbers = 1001,
    algorithm: Algorithms = None,
    distance: Numbers | None = None,
    samples: int = 10,
    rng: Seed = None,
    jobs: int = 1,
    scheduler: str | None = None,
    resume: Resume = None,
    **options: Any,
) -> pd.DataFrame:
    """BP's local entropy around the solutions that each algorithm finds, beside three curves.

    They are `franz_parisi` (around a typical solution), `large_deviation` (around the best reference that there is)
    and `bound` (all configurations). Of the `solved` instances, the mean is over the `counted` ones, on which BP
    converged at that distance. `options` are the effort, loss and replicas of `solve`.
    """
    model = checked_model(model)
    tasks = plan(model, algorithm, n, alpha, samples, **options)
    distances = listed("distance", _distances(model, distance, min(task.n for task in tasks)))
    rows = perform([replace(task, measure=Profile(tuple(distances))) for task in tasks], rng, jobs, scheduler, resume)

    def curve(ensemble: Callable[..., pd.DataFrame], load: float) -> dict[float, Any]:
        try:
            points = ensemble(model, alpha=load, distance=distances).to_dict("records")
        except InputError:  # the measurement is still worth having
            points = [{"status": "unsupported"}] * len(distances)
        return dict(zip(distances, points, strict=True))

    theory = {load: (curve(api.franz_parisi, load), curve(api.local_entropy, load)) for load in _loads(tasks)}
    summary = []
    for place, group in _groups(rows, "algorithm", "n", "alpha", "m", "distance"):
        typical, best = (points[place["distance"]] for points in theory[place["m"] / place["n"]])
        counted, mean, error = mean_and_error([row["local_entropy"] for row in group])
        line = place | {"samples": len(group), "solved": sum(row["solved"] for row in group), "counted": counted}
        line |= {"local_entropy": mean, "local_entropy_error": error, "franz_parisi": typical.get("local_entropy")}
        line |= {"large_deviation": best.get("local_entropy"), "bound": best.get("bound")}
        summary.append(line | {"franz_parisi_status": typical["status"], "large_deviation_status": best["status"]})
    return _table(tasks, summary, rows[0]["seed"])


def _threshold(name: str, model: Perceptron) -> float:
    """NaN where the theory has no such threshold for `model`."""
    try:
        return float(api.threshold(name, model).iloc[0].get("alpha", math.nan))
    except InputError:
        return math.nan


@hearing_signals(Abandoned)
def compare_threshold(
    model: Perceptron | Ensemble | None = None,
    *,
    alpha: Numbers,
    n: Numbers = (201, 1001),
    algorithm: Algorithms = None,
    samples: int = 20,
    rng: Seed = None,
    jobs: int = 1,
    scheduler: str | None = None,
    resume: Resume = None,
    **options: Any,
) -> pd.DataFrame:
    """Each algorithm's success rate against α, and for each N the `threshold` at which it falls to one half.

    The intervals are at 95%. The threshold is NaN unless the rates at the two ends of `alpha` lie on either side of
    one half. A perceptron also gets the theory's `dense`, `overlap_gap` and `capacity`. `options` are the effort,
    loss and replicas of `solve`.
    """
    tasks = plan(model, algorithm, n, alpha, samples, **options)
    if len({task.ensemble for task in tasks}) > 1:
        raise InputError("model", "this comparison takes one model at a time")
    rows, lines, summary = perform(tasks, rng, jobs, scheduler, resume), {}, []
    if isinstance(ensemble := tasks[0].ensemble, RandomPatterns):
        names = ("dense", "overlap-gap", "capacity")
        lines = {name.replace("-", "_"): _threshold(name, ensemble.model) for name in names}
    for _, runs in _groups(rows, "algorithm", "n"):
        points = [
            place | {"samples": len(group), "solved": sum(row["solved"] for row in group)}
            for place, group in _groups(runs, "algorithm", "n", "alpha", "m")
        ]
        counts = [(point["m"] / point["n"], point["solved"], point["samples"]) for point in points]
        half, earliest, latest = crossing(*zip(*counts, strict=True))
        for point in points:
            low, high = binomial_interval(point["solved"], point["samples"])
            point |= {"success": point["solved"] / point["samples"], "success_low": low, "success_high": high}
            summary.append(point | {"threshold": half, "threshold_low": earliest, "threshold_high": latest} | lines)
    return _table(tasks, summary, rows[0]["seed"])
