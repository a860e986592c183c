"""The theory's tables as figures. Each function draws its namesake's table on `ax`, or on new axes, and returns them.

The parameter with the most values runs along the axis, and the legend names the others that vary. A stretch with no
values is left open, and an unphysical one is dashed. `model` is the `Perceptron` that the table came from; all the
functions take it, and those that draw more than the table holds say so.
"""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from replica.models.perceptron import Perceptron
from replica.plot import curves, profiles, style
from replica.plot.curves import numbers
from replica.plot.phases import plot_phase_diagram

__all__ = [
    "plot_coupled",
    "plot_entropy",
    "plot_franz_parisi",
    "plot_local_energy",
    "plot_local_entropy",
    "plot_overlaps",
    "plot_phase_diagram",
    "plot_stabilities",
    "plot_stochastic",
    "plot_threshold",
    "plot_weight_law",
]
_REFERENCE = ("reference_margin", "reference_beta")


def _plain(table: pd.DataFrame, ax: Axes | None, quantity: str, *parameters: str) -> Axes:
    ax = style.axes(ax)
    curves.draw(ax, curves.family(table, parameters), quantity)
    curves.legend(ax, table)
    return ax


def _with_thin(ax: Axes, drawn: curves.Family, second: str, labels: tuple[str, str]) -> None:
    """Add another column of each curve as a thin line."""
    for (_, rows), colour in zip(drawn.curves, style.colours(len(drawn.curves)), strict=True):
        curves.line(ax, rows, drawn.x, second, color=colour, linewidth=0.7)
    ax.plot([], [], color="0.3", label=labels[0])
    ax.plot([], [], color="0.3", linewidth=0.7, label=labels[1])


def plot_entropy(table: pd.DataFrame, ax: Axes | None = None, *, model: Perceptron | None = None) -> Axes:
    """The entropy; and as thin lines, the generalization error if there is a teacher, or else the energy if any.

    Ground states of real weights have only their energy.
    """
    if "chi" in table:
        return _plain(table, ax, "energy", "alpha", "beta")
    ax, drawn = style.axes(ax), curves.family(table, ("alpha", "beta"))
    curves.draw(ax, drawn, "entropy")
    if second := next((name for name in ("generalization_error", "energy") if name in table), None):
        _with_thin(ax, drawn, second, ("entropy", style.symbol(second)))
        ax.set_ylabel(f"{style.caption('entropy')}, {style.symbol(second)}")
    curves.legend(ax, table)
    return ax


def plot_local_entropy(table: pd.DataFrame, ax: Axes | None = None, *, model: Perceptron | None = None) -> Axes:
    """The local entropy and its bound. If the curves straddle the dense threshold of `model`, that is computed too."""
    ax, parameters = style.axes(ax), ("distance", "alpha", "y", *_REFERENCE, "beta")
    table = profiles.as_asked(table, parameters)
    drawn = curves.family(table, parameters)
    profiles.draw(ax, table, drawn, profiles.dense_threshold(table, drawn, model))
    return ax


def _around(table: pd.DataFrame, ax: Axes | None, *parameters: str) -> Axes:
    ax, table = style.axes(ax), profiles.as_asked(table, parameters)
    profiles.draw(ax, table, curves.family(table, parameters))
    return ax


def plot_franz_parisi(table: pd.DataFrame, ax: Axes | None = None, *, model: Perceptron | None = None) -> Axes:
    """The entropy around a typical solution, and its bound."""
    return _around(table, ax, "distance", "alpha", *_REFERENCE, "beta")


def plot_coupled(table: pd.DataFrame, ax: Axes | None = None, *, model: Perceptron | None = None) -> Axes:
    """The free entropy, whose zeros bound an overlap gap; or if some y is infinite, the local entropy."""
    quantity = "local_entropy" if np.isnan(numbers(table, "y")).any() else "free_entropy"
    ax = _plain(table, ax, quantity, "distance", "alpha", "y", "beta")
    if ax.get_xlabel() == style.caption("distance"):
        ax.set_xlabel("distance d between the replicas")
    return ax


