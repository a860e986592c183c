"""Entropy against distance. Curves part a hundred times below their top, so the axes are logarithmic."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator, SymmetricalLogLocator
from matplotlib.transforms import Bbox

from replica.errors import InputError
from replica.models.perceptron import Perceptron
from replica.plot import curves, style
from replica.plot.curves import Family, numbers
from replica.theory import api
from replica.theory.status import NO_SOLUTION

_INSET = (0.68, 0.11, 0.29, 0.27)


def as_asked(table: pd.DataFrame, parameters: Sequence[str]) -> pd.DataFrame:
    """Put "auto" and "max" back where a row holds the value that they stood for, which no other row shares."""
    for name, word in (("y", "auto"), ("reference_margin", "max")):
        others = [other for other in curves.varying(table, parameters) if other != name]
        if name in parameters and name in table and others:
            solved = (table[name] == word) | (~table[name].duplicated(keep=False) & ~np.isnan(numbers(table, name)))
            if solved.any():
                alone = not table.duplicated(others).any()
                table = table.assign(**{name: table[name].astype(object).mask(solved | alone, word)})
    return table


def dense_threshold(table: pd.DataFrame, drawn: Family, model: Perceptron | None) -> float | None:
    """The α at which these curves break up, if they are those of the densest regions and lie on both sides of it."""
    external = numbers(table, "external_entropy")
    densest = np.nanmax(abs(external), initial=0) < 1e-6 and "beta" not in table and "reference_margin" not in table
    if (drawn.x, drawn.varying) != ("distance", ["alpha"]) or not densest:
        return None
    if model is None and any(name in table for name in curves.MODEL):
        return None
    try:
        found = api.threshold("dense", model, reference="solution" if "reference_q" in table else "free").alpha.iloc[0]
    except InputError:
        return None
    return found if table["alpha"].min() < found < table["alpha"].max() else None


def draw(ax: Axes, table: pd.DataFrame, drawn: Family, threshold: float | None = None) -> None:
    """The local entropy, with its bound. Curves are blue below the `threshold` and red above it."""
    colours, title = style.colours(len(drawn.curves)), None
    if threshold is not None:
        below = sum(curve.rows["alpha"].iloc[0] < threshold for curve in drawn.curves)
        colours = style.shades("Blues", 0.45, 1, below) + style.shades("YlOrRd", 0.45, 0.95, len(colours) - below)
        title = f"dense regions break up\nat α = {threshold:.3f}"
    curves.draw(ax, drawn, "local_entropy", colours)
    values = numbers(table, "local_entropy")
    logarithmic = False
    if drawn.x == "distance" and not np.isnan(values).all():
        ax.set_xlabel("distance d from the reference")
        if logarithmic := ax.get_xscale() == "log":
            _stretch(ax, values[numbers(table, "distance") > 0])
    _bound(ax, table, drawn.x)
    _mark_gaps(ax, drawn, colours)
    if logarithmic and ax.get_yscale() != "linear" and _vacant(ax, table):
        _linear_inset(ax, table, drawn, colours)
    # On logarithmic axes the corner above the bound is free. Elsewhere the legend may have to cover the line at zero.
    place = {"loc": "upper left"} if logarithmic else style.COVERING
    curves.legend(ax, table, title=title, **place)


def _stretch(ax: Axes, values: np.ndarray) -> None:
    """A logarithmic axis, which passes smoothly through zero if some values dip below it."""
    values = values[~np.isnan(values)]
    if not len(values) or values.max() < -values.min() or values.max() < 10 * abs(values).min():
        return
    if values.min() > 0:
        ax.set_yscale("log")
    elif values.max() > 0:
        width = 10.0 ** math.floor(math.log10(values.max() / 100))
        ax.set_yscale("asinh", linear_width=width)
        ax.yaxis.set_major_locator(SymmetricalLogLocator(linthresh=width, base=10))
        ax.yaxis.set_minor_locator(NullLocator())
    ax.autoscale_view()


def _bound(ax: Axes, table: pd.DataFrame, x: str, label: str = "all configurations") -> None:
    """The combinatorial bound. The axes grow only to show where it starts, since it soon dwarfs the curves."""
    bounds = numbers(table, "bound")[~np.isnan(numbers(table, "local_entropy"))]
    if np.isnan(bounds).all():
        return
    ax.update_datalim([(1, np.nanmin(bounds))], updatex=False)
    ax.autoscale_view()
    ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim())
    for _, rows in curves.split(table, [name for name in curves.varying(table, ["distance"]) if name != x]):
        along, first = np.unique(numbers(rows, x), return_index=True)
        marker = "_" if len(along) == 1 else ""
        ax.plot(along, numbers(rows, "bound")[first], "k:", marker=marker, linewidth=1.2, zorder=3, label=label)
        label = ""


def _mark_gaps(ax: Axes, drawn: Family, colours: Sequence[Any]) -> None:
    """Ring both ends of each stretch that has no solution."""
    label = "ends of a gap"
    for (_, rows), colour in zip(drawn.curves, colours, strict=True):
        along, values = numbers(rows, drawn.x), numbers(rows, "local_entropy")
        known, absent = np.flatnonzero(~np.isnan(values)), (rows["status"] == NO_SOLUTION).to_numpy()
        for ends in np.column_stack([known[:-1], known[1:]])[np.diff(known) > 1]:
            if absent[ends[0] : ends[1]].any():
                ax.plot(along[ends], values[ends], "o", color=colour, mfc="white", ms=5, zorder=4)
                ax.plot([], [], "o", color="0.3", mfc="white", ms=5, label=label)
                label = ""


def _vacant(ax: Axes, table: pd.DataFrame) -> bool:
    """Whether no curve comes near the place of the inset."""
    points = np.column_stack([numbers(table, "distance"), numbers(table, "local_entropy")])
    placed = (ax.transScale + ax.transLimits).transform(points[(points[:, 0] > 0) & ~np.isnan(points[:, 1])])
    left, bottom, width, height = _INSET
    return not Bbox.from_bounds(left - 0.06, bottom - 0.1, width + 0.1, height + 0.12).count_contains(placed)


def _linear_inset(ax: Axes, table: pd.DataFrame, drawn: Family, colours: Sequence[Any]) -> None:
    inset = style.inset(ax, _INSET, "on linear axes")
    for (_, rows), colour in zip(drawn.curves, colours, strict=True):
        curves.line(inset, rows, "distance", "local_entropy", color=colour, linewidth=1)
    _bound(inset, table, "distance")
