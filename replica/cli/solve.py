"""`replica solve`: weights for the user's own patterns."""

from pathlib import Path
from typing import Any

import click

from replica.cli.options import MARGIN, Writable, constraint_option, format_option
from replica.cli.output import claim_outputs, deliver, emit
from replica.cli.runs import ALGORITHMS, hidden_options, solver_options, take_perceptrons, variant_options
from replica.errors import InputError
lazy from replica.simulate import solving
lazy from replica.simulate.limits import seed_of
lazy from replica.simulate.perceptron.reading import read_patterns


@click.command(epilog=ALGORITHMS)
@click.argument("file", type=click.Path(allow_dash=True))
@click.option(
    "--weights-out", type=Writable(), help="Save a solution here: one weight a line, or a line for each hidden unit."
)
@click.option("--keep-best", is_flag=True, help="Save the best weights even if they still make errors.")
@click.option(
    "--labels",
    metavar="NAME|first|last|first-row|none",
    default="auto",
    show_default=True,
    help="Where the labels are: the column or array of this name, the first or last column, the first row, or none "
    "(all +1). auto takes a column named label, y or target, an array y, or M labels above M rows.",
)
@click.option("--algorithm", help="One of those below.  [default: rbp, sa and rsa in turns, then exact if N is small]")
@solver_options
@variant_options
@click.option("--weights", default="binary", show_default=True, help="The values of a weight, e.g. -1,0,1.")
@click.option("--prior", help="How much to favour each of those values, e.g. 1,8,1.  [default: all equally]")
@click.option("--margin", type=float, help=MARGIN)
@constraint_option
@click.option(
    "--input-level",
    type=float,
    help="Take the inputs as 0/1, with about this fraction of ones, and find a threshold too. Otherwise 0 means -1.",
)
@click.option("--mean-weight", type=float, help="Fix that threshold at input level × mean weight.")
@hidden_options(int)
@format_option("How to write the summary.  [default: table]")
@click.option("--out", type=Writable(), help="Save the summary to this file instead of printing it.")
def solve(
    file: str, weights_out: Path | None, keep_best: bool, format_: str | None, out: Path | None, **settings: Any
) -> int:
    """Find weights that classify the patterns in FILE. Exits with 1 if it finds none.

    FILE has one pattern a row, of ±1 or 0/1: .npy, .npz, CSV or whitespace-separated text, gzipped or not.
    - is standard input.

    \b
    Example:
      replica solve patterns.csv --labels last --weights-out weights.txt
    """
    if keep_best and not weights_out:
        raise InputError("keep_best", "saves the weights in --weights-out, which is missing")
    claim_outputs(file)
    patterns = read_patterns(file, take_perceptrons(settings)[0], labels=settings.pop("labels"))
    seed = click.get_current_context().params["seed"] = seed_of(settings.pop("seed"))
    result = solving.solve(patterns, rng=seed, **settings)
    if weights_out and (result.solved or keep_best):
        lines = result.weights.reshape(len(result.weights), -1).tolist()
        deliver("".join(" ".join(map(str, line)) + "\n" for line in lines), weights_out, "weights_out")
    place = {"n": patterns.n, "alpha": patterns.alpha, "m": patterns.m, "labels": patterns.label_source}
    zeros = {"zero_as_minus_one": " and ".join(patterns.zero_as_minus_one) or None}
    emit([{"algorithm": result.algorithm} | place | result.row() | {"seed": seed} | zeros], format_, out)
    if not result.solved:
        verdict = "there is no solution" if result.algorithm == "exact" else "no solution found; more --effort may help"
        click.echo(f"replica: {verdict}", err=True)
    return 0 if result.solved else 1
