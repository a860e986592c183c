"""The figures that come from slow simulations. Their tables are kept in the folder `data`."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from matplotlib.axes import Axes

from replica.models.perceptron import Perceptron
from replica.plot import simulation, style, training
from replica.simulate import comparisons
from replica.simulate.deep.training import train
from replica.simulate.sat.formula import KSat
from replica.theory import api


class Measured(NamedTuple):
    """`measure` takes the folder of a data set, which it reads only if it `needs_data`, and a number of processes."""

    measure: Callable[[Path | None, int], pd.DataFrame]
    draw: Callable[[pd.DataFrame], Axes]
    needs_data: bool = False


def _profiles(_: Path | None, jobs: int) -> pd.DataFrame:
    algorithms = ["rbp", "fbp", "edmc", "sbpi", "sa"]
    return comparisons.compare_local_entropy(alpha=0.6, n=2001, algorithm=algorithms, samples=20, rng=1, jobs=jobs)


def _flatness(_: Path | None, jobs: int) -> pd.DataFrame:
    alpha, n, distances = 0.5, 4001, [step**2 / 2000 for step in range(15)]
    table = comparisons.compare_local_energy(
        alpha=alpha, n=n, algorithm="bp,sa,rbp,fbp", distance=distances, radius=0.02, samples=20, rng=1, jobs=jobs
    )
    model, beta = Perceptron(loss="cross-entropy", sharpness=3), 16
    cold = api.local_energy(model, alpha=table["m"].iloc[0] / n, beta=beta, distance=distances)
    columns = {"errors": "cross_entropy", "status": "cross_entropy_status"}
    return table.merge(cold[["distance", "sharpness", "beta", *columns]].rename(columns=columns), "left", "distance")


def _draw_flatness(table: pd.DataFrame) -> Axes:
    ax, cold = style.axes(), table.drop_duplicates("distance")
    name = f"cross-entropy, λ = {cold['sharpness'].iloc[0]:g}, β = {cold['beta'].iloc[0]:g}"
    ax.plot(cold["distance"], cold["cross_entropy"], "-.", color="0.5", linewidth=1, label=name)
    simulation.plot_local_energy_comparison(table, ax)
    ax.legend(
        title=f"α = {cold['alpha'].iloc[0]:g}, N = {cold['n'].iloc[0]}", **style.LEGEND
    )  # a frame would hide a line
    return ax


def _thresholds(_: Path | None, jobs: int) -> pd.DataFrame:
    loads, algorithms = [percent / 100 for percent in range(62, 83, 2)], ["rbp", "sbpi", "sa"]
    return comparisons.compare_threshold(alpha=loads, n=[501, 2001], algorithm=algorithms, samples=30, rng=1, jobs=jobs)


def _sat(_: Path | None, jobs: int) -> pd.DataFrame:
    loads = [9.4, 9.5, 9.6, 9.65, 9.7, 9.75, 9.8, 9.9]
    return comparisons.compare_threshold(KSat(4), alpha=loads, n=10_000, samples=12, rng=1, jobs=jobs)


def _mnist(data: Path | None, _: int) -> pd.DataFrame:
    assert data is not None
    return train(data, rng=0).history


FIGURES = {
    "algorithm-profiles": Measured(_profiles, simulation.plot_local_entropy_comparison),
    "flatness": Measured(_flatness, _draw_flatness),
    "algorithm-thresholds": Measured(_thresholds, simulation.plot_threshold_comparison),
    "4-sat": Measured(_sat, simulation.plot_threshold_comparison),
    "mnist": Measured(_mnist, training.plot_learning_curve, needs_data=True),
}
