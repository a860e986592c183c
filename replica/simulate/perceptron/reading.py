"""A user's own patterns, from .npy, .npz or delimited text, gzipped or not."""

import csv
import io
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from replica.errors import InputError, one_of
from replica.models.perceptron import Perceptron
from replica.simulate.files import read_bytes
from replica.simulate.limits import check_memory, memory
from replica.simulate.perceptron.patterns import Patterns
from replica.simulate.problem import LABEL_PLACES, Array

LABEL_NAMES = {"label", "labels", "y", "target", "targets", "class", "output", "outputs", "sigma", "σ"}
INPUT_NAMES = {"x", "xi", "inputs", "patterns", "data"}
INDEX_NAMES = {"", "id", "index", "unnamed: 0"}
LONGEST_LINE = 1 << 26
OVERHEAD = 8  # bytes of memory for each byte of a file, while it is read and checked
COMMENT = re.compile(r"\s*#(?!N/A|[A-Z/0]+[!?])")  # and not a spreadsheet's #DIV/0! in the first column
BLANK = 3  # cells are coded as their value + 1, or this


def _number(cell: str) -> float | None:
    text = cell.strip().strip("\"'").strip().lower().replace("−", "-").replace(",", ".")
    try:
        return float({"true": "1", "false": "0"}.get(text, text).replace("_", "?"))
    except ValueError:
        return None


class _Codes(dict[str, int]):
    """The code of each spelling met so far. Any other cell raises KeyError."""

    def __missing__(self, cell: str) -> int:
        value = _number(cell)
        if value not in (-1, 0, 1) and cell.strip(' \t"'):
            raise KeyError(cell)
        return self.setdefault(cell, BLANK if value is None else int(value) + 1)


def _separator(line: str) -> str | None:
    return next((mark for mark in ";|\t," if mark in line), None)


def _cells(line: str, separator: str | None) -> list[str]:
    """The cells up to the last that holds anything."""
    if '"' in line and separator:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    else:
        cells = line.split(separator)
    while cells and not cells[-1].strip(' \t"'):
        cells.pop()
    return cells


def _lines(file: IO[bytes]) -> Iterator[tuple[int, str]]:
    """The lines that hold anything but separators, with their numbers."""
    text = io.TextIOWrapper(file, encoding="utf-8-sig", errors="replace")
    for place, line in enumerate(iter(lambda: text.readline(LONGEST_LINE), ""), 1):
        if "\0" in line:
            raise InputError(None, "this is not .npy, .npz or UTF-8 text; save it as CSV UTF-8")
        if len(line) == LONGEST_LINE:
            raise InputError(None, f"line {place} is longer than {LONGEST_LINE:,} characters")
        if line.strip().strip(',;|" \t'):
            yield place, line.rstrip()


def _is_heading(line: str) -> bool:
    """Whether a line above the data is a title, a comment, or names of columns, which pandas makes 0, 1, 2, …"""
    cells = [_number(cell) for cell in _cells(line, _separator(line)) if cell.strip()]
    numbers = [cell for cell in cells if cell is not None]
    counting = len(numbers) > 2 and numbers[0] in (0, 1) and all(np.diff(numbers[:9]) == 1)
    worded = 2 * len(numbers) < len(cells) or (2 * len(numbers) == len(cells) and cells[:1] == [None])
    return bool(COMMENT.match(line)) or counting or worded


def _names(headings: list[str], separator: str | None, width: int) -> list[str]:
    """The names of the `width` columns, if a heading has them."""
    split = [_cells(line.lstrip("# "), _separator(line) or separator) for line in headings]
    named = [[cell.strip().strip("\"'").lower() for cell in cells] for cells in split]
    fitting = [names for names in named if len(names) == width]
    labelled = [names for names in fitting if LABEL_NAMES & set(names)]
    if not labelled and any(len(names) > width / 2 and {names[0], names[-1]} & LABEL_NAMES for names in named[-1:]):
        raise InputError(None, f"the header names {len(named[-1])} columns, but the first row has {width}")
    return (labelled or fitting or [[]])[-1]


def _read_text(file: IO[bytes]) -> tuple[list[tuple[int, bytes]], list[str]]:
    """The coded rows with their line numbers, and the names of the columns, if there are any."""
    rows: list[tuple[int, bytes]] = []
    codes, headings, names, separator, indexed = _Codes(), [], [], None, False
    for place, line in _lines(file):
        if not rows and _is_heading(line):
            headings.append(line)
            continue
        if COMMENT.match(line):
            continue
        if len(rows) < 2:  # a first row of labels may be too short to show the separator
            separator = _separator(line)
        cells = _cells(line, None if separator == "\t" and " " in line else separator)
        if not rows:
            names = _names(headings, separator, len(cells))
            indexed = len(names) > 1 and names[0] in INDEX_NAMES
        try:
            rows.append((place, bytes(map(codes.__getitem__, cells[indexed:]))))
        except KeyError as error:
            cell = error.args[0]
            column = cells.index(cell, indexed) + 1
            raise InputError(None, f"line {place}, column {column}: {cell.strip()[:20]!r} is not ±1 or 0/1") from None
    if not rows:
        raise InputError(None, "there are no rows of ±1 or 0/1 in it")
    return rows, names[indexed:]


