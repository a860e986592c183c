"""Compiled code on disk is used only if it is whole and of these sources, and a run never depends on it."""

import errno
import os
import shutil
from pathlib import Path

import numba
import pytest

import replica
from replica.numerics import cache
from replica.numerics.jit import jit

STEP = 1


def advance(x):
    return x + STEP


def fresh_run():
    """The result, and whether it came from the disk, as in a new process."""
    compiled = jit(advance)
    return compiled(1), bool(compiled.stats.cache_hits)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A cache that holds `advance`."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    assert (fresh_run(), fresh_run()) == ((2, False), (2, True))
    return tmp_path / "cache"


def full(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_damaged_file_is_compiled_again(folder, kept):
    for path in folder.rglob("*.nb?"):
        os.truncate(path, int(kept * path.stat().st_size))
    assert (fresh_run(), fresh_run()) == ((2, False), (2, True))


def test_old_code_never_runs_after_an_edit_even_if_the_new_cannot_be_saved(folder, monkeypatch):
    monkeypatch.setitem(globals(), "STEP", 5)
    monkeypatch.setattr(cache, "_SOURCES", b"edited")
    monkeypatch.setattr(cache, "_fingerprint", lambda: b"edited")
    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", full)
        assert fresh_run() == (6, False)
    assert (fresh_run(), fresh_run()) == ((6, False), (6, True))
    assert len([path for path in folder.rglob("*") if path.is_file()]) == 1


@pytest.mark.parametrize("name", ["numerics/quadrature/simd.py", "models/potentials/moments.py", "simulate/special.py"])
def test_the_fingerprint_covers_files_that_compile_nothing_themselves(tmp_path, monkeypatch, name):
    copy = shutil.copytree(Path(replica.__file__).parent, tmp_path / "replica", ignore=lambda *_: ["__pycache__"])
    monkeypatch.setattr(cache, "__file__", str(copy / "numerics" / "cache.py"))
    before = cache._fingerprint()
    (copy / name).write_bytes((copy / name).read_bytes() + b"\n")
    assert cache._fingerprint() != before
