"""A theory table as a family of curves: which parameter runs along the axis, which tell the curves apart, and lines
that are open where rows have no value and dashed where they are unphysical."""

import math
from collections.abc import Sequence
from dataclasses import fields
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from replica.models.perceptron import Perceptron
from replica.plot import style
from replica.theory.status import UNPHYSICAL

MODEL = tuple(field.name for field in fields(Perceptron))
DASHED: dict[str, Any] = {"linestyle": "--", "dashes": (3, 1.6)}
_MOST_NAMED = 10  # curves in a legend
_MOST_INSIDE = 10  # entries of a legend that stays inside the axes
_MOST_MARKED = 12  # rows of a curve that still get a marker each


class Curve(NamedTuple):
    label: str
    rows: pd.DataFrame


class Family(NamedTuple):
    """Curves along the column `x`, with their rows in order. They differ in the columns `varying`."""

    x: str
    varying: list[str]
    curves: list[Curve]


def numbers(rows: pd.DataFrame, column: str) -> np.ndarray:
    """A column as floats, with NaN for a word, an infinity, or a column that is not there."""
    if column not in rows:
        return np.full(len(rows), math.nan)
    values = pd.to_numeric(rows[column], errors="coerce").to_numpy(dtype=float)
    return np.where(np.isfinite(values), values, math.nan)


def setting(column: str, value: Any, digits: int = 8) -> str:
    """A value with its symbol, for a legend."""
    if pd.isna(value):
        value = math.inf if column == "beta" else "none"
    if isinstance(value, float):
        value = f"{value:.{digits}g}".replace("-", "−")
    return f"{style.symbol(column)} = {'∞' if value == 'inf' else value}"


def split(table: pd.DataFrame, columns: Sequence[str]) -> list[Curve]:
    """The rows of each setting of `columns`, ordered by those settings, with as many digits as tell them apart."""
    if not columns:
        return [Curve("", table)]
    groups = [rows for _, rows in table.groupby(list(columns), sort=False, dropna=False)]
    groups.sort(key=lambda rows: [np.nan_to_num(numbers(rows[:1], name)[0], nan=math.inf) for name in columns])
    for digits in (4, 8, 17):
        labels = [", ".join(setting(name, rows[name].iloc[0], digits) for name in columns) for rows in groups]
        if len(set(labels)) == len(labels):
            break
    return [Curve(*pair) for pair in zip(labels, groups, strict=True)]


def varying(table: pd.DataFrame, parameters: Sequence[str]) -> list[str]:
    """Those of `parameters`, and of the model's, that take several values."""
    return [name for name in (*parameters, *MODEL) if name in table and table[name].nunique(dropna=False) > 1]


def family(table: pd.DataFrame, parameters: Sequence[str]) -> Family:
    """Curves along the parameter that takes the most numeric values; the first of `parameters` wins a tie."""
    names = varying(table, parameters)
    x = max([parameters[0], *names], key=lambda name: pd.Series(numbers(table, name)).nunique())
    others = [name for name in names if name != x]
    along = numbers(table, x)
    ordered, placed = table.iloc[np.argsort(along)], ~np.isnan(np.sort(along))
    # A value such as y = ∞ has no place on the axis, so its rows are curves of their own.
    curves = split(ordered[placed], others) + split(ordered[~placed], [*others, x])
    return Family(x, others, curves)


def line(ax: Axes, rows: pd.DataFrame, x: str, quantity: str, **look: Any) -> None:
    """One curve. A segment is solid only between two physical rows, and a row with no neighbour is a marker."""
    along, values = numbers(rows, x), numbers(rows, quantity)
    faulty = (rows["status"] == UNPHYSICAL).to_numpy()
    if len(rows) == 1 and np.isnan(along[0]) and not np.isnan(values[0]):
        ax.axhline(values[0], **look | (DASHED if faulty[0] else {}))
        return
    known = ~np.isnan(values)
    ax.plot(along, np.where(faulty, math.nan, values), **look)
    look.pop("label", None)
    if (faulty & known).any():
        shown = faulty | _beside(faulty)
        cuts = np.flatnonzero(~faulty[:-1] & ~faulty[1:]) + 1
        broken = [np.insert(part, cuts, math.nan) for part in (along, np.where(shown, values, math.nan))]
        ax.plot(*broken, **look | DASHED)
    lone = ~_beside(known) | (len(rows) <= _MOST_MARKED)
    for chosen, face in ((known & lone & ~faulty, look["color"]), (known & lone & faulty, "white")):
        if chosen.any():
            ax.plot(along[chosen], values[chosen], "o", markersize=3.5, color=look["color"], markerfacecolor=face)


def _beside(marked: np.ndarray) -> np.ndarray:
    """Whether each row has a marked neighbour."""
    padded = np.pad(marked, 1)
    return padded[:-2] | padded[2:]


def draw(ax: Axes, drawn: Family, quantity: str, colours: Sequence[Any] | None = None) -> None:
    """All the curves, on labelled axes. Of many, the legend will name an even sample."""
    count = len(drawn.curves)
    named = set(np.linspace(0, count - 1, min(count, _MOST_NAMED)).round())
    for index, (curve, colour) in enumerate(zip(drawn.curves, colours or style.colours(count), strict=True)):
        line(ax, curve.rows, drawn.x, quantity, color=colour, label=curve.label if index in named else "")
    table = pd.concat([curve.rows for curve in drawn.curves])
    along, values = numbers(table, drawn.x), numbers(table, quantity)
    ax.set(xlabel=style.caption(drawn.x), ylabel=style.caption(quantity))
    if np.isnan(values).all():
        say_empty(ax)
        return
    if spans_decades(along[~np.isnan(values)]):
        ax.set_xscale("log", nonpositive="mask")
    if np.nanmin(values) < 0 < np.nanmax(values):
        ax.axhline(0, color="0.75", linewidth=0.8, zorder=0)


def spans_decades(values: np.ndarray) -> bool:
    """Whether a linear axis would crowd many of the values against zero."""
    positive = np.unique(values[values > 0])
    if len(positive) < 3 or (values < 0).any():
        return False
    return bool(positive[-1] >= 30 * positive[0] and positive[-1] > 5 * np.median(positive))


def say_empty(ax: Axes) -> None:
    ax.set(xticks=[], yticks=[])
    ax.text(0.5, 0.5, "no row has a value", transform=ax.transAxes, ha="center", va="center", color="0.4")


def legend(ax: Axes, table: pd.DataFrame, **keywords: Any) -> None:
    """Name everything that has a label, and the dashes if there are any."""
    handles, _ = ax.get_legend_handles_labels()
    if (table["status"] == UNPHYSICAL).any():
        handles.append(Line2D([], [], color="0.3", label="unphysical", **DASHED))
    if len(handles) > _MOST_INSIDE:
        keywords |= {"loc": "upper left", "bbox_to_anchor": (1, 1)}
    if handles:
        ax.legend(handles=handles, **style.LEGEND | keywords)
