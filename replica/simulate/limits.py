"""Checks on arrays, paths, seeds and sizes, made before any work starts."""

import math
import os
from collections.abc import Hashable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import psutil

from replica.errors import InputError, number, whole
from replica.simulate.problem import Array, Ensemble, Seed

INTERPRETER = 250e6  # bytes that a process holds once NumPy, numba and pandas are loaded
MEMBERSHIP, CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def of_kind[T](parameter: str, value: object, kind: type[T]) -> T:
    if not isinstance(value, kind):
        raise InputError(parameter, f"expected {kind.__name__}, not {type(value).__name__}")
    return value


def path_of(parameter: str, value: object) -> Path:
    if not isinstance(value, str | os.PathLike) or value == "":
        raise InputError(parameter, f"must be a path, not {value!r:.40}")
    return Path(value)


def several(parameter: str, values: Any) -> list[Any]:
    """One value or more, as a list."""
    if isinstance(values, Mapping | bytes):
        raise InputError(parameter, f"must be one value or a list of values, not {type(values).__name__}")
    if isinstance(values, np.ndarray):
        values = values.ravel().tolist()
    if not (items := list(values) if np.iterable(values) and not isinstance(values, str) else [values]):
        raise InputError(parameter, "needs at least one value")
    return items


def listed(parameter: str, values: Any) -> list[Any]:
    """One value or more, as a list without repeats."""
    items = several(parameter, values)
    if nested := [item for item in items if not isinstance(item, Hashable)]:
        raise InputError(parameter, f"must be one value or a list of values, not a list of {type(nested[0]).__name__}")
    return list(dict.fromkeys(items))


def numeric(values: Any, name: str) -> Array:
    """`values` as an array of real numbers. `name` is a plural, for the refusal."""
    if np.ma.is_masked(values):
        raise InputError(None, f"{name} have masked entries")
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
    except TypeError, ValueError:
        raise InputError("rng", f"must be a whole number from 0, or a NumPy generator, not {rng!r}") from None


def seed_of(rng: Seed) -> int:
    """The seed that stands for `rng`: itself if it is one, and otherwise a new one that any spreadsheet can hold."""
    drawn = int(generator(rng).integers(10**12))
    return int(rng) if isinstance(rng, int | np.integer) else drawn


def _cgroup_limits() -> Iterator[int]:
    """The limits on this process's control group and on each one around it, in Linux's version 2 or version 1."""
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else ():
        _, controllers, path = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            group, name = PurePosixPath(path.lstrip("/")), "memory.limit_in_bytes" if controllers else "memory.max"
            for folder in (group, *group.parents):
                with suppress(OSError, ValueError):  # a container hides it, or the limit is "max"
                    yield int((CGROUPS / controllers / folder / name).read_text())


def _shared_memory() -> int:
    """The bytes for all of a run's processes: the machine's, or its container's or job's if that has fewer."""
    return min([psutil.virtual_memory().total, *_cgroup_limits()])


def memory() -> int:
    """The bytes that one process can have. `ulimit -v` also counts the addresses that it has mapped and not used."""
    process, total = psutil.Process(), _shared_memory()
    if hasattr(psutil, "RLIMIT_AS") and (limit := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
        held = process.memory_info()
        return min(total, limit - (held.vms - held.rss))
    return total


def check_memory(needed: float, processes: int = 1, parameter: str | None = "n") -> None:
    """Refuse work that needs `needed` bytes in each of `processes`, if there are not so many."""
    for culprit, count, total in ((parameter, 1, memory()), ("jobs", processes, _shared_memory())):
        if (amount := count * (needed + INTERPRETER)) > total:
            raise InputError(culprit, f"this needs {amount / 1e9:,.1f} GB of memory, and there is {total / 1e9:,.1f}")


def draw_checked(ensemble: Ensemble, n: int, alpha: float, rng: Seed) -> Any:
    """One instance of `ensemble`, if the arguments are sound and it fits in memory."""
    n, alpha = whole("n", n), load(alpha)
    check_memory(ensemble.memory(n, alpha))
    return ensemble.draw(n, alpha, generator(rng))
