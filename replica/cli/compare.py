"""`replica compare`: a measurement and its prediction, in one table and on the same axes."""

from pathlib import Path
from typing import Any

import click

from replica.cli.options import Grid, model_options, seed_option
from replica.cli.runs import (
    ALGORITHMS,
    algorithms_option,
    draw,
    grid_options,
    hidden_options,
    problem_options,
    run_options,
    solver_options,
    take_ensembles,
    variant_options,
)
from replica.errors import InputError
lazy from replica.cli.saving import SavedRun
lazy from replica.simulate import comparisons


@click.group()
def compare() -> None:
    """Simulations beside the theory: entropy, local-entropy, stabilities, local-energy or threshold.

    \b
    Example:
      replica compare entropy --alpha 0.1:0.8:8 --plot entropy.png
    """


def _compare(
    name: str, format_: str | None, out: Path | None, plot: Path | None, overwrite: bool, **settings: Any
) -> int:
    model, *others = take_ensembles(settings)
    if others:
        raise InputError(None, "compare takes one model at a time; give each model option one value")
    run, seed = SavedRun(format_, out, overwrite, live=False), settings.pop("seed")
    function = getattr(comparisons, f"compare_{name}")
    rows = run.complete(lambda: function(model, rng=seed, resume=run, **settings).to_dict("records"))
    draw(f"plot_{name}_comparison", rows, plot)
    return int(any(value == "failed" for row in rows for column, value in row.items() if column.endswith("status")))


@compare.command()
@grid_options(None, 20, "N, the number of weights.  [default: one small enough to enumerate, and 4001]")
@click.option("--algorithm", help="How to count: exact or bp.  [default: exact where that is quick]")
@seed_option
@model_options
@hidden_options(int)
@run_options
def entropy(**settings: Any) -> int:
    """Exact counts at small N, and BP's entropy at large N, against the replica-symmetric entropy.

    With --teacher, also the generalization error of a typical solution. Errors are standard errors of the mean.

    \b
    Example:
      replica compare entropy --alpha 0.1:0.8:8 --n 21,4001 --plot entropy.png
    """
    return _compare("entropy", **settings)


@compare.command("local-entropy", epilog=ALGORITHMS)
@algorithms_option
@grid_options("1001", 10)
@click.option(
    "--distance", type=Grid(), help="d = Σ (W − W')²/4N from the solution.  [default: twelve, for the whole curve]"
)
@solver_options
@variant_options
@model_options
@hidden_options(int)
@run_options
def local_entropy(**settings: Any) -> int:
    """The local entropy around the solutions that algorithms find, measured by BP.

    Beside it are the curves around a typical solution (Franz–Parisi) and in the densest region (large deviation),
    and the count of all configurations. Errors are standard errors of the mean.

    \b
    Example:
      replica compare local-entropy --algorithm rbp,sa --alpha 0.6 --plot profile.png
    """
    return _compare("local_entropy", **settings)


radius_option = click.option(
    "--radius", type=float, help="Add the theory for a dense region's centre, and the solutions this far from it."
)


@compare.command(epilog=ALGORITHMS)
@algorithms_option
@grid_options("1001", 10)
@click.option("--bins", type=Grid(), help="The edges of the bins, e.g. 0:3:13.  [default: all but the tails]")
@radius_option
@solver_options
@variant_options
@model_options
@run_options
def stabilities(**settings: Any) -> int:
    """The histogram of the stabilities in the solutions that algorithms find; with bp, in a typical solution.

    Beside it is the theory's density for typical solutions, averaged over each bin. Errors are standard errors of the
    mean.

    \b
    Example:
      replica compare stabilities --algorithm bp,rbp,sa --alpha 0.5 --plot stabilities.png
    """
    return _compare("stabilities", **settings)


@compare.command("local-energy", epilog=ALGORITHMS)
@algorithms_option
@grid_options("1001", 10)
@click.option("--distance", type=Grid(), help="d = Σ (W − W')²/4N that the flips make.  [default: ten, up to Q/4]")
@radius_option
@solver_options
@variant_options
@model_options
@run_options
def local_energy(**settings: Any) -> int:
    """The share of errors after random sign flips of the solutions that algorithms find; with bp, of a typical one.

    Beside it is the theory for typical solutions. Errors are standard errors of the mean.

    \b
    Example:
      replica compare local-energy --algorithm bp,rbp,sa --alpha 0.5 --radius 0.02 --plot flatness.png
    """
    return _compare("local_energy", **settings)


@compare.command(epilog=ALGORITHMS)
@algorithms_option
@grid_options("201,1001", 20)
@solver_options
@variant_options
@problem_options
@model_options
@hidden_options(int)
@run_options
def threshold(**settings: Any) -> int:
    """Success rate against α, and the α at which it falls to one half, against the theory's thresholds.

    Those are the end of the dense regions, the overlap gap and the capacity. Intervals are at 95%.

    \b
    Example:
      replica compare threshold --algorithm rbp,sa --n 201,1001 --alpha 0.64:0.82:10 --jobs -1 --plot threshold.png
    """
    return _compare("threshold", **settings)
