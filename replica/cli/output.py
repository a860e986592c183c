"""Rows to text: a readable table, CSV or JSON, on stdout or in a file. And plots to files."""

import csv
import json
import math
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TextIO

import click

from replica import __version__
from replica.errors import InputError

Row = Mapping[str, Any]


def emit(rows: Sequence[Row], format_: str | None, out: Path | None, columns: Sequence[str] = ()) -> None:
    """Write `rows` to `out`, or to stdout. A missing value (None or NaN) is an empty cell, or null."""
    columns = columns or list(dict.fromkeys(column for row in rows for column in row))
    if out is None:
        FORMATS[format_ or "table"](rows, columns, sys.stdout)
        return
    try:
        with out.open("w", encoding="utf-8", newline="") as file:
            FORMATS[format_ or ("json" if out.suffix.lower() == ".json" else "csv")](rows, columns, file)
    except OSError as error:
        FORMATS[format_ or "csv"](rows, columns, sys.stdout)
        raise InputError("out", f"cannot write {out}: {error.strerror}; the rows went to stdout") from None


def save_plot(ax: Any, path: Path) -> None:
    from replica.plot.style import save

    try:
        save(ax, path)
    except OSError as error:
        raise InputError("plot", f"cannot write {path}: {error.strerror}") from None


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
