"""Writing the gallery: each figure as a PNG, with its table beside it as CSV."""

from collections.abc import Iterator, Sequence
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from replica import writing
from replica.errors import InputError
from replica.gallery import measured, theory
from replica.plot import style
from replica.theory.status import FAILED

NAMES = (*theory.FIGURES, *measured.FIGURES)


class Drawn(NamedTuple):
    """A finished figure, where its table came from, and how many of its rows failed."""

    path: Path
    source: str
    failures: int = 0


def rebuild(
    out: Path, names: Sequence[str] = NAMES, *, recompute: bool = False, data: Path | None = None, jobs: int = 1
) -> Iterator[Drawn]:
    """Draw the figures into the folder `out`, one for each step of the iterator.

    The theory is always computed. A simulation runs only with `recompute`, and one that learns from a data set only if
    it is in the folder `data`. Otherwise its table is the one in `out`, or failing that, the one in the package.
    """
    if unknown := [name for name in names if name not in NAMES]:
        raise InputError(None, f"there is no figure {unknown[0]!r}; they are {', '.join(NAMES)}")
    simulated = [figure for name, figure in measured.FIGURES.items() if recompute and name in names]
    if data and not any(figure.needs_data for figure in simulated):
        raise InputError("data", "it is read only to recompute the learning curve")
    if jobs != 1 and not simulated:
        raise InputError("jobs", "they are used only to recompute a simulation")
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError("out", f"cannot write {out}: {error.strerror}") from None
    for name in names:
        path = out / f"{name}.png"
        with writing.locked(path, "out"), writing.locked(path.with_suffix(".csv"), "out"):
            if name in theory.FIGURES:
                drawn = _computed(theory.FIGURES[name], path)
            else:
                drawn = _measured(measured.FIGURES[name], path, recompute, data, jobs)
        yield drawn


def _write(table: pd.DataFrame, path: Path) -> None:
    writing.write(path, table.to_csv(index=False, float_format="%.10g", lineterminator="\n").encode(), "out")


def _computed(figure: theory.Computed, path: Path) -> Drawn:
    writing.check_replaceable(path.with_suffix(".csv"), "out")
    table = figure.compute()
    _write(table, path.with_suffix(".csv"))
    style.save(figure.draw(table), path, "out")
    return Drawn(path, "computed", int((table["status"] == FAILED).sum()))


def _measured(figure: measured.Measured, path: Path, recompute: bool, data: Path | None, jobs: int) -> Drawn:
    saved, source = path.with_suffix(".csv"), "from saved data"
    if recompute and figure.needs_data and not data:
        source += ", as recomputing it needs the data set"
    elif recompute:
        writing.check_writable(saved, "out")
        _write(figure.measure(data, jobs), saved)
        source = "simulated"
    if not saved.exists():
        writing.write(saved, files("replica.gallery").joinpath("data", saved.name).read_bytes(), "out")
    try:
        ax = figure.draw(pd.read_csv(saved))
    except OSError, LookupError, TypeError, ValueError:
        raise InputError("out", f"{saved} is not this figure's table; without it, the package's own is used") from None
    style.save(ax, path, "out")
    return Drawn(path, source)
