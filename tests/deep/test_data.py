"""IDX and .npz files: each form gives the same examples, or one line that says what is wrong."""

import gzip
import io
import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from replica import InputError
from replica.simulate.deep.data import read_examples, read_idx

quick = settings(derandomize=True, deadline=None, max_examples=300, database=None)
X, Y = np.arange(24, dtype=np.uint8).reshape(4, 2, 3), np.array([0, 2, 1, 2], np.uint8)
IMAGES, LABELS = "t10k-images-idx3-ubyte", "t10k-labels-idx1-ubyte"


def idx(array, code=0x08):
    return struct.pack(f">HBB{array.ndim}I", 0, code, array.ndim, *array.shape) + array.tobytes()


def npz(**arrays):
    np.savez_compressed(file := io.BytesIO(), **arrays)
    return file.getvalue()


def read(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return read_examples(folder)


FORMS = {
    "plain": {IMAGES: idx(X), LABELS: idx(Y), "train-images-idx3-ubyte": b"", f"._{IMAGES}": b""},
    "gzipped": {f"{IMAGES}.gz": gzip.compress(idx(X)), f"{LABELS}.gz": gzip.compress(idx(Y))},
    "unpacked by a browser": {f"{IMAGES}.gz": idx(X), f"{LABELS}.gz": idx(Y)},
    "both": {IMAGES: idx(X), f"{IMAGES}.gz": gzip.compress(idx(X)), LABELS: idx(Y)},
    "a twin with another name": {"t10k-images.idx3-ubyte": idx(X), f"{IMAGES}.XZ": b"", LABELS: idx(Y)},
    "torchvision's data set": {f"raw/{IMAGES}": idx(X), f"raw/{IMAGES}.gz": b"", f"raw/{LABELS}": idx(Y)},
    "torchvision's root": {f"MNIST/raw/{IMAGES}": idx(X), f"MNIST/raw/{LABELS}": idx(Y)},
    "qmnist": {IMAGES: idx(X), "test-labels-idx2-int": idx((Y[:, None] + 50 * np.arange(8)).astype(">i4"), 0x0C)},
    "one-hot, as wide as qmnist": {IMAGES: idx(X), LABELS: idx(np.eye(8, dtype=np.uint8)[Y])},
    "dots and capitals": {"T10K-Images.idx3-ubyte": idx(X), "t10k-labels.idx1-ubyte": idx(Y)},
    "emnist": {"emnist-digits-test-images-idx3-ubyte": idx(X), "emnist-digits-test-labels-idx1-ubyte": idx(Y)},
    "wide types": {IMAGES: idx(X.astype(">f4"), 0x0D), LABELS: idx(Y.astype(">i4"), 0x0C)},
    "keras": {"mnist.npz": npz(x_test=X, y_test=Y, x_train=X[:1])},
    "a column of labels": {"data.npz": npz(test_images=X.astype(float), test_labels=Y[:, None].astype(float))},
    "one-hot": {"data.NPZ": npz(X_test=np.asfortranarray(X), Y_test=np.eye(3)[Y])},
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_examples(tmp_path, form):
    examples = read(tmp_path, FORMS[form])
    assert (examples.inputs.tolist(), examples.labels.tolist()) == (X.reshape(4, 6).tolist(), Y.tolist())


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "no file t10k-images-idx3-ubyte"),
        ({IMAGES: idx(X)}, "no file t10k-labels-idx1-ubyte"),
        ({IMAGES: idx(X)[:-1]}, "truncated: its header promises 24 bytes of values, and it has 23"),
        ({IMAGES: idx(X)[:9]}, "truncated inside its header"),
        ({IMAGES: idx(X) + b"\n"}, "longer than it should be"),
        ({IMAGES: b"\0\0\x08\x03" + b"\xff" * 20}, "truncated"),
        ({IMAGES: b"<html>404</html>"}, "not an IDX file"),
        ({IMAGES: gzip.compress(idx(X))[:-9]}, "cut short"),
        ({IMAGES: idx(Y), LABELS: idx(X)}, "one row or image for each example"),
        ({IMAGES: idx(X), LABELS: idx(Y[:3])}, "4 inputs, but labels of shape"),
        ({IMAGES: idx(X), f"fashion-{IMAGES}": idx(X)}, "has both"),
        ({f"MNIST/raw/{IMAGES}": idx(X), f"KMNIST/raw/{LABELS}": idx(Y)}, "has both"),
        ({"a.npz": b"", "b.npz": b""}, "has both"),
        ({"a.npz": npz(x_test=X)}, "no array y_test"),
        ({"a.npz": npz(x_test=X, y_test=Y)[:-30]}, "not a whole .npz"),
        ({"a.npz": npz(x_test=X, y_test=Y.astype(object))}, "pickled"),
        ({"a.npz": npz(x_test=X, y_test=Y / 4)}, "whole numbers, not 0.5"),
        ({"a.npz": npz(x_test=X, y_test=Y.astype(str))}, "real numbers"),
        ({"a.npz": npz(x_test=X * np.nan, y_test=Y)}, "NaN"),
    ],
)
def test_a_fault_is_named(tmp_path, files, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, files)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("damaged")


@quick
@given(st.integers(0, 40), st.integers(0, 4), st.binary(max_size=4))
def test_a_damaged_idx_file_is_refused_or_read_as_it_stands(folder, at, cut, patch):
    (path := folder / "images").write_bytes(content := idx(X)[:at] + patch + idx(X)[at + cut :])
    try:
        assert idx(read_idx(path), content[2]) == content
    except InputError as error:
        assert str(path) in str(error)


@quick
@given(st.integers(0, 400), st.integers(0, 4), st.binary(max_size=4))
def test_a_damaged_npz_file_is_refused_or_read_intact(folder, at, cut, patch):
    whole = FORMS["keras"]["mnist.npz"]
    try:
        assert read(folder, {"a.npz": whole[:at] + patch + whole[at + cut :]}).inputs.tobytes() == X.tobytes()
    except InputError as error:
        assert "a.npz" in str(error)
