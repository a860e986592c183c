"""Compiled code on disk, which is used only if it was made from the sources as they are now.

numba's own store watches only the file that defines a function, and keeps an index that can name another version's
code. Here each function and signature has one file, which opens with a digest of its code and of all the sources.
"""

import hashlib
import pickle
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

from replica.errors import InputError
from replica.writing import Held, write

_TOOLS = (sys.version, numba.__version__, llvmlite.__version__, np.__version__)


def _fingerprint() -> bytes:
    sources = sorted(Path(__file__).parents[1].rglob("[!.]*.py"))
    return hashlib.sha256(b"\0".join(path.read_bytes() for path in sources)).digest()


_SOURCES = _fingerprint()


def _seal(payload: bytes) -> bytes:
    return hashlib.sha256(_SOURCES + repr(_TOOLS).encode() + payload).digest()


class _Store:
    """Takes the place of numba's `IndexDataCacheFile`. A key names a signature and a processor."""

    def __init__(self, folder: str, function: Any) -> None:
        self.folder, self.name = Path(folder), f"{function.__module__.rpartition('.')[2]}.{function.__name__}"

    def _path(self, key: Any) -> Path:
        digest = hashlib.sha256(repr((key, sys.implementation.cache_tag)).encode()).hexdigest()
        return self.folder / f"{self.name}-{digest[:16]}.nbc"

    def load(self, key: Any) -> Any:
        contents = self._path(key).read_bytes()
        seal, payload = contents[:32], contents[32:]
        if seal != _seal(payload):
            return None
        saved_key, code = pickle.loads(payload)
        return code if saved_key == key else None

    def save(self, key: Any, code: Any) -> None:
        if _fingerprint() == _SOURCES:  # after an edit, this process may have imported some of either version
            payload = dumps((key, code))
            write(self._path(key), _seal(payload) + payload)


class Cache(FunctionCache):
    """Code that cannot be loaded is compiled again, and code that cannot be saved is used all the same."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._cache_file = _Store(self.cache_path, function)

    def load_overload(self, *arguments: Any) -> Any:
        with suppress(Exception):
            return super().load_overload(*arguments)

    def save_overload(self, *arguments: Any) -> None:
        try:
            super().save_overload(*arguments)
        except Held as held:  # another process is reading it
            held.copy.unlink()
        except OSError, InputError:
            pass
