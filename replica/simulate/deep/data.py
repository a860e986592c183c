"""Labelled examples, from a folder of IDX files or from an .npz file."""

import math
import re
import struct
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from replica.errors import InputError, one_of
from replica.simulate.files import read_bytes
from replica.simulate.limits import numeric
from replica.simulate.problem import Array

MAX_BYTES = 2e9
LARGEST_INPUT = 1e15  # its square must fit a float32
IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
SPLITS = {"train": {"train", "training"}, "test": {"test", "testing", "t10k"}}
KINDS = {"inputs": {"x", "images", "imgs", "inputs", "data"}, "labels": {"y", "labels", "targets"}}
USUAL_NAMES = {
    ("train", "inputs"): ("train-images-idx3-ubyte", "x_train"),
    ("train", "labels"): ("train-labels-idx1-ubyte", "y_train"),
    ("test", "inputs"): ("t10k-images-idx3-ubyte", "x_test"),
    ("test", "labels"): ("t10k-labels-idx1-ubyte", "y_test"),
}


@dataclass(frozen=True, eq=False)
class Examples:
    """One row of `inputs` for each example, images flattened, and a whole-number label for each if they are known."""

    inputs: Array
    labels: Array | None = None

    @staticmethod
    def of(inputs: Any, labels: Any = None, *, name: str = "the examples") -> "Examples":
        """Check and flatten `inputs`. The `labels` may also be a column, or one-hot rows."""
        x = _numbers(inputs, f"the inputs of {name}")
        if x.ndim < 2 or x.size == 0:
            raise InputError(None, f"the inputs of {name} need one row or image for each example, not shape {x.shape}")
        if labels is None:
            return Examples(x.reshape(len(x), -1))
        y = _numbers(labels, f"the labels of {name}")
        if y.ndim == 2 and y.shape[1] == 1:
            y = y[:, 0]
        elif y.ndim == 2 and y.size and np.isin(y, (0, 1)).all() and (y.sum(axis=1) == 1).all():
            y = y.argmax(axis=1)
        if y.shape != (len(x),):
            raise InputError(None, f"{name} has {len(x):,} inputs, but labels of shape {y.shape}")
        if (y % 1).any():
            raise InputError(None, f"the labels of {name} must be whole numbers, not {y[y % 1 != 0][0]:g}")
        return Examples(x.reshape(len(x), -1), y.astype(np.int64))


def _numbers(values: Any, name: str) -> Array:
    array = numeric(values, name)
    if array.size and not -LARGEST_INPUT <= float(array.min()) <= float(array.max()) <= LARGEST_INPUT:
        raise InputError(None, f"{name} hold a NaN, or a number beyond ±{LARGEST_INPUT:g}")
    return array


def read_idx(path: str | Path) -> Array:
    """An IDX file: two zero bytes, a type, a number of dimensions, their sizes, and the values, all big-endian."""
    raw = read_bytes(path, MAX_BYTES)
    if len(raw) < 4 or raw[:2] != b"\0\0" or raw[2] not in IDX_TYPES or not 1 <= raw[3] <= 8:
        raise InputError(None, f"{path} is not an IDX file" + ("" if raw else ": it is empty"))
    start, dtype = 4 + 4 * raw[3], np.dtype(IDX_TYPES[raw[2]])
    if len(raw) < start:
        raise InputError(None, f"{path} is truncated inside its header")
    shape = struct.unpack_from(f">{raw[3]}I", raw, 4)
    if (promised := math.prod(shape) * dtype.itemsize) != (held := len(raw) - start):
        fault = "is truncated" if held < promised else "is longer than it should be"
        raise InputError(None, f"{path} {fault}: its header promises {promised:,} bytes of values, and it has {held:,}")
    if not held:
        raise InputError(None, f"{path} holds no values")
    return np.frombuffer(raw, dtype, offset=start).reshape(shape)


def read_npz(path: str | Path) -> dict[str, Array]:
    """Every array in an .npz file. Pickled objects are refused, because loading one can run any code."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) <= MAX_BYTES:
                names = [name for name in archive.namelist() if name.endswith(".npy")]
                return {name[:-4]: np.lib.format.read_array(archive.open(name), allow_pickle=False) for name in names}
    except Exception as error:  # zipfile, its decompressors and NumPy's header parser each raise their own kinds
        if cause := getattr(error, "strerror", None):
            raise InputError(None, f"cannot read {path}: {cause}") from None
        fault = (
            "holds pickled objects; save plain arrays" if "allow_pickle" in str(error) else "is not a whole .npz file"
        )
        raise InputError(None, f"{path} {fault}") from None
    raise InputError(None, f"{path} holds more than {MAX_BYTES / 1e6:,.0f} MB, which is the limit")


def _find(names: Iterable[str], split: str, kind: str, place: Path) -> str | None:
    """The one name that has a word for `split` and a word for `kind`. Of a file and its gzipped copy, the file."""
    found = sorted(
        name
        for name in names
        if (words := set(re.split(r"[\W_]+", name.lower()))) & SPLITS[split] and words & KINDS[kind]
    )
    found = [name for name in found if not (name.endswith(".gz") and name[:-3] in found)]
    if len(found) > 1:
        raise InputError(None, f"{place} has both {found[0]} and {found[1]} for the {split} {kind}; keep one there")
    return found[0] if found else None


def read_examples(path: str | Path, split: str = "test", *, labelled: bool = True) -> Examples:
    """The "train" or "test" examples at `path`: a folder of IDX files, an .npz file, or a folder with one .npz file."""
    one_of("split", split, SPLITS)
    place, sources = Path(path), dict[str, Any]()
    if place.is_dir():
        files = [file for file in place.glob("[!.]*") if file.is_file()]
        sources = {file.name: file for file in files if re.search(r"idx\d|ubyte", file.name.lower())}
        archives = sorted(file for file in files if file.suffix.lower() == ".npz")
        if not sources and len(archives) > 1:
            raise InputError(None, f"{place} has both {archives[0].name} and {archives[1].name}; name the one to read")
        place = archives[0] if archives and not sources else place
    elif place.suffix.lower() != ".npz" and place.exists():
        raise InputError(None, f"{place} is neither a folder of IDX files nor an .npz file")
    if not (folder := place.is_dir()):
        sources = read_npz(place)
    arrays = []
    for kind in KINDS:
        if name := _find(sources, split, kind, place):
            arrays.append(read_idx(sources[name]) if folder else sources[name])
        elif labelled or kind == "inputs":
            usual = USUAL_NAMES[split, kind]
            raise InputError(None, f"{place} has no {f'file {usual[0]}[.gz]' if folder else f'array {usual[1]}'}")
    return Examples.of(*arrays, name=f"the {split} set in {place}")
