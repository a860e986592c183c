"""Labelled examples, from a folder of IDX files or from an .npz file."""

import math
import re
import struct
import zipfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from replica.errors import InputError, flag, one_of
from replica.simulate.files import read_bytes
from replica.simulate.limits import numeric, path_of
from replica.simulate.problem import Array

MAX_BYTES = 2e9
LARGEST_INPUT = 1e15  # its square must fit a float32
IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
SPLITS = {"train": {"train", "training"}, "test": {"test", "testing", "t10k"}}
KINDS = {"inputs": {"x", "images", "imgs", "inputs", "data"}, "labels": {"y", "labels", "targets"}}
PACKED = {"gz", "bz2", "xz"}
QMNIST_COLUMNS = 8  # of its labels: the class, and then the writer and the like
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
    def of(inputs: Any, labels: Any = None, *, name: str = "the examples") -> Examples:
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
    except MemoryError:
        raise
    except Exception as error:  # zipfile, its decompressors and NumPy's header parser each raise their own kinds
        if cause := getattr(error, "strerror", None):
            raise InputError(None, f"cannot read {path}: {cause}") from None
        fault = (
            "holds pickled objects; save plain arrays" if "allow_pickle" in str(error) else "is not a whole .npz file"
        )
        raise InputError(None, f"{path} {fault}") from None
    raise InputError(None, f"{path} holds more than {MAX_BYTES / 1e6:,.0f} MB, which is the limit")


def _find(names: Iterable[str], split: str, kind: str, place: Path) -> str | None:
    """The one name that has a word for `split` and a word for `kind`. Of a file and its packed twin, the file."""
    split_up = {name: re.split(r"[\W_]+", name.lower()) for name in names}
    named = {name: words for name, words in split_up.items() if {*words} & SPLITS[split] and {*words} & KINDS[kind]}
    found = sorted(name for name, words in named.items() if words[-1] not in PACKED or words[:-1] not in named.values())
    if len(found) > 1:
        raise InputError(None, f"{place} has both {found[0]} and {found[1]} for the {split} {kind}; keep one there")
    return found[0] if found else None


def data_files(path: str | Path) -> list[Path]:
    """The IDX files of the data set at `path`, or else the .npz files that it may be.

    torchvision keeps the IDX files in ROOT/NAME/raw, and `path` may be any of those three folders.
    """
    if not (place := Path(path)).is_dir():
        return [place]
    for pattern in ("[!.]*", "raw/[!.]*", "*/raw/[!.]*"):
        files = sorted(file for file in place.glob(pattern) if file.is_file())
        idx = [file for file in files if re.search(r"idx\d|ubyte", file.name.lower())]
        if found := idx or [file for file in files if file.suffix.lower() == ".npz"]:
            if (other := found[-1].parent) != found[0].parent:
                raise InputError(None, f"{place} has both {found[0].parent} and {other}; name the one to read")
            return found
    return []


def _idx_labels(path: Path) -> Array:
    labels = read_idx(path)
    return labels[:, 0] if labels.shape[1:] == (QMNIST_COLUMNS,) and labels.max() > 1 else labels  # and not one-hot


def read_examples(path: str | Path, split: str = "test", *, labelled: bool = True) -> Examples:
    """The "train" or "test" examples at `path`: a folder of IDX files, an .npz file, or a folder with one .npz file."""
    one_of("split", split, SPLITS)
    place, labelled = path_of("path", path), flag("labelled", labelled)
    files = data_files(place)
    if place.is_file() and place.suffix.lower() != ".npz":
        raise InputError(None, f"{place} is neither a folder of IDX files nor an .npz file")
    if folder := place.is_dir() and not any(file.suffix.lower() == ".npz" for file in files):
        sources: dict[str, Any] = {file.name: file for file in files}
    elif len(files) > 1:
        raise InputError(None, f"{place} has both {files[0].name} and {files[1].name}; name the one to read")
    else:
        sources = read_npz(place := files[0])
    arrays = []
    for kind in KINDS:
        if name := _find(sources, split, kind, place):
            read: Callable[[Any], Array] = read_idx if kind == "inputs" else _idx_labels
            arrays.append(read(sources[name]) if folder else sources[name])
        elif labelled or kind == "inputs":
            usual = USUAL_NAMES[split, kind]
            raise InputError(None, f"{place} has no {f'file {usual[0]}[.gz]' if folder else f'array {usual[1]}'}")
    return Examples.of(*arrays, name=f"the {split} set in {place}")
