"""`replica simulate`: algorithms on random instances."""

from pathlib import Path
from typing import Any

import click

from replica.cli.options import Grid, model_options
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
lazy from replica.cli.saving import SavedRun
lazy from replica.simulate.experiments import perform, plan


@click.command(epilog=ALGORITHMS)
@algorithms_option
@grid_options("1001", samples=1)
@solver_options
@variant_options
@problem_options
@model_options
@hidden_options(Grid())
@run_options
def simulate(format_: str | None, out: Path | None, plot: Path | None, overwrite: bool, **settings: Any) -> int:
    """Run algorithms on random instances, over a grid of N and α: one row a run.

    With --out, rows are saved as they finish, and the same command resumes after Ctrl-C or a kill.

    \b
    Example:
      replica simulate --algorithm rbp,sa --n 1001 --alpha 0.6,0.7 --samples 10 --seed 1
    """
    models, run = take_ensembles(settings), SavedRun(format_, out, overwrite, live=True)
    seed, jobs, scheduler = (settings.pop(name) for name in ("seed", "jobs", "scheduler"))
    tasks = plan(models, **settings)
    draw("plot_runs", run.complete(lambda: perform(tasks, seed, jobs, scheduler, run)), plot)
    return 0
