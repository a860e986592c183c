"""What the commands that run algorithms share: `simulate`, `solve`, `compare` and `sat`."""

from pathlib import Path
from typing import Any

import click
lazy import pandas as pd

from replica.cli.options import Grid, alpha_option, choice, options, output_options, seed_option, take_models
from replica.cli.output import save_plot
from replica.errors import InputError
from replica.models.activations import ACTIVATIONS
from replica.models.perceptron import ARCHITECTURES, Perceptron
from replica.models.shortfall import LOSSES
lazy from replica.plot import simulation
lazy from replica.simulate.sat.formula import KSat

ALGORITHMS = """\b
Algorithms (those marked * take every model; the rest need ±1 weights and inputs,
and but for rsa, the half-space constraint and no prior):
  rbp *       reinforced belief propagation: the fastest on random patterns
  bp *        belief propagation: counts the solutions, and does not seek one
  fbp         focusing BP, on coupled replicas
  edmc        Monte Carlo on the local entropy
  sa *, rsa   simulated annealing, plain and replicated
  rsgd        replicated stochastic gradient descent
  sbpi, cpr   online rules on hidden integer states
  stochastic  gradient ascent on the means of stochastic synapses
  exact *     enumeration: counts the solutions, for N up to about 30
With --hidden: rbp, bp, fbp, sa, rsa, rsgd and exact.
"""

solver_options = options(
    click.option(
        "--effort",
        type=float,
        default=1.0,
        show_default=True,
        help="Multiplies the steps allowed before giving up. Raise it near a threshold, e.g. 10.",
    ),
    seed_option,
)

variant_options = options(
    click.option(
        "--loss",
        type=choice(*LOSSES),
        help="The energy that sa and rsa anneal.  [default: cross-entropy for sa, linear for rsa]",
    ),
    click.option(
        "--sharpness", type=float, help="λ of their cross-entropy ln(1 + exp(2λv)).  [default: 3 for ±1 weights]"
    ),
    click.option("--replicas", type=int, help="y, the number of coupled copies.  [default: 5 for rsa, 7 for rsgd]"),
)

problem_options = options(
    click.option(
        "--problem",
        type=choice("perceptron", "sat"),
        default="perceptron",
        show_default=True,
        help="Random patterns, or random K-SAT with α clauses a variable.",
    ),
    click.option("--k", type=int, help="Literals in a clause, with --problem sat, e.g. 4."),
)


def hidden_options(kind: Any) -> Any:
    """`kind` is the type of --hidden."""
    return options(
        click.option("--hidden", type=kind, help="K: a committee machine, whose K units have N/K weights ±1 each."),
        click.option(
            "--architecture",
            type=choice(*ARCHITECTURES),
            help="Each hidden unit has its own N/K inputs, or all have the same.  [default: tree]",
        ),
        click.option("--activation", type=choice(*ACTIVATIONS), help="That of the hidden units.  [default: sign]"),
    )


algorithms_option = click.option("--algorithm", help="One or several, e.g. rbp,sa.  [default: rbp; for sat, fbp]")


def grid_options(sizes: str | None, samples: int, sizes_help: str = "N, the number of weights.") -> Any:
    return options(
        click.option("--n", type=Grid(), default=sizes, show_default=True, help=sizes_help),
        alpha_option,
        click.option("--samples", default=samples, show_default=True, help="Random instances at each N and α."),
    )


run_options = options(
    click.option("--jobs", default=1, show_default=True, help="Processes to use; -1 for every core."),
    click.option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster there, e.g. tcp://node1:8786."),
    output_options,
    click.option("--overwrite", is_flag=True, help="Start afresh, instead of resuming or refusing an existing --out."),
)


def take_perceptrons(settings: dict[str, Any]) -> list[Perceptron]:
    """`take_models`, but the loss and its sharpness stay in `settings`: here they are options of an algorithm."""
    kept: dict[str, Any] = {name: settings.pop(name) for name in ("loss", "sharpness") if name in settings}
    models = take_models(settings)
    settings |= kept
    return models


def take_ensembles(settings: dict[str, Any]) -> list[Any]:
    """Remove the options of the problem and the model from `settings`, and return the models that they name."""
    problem, k, models = settings.pop("problem", "perceptron"), settings.pop("k", None), take_perceptrons(settings)
    if problem == "perceptron":
        if k is not None:
            raise InputError("k", "only --problem sat has clauses")
        return models
    if k is None:
        raise InputError("k", "--problem sat needs the number of literals in a clause, e.g. --k 4")
    if models != [Perceptron()]:
        raise InputError("problem", "sat takes none of the perceptron's model options")
    return [KSat(k)]


def draw(name: str, rows: list[dict[str, Any]], path: Path | None) -> None:
    """Save the plot of `rows` that `replica.plot.simulation` has under `name`, if one was asked for."""
    if path is not None:
        save_plot(getattr(simulation, name)(pd.DataFrame(rows)), path)
