"""How the inner loops are compiled."""

import contextlib
import gc
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numba
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.typed_passes import NopythonRewrites
from numba.core.untyped_passes import InlineClosureLikes

from replica.errors import InputError
from replica.numerics.cache import Cache

# Lets sums be reordered, and so vectorised, but keeps infinities and NaN.
VECTORISE = {"reassoc", "contract", "nsz", "arcp"}

if numba.config.DISABLE_JIT:
    raise InputError(None, "NUMBA_DISABLE_JIT is set, but the inner loops use vectors that only compiled code has")


class _Quickly(Compiler):
    """Compiles with no search for garbage, which would take a tenth of the time."""

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if collecting:
                gc.enable()


def jit(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """`numba.njit` with IEEE arithmetic (1/0 is inf), cached on disk wherever there is a place to write."""
    if function is None:
        return lambda decorated: jit(decorated, **options)
    compiled = numba.njit(function, **{"error_model": "numpy", "nogil": True, "pipeline_class": _Quickly} | options)
    with contextlib.suppress(RuntimeError):  # neither the installation nor the home directory is writable
        compiled._cache = Cache(function)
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

    def define_pipelines(self) -> Any:
        """Plain loops have no closures to inline, and no array expressions to fuse."""
        (passes,) = super().define_pipelines()
        passes.passes = [each for each in passes.passes if each[0] not in (InlineClosureLikes, NopythonRewrites)]
        passes.finalize()
        return [passes]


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
