"""Delimited text of ±1 or 0/1, as a table. A line or a column is passed over only if it shows that it holds no data."""

import csv
import io
import re
from statistics import mode
from typing import IO, NamedTuple

import numpy as np

from replica.errors import InputError
from replica.simulate.problem import Array

INDEX_NAMES = {"id", "index", "unnamed: 0"}
ROW_NAME = re.compile(r"(id|idx|index|name|no|number|row|sample)$")  # how the name of a column of row names may end
MISSING = re.compile(r"n/?a|nan|null|none|missing|<na>|#.*|[-?.]")  # in lower case
COMMENT = re.compile(r"\s*#(?!N/A|[A-Z/0]+[!?])")  # and not a spreadsheet's #DIV/0! in the first column
LONGEST_LINE = 1 << 26
VALUES = (-1, 0, 1)
BLANK = 3  # cells are coded as their value + 1, or this

Line = tuple[int, str]  # its number in the file, and its text
Coded = tuple[int, bytes]


class Table(NamedTuple):
    """names: of the columns, in lower case; empty if there is no header.
    above: a first row with one value for each of the other rows, and too few or many to be one of them.
    """

    values: Array
    names: list[str]
    above: Array | None = None


def _name(cell: str) -> str:
    return cell.strip().strip("\"'").strip().lower()


def _number(cell: str) -> float | None:
    text = _name(cell).replace("−", "-").replace(",", ".")
    try:
        return float({"true": "1", "false": "0"}.get(text, text).replace("_", "?"))
    except ValueError:
        return None


class _Codes(dict[str, int]):
    """The code of each spelling met so far. Any other cell raises KeyError."""

    def __missing__(self, cell: str) -> int:
        value = _number(cell)
        if value not in VALUES and _name(cell):
            raise KeyError(cell)
        return self.setdefault(cell, BLANK if value is None else int(value) + 1)


def _separator(line: str) -> str | None:
    return next((mark for mark in ";|\t," if mark in line), None)


def _split(line: str, separator: str | None, cuts: int = -1) -> list[str]:
    """The cells, of which only the first `cuts` need be right."""
    if '"' in line:
        text = line if separator else line.strip()
        return next(csv.reader([text], delimiter=separator or " ", skipinitialspace=True))
    return line.split(separator, cuts)


def _cells(line: str, separator: str | None) -> list[str]:
    """The cells up to the last that holds anything."""
    cells = _split(line, separator)
    while cells and not cells[-1].strip(' \t"'):
        cells.pop()
    return cells


def _lines(file: IO[bytes]) -> list[Line]:
    """The lines that hold anything but separators."""
    text, lines = io.TextIOWrapper(file, encoding="utf-8-sig", errors="replace"), []
    for place, line in enumerate(iter(lambda: text.readline(LONGEST_LINE), ""), 1):
        if "\0" in line:
            raise InputError(None, "this is not .npy, .npz or UTF-8 text; save it as CSV UTF-8")
        if len(line) == LONGEST_LINE:
            raise InputError(None, f"line {place} is longer than {LONGEST_LINE:,} characters")
        if line.strip().strip(',;|" \t'):
            lines.append((place, line.rstrip()))
    return lines


def _shape(lines: list[Line]) -> tuple[str | None, int]:
    """The separator and the number of cells in a row. The last lines are the farthest from any title."""
    shapes = []
    for _, line in lines[:-6:-1]:
        cells = _cells(line, separator := _separator(line))
        if separator == "\t" and any(len(words := cell.split()) > 1 and _number(words[0]) in VALUES for cell in cells):
            cells = _cells(line, separator := None)  # tabs and spaces alike
        if any(_number(cell) in VALUES for cell in dict.fromkeys(cells)):
            shapes.append((separator, len(cells)))
    if not shapes:
        raise InputError(None, "there are no rows of ±1 or 0/1 in it")
    return mode(shapes)


def _sorted_out(cells: list[str]) -> tuple[list[float], list[str], int]:
    """The numbers and the words among `cells`, and how many are marks for a missing value."""
    filled = [name for name in map(_name, cells) if name]
    known = [(name, _number(name)) for name in filled if not MISSING.fullmatch(name)]
    numbers = [value for _, value in known if value is not None]
    return numbers, [name for name, value in known if value is None], len(filled) - len(known)


def _are_names(cells: list[str], label_names: set[str]) -> bool:
    """Whether a line names columns. Numbers can, if all differ, and a 0 or 1 only as the start of a count."""
    numbers, words, gaps = _sorted_out(cells)
    counting = -1 not in numbers and (2 in numbers or not label_names.isdisjoint(words))
    distinct = len(set(numbers)) == len(numbers)
    return gaps < max(len(words), 1) and distinct and (counting or set(numbers).isdisjoint(VALUES))


def _is_title(cells: list[str], width: int) -> bool:
    """Whether a line is mostly words, and is no row: it has another length, or nothing that a row holds."""
    numbers, words, gaps = _sorted_out(cells)
    entries = gaps + sum(number in VALUES for number in numbers)
    return bool(words) and len(words) >= entries and (len(cells) != width or not entries)


