"""Phase diagrams: the thresholds as lines, and the phases between them shaded and named."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Bbox
from scipy.ndimage import distance_transform_edt

from replica.models.model import Model
from replica.models.perceptron import Perceptron
from replica.plot import curves, style
from replica.plot.curves import numbers

_SWEPT = ("margin", "levels", "output_level", "temperature", "label_noise", "sparsity")
_BLUE, _RED, _GREEN, _PINK, _ORANGE, _SKY, _BLACK = style.PALETTE
_LINES = {
    "dense": _BLUE,
    "overlap-gap": _RED,
    "transition": _GREEN,
    "instability": _PINK,
    "spinodal": _ORANGE,
    "capacity": _BLACK,
}
_OPACITY = {_ORANGE: 0.45, _RED: 0.45}  # the thin phases need more
_INSETS = ((0.63, 0.6, 0.33, 0.32), (0.09, 0.6, 0.33, 0.32))
_MOST_GAINS = 9

Phase = tuple[str, str, str | None]  # its name, its colour, and the threshold that ends it


def _phases(over: str, lines: set[str], learns: bool) -> list[Phase]:
    """The phases in the order that a growing α meets them. A model `learns` if its teacher is the last solution."""
    last = "perfect generalization" if learns else "frozen" if over == "temperature" else "no solutions"
    if "transition" in lines:
        phases: list[Phase] = [("imperfect\ngeneralization", _SKY, "transition")]
        last = "perfect generalization" if learns else "close to the teacher"
    elif over == "temperature":
        phases = [("replica symmetric", _SKY, "capacity")]
    elif "instability" in lines:
        phases = [("replica symmetric", _SKY, "instability"), ("broken symmetry", _PINK, "capacity")]
    else:
        phases = [
            ("dense regions\nof solutions", _SKY, "dense"),
            ("dense regions broken up", _ORANGE, "overlap-gap"),
            ("overlap gap", _RED, "capacity"),
        ]
    return [*(phase for phase in phases if phase[2] in lines), (last, "0.7", None)]


def _learns(model: Perceptron | None, over: str, jumps: bool) -> bool:
    """A teacher has no margin, so a student that needs one never equals it."""
    if model is None:
        return jumps
    return over not in ("margin", "label_noise") and model.margin == 0 and Model(model).teacher_fits


def plot_phase_diagram(table: pd.DataFrame, ax: Axes | None = None, *, model: Perceptron | None = None) -> Axes:
    """Draw the rows of `phase_diagram`. A `model` with a teacher names the last phase."""
    ax = style.axes(ax)
    over = next(name for name in _SWEPT if name in table)
    table = table.drop_duplicates([over, "threshold"]).sort_values(over)
    ax.set(xlabel=style.caption(over), ylabel=style.caption("alpha"))
    if np.isnan(loads := numbers(table, "alpha")).all():
        curves.say_empty(ax)
        return ax
    # A student that matches its teacher is stable up to the spinodal, which then is its instability too.
    twice = table.duplicated([over, "alpha"], keep=False) & table["alpha"].notna()
    own = table[~twice | (table["threshold"] != "instability")]
    for name, colour in _LINES.items():
        if (rows := own[own["threshold"] == name])["alpha"].notna().any():
            label = "freezing" if (over, name) == ("temperature", "capacity") else name
            curves.line(ax, rows, over, "alpha", color=colour, linewidth=1.2, label=f"{label} line")
    lines = table.assign(alpha=loads).pivot(index=over, columns="threshold", values="alpha")
    if len(lines) == 1:  # one point has no width to shade
        ax.set_xticks(lines.index)
        lines = lines.iloc[[0, 0]].set_axis(lines.index[0] + np.array([-0.5, 0.5]))
    elif over == "levels":
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    low, high = np.nanmin(loads), np.nanmax(loads)
    room = 0.25 * max(high - low, 0.1 * high)
    ax.set(xlim=(lines.index[0], lines.index[-1]), ylim=(max(low - room, 0), high + room))
    phases = _phases(over, set(lines.columns), _learns(model, over, "transition" in lines))
    _shade(ax, lines, phases, _magnify(ax, lines, phases))
    if {"transition", "spinodal"} <= set(lines):
        band = ax.fill_between(lines.index, lines["transition"], lines["spinodal"], label="imperfect state metastable")
        band.set(facecolor="none", edgecolor="0.7", hatch="//", linewidth=0)
    if over == "levels" and "capacity" in lines and table[over].nunique() > 1:
        _mark_gains(ax, lines["capacity"].dropna())
    curves.legend(ax, table, loc="lower left", bbox_to_anchor=(0, 1), ncols=3, columnspacing=1.2, borderaxespad=0.2)
    return ax


def _bands(ax: Axes, lines: pd.DataFrame, phases: list[Phase]) -> Iterator[tuple[str, str, np.ndarray, np.ndarray]]:
    """Each phase's name, colour, and lower and upper edge. An edge is NaN where its threshold has no value."""
    if "instability" in lines and "capacity" in lines:  # where the symmetry never breaks, it lasts up to capacity
        lines = lines.assign(instability=lines[["instability", "capacity"]].min(axis=1))
    bottom, top = ax.get_ylim()
    lower = np.full(len(lines), bottom)
    for name, colour, end in phases:
        upper = np.fmax(lower, lines[end]).where(lines[end].notna()).to_numpy() if end else np.full(len(lines), top)
        yield name, colour, lower, upper
        lower = upper


