"""From a question to its table: the grid of parameters, the curves that cover it, and running them."""

import json
import math
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, TypedDict

import numpy as np
lazy import pandas as pd
lazy from joblib import effective_n_jobs
lazy from tqdm import tqdm

from replica.errors import InputError, flag, number
from replica.models.perceptron import Perceptron, cell
from replica.numerics.solve.solver import Method
from replica.stopping import STOPS, hearing_signals
from replica.theory.observables.columns import conjugates, with_training_errors
from replica.theory.status import PROOF, Row
lazy from replica.processes import spread
lazy from replica.theory.verify import confirmed_digits

MAX_ROWS = 100_000
FULL_TOLERANCE = 1e-5  # the default with full breaking
_LAST = ("bound", "error", "verified_digits", "status", "reason", "note")

Models = Perceptron | Sequence[Perceptron] | None


class Options(TypedDict, total=False):
    """The keywords that every function of the theory takes."""

    tolerance: float  # on the absolute error of the main quantity; 1e-8, or FULL_TOLERANCE
    solver: str  # "broyden", or "damped" for plain iteration
    damping: float  # the share of the old value that plain iteration keeps; 0.5
    effort: float  # multiplies the budget of the search for each point; 1
    verify: bool  # check each row again, from the plain form of its equations
    conjugates: bool  # add the hatted order parameters to each row
    jobs: int  # processes to spread the grid over; -1 for all cores
    progress: bool  # show a bar on a terminal


class Curve(NamedTuple):
    """The rows that one continuation serves: `run` turns values of the parameter `along` into rows, in order."""

    parameters: Row
    run: Callable[[Sequence[Any]], Iterable[Row]]
    along: str | None = None
    values: Sequence[Any] = (None,)


def axis(name: str, given: Any, low: float, high: float, words: Sequence[Any] = ()) -> list[Any]:
    """One value or several, as a list of floats in a range and of `words`."""
    values = given if isinstance(given, list | tuple) else np.ravel(given).tolist()
    if not 0 < len(values) <= MAX_ROWS:
        raise InputError(name, f"a grid has 1 to {MAX_ROWS:,} points, not {len(values):,}")
    values = [math.inf if isinstance(value, str) and value == "inf" else value for value in values]
    return [value if np.isscalar(value) and value in words else number(name, value, low, high) for value in values]


def grid(model: Models, size: int, **axes: Sequence[Any]) -> Iterator[tuple[Perceptron, Row, Row]]:
    """For each model and point of the axes: the model, the point, and the columns that name both.

    Each will have `size` rows.
    """
    models = [model or Perceptron()] if model is None or isinstance(model, Perceptron) else model
    if not isinstance(models, Sequence) or not models or not all(isinstance(each, Perceptron) for each in models):
        raise InputError("model", "must be a Perceptron, or a list of them")
    if (total := size * len(models) * math.prod(map(len, axes.values()))) > MAX_ROWS:
        raise InputError(None, f"the grid has {total:,} points, and the limit is {MAX_ROWS:,}")
    named = {name for each in models for name in each.changes()}
    for each, values in product(models, product(*axes.values())):
        point = dict(zip(axes, values, strict=True))
        columns = {name: value for name, value in each.columns().items() if name in named}
        yield each, point, columns | {name: cell(value) for name, value in point.items() if value is not None}


def method_of(options: Options, rsb: object = 0) -> Method:
    if unknown := set(options) - set(Options.__annotations__):
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    for name in ("verify", "conjugates", "progress"):
        flag(name, options.get(name, False))
    options = {"tolerance": FULL_TOLERANCE, **options} if isinstance(rsb, str) else options
    return Method(**{f.name: options[f.name] for f in fields(Method) if f.name in options})  # type: ignore[literal-required]