def plot_stochastic(table: pd.DataFrame, ax: Axes | None = None, *, model: Perceptron | None = None) -> Axes:
    """The error of the clipped weights, or if the table has distances, the entropy around them."""
    if "distance" in table:
        return _around(table, ax, "distance", "alpha", "norm", "beta")
    ax = _plain(table, ax, "clipped_error", "alpha", "norm", "beta")
    if curves.spans_decades(errors := numbers(table, "clipped_error")):
        ax.set_yscale("log", nonpositive="mask")
        ax.set_ylim(bottom=max(ax.get_ylim()[0], 1e-7 * np.nanmax(errors)))
    return ax


def _observable(table: pd.DataFrame, ax: Axes | None, along: str, quantity: str) -> Axes:
    ax, drawn = style.axes(ax), curves.family(table, (along, "alpha", "radius", "y", *_REFERENCE, "beta"))
    curves.draw(ax, drawn, quantity)
    if f"centre_{quantity}" in table:
        _with_thin(ax, drawn, f"centre_{quantity}", ("solutions", "their centre"))
    if "peak" in table:
        ax.set_title("and a peak at the margin: " + ", ".join(f"{x:.3g}" for x in table["peak"].dropna().unique()))
    ax.set_ylim(bottom=0)
    curves.legend(ax, table)
    return ax


def plot_stabilities(table: pd.DataFrame, ax: Axes | None = None, *, model: Perceptron | None = None) -> Axes:
    """The density of the stabilities; and as thin lines, that of any centre."""
    return _observable(table, ax, "stability", "density")


def plot_local_energy(table: pd.DataFrame, ax: Axes | None = None, *, model: Perceptron | None = None) -> Axes:
    """The errors against the distance; and as thin lines, those of any centre."""
    return _observable(table, ax, "distance", "errors")


def plot_weight_law(table: pd.DataFrame, ax: Axes | None = None, *, model: Perceptron | None = None) -> Axes:
    """The law of a weight; and as thin lines, that of any centre."""
    return _observable(table, ax, "weight", "probability" if "probability" in table else "density")


def plot_overlaps(table: pd.DataFrame, ax: Axes | None = None, *, model: Perceptron | None = None) -> Axes:
    """Parisi's q(x)."""
    return _plain(table, ax, "q", "x", "alpha", "radius", "y", "beta")


def plot_threshold(table: pd.DataFrame, ax: Axes | None = None, *, model: Perceptron | None = None) -> Axes:
    """The threshold against a parameter, or if no number varies, one named point for each row."""
    names = ", ".join(table["threshold"].unique())
    parameters: tuple[str, ...] = ("groups", "beta", "threshold", "reference")
    if len(curves.split(table, curves.varying(table, parameters))) < len(table):  # otherwise y is a result
        parameters = ("y", *parameters)
    varying = curves.varying(table, parameters)
    if any(pd.Series(numbers(table, name)).nunique() > 1 for name in varying if name != "teacher"):
        ax = _plain(table, ax, "alpha", *parameters)
        ax.set_ylabel(f"{names} threshold α")
        return ax
    ax, points = style.axes(ax), curves.split(table, varying)
    for place, (_, rows) in enumerate(points):
        curves.line(ax, rows.assign(place=place), "place", "alpha", color=style.colour(0))
        if not np.isnan(load := numbers(rows, "alpha")[0]):
            ax.annotate(f"{load:.5g}", (place, load), (6, 0), textcoords="offset points", va="center")
    if table["alpha"].isna().all():
        curves.say_empty(ax)
    ax.set_xticks(range(len(points)), [label.replace(", ", "\n") or names for label, _ in points], fontsize="small")
    ax.set(xlim=(-0.5, len(points) - 0.5), xlabel="threshold", ylabel=style.caption("alpha"))
    curves.legend(ax, table)
    return ax