def _names(line: str, separator: str | None, width: int) -> list[str]:
    """The line as names of columns. Blank ones count up to `width`."""
    text, own = line.lstrip("# "), separator if separator and separator in line else _separator(line) or separator
    return [*map(_name, _split(text, own)[: max(width, len(_cells(text, own)))])]


def _header(lines: list[Line], separator: str | None, width: int, label_names: set[str]) -> tuple[list[str], int]:
    """The names of the columns, and how many of `lines` lie above the data.

    R's header has no name for the column of row names, and NumPy's is a comment. What follows a header is data.
    """
    candidates, top = [], 0
    for _, line in lines:
        names, plain = _names(line, separator, width), not COMMENT.match(line)
        fits = width - plain <= len(names) <= width and _are_names(names, label_names)
        if plain and not fits and not _is_title(_cells(line, separator), width):
            break
        top += 1
        labelled, full = not label_names.isdisjoint(names[:1] + names[-1:]), len(names) == width
        if fits or (plain and labelled and len(names) > width / 2):
            below = top if plain and full else None
            candidates.append(((plain and fits, labelled, full and bool(names[-1]), -top), names, below))
    _, names, below = max(candidates, default=(None, [], None))
    return names, below or top


def _has_index(name: str | None, cells: list[str]) -> bool:
    """Whether the first column, of these `cells`, names the rows. Its `name` is None if it alone has none.

    It must hold more than an input can, and be headed as an index, count the rows, or have a word for each.
    """
    kinds = [*dict.fromkeys(cells)]
    distinct, announced = len(kinds) == len(cells), name is None or name in INDEX_NAMES
    if distinct and [*map(_number, kinds[:3])] in ([0, 1, 2], [1, 2, 3]):
        return True
    numbers, words, _ = _sorted_out(kinds)
    if len(numbers) + len(words) < len(kinds) or -1 in numbers or any(number % 1 for number in numbers):
        return False
    if not words and {*numbers} <= {0, 1}:
        if announced and not (distinct and numbers != [1, 0]):
            raise InputError(None, "column 1 could be an index or an input; delete it, or give it an input's name")
        return announced
    counted = len(numbers) == len(cells) > 1 and max(numbers) - min(numbers) == len(cells) - 1
    return announced or (distinct and (counted or not numbers or bool(ROW_NAME.search(name or ""))))


def _without_index(
    names: list[str], body: list[Line], separator: str | None, width: int, label_names: set[str]
) -> tuple[bool, list[str]]:
    """Whether the first column is an index, and the names of the columns that are left."""
    if not names or width == 1:
        return False, names
    cells = [_split(line, separator, 1)[0] for _, line in body]
    if len(names) == width:
        name = names[0] if names[0] or "" in names[1:] else None
        indexed = name not in label_names and _has_index(name, cells)
        return indexed, names[indexed:]
    if len(names) == width - 1 and any(_number(cell) not in VALUES for cell in {*cells}) and _has_index(None, cells):
        return True, names
    return False, [] if label_names.isdisjoint(names) else names  # a title after all, or a header that does not fit


def _coded(lines: list[Line], separator: str | None, skipped: int) -> list[Coded]:
    rows, codes = [], _Codes()
    for place, line in lines:
        cells = _cells(line, separator)
        try:
            rows.append((place, bytes(map(codes.__getitem__, cells[skipped:]))))
        except KeyError as error:
            cell = error.args[0]
            column = cells.index(cell, skipped) + 1
            raise InputError(None, f"line {place}, column {column}: {cell.strip()[:20]!r} is not ±1 or 0/1") from None
    return rows


def _table(rows: list[Coded], names: list[str]) -> Table:
    """The rows as a matrix, without the columns that have neither a name nor a value."""
    width = len(rows[0][1])
    for place, row in rows:
        if len(row) != width:
            raise InputError(None, f"line {place} has {len(row)} values, but line {rows[0][0]} has {width}")
    if names and len(names) != width:
        raise InputError(None, f"the header names {len(names)} columns, but the rows have {width}")
    codes = np.frombuffer(b"".join(row for _, row in rows), np.int8).reshape(len(rows), width)
    blank = codes == BLANK
    kept = ~blank.all(axis=0) | np.array([*map(bool, names)] or False)
    if (holes := blank.any(axis=1, where=kept)).any():
        raise InputError(None, f"line {rows[holes.argmax()][0]} has an empty cell")
    return Table(codes[:, kept] - 1, [name for name, keep in zip(names, kept, strict=False) if keep])


def read_table(file: IO[bytes], label_names: set[str]) -> Table:
    """`label_names` help to tell a header from a title, or from a damaged row."""
    lines = _lines(file)
    separator, width = _shape([line for line in lines if not COMMENT.match(line[1])])
    names, top = _header(lines, separator, width, label_names)
    if not (body := [line for line in lines[top:] if not COMMENT.match(line[1])]):
        raise InputError(None, "there are no rows of ±1 or 0/1 in it")
    indexed, names = _without_index(names, body, separator, width, label_names)
    rows = _coded(body, separator, indexed)
    if not names and len(rows) > 1 and len(rows) - 1 == len(rows[0][1]) != len(rows[1][1]):
        return _table(rows[1:], [])._replace(above=_table(rows[:1], []).values)
    return _table(rows, names)
