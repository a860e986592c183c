"""Checks on arrays, seeds and sizes, made before any work starts."""

import contextlib
import math
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from replica.errors import InputError, number, whole
from replica.simulate.problem import Array, Ensemble, Seed

INTERPRETER = 250e6  # bytes that a process holds once NumPy, numba and pandas are loaded


def numeric(values: Any, name: str) -> Array:
    """`values` as an array of real numbers. `name` is a plural, for the refusal."""
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(None, f"{name} have rows of different lengths") from None
    if array.dtype.kind not in "biuf":
        raise InputError(None, f"{name} must be real numbers, not {array.dtype.name}")
    return array


def load(alpha: object) -> float:
    return number("alpha", alpha, 0, 1e6, ends="(]")


def factor_count(n: int, alpha: float) -> int:
    """αN patterns or clauses, rounded."""
    if (m := math.floor(alpha * n + 0.5)) < 1:
        raise InputError("alpha", f"α = {alpha:g} at N = {n} leaves nothing to satisfy")
    return m


def generator(rng: Seed) -> np.random.Generator:
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError):
        raise InputError("rng", f"must be a whole number from 0, or a NumPy generator, not {rng!r}") from None


def seed_of(rng: Seed) -> int:
    """The seed that stands for `rng`: itself if it is one, and otherwise a new one that any spreadsheet can hold."""
    drawn = int(generator(rng).integers(10**12))
    return int(rng) if isinstance(rng, int | np.integer) else drawn


def memory() -> int:
    """The bytes that this machine has, or its container if that has fewer."""
    total = psutil.virtual_memory().total
    with contextlib.suppress(OSError, ValueError):  # no container, or its limit is "max"
        total = min(total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return total


def check_memory(needed: float, processes: int = 1, parameter: str | None = "n") -> None:
    """Refuse work that needs `needed` bytes in each of `processes`, if there are not so many."""
    total = memory()
    for culprit, count in ((parameter, 1), ("jobs", processes)):
        if (amount := count * (needed + INTERPRETER)) > total:
            raise InputError(culprit, f"this needs {amount / 1e9:,.1f} GB of memory, and there is {total / 1e9:,.1f}")


def draw_checked(ensemble: Ensemble, n: int, alpha: float, rng: Seed) -> Any:
    """One instance of `ensemble`, if the arguments are sound and it fits in memory."""
    n, alpha = whole("n", n), load(alpha)
    check_memory(ensemble.memory(n, alpha))
    return ensemble.draw(n, alpha, generator(rng))
