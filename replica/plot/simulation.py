"""The simulator's tables as figures: points with error bars are measured, and black lines are the theory."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from replica.plot.curves import setting, varying
from replica.plot.style import COVERING, LEGEND, axes, caption, colour

MARKERS = "osD^vP<>X"
POINTS: dict[str, Any] = {"markersize": 4.5, "capsize": 2, "elinewidth": 0.8, "linewidth": 1}


def _describe(row: pd.Series, columns: list[str]) -> str:
    return ", ".join(row[name] if name == "algorithm" else setting(name, row[name]) for name in columns)


def _series(table: pd.DataFrame, *columns: str) -> Iterator[tuple[str, dict[str, Any], pd.DataFrame]]:
    """For each curve: its label, its style, and its rows. The colour follows the first of `columns` that varies."""
    differing = varying(table, (*columns, "k"))
    named = list(dict.fromkeys(["algorithm", *differing]))
    hues = pd.factorize(table[(differing or named)[0]], use_na_sentinel=False)[0]
    used: dict[int, int] = {}
    for _, rows in table.assign(hue=hues).groupby(named, sort=False, dropna=False):
        hue = rows["hue"].iloc[0]
        used[hue] = used.get(hue, -1) + 1
        marker = MARKERS[(hue + used[hue] // 2) % len(MARKERS)]
        style = {"color": colour(hue), "marker": marker, "mfc": None if used[hue] % 2 else "none"}
        yield _describe(rows.iloc[0], named), POINTS | style, rows


def _legend(ax: Axes, table: pd.DataFrame, *columns: str, place: Any = "best") -> Axes:
    """Those of `columns` that all curves share make the title, and so does a hidden layer."""
    columns += tuple(name for name in ("hidden", "architecture", "activation") if name in table)
    title = _describe(table.iloc[0], [name for name in columns if name not in varying(table, columns)])
    ax.legend(title=title, loc=place, **LEGEND | COVERING)
    return ax


def _load(rows: pd.DataFrame) -> pd.Series:
    return rows["m"] / rows["n"]


def _alpha_label(table: pd.DataFrame) -> str:
    return "α (clauses per variable)" if "k" in table else caption("alpha")


def plot_runs(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """From `experiment`: the fraction solved against α or, if only N varies, the median time to a solution."""
    ax = axes(ax)
    if table["alpha"].nunique() == 1 and table["n"].nunique() > 1 and table["solved"].any():
        for label, style, rows in _series(table, "algorithm", "alpha"):
            # A run that failed would have taken longer than any that succeeded.
            times = rows["seconds"].where(rows["solved"], np.inf).groupby(rows["n"]).median()
            ax.errorbar(times.index, times.replace(np.inf, np.nan), label=label, **style)
        ax.set(xscale="log", yscale="log", xlabel="N", ylabel="median seconds to a solution")
        return _legend(ax, table, "alpha")
    for label, style, rows in _series(table, "algorithm", "n"):
        rates = rows.groupby("alpha")["solved"].mean()
        ax.errorbar(rates.index, rates, label=label, **style)
    ax.set(xlabel=_alpha_label(table), ylabel="fraction solved", ylim=(-0.03, 1.03))
    return _legend(ax, table, "n")


def plot_entropy_comparison(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """From `compare_entropy`. A teacher's generalization error shares the axes, as crosses on a dashed line."""
    ax = axes(ax)
    quantities = [("entropy", "theory", "-", "entropy, RS")]
    if "generalization_error" in table:
        quantities.append(("generalization_error", "generalization_error_theory", "--", "generalization error, RS"))
    limit = ", K → ∞" * ("hidden" in table)
    ordered = table.assign(load=_load(table)).sort_values("load")
    for measured, theory, dashes, name in quantities:
        marker = "_" * (table["alpha"].nunique() == 1)
        if ordered[theory].notna().any():
            ax.plot(ordered["load"], ordered[theory], "k" + dashes, marker=marker, linewidth=1, label=name + limit)
        for label, style, rows in _series(table, "algorithm", "n"):
            if measured != "entropy":
                label, style = f"{label}, generalization", style | {"marker": "x"}
            ax.errorbar(_load(rows), rows[measured], rows[f"{measured}_error"], linestyle="", label=label, **style)
    ax.axhline(0, color="0.8", linewidth=0.8, zorder=0)
    ax.set(xlabel=_alpha_label(table), ylabel=caption("entropy") + ", generalization error" * (len(quantities) > 1))
    return _legend(ax, table, "n")


