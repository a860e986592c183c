"""Options that several commands share: numeric grids, the model, and the output."""

import math
from collections.abc import Callable
from dataclasses import fields
from itertools import product
from pathlib import Path
from typing import Any

import click
import numpy as np

from replica.cli.output import FORMATS
from replica.errors import InputError
from replica.models.perceptron import Perceptron
from replica.models.shortfall import CONSTRAINTS
from replica.writing import check_writable

MAX_POINTS = 1_000_000
PLOT_SUFFIXES = (".png", ".pdf", ".svg")

Decorator = Callable[[Callable[..., Any]], Any]


def parse_grid(text: str, words: tuple[str, ...] = ()) -> list[float | str]:
    """The values in `0.6`, `0.6,0.7`, `0.01:0.3:100` or `1e-4:0.3:100:log`; an item may also be one of `words`."""
    values: list[float | str] = []
    for item in text.lower().replace("−", "-").split(","):
        parts = [part.strip() for part in item.split(":")]
        if len(parts) == 1:
            values.append(parts[0] if parts[0] in words else _finite(parts[0]))
        else:
            values.extend(_range(parts, MAX_POINTS - len(values)))
    return values


def _finite(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        raise ValueError(f"{text!r} is not a number") from None
    if not math.isfinite(value):
        raise ValueError(f"{text!r} is not a finite number")
    return value


def _range(parts: list[str], room: int) -> list[float]:
    if len(parts) < 3 or parts[3:] not in ([], ["log"]):
        raise ValueError(f"{':'.join(parts)!r} is not a range; write first:last:points or first:last:points:log")
    first, last, points = (_finite(part) for part in parts[:3])
    if points < 2 or not points.is_integer():
        raise ValueError(f"a range is first:last:points, with a whole number of points, at least 2, not {parts[2]}")
    if points > room:
        raise ValueError(f"a grid has at most {MAX_POINTS:,} points")
    if parts[3:] and min(first, last) <= 0:
        raise ValueError("a log range needs positive ends")
    if max(abs(first), abs(last)) > 1e300:
        raise ValueError("the ends of the range are too large")
    spaced = (np.geomspace if parts[3:] else np.linspace)(first, last, int(points))
    return [float(f"{value:.15g}") for value in spaced]  # 0.1:0.5:5 holds 0.3, not 0.30000000000000004


class Grid(click.ParamType):
    """A number, a list or a range, as a list of values."""

    name = "values"

    def __init__(self, *words: str) -> None:
        self.words = words

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return value if isinstance(value, list) else parse_grid(str(value), self.words)
        except ValueError as error:
            raise InputError(param.name if param else None, str(error)) from None


class Writable(click.ParamType):
    """A path that can be written later. Checking it neither creates nor empties the file."""

    name = "file"

    def __init__(self, *suffixes: str) -> None:
        self.suffixes = suffixes

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Path:
        path, option = Path(value), param.name if param else None
        if value == "-":
            raise InputError(option, "this takes a file; rows are printed when no --out is given")
        if self.suffixes and path.suffix.lower() not in self.suffixes:
            raise InputError(option, f"{value} must end in {', '.join(self.suffixes)}")
        check_writable(path, option)
        return path


def options(*decorators: Decorator) -> Decorator:
    """Several options as one decorator."""

    def apply(command: Callable[..., Any]) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def choice(*names: str) -> click.Choice:
    return click.Choice(names, case_sensitive=False)


def format_option(meaning: str) -> Decorator:
    return click.option("--format", "format_", type=choice(*FORMATS), help=meaning)


alpha_option = click.option(
    "--alpha", type=Grid(), required=True, help="Patterns per weight: 0.6, 0.6,0.7 or 0.1:0.8:8."
)
seed_option = click.option("--seed", type=click.IntRange(min=0), help="Makes the run repeatable.  [default: a new one]")
constraint_option = click.option(
    "--constraint",
    type=choice(*CONSTRAINTS),
    default="half-space",
    show_default=True,
    help="Stability u ≥ κ; |u| ≤ κ; |u| ≥ κ; or in [0, κ], give or take a multiple of 2κ.",
)
MARGIN = "κ, the least stability that a pattern must have.  [default: 0]"

model_options = options(
    click.option(
        "--weights",
        default="binary",
        show_default=True,
        help="The values of a weight: binary (±1), spherical, or a list such as -1,0,1.",
    ),
    click.option("--prior", help="A relative weight for each value of --weights, e.g. 1,8,1.  [default: all equal]"),
    click.option("--margin", type=Grid(), help=MARGIN),
    constraint_option,
    click.option(
        "--input-level", type=Grid(), help="Use 0/1 inputs with this fraction of ones, and a threshold, e.g. 0.1."
    ),
    click.option("--output-level", type=Grid(), help="Fraction of positive labels, with 0/1 inputs.  [default: 0.5]"),
    click.option("--mean-weight", type=Grid(), help="Fix the threshold by the mean weight instead of optimising it."),
    click.option("--teacher", is_flag=True, help="Labels come from a teacher, which is drawn like the weights."),
    click.option("--teacher-weights", help="Draw the teacher from these values instead, or make it spherical."),
    click.option("--label-noise", type=Grid(), help="The probability that a teacher's label is flipped, up to 0.5."),
)

output_options = options(
    format_option("How to write the rows.  [default: table; with --out, json for a .json file and otherwise csv]"),
    click.option("--out", type=Writable(), help="Save the rows to this file instead of printing them."),
    click.option("--plot", type=Writable(*PLOT_SUFFIXES), help="Draw the rows into this .png, .pdf or .svg file."),
)


def take_models(settings: dict[str, Any]) -> list[Perceptron]:
    """Remove the model options from `settings`, and return one `Perceptron` for each point of their grid."""
    given = {f.name: value for f in fields(Perceptron) if (value := settings.pop(f.name, None)) is not None}
    axes = [value if isinstance(value, list) else [value] for value in given.values()]
    if math.prod(map(len, axes)) > MAX_POINTS:
        raise InputError(None, f"a grid has at most {MAX_POINTS:,} points")
    return [Perceptron(**dict(zip(given, point, strict=True))) for point in product(*axes)]
