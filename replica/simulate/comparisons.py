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
from replica.simulate import bins as binning
from replica.simulate.experiments import Numbers, Resume, Task, perform, plan, settings
from replica.simulate.limits import factor_count, listed
from replica.simulate.observables import LocalEnergy, Stabilities
from replica.simulate.perceptron.patterns import checked_model
from replica.simulate.perceptron.prior import mean_square
from replica.simulate.problem import Ensemble, Row, Seed
from replica.simulate.profiles import bp_profile, check_countable, unit
from replica.simulate.solving import Result
from replica.simulate.statistics import binomial_interval, crossing, mean_and_error
from replica.stopping import Abandoned, hearing_signals
from replica.theory import api
from replica.theory.status import FAILED, OK

Algorithms = str | Sequence[str] | None
EXACT_BY_DEFAULT = 2**25  # configurations


def _groups(rows: list[Row], *columns: str) -> Iterator[tuple[Row, list[Row]]]:
    groups: dict[tuple[Any, ...], list[Row]] = {}
    for row in rows:
        groups.setdefault(tuple(row[column] for column in columns), []).append(row)
    return ((dict(zip(columns, key, strict=True)), group) for key, group in groups.items())


def _table(tasks: list[Task], summary: list[Row], seed: int) -> pd.DataFrame:
    return pd.DataFrame([settings(tasks[0].ensemble) | row | {"seed": seed} for row in summary])


def _counted(model: Perceptron) -> Perceptron:
    """The model whose solutions the simulator seeks and counts. A loss only guides the annealing towards them.

    The theory's hidden units are infinitely many, in a tree.
    """
    return replace(model, loss=None, sharpness=None, hidden=None, architecture=None)


def _single_unit(given: Perceptron | None) -> Perceptron:
    if (model := checked_model(given)).hidden:
        raise InputError("hidden", "committee machines are compared in entropy, local entropy and threshold only")
    return model


