"""The figures that the theory gives in seconds."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.optimize import brentq

from replica.models.perceptron import Perceptron
from replica.plot import curves, style
from replica.plot import theory as plot
from replica.theory import api

STUDENT = Perceptron(teacher=True)
EXCITATORY = Perceptron(weights=(0, 1), input_level=0.5)
MARGINS: list[Any] = [0, 0.02, 0.05, 0.1, "max"]


class Computed(NamedTuple):
    compute: Callable[[], pd.DataFrame]
    draw: Callable[[pd.DataFrame], Axes]


def _steps(first: float, last: float, step: float) -> np.ndarray:
    return np.arange(first, last + step / 2, step).round(10)


def _stacked(**tables: pd.DataFrame) -> pd.DataFrame:
    """Several tables as one, whose column `source` names the function that gave each row."""
    return pd.concat(tables, names=["source"]).reset_index("source").reset_index(drop=True)


def _parts(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    return {str(source): rows.dropna(axis=1, how="all") for source, rows in table.groupby("source")}


def _mark(ax: Axes, thresholds: pd.DataFrame, quantity: str, offset: tuple[int, int]) -> None:
    """A named point at each threshold. At capacity, where the table has no entropy, that is zero."""
    for row in thresholds.fillna({quantity: 0.0}).to_dict("records"):
        place = row["alpha"], row[quantity]
        ax.plot(*place, "ko", markersize=4)
        text = f"{row['threshold']}\nα = {row['alpha']:.3f}"
        ax.annotate(text, place, offset, textcoords="offset points", fontsize="small")


def _entropy() -> pd.DataFrame:
    thresholds = pd.concat([api.threshold("capacity"), api.threshold("instability")])
    return _stacked(entropy=api.entropy(alpha=_steps(0, 1.1, 0.01)), threshold=thresholds)


def _draw_entropy(table: pd.DataFrame) -> Axes:
    parts = _parts(table)
    ax = plot.plot_entropy(parts["entropy"])
    _mark(ax, parts["threshold"], "entropy", (4, 4))
    ax.set_xlim(0, 1.2)
    return ax


def _generalization() -> pd.DataFrame:
    return _stacked(
        entropy=api.entropy(STUDENT, alpha=_steps(0, 1.49, 0.01)),
        local_entropy=api.local_entropy(STUDENT, alpha=_steps(0.04, 1.24, 0.04), distance=0.1),
        threshold=pd.concat([api.threshold(name, STUDENT) for name in ("capacity", "spinodal")]),
    )


def _draw_generalization(table: pd.DataFrame) -> Axes:
    ax, parts = style.axes(), _parts(table)
    dense = parts["local_entropy"]
    for index, (rows, column, label) in enumerate(
        [
            (parts["entropy"], "generalization_error", "typical solution"),
            (
                dense,
                "generalization_error",
                f"solution in the densest region of radius d = {dense['distance'].max():g}",
            ),
            (dense, "reference_generalization_error", "centre of that region"),
        ]
    ):
        curves.line(ax, rows, "alpha", column, color=style.colour(index), label=label)
    alpha, error = parts["threshold"].query("threshold == 'capacity'")[["alpha", "generalization_error"]].iloc[0]
    ax.plot([alpha, alpha, 1.7], [error, 0, 0], color="k", linewidth=1, label="jump to the teacher")
    _mark(ax, parts["threshold"], "generalization_error", (5, 4))
    ax.set(xlabel=style.caption("alpha"), ylabel="generalization error", xlim=(0, 1.7))
    curves.legend(ax, table, loc="lower left", borderaxespad=1.5)
    return ax


def _gardner(model: Perceptron, low: float, high: float) -> pd.DataFrame:
    """The row at which one step of breaking turns unstable between these loads; none if it is so from the start."""

    def replicon(alpha: float) -> float:
        return float(api.entropy(model, alpha=alpha, rsb=1).filter(like="replicon").min(axis=1)[0])

    low, high = low + (high - low) / 50, high - (high - low) / 10
    if not replicon(low) > 0:
        return pd.DataFrame()
    return api.entropy(model, alpha=brentq(replicon, low, high, rtol=1e-3), rsb=1)


def _negative_margin() -> pd.DataFrame:
    models = [Perceptron("spherical", margin) for margin in _steps(-2, 0, 0.1)]
    unstable, full = api.threshold("instability", models[:-1]), api.threshold("capacity", models, rsb="full")
    gardner = pd.concat(map(_gardner, models[:-1], unstable["alpha"], full["alpha"][:-1], strict=True))
    return _stacked(instability=unstable, gardner=gardner, full=full, symmetric=api.threshold("capacity", models))


def _draw_negative_margin(table: pd.DataFrame) -> Axes:
    ax, parts = style.axes(), _parts(table)
    margin, full = parts["full"]["margin"], parts["full"]["alpha"].to_numpy()
    unstable = np.append(parts["instability"]["alpha"], full[-1])  # the two meet at the margin 0
    ax.fill_between(margin, 1, unstable, color=style.colour(5), alpha=0.25, label="replica symmetric")
    gardner = np.fmax(parts["gardner"].set_index("margin")["alpha"].reindex(margin), unstable)
    ax.fill_between(margin, unstable, gardner, color=style.colour(4), alpha=0.5, label="one step of breaking")
    ax.fill_between(margin, gardner, full, color=style.colour(3), alpha=0.5, label="full breaking")
    ax.plot(margin, unstable, color=style.colour(3), label="instability")
    ax.plot(margin, full, color="k", label="capacity")
    ax.plot(margin, parts["symmetric"]["alpha"], color="0.4", linewidth=1, label="its RS bound", **curves.DASHED)
    ax.set(xlabel=style.caption("margin"), ylabel=style.caption("alpha"), yscale="log", xlim=(-2, 0), ylim=(1, 200))
    ax.legend(**style.LEGEND)
    return ax


FIGURES = {
    "local-entropy": Computed(
        partial(api.local_entropy, alpha=[0.6, 0.7, 0.76, 0.77, 0.775, 0.78]), plot.plot_local_entropy
    ),
    "local-entropy-solution": Computed(
        partial(
            api.local_entropy,
            alpha=[0.7, 0.76, 0.77, 0.777, 0.78],
            reference="solution",
            distance=np.geomspace(1e-4, 0.15, 50),
        ),
        plot.plot_local_entropy,
    ),
    "entropy": Computed(_entropy, _draw_entropy),
    "frozen": Computed(partial(api.entropy, alpha=[0.7, 1.0, 1.3], beta=_steps(0.1, 9, 0.1), rsb=1), plot.plot_entropy),
    "franz-parisi": Computed(
        partial(api.franz_parisi, alpha=[0.5, 0.6, 0.7], distance=_steps(0.003, 0.08, 0.001)),
        plot.plot_franz_parisi,
    ),
    "wide-minima": Computed(partial(api.franz_parisi, alpha=0.5, reference_margin=MARGINS), plot.plot_franz_parisi),
    "phases-margin": Computed(partial(api.phase_diagram, over="margin"), plot.plot_phase_diagram),
    "phases-levels": Computed(partial(api.phase_diagram, EXCITATORY, over="levels"), plot.plot_phase_diagram),
    "phases-output-level": Computed(
        partial(api.phase_diagram, EXCITATORY, over="output-level", values=_steps(0.04, 0.5, 0.01)),
        plot.plot_phase_diagram,
    ),
    "phases-temperature": Computed(partial(api.phase_diagram, over="temperature"), plot.plot_phase_diagram),
    "negative-margin": Computed(_negative_margin, _draw_negative_margin),
    "phases-student": Computed(partial(api.phase_diagram, STUDENT, over="temperature"), plot.plot_phase_diagram),
    "phases-label-noise": Computed(partial(api.phase_diagram, STUDENT, over="label-noise"), plot.plot_phase_diagram),
    "committees": Computed(
        partial(api.local_entropy, [Perceptron(activation=each) for each in ("relu", "sign")], alpha=[0.6, 0.7]),
        plot.plot_local_entropy,
    ),
    "generalization": Computed(_generalization, _draw_generalization),
    "stochastic": Computed(
        partial(api.stochastic, alpha=0.55, beta=[2, 5, 20], norm=_steps(0.1, 0.98, 0.02)), plot.plot_stochastic
    ),
}
