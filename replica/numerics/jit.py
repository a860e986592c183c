"""How the inner loops are compiled."""

import contextlib
import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

# Lets sums be reordered, and so vectorised, but keeps infinities and NaN.
VECTORISE = {"reassoc", "contract", "nsz", "arcp"}


@cache
def _digest(folder: Path) -> str:
    """A fingerprint of the compiled sources that a function in `folder` can call."""
    package = Path(__file__).parents[1]
    homes = {folder.relative_to(package).parts[0], "numerics", "models"}
    sources = (path.read_bytes() for home in sorted(homes) for path in sorted((package / home).rglob("*.py")))
    return hashlib.sha256(b"".join(text for text in sources if b"numerics.jit import" in text)).hexdigest()


class _Cache(FunctionCache):
    """numba watches only the file that defines a function; this also notices a change in the files that it calls."""

    def _index_key(self, *arguments: Any) -> Any:
        return super()._index_key(*arguments), _digest(Path(self._py_func.__code__.co_filename).parent)

    def load_overload(self, *arguments: Any) -> Any:
        try:
            return super().load_overload(*arguments)
        except (ImportError, AttributeError):  # another version left it, and it names a class that has since moved
            self.flush()
            return None


def jit(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """`numba.njit` with IEEE arithmetic (1/0 is inf), cached on disk wherever there is a place to write."""
    if function is None:
        return lambda decorated: jit(decorated, **options)
    compiled = numba.njit(function, **{"error_model": "numpy", "nogil": True} | options)
    with contextlib.suppress(RuntimeError):  # neither the installation nor the home directory is writable
        compiled._cache = _Cache(function)
    return compiled


class _Unemitted(JITCodeLibrary):
    """Code that is only optimised and emitted inside its callers, which saves a quarter of the compilation."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    @property
    def codegen(self) -> Any:
        """With no machine code, there is no place for the address of a Python environment."""
        return SimpleNamespace(set_env=lambda *_: None) if self._finalized else self._codegen


class _ForLinking(Compiler):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = _Unemitted(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


def inner(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Compile a function that only compiled code calls. It is cached inside its callers."""
    if function is None:
        return lambda decorated: inner(decorated, **options)
    return numba.njit(
        function,
        error_model="numpy",
        no_cpython_wrapper=True,
        no_cfunc_wrapper=True,
        pipeline_class=_ForLinking,
        **options,
    )