def _default_sizes(model: Perceptron, bits: float) -> list[int]:
    """One N to enumerate, and one for BP where it counts. Each unit has an odd number of inputs, and at least three."""
    if not model.hidden:
        return [int(21 / bits) | 1, 4001]
    small, large = (21 // model.hidden - 1) | 1, max(4001 // model.hidden | 1, 201)
    sizes = [max(small, 3)] if model.architecture == "full" else [small, large]
    return [model.hidden * size for size in sizes if size >= 3]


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

    n: by default one N small enough to enumerate, and 4001; for a tree, about that or 201 inputs a unit.
    algorithm: "exact" or "bp". By default exact up to 2^25 configurations, and bp beyond.

    The means are over the `counted` instances: those that have a solution, or on which BP converged.
    """
    model = checked_model(model)
    bits = math.log2(len(model.alphabet)) + (0.5 if model.input_level and model.mean_weight is None else 0)
    tasks = []
    for size in listed("n", _default_sizes(model, bits) if n is None else n):
        small = number("n", size) * bits <= math.log2(EXACT_BY_DEFAULT)
        tasks += plan(model, ("exact" if small else "bp") if algorithm is None else algorithm, size, alpha, samples)
    if any(task.algorithm not in ("exact", "bp") for task in tasks):
        raise InputError("algorithm", "only exact and bp count solutions")
    if any(task.algorithm == "bp" for task in tasks):
        check_countable(model)
    loads = _loads(tasks)
    if model.architecture == "full":
        theory: dict[float, Any] = {load: {"status": "unsupported"} for load in loads}
    else:
        theory = dict(zip(loads, api.entropy(_counted(model), alpha=loads).to_dict("records"), strict=True))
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
    converged at that distance. `options` are those of `solve`.
    """
    check_countable(model := checked_model(model))
    tasks = plan(model, algorithm, n, alpha, samples, **options)
    distances = listed("distance", _distances(model, distance, min(task.n for task in tasks)))
    rows = perform([replace(task, measure=Profile(tuple(distances))) for task in tasks], rng, jobs, scheduler, resume)

    def curve(ensemble: Callable[..., pd.DataFrame], load: float) -> dict[float, Any]:
        try:
            points = ensemble(_counted(model), alpha=load, distance=distances).to_dict("records")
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


def _predictions(
    question: Callable[..., pd.DataFrame], column: str, radius: float | None, **where: Any
) -> pd.DataFrame:
    """The theory's `column` for typical solutions, and with a `radius` for a dense region and for its centre."""
    typical = question(**where).reindex(columns=[column, "status"]).set_axis(["theory", "theory_status"], axis=1)
    if radius is None:
        return typical
    dense = question(**where, radius=number("radius", radius)).reindex(columns=[column, f"centre_{column}", "status"])
    return typical.assign(radius=radius).join(dense.set_axis(["dense", "centre", "dense_status"], axis=1))


def _worst(statuses: pd.Series) -> str:
    return max(statuses, key=lambda status: (status == FAILED, status != OK))


def _beside(rows: list[Row], measured: str, column: str, theory: dict[float, pd.DataFrame]) -> list[Row]:
    """The mean of `measured`, as `column`, at each point. The tables of `theory` have the points for their index."""
    along, summary = list(map(str, next(iter(theory.values())).index.names)), []
    predicted: dict[float, Any] = {load: table.reset_index().to_dict("records") for load, table in theory.items()}
    for place, runs in _groups(rows, "algorithm", "n", "alpha", "m"):
        for (point, group), line in zip(_groups(runs, *along), predicted[place["m"] / place["n"]], strict=True):
            counted, mean, error = mean_and_error([row[measured] for row in group])
            found = {"samples": len(group), "counted": counted, column: mean, f"{column}_error": error}
            summary.append(place | point | found | line)
    return summary


@hearing_signals(Abandoned)
def compare_stabilities(
    model: Perceptron | None = None,
    *,
    alpha: Numbers,
    n: Numbers = 1001,
    algorithm: Algorithms = None,
    bins: Numbers | None = None,
    radius: float | None = None,
    samples: int = 10,
    rng: Seed = None,
    jobs: int = 1,
    scheduler: str | None = None,
    resume: Resume = None,
    **options: Any,
) -> pd.DataFrame:
    """The histogram of the stabilities in the solutions that each algorithm finds; for "bp", in a typical solution.

    bins: their edges. By default they cover all but the tails.
    radius: also give the theory for the solutions at this distance from the centre of a dense region, `dense`, and
        for that `centre`.

    `theory` is the density for typical solutions, averaged over the bin. The mean is over the `counted` instances:
    those that were solved, or on which BP converged. `options` are those of `solve`.
    """
    model = _single_unit(model)
    tasks, edges = plan(model, algorithm, n, alpha, samples, **options), binning.edges(model, bins)
    rule = binning.averaging_rule(model, edges)

    def averages(load: float) -> pd.DataFrame:
        table = _predictions(
            api.stabilities, "density", radius, model=_counted(model), alpha=load, stability=rule.nodes
        )
        how: dict[Any, Any] = {name: _worst if str(name).endswith("status") else "first" for name in table}
        for name in {"theory", "dense", "centre"}.intersection(table):
            table[name], how[name] = table[name].astype(float) * rule.weights, lambda terms: terms.sum(skipna=False)
        index = pd.MultiIndex.from_arrays([edges[:-1], edges[1:]], names=["bin_low", "bin_high"])
        return table.groupby(rule.owners).agg(how).set_axis(index)

    theory = {load: averages(load) for load in _loads(tasks)}
    rows = perform([replace(task, measure=Stabilities(edges)) for task in tasks], rng, jobs, scheduler, resume)
    return _table(tasks, _beside(rows, "density", "density", theory), rows[0]["seed"])


@hearing_signals(Abandoned)
def compare_local_energy(
    model: Perceptron | None = None,
    *,
    alpha: Numbers,
    n: Numbers = 1001,
    algorithm: Algorithms = None,
    distance: Numbers | None = None,
    radius: float | None = None,
    samples: int = 10,
    rng: Seed = None,
    jobs: int = 1,
    scheduler: str | None = None,
    resume: Resume = None,
    **options: Any,
) -> pd.DataFrame:
    """The share of `errors` once random sign flips have moved each algorithm's solution by a `distance`.

    For "bp" it is that of a typical solution. The other keywords and columns are those of `compare_stabilities`.
    """
    model = _single_unit(model)
    tasks, farthest = plan(model, algorithm, n, alpha, samples, **options), max(np.square(model.alphabet))
    if distance is None:
        distance = [float(f"{mean_square(model) * root**2:.3g}") for root in np.linspace(0.05, 0.5, 10)]
    distances = listed("distance", [number("distance", value, 0, farthest) for value in listed("distance", distance)])
    where, index = {"model": _counted(model), "distance": distances}, pd.Index(distances, name="distance")
    theory = {
        load: _predictions(api.local_energy, "errors", radius, alpha=load, **where).set_axis(index)
        for load in _loads(tasks)
    }
    measure = LocalEnergy(tuple(distances))
    rows = perform([replace(task, measure=measure) for task in tasks], rng, jobs, scheduler, resume)
    return _table(tasks, _beside(rows, "local_energy", "errors", theory), rows[0]["seed"])


def _threshold(name: str, model: Perceptron) -> float:
    """NaN where the theory has no such threshold for `model`."""
    try:
        return float(api.threshold(name, _counted(model)).iloc[0].get("alpha", math.nan))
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
    one half. A perceptron or a tree also gets the theory's `dense`, `overlap_gap` and `capacity`. `options` are those
    of `solve`.
    """
    tasks = plan(model, algorithm, n, alpha, samples, **options)
    if len({task.ensemble for task in tasks}) > 1:
        raise InputError("model", "this comparison takes one model at a time")
    rows, lines, summary = perform(tasks, rng, jobs, scheduler, resume), {}, []
    if hasattr(ensemble := tasks[0].ensemble, "model") and ensemble.model.architecture != "full":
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