def plot_local_entropy_comparison(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """From `compare_local_entropy`."""
    ax = axes(ax)
    curves = {
        "bound": (":", "all configurations"),
        "large_deviation": ("-", "densest region (large deviation)"),
        "franz_parisi": ("--", "typical solution (Franz–Parisi)"),
    }
    for index, (_, rows) in enumerate(table.groupby("alpha")):
        points = rows[rows["n"] == rows["n"].max()].drop_duplicates("distance").sort_values("distance")
        for column, (dashes, name) in curves.items():
            values = points[column].astype(float)
            ax.plot(points["distance"], values, "k" + dashes, linewidth=1, label=None if index else name)
    for label, style, rows in _series(table, "algorithm", "alpha", "n"):
        ax.errorbar(rows["distance"], rows["local_entropy"], rows["local_entropy_error"], ls="", label=label, **style)
    ax.axhline(0, color="0.8", linewidth=0.8, zorder=0)
    highest = table[["local_entropy", "large_deviation", "franz_parisi"]].astype(float).max().max()
    ax.set(xlabel="distance d from the solution", ylabel=caption("local_entropy"))
    ax.set_xlim(left=0)
    ax.set_ylim(top=1.15 * highest if highest > 0 else None)
    return _legend(ax, table, "alpha", "n", place="lower right")


def _predicted(table: pd.DataFrame, along: str) -> Iterator[tuple[pd.DataFrame, pd.Series, dict[str, Any]]]:
    """For each of the theory's curves for an observable: its rows in order, its values and its style."""
    radius = table["radius"].iloc[0] if "radius" in table else 0
    curves = {
        "theory": ("-", "typical solutions"),
        "dense": ("--", f"dense region, radius {radius:g}"),
        "centre": (":", "its centre"),
    }
    for index, (_, rows) in enumerate(table.groupby("alpha")):
        points = rows[rows["n"] == rows["n"].max()].drop_duplicates(along).sort_values(along)
        for column, (dashes, name) in curves.items():
            if column in points and points[column].notna().any():
                style = {"color": "k", "linestyle": dashes, "linewidth": 1, "label": None if index else name}
                yield points, points[column].astype(float), style


def plot_stabilities_comparison(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """From `compare_stabilities`. The theory's steps are its averages over the bins."""
    ax = axes(ax)
    for rows, values, style in _predicted(table, "bin_low"):
        ax.stairs(values, [*rows["bin_low"], rows["bin_high"].iloc[-1]], baseline=None, **style)
    for label, style, rows in _series(table, "algorithm", "alpha", "n"):
        middles = (rows["bin_low"] + rows["bin_high"]) / 2
        ax.errorbar(middles, rows["density"], rows["density_error"], ls="", label=label, **style)
    ax.set(xlabel=caption("stability"), ylabel="density")
    ax.set_ylim(bottom=0)
    return _legend(ax, table, "alpha", "n")


def plot_local_energy_comparison(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """From `compare_local_energy`."""
    ax = axes(ax)
    for rows, values, style in _predicted(table, "distance"):
        ax.plot(rows["distance"], values, marker="_" * (len(rows) == 1), **style)
    for label, style, rows in _series(table, "algorithm", "alpha", "n"):
        ax.errorbar(rows["distance"], rows["errors"], rows["errors_error"], ls="", label=label, **style)
    ax.set(xlabel="distance d from the solution", ylabel=caption("errors"))
    ax.set_xlim(left=0)
    ax.set_ylim(bottom=0)
    return _legend(ax, table, "alpha", "n")


def plot_threshold_comparison(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """From `compare_threshold`. The bar across each curve at one half is the interval of its threshold."""
    ax = axes(ax)
    for label, style, unordered in _series(table, "algorithm", "n"):
        rows, fit = unordered.sort_values("alpha"), unordered.iloc[0]
        spread = [rows["success"] - rows["success_low"], rows["success_high"] - rows["success"]]
        found = "" if pd.isna(fit["threshold"]) else f": {fit['threshold']:.3f}"
        bars = ax.errorbar(_load(rows), rows["success"], spread, label=label + found, **style)
        for part in (*bars[1], *bars[2]):
            part.set_alpha(0.35)
        ax.hlines(0.5, fit["threshold_low"], fit["threshold_high"], style["color"], linewidth=5, alpha=0.45)
    for column, dashes in (("dense", "--"), ("overlap_gap", ":"), ("capacity", "-")):
        if column in table and not pd.isna(value := table[column].iloc[0]):
            name = f"{column.replace('_', ' ')}: {value:.3f}"
            ax.axvline(value, color="k", linestyle=dashes, linewidth=1, label=name)
    ax.set(xlabel=_alpha_label(table), ylabel="fraction solved", ylim=(-0.03, 1.03))
    return _legend(ax, table, "n", place="lower left")
