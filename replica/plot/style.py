"""What every figure shares: the palette, the names of parameters, new axes, and saving."""

from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
lazy from matplotlib import pyplot

from replica.writing import replacing

# Okabe and Ito's palette, which colour-blind readers can tell apart; its yellow is too pale for lines.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
LEGEND: dict[str, Any] = {"frameon": False, "fontsize": "small", "title_fontsize": "small", "alignment": "left"}
COVERING: dict[str, Any] = {"frameon": True, "edgecolor": "none", "framealpha": 0.9}  # for a legend that hides a line

# A column's name in a legend, and on an axis.
_NAMES = {
    "alpha": ("α", "α (patterns per weight)"),
    "beta": ("β", "inverse temperature β"),
    "distance": ("d", "distance d"),
    "margin": ("κ", "margin κ"),
    "reference_margin": ("reference margin", "margin of the reference"),
    "reference_beta": ("reference β", "inverse temperature of the reference"),
    "label_noise": ("ε", "label noise ε"),
    "sharpness": ("λ", "sharpness λ"),
    "sparsity": ("sparsity", "sparsity (the prior's share of zeros)"),
    "stability": ("u", "stability u"),
    "radius": ("radius", "distance from the centre"),
    "weight": ("W", "weight W"),
    "errors": ("errors", "local energy (fraction of patterns violated)"),
    "norm": ("q*", "norm q* of the means"),
    "n": ("N", "N"),
    "k": ("K", "literals in a clause K"),
    "y": ("y", "replicas y"),
    "levels": ("levels", "number of synaptic states"),
    "output_level": ("output level", "output level (fraction of positive labels)"),
    "temperature": ("T", "temperature T = 1/β"),
    "entropy": ("entropy", "entropy (nats per weight)"),
    "local_entropy": ("local entropy", "local entropy (nats per weight)"),
    "free_entropy": ("free entropy", "free entropy (nats per weight)"),
    "energy": ("energy", "energy (errors per weight)"),
    "clipped_error": ("clipped error", "error of the clipped weights (fraction of patterns)"),
}


def symbol(column: str) -> str:
    return _NAMES[column][0] if column in _NAMES else column.replace("_", " ")


def caption(column: str) -> str:
    return _NAMES[column][1] if column in _NAMES else symbol(column)


def colour(index: int) -> str:
    return PALETTE[index % len(PALETTE)]


def shades(name: str, first: float, last: float, count: int) -> list[Any]:
    """`count` colours, evenly spaced along a stretch of a matplotlib colour map."""
    places = np.linspace(first, last, count) if count > 1 else [(first + last) / 2] * count
    return [matplotlib.colormaps[name](place) for place in places]


def colours(count: int) -> list[Any]:
    """The palette while it lasts, without its black, and otherwise a ramp that is ordered by lightness."""
    return list(PALETTE[:count]) if count < len(PALETTE) else shades("viridis", 0.0, 0.9, count)


def axes(ax: Axes | None = None) -> Axes:
    """`ax`, or new axes one journal column and a half wide."""
    if ax is None:
        ax = pyplot.figure(figsize=(6.4, 4.4), layout="constrained").add_subplot()
    ax.tick_params(which="both", direction="in", top=True, right=True)
    return ax


def inset(ax: Axes, bounds: tuple[float, float, float, float], title: str) -> Axes:
    """Small axes inside `ax`; `bounds` are their left, bottom, width and height, as shares of it."""
    small = axes(ax.inset_axes(bounds))
    small.tick_params(labelsize="x-small", length=2)
    small.locator_params(nbins=4)
    small.set_title(title, fontsize="x-small", pad=3)
    return small


def save(ax: Axes, path: Path, parameter: str | None = None) -> None:
    """Write the figure that holds `ax`, in the format that the suffix names, and close it."""
    figure = ax.figure
    assert isinstance(figure, Figure)
    # Journals refuse the default, Type 3 fonts.
    with matplotlib.rc_context({"pdf.fonttype": 42}), replacing(path, parameter) as file:
        figure.savefig(file, format=path.suffix[1:], dpi=150)
    pyplot.close(figure)
