"""`replica solve`: weights for the user's own patterns."""

from pathlib import Path
from typing import Any

import click

from replica.cli.options import MARGIN, Writable, choice, constraint_option, format_option, protect, take_models
from replica.cli.output import emit
from replica.cli.runs import ALGORITHMS, solver_options, variant_options
from replica.errors import InputError
from replica.simulate.problem import LABEL_PLACES


def _write_weights(path: Path, weights: list[float]) -> None:
    text = "".join(f"{value}\n" for value in weights)
    try:
        path.write_text(text)
    except OSError as error:
        click.echo(text, nl=False)
        raise InputError("weights_out", f"cannot write {path}: {error.strerror}; the weights went to stdout") from None


@click.command(epilog=ALGORITHMS)
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--weights-out", type=Writable(), help="Save the weights here, one a line, if they are a solution.")
@click.option("--keep-best", is_flag=True, help="Save the best weights even if they still make errors.")
@click.option(
    "--labels",
    type=choice(*LABEL_PLACES),
    default="auto",
    show_default=True,
    help="Where the labels are: the first or last column, the first row, or none (all +1). auto finds a column named "
    "label, y or target, an array y, or M labels above M rows.",
)
@click.option("--algorithm", help="One of those below.  [default: rbp]")
@solver_options
@variant_options
@click.option("--weights", default="binary", show_default=True, help="The values of a weight, e.g. -1,0,1.")
@click.option("--margin", type=float, help=MARGIN)
@constraint_option
@click.option(
    "--input-level",
    type=float,
    help="Take the inputs as 0/1, with about this fraction of ones, and find a threshold too. Otherwise 0 means -1.",
)
@click.option("--mean-weight", type=float, help="Fix that threshold at input level × mean weight.")
@format_option("How to write the summary.  [default: table]")
@click.option("--out", type=Writable(), help="Save the summary to this file instead of printing it.")
def solve(
    file: Path, weights_out: Path | None, keep_best: bool, format_: str | None, out: Path | None, **settings: Any
) -> int:
    """Find weights that classify the patterns in FILE. Exits with 1 if it finds none.

    FILE has one pattern a row, of ±1 or 0/1: .npy, .npz, CSV or whitespace-separated text, gzipped or not.

    \b
    Example:
      replica solve patterns.csv --labels last --weights-out weights.txt
    """
    from replica.simulate import solving
    from replica.simulate.limits import seed_of
    from replica.simulate.perceptron.reading import read_patterns

    protect("weights_out", weights_out, file)
    protect("out", out, file, weights_out)
    patterns = read_patterns(file, take_models(settings)[0], labels=settings.pop("labels"))
    if patterns.label_source == "none" and click.get_current_context().params["labels"] == "auto":
        click.echo("replica: no labels found, so all are +1; if a column holds them, add --labels last", err=True)
    seed = click.get_current_context().params["seed"] = seed_of(settings.pop("seed"))
    result = solving.solve(patterns, rng=seed, **settings)
    if weights_out and (result.solved or keep_best):
        _write_weights(weights_out, result.weights.tolist())
    place = {"n": patterns.n, "alpha": patterns.alpha, "m": patterns.m, "labels": patterns.label_source}
    emit([{"algorithm": result.algorithm} | place | result.row() | {"seed": seed}], format_, out)
    if not result.solved:
        verdict = "there is no solution" if result.algorithm == "exact" else "no solution found; more --effort may help"
        click.echo(f"replica: {verdict}", err=True)
    return 0 if result.solved else 1