def _rows(curve: Curve, options: Options) -> Iterator[Row]:
    for value, found in zip(curve.values, curve.run(curve.values), strict=True):
        proof = found.pop(PROOF, None)
        row = curve.parameters | ({curve.along: value} if curve.along else {}) | found
        if proof and ("energy" in row or "reference_beta" in row):
            row = with_training_errors(row, proof)
        if proof and options.get("conjugates"):
            row |= conjugates(proof)
        if proof and options.get("verify"):
            row["verified_digits"] = confirmed_digits(proof, row)
        yield row


def _spool(part: tuple[int, Curve], options: Options, folder: str) -> int:
    """In a worker: put each row into a file as it finishes, where it outlives the worker. Returns their number."""
    place, curve = part
    with Path(folder, str(os.getpid())).open("a") as file:
        for row in _rows(curve, options):
            print(json.dumps((place, row)), file=file, flush=True)
    return len(curve.values)


def _unspool(folder: str) -> list[Row]:
    """The rows that the workers have finished, in the order of the grid."""
    lines = (line for path in Path(folder).iterdir() for line in path.read_text().split("\n")[:-1])  # the whole ones
    found = map(json.loads, lines)
    return [row for _, row in sorted(found, key=lambda entry: entry[0])]


@dataclass
class Plan:
    """A question that has been checked, and not yet answered. Its table will have at least the `expected` columns."""

    curves: list[Curve]
    expected: tuple[str, ...]
    options: Options

    def __post_init__(self) -> None:
        self.jobs = self.options.get("jobs", 1)
        if not isinstance(self.jobs, int) or not (0 < self.jobs <= 1024 or self.jobs == -1):
            raise InputError("jobs", f"must be from 1 to 1024, or -1 for all cores, not {self.jobs}")

    def _fill(self, rows: list[Row], advance: Callable[[int], Any]) -> None:
        """Add to `rows` all that finish, however the work ends, and tell `advance` how many."""
        if self.jobs == 1:
            for curve in self.curves:
                for row in _rows(curve, self.options):
                    rows.append(row)
                    advance(1)
            return
        jobs, parts = effective_n_jobs(self.jobs), []
        for curve in self.curves:
            size = min(math.ceil(len(curve.values) / math.ceil(jobs / len(self.curves))), 2000)
            parts += [curve._replace(values=curve.values[i : i + size]) for i in range(0, len(curve.values), size)]
        with TemporaryDirectory(prefix="replica-", ignore_cleanup_errors=True) as folder:
            try:
                spool = partial(_spool, options=self.options, folder=folder)
                spread(spool, enumerate(parts), advance, min(jobs, len(parts)))
            finally:
                rows += _unspool(folder)

    @hearing_signals()
    def run(self) -> tuple[list[Row], list[str], BaseException | None]:
        """The rows that were finished, their columns, and what stopped the run early, if anything did."""
        rows: list[Row] = []
        total, stop = sum(len(curve.values) for curve in self.curves), None
        try:
            if self.options.get("progress") and total > 1:
                with tqdm(total=total, unit="row", delay=1.0, leave=False, disable=None) as bar:
                    self._fill(rows, bar.update)
            else:
                self._fill(rows, lambda _: None)
        except STOPS as error:
            stop = error
        first = self.curves[0]
        names = [*first.parameters, *filter(None, [first.along]), *self.expected]
        for layout in sorted(dict.fromkeys(map(tuple, rows)), key=len, reverse=True):
            names += layout
        last = [name for name in _LAST if name in (*names, "error", "status", "reason", "note")]
        return rows, [name for name in dict.fromkeys(names) if name not in _LAST] + last, stop

    def frame(self) -> pd.DataFrame:
        """After Ctrl-C, the finished rows with a warning. Any other stop is raised: SIGTERM must end the program."""
        rows, columns, stop = self.run()
        if type(stop) is KeyboardInterrupt:
            warnings.warn(f"interrupted: the table holds only the {len(rows)} finished rows", stacklevel=3)
        elif stop:
            raise stop
        return frame(rows, columns)


def frame(rows: list[Row], columns: list[str]) -> pd.DataFrame:
    return pd.DataFrame({name: [found.get(name, math.nan) for found in rows] for name in columns})
