"""`replica figures`: the gallery of the manual."""

from pathlib import Path

import click

lazy from replica.gallery import build


@click.command()
@click.argument("names", nargs=-1)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="figures",
    show_default=True,
    help="The folder for each figure's PNG and CSV.",
)
@click.option("--recompute", is_flag=True, help="Run the slow simulations again, instead of drawing their saved data.")
@click.option(
    "--data",
    type=click.Path(exists=True, path_type=Path),
    help="The folder of MNIST's IDX files. Without it, --recompute keeps the saved learning curve.",
)
@click.option("--jobs", type=int, default=1, show_default=True, help="Processes for the simulations; -1 for all cores.")
def figures(names: tuple[str, ...], out: Path, recompute: bool, data: Path | None, jobs: int) -> int:
    """Draw the gallery, or only the figures in NAMES, with the data of each beside it.

    \b
    Example:
      replica figures local-entropy phases-levels --out figures
    """
    failures = 0
    for drawn in build.rebuild(out, names or build.NAMES, recompute=recompute, data=data, jobs=jobs):
        click.echo(f"{drawn.path}: {drawn.source}" + f"; {drawn.failures} rows failed" * bool(drawn.failures))
        failures += drawn.failures
    return int(failures > 0)
