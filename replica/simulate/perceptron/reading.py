"""A user's own patterns, from .npy, .npz or delimited text, and where their labels are. That is never a guess."""

import csv
import io
import os
import re
from dataclasses import replace

import numpy as np

from replica.errors import InputError
from replica.models.perceptron import Perceptron
from replica.simulate.committee.patterns import Committee
from replica.simulate.files import read_bytes
from replica.simulate.limits import check_memory, memory, numeric, of_kind
from replica.simulate.perceptron.patterns import Patterns
from replica.simulate.perceptron.table import Table, read_table
from replica.simulate.problem import Array

PLACES = ("auto", "none", "first", "last", "first-row")
SURE_NAMES = {"label", "labels", "target", "targets"}
LABEL_NAMES = SURE_NAMES | {"y", "class", "output", "outputs", "sigma", "σ"}  # which an input may have too
INPUT_NAMES = {"x", "xi", "inputs", "patterns", "data"}
OVERHEAD = 8  # bytes of memory for each byte of a file, while it is read and checked

Found = tuple[Array, Array | None, str]  # the inputs, the labels, and where those were


def _named_column(names: list[str]) -> int | None:
    """The column that the header shows to be the labels.

    A name that an input could have must be last, or beside a series such as x1, x2, …; y may also be first.
    """
    columns = [column for column, name in enumerate(names) if name in LABEL_NAMES]
    columns = [column for column in columns if names[column] in SURE_NAMES] or columns
    if len(columns) != 1:
        return None
    column, name = columns[0], names[columns[0]]
    series = len({re.sub(r"\d", "", other) for other in names if other != name}) == 1
    return column if name in SURE_NAMES or series or column == len(names) - 1 or (column, name) == (0, "y") else None


def _odd_column(values: Array) -> int | None:
    """An outer column that is alone in being ±1, or in being 0/1, and so cannot be an input."""
    zero, minus = (values == 0).any(axis=0), (values == -1).any(axis=0)
    odd = [
        column
        for column in (0, values.shape[1] - 1)
        for own, other in ((zero, minus), (minus, zero))
        if own[column] and own.sum() == 1 and other.any() and not other[column]
    ]
    return odd[0] if len(odd) == 1 else None


def _label_column(table: Table, place: str) -> int | None:
    """The column that `place` asks for, unless the header contradicts it. None if the labels are not a column."""
    names, named = table.names, _named_column(table.names)
    if place not in PLACES:
        if names.count(place) != 1:
            fault = "several columns are" if place in names else "no column is"
            raise InputError("labels", f"{fault} named {place!r}; give a name, or first, last, first-row or none")
        return names.index(place)
    if place == "auto":
        if (column := _odd_column(table.values) if named is None else named) is not None:
            return column
        if doubtful := [name for name in names if name in LABEL_NAMES]:
            raise InputError("labels", f"the column {doubtful[0]!r} may be the labels or an input; name the labels")
        ways = "a column's name, first, last" if names else "first, last, first-row"
        raise InputError("labels", f"the file does not show where the labels are; say {ways} or none (all +1)")
    column = {"first": 0, "last": table.values.shape[1] - 1}.get(place)
    if named not in (None, column):
        raise InputError("labels", f"{place} would make an input of the column {names[named]!r}; give the labels' name")
    return column


def _from_table(table: Table, place: str) -> Found:
    values = numeric(table.values, "the inputs")
    if values.ndim != 2 or not values.size:
        return values, None, "none"  # Patterns.of says what is wrong with it
    if table.above is not None:
        if place not in ("auto", "first-row"):
            raise InputError("labels", "the first row has a label for each of the others; say first-row")
        return values, table.above, "first-row"
    if (column := _label_column(table, place)) is not None:
        return np.delete(values, column, axis=1), values[:, column], f"column {column + 1}"
    return (values[1:], values[0], place) if place == "first-row" else (values, None, place)


def _from_arrays(arrays: dict[str, Array], place: str) -> Found:
    """The arrays of an .npz file. Those that were saved without names are told apart by their shapes."""
    wanted, by_position = LABEL_NAMES if place in PLACES else {place}, place in PLACES and place != "auto"
    labels = [name for name in arrays if name.lower() in wanted]
    if not labels and place in PLACES:
        labels = [name for name in arrays if name.startswith("arr_") and arrays[name].ndim == 1]
    inputs = [name for name in arrays if name.lower() in INPUT_NAMES]
    inputs = inputs or [name for name in arrays if arrays[name].ndim == 2 and name not in labels]
    found = ", ".join(arrays)[:80] or "no arrays"
    if len(inputs) != 1:
        raise InputError(None, f"expected the inputs as X and any labels as y, but found {found}")
    if not labels and (len(arrays) == 1 or by_position):
        return _from_table(Table(arrays[inputs[0]], []), place)
    if len(labels) != 1:
        raise InputError("labels", f"name the array that holds them, among {found}, or say first, last or none")
    if by_position:
        raise InputError("labels", f"the file has labels already, in the array {labels[0]}; leave this option out")
    return arrays[inputs[0]], arrays[labels[0]], f"array {labels[0]}"


def _load(file: io.BytesIO) -> dict[str, Array]:
    try:
        if isinstance(loaded := np.load(file, allow_pickle=False), np.ndarray):
            return {"X": loaded}
        check_memory(OVERHEAD * sum(member.file_size for member in loaded.zip.infolist()), parameter=None)
        return {name: array for name in loaded.files if isinstance(array := loaded[name], np.ndarray)}
    except InputError, MemoryError:
        raise
    except Exception as error:  # NumPy and zipfile have a dozen ways to say so
        raise InputError(None, f"this is not a whole NumPy file of numbers: {str(error)[:70]}") from None


def _patterns(file: io.BytesIO, place: str, model: Perceptron | None) -> Patterns | Committee:
    if file.getvalue().startswith((b"\x93NUMPY", b"PK\3\4", b"PK\5\6")):
        inputs, labels, source = _from_arrays(_load(file), place)
    else:
        inputs, labels, source = _from_table(read_table(file, LABEL_NAMES | {place}.difference(PLACES)), place)
    patterns = Patterns.of(inputs, labels, model)
    recoded = {"inputs": inputs if patterns.model.input_level is None else None, "labels": labels}
    zeros = tuple(name for name, values in recoded.items() if values is not None and not values.all())
    return replace(patterns, label_source=source, zero_as_minus_one=zeros)


def read_patterns(
    path: str | os.PathLike[str], model: Perceptron | None = None, *, labels: str = "auto"
) -> Patterns | Committee:
    """The patterns in a file, or for "-" on standard input: one a row, with entries ±1 or 0/1.

    labels: where they are: the name of a column or an array, the "first" or "last" column, "first-row", or "none" for
        all +1. "auto" takes a column named label, y or target, an array y in a .npz, or a first row of M labels above
        M rows, and refuses a file that does not show them. The result's `label_source` says which it was.
    """
    place = of_kind("labels", labels, str).strip().lower()
    contents = io.BytesIO(read_bytes(path, limit=memory() / OVERHEAD))
    try:
        return _patterns(contents, place, model)
    except InputError as error:
        raise error if error.parameter else InputError(None, f"{path}: {error.cause}") from None
    except csv.Error as error:
        raise InputError(None, f"{path}: {error}") from None
