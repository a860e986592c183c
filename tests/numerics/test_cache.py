"""Compiled code on disk outlives the version that wrote it."""

import sys
from collections import namedtuple

import numba

from replica.numerics.jit import jit
from replica.simulate.metropolis import sweep

Moved = namedtuple("Moved", "size")


def test_a_cache_that_names_a_vanished_class_is_dropped(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    cache = jit(sweep.py_func)._cache
    cache._cache_file._save_index({Moved: "an entry"})
    monkeypatch.delattr(sys.modules[__name__], "Moved")
    assert cache.load_overload((), sweep.targetctx) is None
    assert cache._cache_file._load_index() == {}
