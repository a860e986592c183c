"""`replica sat`: a DIMACS file in, the SAT competition's `s` and `v` lines out."""

import click

from replica.cli.options import choice
from replica.cli.runs import solver_options
lazy from replica.simulate.limits import seed_of
lazy from replica.simulate.sat.dimacs import read_dimacs
lazy from replica.simulate.solving import check_options, solve

SATISFIABLE, UNKNOWN = 10, 0
PER_LINE = 10


@click.command()
@click.argument("file", type=click.Path(allow_dash=True))
@click.option(
    "--algorithm",
    type=choice("fbp", "edmc", "rbp", "sa"),
    help="Focusing BP, Monte Carlo on the local entropy, reinforced BP, or annealing.  [default: fbp and sa]",
)
@solver_options
def sat(file: str, algorithm: str | None, effort: float, seed: int | None) -> int:
    """Look for an assignment that satisfies a CNF formula.

    FILE is in DIMACS format, and may be compressed; - is standard input. If an assignment is found, it is checked
    against every clause and printed after "s SATISFIABLE", and the exit code is 10. Otherwise the answer is
    "s UNKNOWN" and the exit code is 0: these algorithms cannot prove that there is none.

    \b
    Example:
      replica sat formula.cnf.gz --seed 1
    """
    check_options([], effort)
    formula, seed = read_dimacs(file), seed_of(seed)
    click.echo(f"c {formula.n} variables, {formula.m} clauses, seed {seed}")
    if (formula.starts[1:] == formula.starts[:-1]).any():
        click.echo("c the formula has an empty clause, which no assignment satisfies\ns UNKNOWN")
        return UNKNOWN
    if not formula.m:
        return _satisfiable(list(range(1, formula.n + 1)))
    result = solve(formula, algorithm, effort=effort, rng=seed)
    spent = f"{result.iterations} iterations, {result.seconds:.3f} s"
    click.echo(f"c {result.algorithm}: {spent}, violated clauses: {result.errors}")
    if result.solved:
        return _satisfiable([i * value for i, value in enumerate(result.weights.tolist(), 1)])
    click.echo("c gave up, which says nothing about the formula; a larger --effort searches longer\ns UNKNOWN")
    return UNKNOWN


def _satisfiable(literals: list[int]) -> int:
    words = [*map(str, literals), "0"]
    lines = (f"v {' '.join(words[start : start + PER_LINE])}" for start in range(0, len(words), PER_LINE))
    click.echo("\n".join(["s SATISFIABLE", *lines]))
    return SATISFIABLE