def _table(rows: list[tuple[int, bytes]], names: list[str]) -> tuple[Array, list[str]]:
    """The rows as a matrix, without its blank columns."""
    width = len(rows[0][1])
    for place, row in rows:
        if len(row) != width:
            raise InputError(None, f"line {place} has {len(row)} values, but line {rows[0][0]} has {width}")
    table = np.frombuffer(b"".join(row for _, row in rows), np.int8).reshape(len(rows), width)
    blank = table == BLANK
    filled = ~blank.all(axis=0)
    if (holes := blank.any(axis=1, where=filled)).any():
        raise InputError(None, f"line {rows[holes.argmax()][0]} has an empty cell")
    return table[:, filled] - 1, [name for name, kept in zip(names, filled, strict=False) if kept]


def _label_column(table: Array, names: list[str]) -> int | None:
    """The column that is named as the labels, or else an outer one that is alone in being ±1 or in being 0/1."""
    named = [column for column, name in enumerate(names) if name in LABEL_NAMES]
    if len(named) == 1:
        return named[0]
    stems = [re.sub(r"\d", "", name) for name in names]
    if named or (len(set(stems)) == 2 and len(stems) > 2 and 1 in (stems.count(stems[0]), stems.count(stems[-1]))):
        raise InputError("labels", "the header leaves open which column holds the labels; say first, last or none")
    zero, minus = (table == 0).any(axis=0), (table == -1).any(axis=0)
    for column in (-1, 0) if table.shape[1] > 2 else ():
        for own, other in ((zero, minus), (minus, zero)):
            if own[column] and own.sum() == 1 and other.any() and not other[column]:
                return column
    return None


def _split(table: Array, names: list[str], place: str) -> tuple[Array, Array | None, str]:
    """The inputs, the labels, and where those were."""
    if table.ndim != 2 or not table.size or table.dtype.kind not in "biuf":
        return table, None, "none"  # Patterns.of says what is wrong with it
    if place == "first-row":
        return table[1:], table[0], place
    column = _label_column(table, names) if place == "auto" else {"first": 0, "last": -1}.get(place)
    if column is None:
        return table, None, "none"
    return np.delete(table, column, axis=1), table[:, column], f"column {column % table.shape[1] + 1}"


def _from_text(file: IO[bytes], place: str) -> tuple[Array, Array | None, str]:
    rows, names = _read_text(file)
    if place == "auto" and not names and len(rows[0][1]) == len(rows) - 1:
        if len(rows[0][1]) == len(rows[1][1]):
            raise InputError("labels", "the first row could be a pattern, or the others' labels; say first-row or none")
        place = "first-row"
    if place == "first-row" and len(rows) > 1:
        return _table(rows[1:], [])[0], _table(rows[:1], [])[0], place
    return _split(*_table(rows, names), place)


def _from_archive(archive: Any, place: str) -> tuple[Array, Array | None, str]:
    check_memory(OVERHEAD * sum(member.file_size for member in archive.zip.infolist()), parameter=None)
    arrays = {name: array for name in archive.files if isinstance(array := archive[name], np.ndarray)}
    inputs = [name for name in arrays if name.lower() in INPUT_NAMES]
    inputs = inputs or [name for name in arrays if arrays[name].ndim == 2 and name.lower() not in LABEL_NAMES]
    labels = [name for name in arrays if name.lower() in LABEL_NAMES]
    labels = labels or [name for name in arrays if name not in inputs and arrays[name].ndim]
    if len(inputs) != 1 or (len(labels) > 1 and place == "auto"):
        found = ", ".join(arrays)[:80] or "no arrays"
        raise InputError(None, f"expected the inputs as X and any labels as y, but found {found}")
    if labels and place == "auto":
        return arrays[inputs[0]], arrays[labels[0]], f"array {labels[0]}"
    return _split(arrays[inputs[0]], [], place)


def _from_file(file: io.BytesIO, place: str) -> tuple[Array, Array | None, str]:
    if not file.getvalue().startswith((b"\x93NUMPY", b"PK\3\4", b"PK\5\6")):
        return _from_text(file, place)
    try:
        loaded = np.load(file, allow_pickle=False)
        return _split(loaded, [], place) if isinstance(loaded, np.ndarray) else _from_archive(loaded, place)
    except InputError:
        raise
    except Exception as error:  # NumPy and zipfile have a dozen ways to say so
        raise InputError(None, f"this is not a whole NumPy file of numbers: {str(error)[:70]}") from None


def read_patterns(path: str | os.PathLike[str], model: Perceptron | None = None, *, labels: str = "auto") -> Patterns:
    """The patterns in a file, one a row, with entries ±1 or 0/1.

    labels: where they are: "first" or "last" column, "first-row", or "none" for all +1. "auto" finds a column named
        label, y or target, an array y in a .npz, or a first row of M labels above M rows; otherwise it takes none.
        The result's `label_source` says which it was.
    """
    one_of("labels", labels, LABEL_PLACES)
    contents = io.BytesIO(read_bytes(Path(path), limit=memory() / OVERHEAD))
    try:
        inputs, signs, source = _from_file(contents, labels)
        return replace(Patterns.of(inputs, signs, model), label_source=source)
    except InputError as error:
        raise error if error.parameter else InputError(None, f"{path}: {error.cause}") from None
    except csv.Error as error:
        raise InputError(None, f"{path}: {error}") from None
