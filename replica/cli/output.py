"""Where a command's results go: rows as a table, CSV or JSON, on stdout or in a file, and plots in files."""

import csv
import io
import json
import math
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TextIO

import click

from replica import __version__, writing
from replica.errors import InputError
lazy from replica.plot.style import save

Row = Mapping[str, Any]
OUTPUTS = ("weights_out", "out", "plot")  # the options that name a file to replace


def _same(path: Path, other: Path | str) -> bool:
    """Whether they name one file, which need not exist yet. The text "-" is standard input."""
    if other == "-":
        return writing.same_file(path, 0)
    return os.path.realpath(path) == os.path.realpath(other) or writing.same_file(path, other)


def claim_outputs(*inputs: Path | str | None, own: str | None = None, resumable: bool = False) -> None:
    """Keep the running command's files from other runs until it ends, and refuse any that it must not replace.

    inputs: the other files that it uses.
    own: the kind of costly results that it writes itself, and so may replace.
    resumable: its --out has a record of its own, which decides.
    """
    context, used = click.get_current_context(), [path for path in inputs if path]
    for option in OUTPUTS:
        if (path := context.params.get(option)) and not writing.is_stream(path):
            if any(_same(path, other) for other in used):
                raise InputError(option, f"{path} is already in use by this command, and would be overwritten")
            context.with_resource(writing.locked(path, option))
            if not (resumable and option == "out"):
                writing.check_replaceable(path, option, own)
            used.append(path)


def render(rows: Sequence[Row], format_: str | None, out: Path | None, columns: Sequence[str] = ()) -> str:
    """`rows` as text for `out`, or for stdout. A missing value (None or NaN) is an empty cell, or null."""
    columns = columns or list(dict.fromkeys(column for row in rows for column in row))
    usual = "table" if out is None else "json" if out.suffix.lower() == ".json" else "csv"
    FORMATS[format_ or usual](rows, columns, text := io.StringIO())
    return text.getvalue()


def deliver(text: str, path: Path | None, option: str) -> None:
    """Save `text`, or print it if there is no `path` or it can be saved nowhere."""
    if path is None:
        sys.stdout.write(text)
        return
    try:
        writing.write(path, text.encode(), option)
    except InputError as error:
        if not isinstance(error, writing.Held):
            sys.stdout.write(text)
            error.add_note("its contents went to stdout")
        raise


def emit(rows: Sequence[Row], format_: str | None, out: Path | None, columns: Sequence[str] = ()) -> None:
    deliver(render(rows, format_, out, columns), out, "out")


def spare(path: Path | None) -> Path | None:
    """Where an unfinished result goes: to `path`, or beside it if something is there already."""
    return writing.beside(path, "partial") if path and writing.occupied(path) else path


def emit_unfinished(
    stop: BaseException, rows: Sequence[Row], format_: str | None, out: Path | None, columns: Sequence[str] = ()
) -> None:
    """Keep the rows of a run that `stop` cut short, and add to its message where they are."""
    if rows:
        emit(rows, format_, place := spare(out), columns)
        stop.add_note(f"the finished rows ({len(rows)}) are {f'in {place}' if place else 'printed'}")


def save_plot(ax: Any, path: Path) -> None:
    save(ax, path, "plot")


def _missing(value: Any) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


def _write_csv(rows: Sequence[Row], columns: Sequence[str], file: TextIO) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows(["" if _missing(value := row.get(column)) else value for column in columns] for row in rows)


def _strict(value: Any) -> Any:
    """`value` in strict JSON, which has no NaN and no infinity."""
    if isinstance(value, Mapping):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    if _missing(value):
        return None
    return str(value) if isinstance(value, Path) or value in (math.inf, -math.inf) else value


def _write_json(rows: Sequence[Row], columns: Sequence[str], file: TextIO) -> None:
    context = click.get_current_context()
    settings = {name.rstrip("_"): value for name, value in context.params.items()}
    meta = {"version": __version__, "command": context.command_path, "settings": settings}
    json.dump(
        _strict({"meta": meta, "rows": [{name: row.get(name) for name in columns} for row in rows]}),
        file,
        allow_nan=False,
        indent=1,
    )
    file.write("\n")


def _cell(column: str, value: Any) -> str:
    if _missing(value):
        return ""
    if isinstance(value, float):
        return f"{value:.1e}" if column == "error" else f"{value:.9g}"
    return str(value)


def _write_table(rows: Sequence[Row], columns: Sequence[str], file: TextIO) -> None:
    table = [[name, *(_cell(name, row.get(name)) for row in rows)] for name in columns]
    table = [cells for cells in table if any(cells[1:])]
    widths = [max(map(len, cells)) for cells in table]
    for line in zip(*table, strict=True):
        file.write("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip() + "\n")


FORMATS = {"table": _write_table, "csv": _write_csv, "json": _write_json}