def _fill(ax: Axes, x: pd.Index, lower: np.ndarray, upper: np.ndarray, colour: str, label: str = "") -> None:
    ax.fill_between(x, lower, upper, facecolor=to_rgba(colour, _OPACITY.get(colour, 0.25)), linewidth=0, label=label)


def _shade(ax: Axes, lines: pd.DataFrame, phases: list[Phase], taken: Bbox) -> None:
    """Fill each phase, and write its name in it, or in the legend if it is too thin."""
    for name, colour, lower, upper in _bands(ax, lines, phases):
        if place := _roomiest(ax, lines.index.to_numpy(), lower, upper, taken):
            ax.text(*place, name, ha="center", va="center")
        _fill(ax, lines.index, lower, upper, colour, "" if place else name.replace("\n", " "))


def _roomiest(ax: Axes, x: np.ndarray, lower: np.ndarray, upper: np.ndarray, taken: Bbox) -> tuple[float, float] | None:
    """The point of a region that is farthest from its edges, for a text that is wider than tall, if one fits."""
    across, up = np.linspace(*ax.get_xlim(), 100), np.linspace(*ax.get_ylim(), 100)[:, None]
    inside = (np.interp(across, x, lower) <= up) & (up <= np.interp(across, x, upper))
    (left, bottom), (right, top) = (100 * taken.get_points()).clip(0, 100).astype(int)
    inside[bottom:top, left:right] = False
    room = distance_transform_edt(np.pad(inside, 1), sampling=(2, 1))[1:-1, 1:-1]
    row, column = np.unravel_index(room.argmax(), room.shape)
    return (float(across[column]), float(up[row, 0])) if room.max() > 15 else None


def _magnify(ax: Axes, lines: pd.DataFrame, phases: list[Phase]) -> Bbox:
    """Open up the thin phases in an inset, if an upper corner is free. Returns the share of the axes that it takes."""
    if {"dense", "capacity"} <= set(lines) and len(lines) > 2 and (lines["dense"] < lines["capacity"]).any():
        across, up = (ax.transLimits.transform(np.column_stack([lines.index, lines["capacity"]]))).T
        for bounds in _INSETS:
            taken = Bbox.from_bounds(*bounds).padded(0.07)
            if np.interp(np.linspace(taken.x0, taken.x1), across, up).max() < taken.y0:
                inset = style.inset(ax, bounds, "α as a share of the capacity")
                shares = lines.div(lines["capacity"], axis=0)
                room = 1 - np.nanmin(shares.to_numpy(dtype=float))
                inset.set(xlim=ax.get_xlim(), ylim=(1 - 1.3 * room, 1 + 0.3 * room))
                for _, colour, lower, upper in _bands(inset, shares, phases):
                    _fill(inset, shares.index, lower, upper, colour)
                for name in shares.columns:
                    inset.plot(shares[name], color=_LINES[name], linewidth=1)
                return taken
    return Bbox.from_bounds(0, 0, 0, 0)


def _mark_gains(ax: Axes, capacity: pd.Series) -> None:
    """Write above each step what it adds to the capacity."""
    levels, loads = capacity.index.to_numpy(), capacity.to_numpy()
    written = -math.inf
    for level, gain, load in list(zip(levels[1:], loads[1:] / loads[:-1] - 1, loads[1:], strict=True))[:_MOST_GAINS]:
        if level - written >= np.ptp(levels) / 12:
            side = "right" if level == levels[-1] else "center"
            text = f"{gain:+.1%}".replace("-", "−")
            ax.annotate(text, (level, load), (-5, 9), textcoords="offset points", ha=side, fontsize="small")
            written = level
    ax.plot([], [], " ", label="%: capacity gained by each step")
