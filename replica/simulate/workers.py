"""Independent tasks, done here, on this machine's cores through joblib, or on a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any

from replica.errors import InputError, whole
from replica.simulate.limits import INTERPRETER, check_memory

CONNECT_SECONDS = 10
WINDOW = 10_000  # tasks that a scheduler holds at once

# Calls a function on each task, and yields the results as they finish.
Pool = Callable[[Callable[[Any], Any], Sequence[Any]], Iterator[Any]]


@contextmanager
def workers(jobs: int, scheduler: str | None, tasks: int, memory: float) -> Iterator[Pool]:
    """A pool that has room for `tasks` tasks of `memory` bytes each."""
    if (jobs := whole("jobs", jobs, -1, 4096)) == 0:
        raise InputError("jobs", "must be at least 1, or -1 for every core")
    if scheduler is not None:
        if jobs != 1:
            raise InputError("jobs", "a cluster has its own workers; give either this or a scheduler")
        with _connect(scheduler) as client:
            _check_cluster(client, memory)
            yield lambda function, todo: _on_cluster(client, function, todo)
    elif jobs == 1:
        check_memory(memory)
        yield map
    else:
        from joblib import Parallel, cpu_count, delayed

        jobs = min(cpu_count() if jobs < 0 else jobs, tasks)
        check_memory(memory, jobs)
        parallel = Parallel(jobs, return_as="generator_unordered")
        yield lambda function, todo: parallel(delayed(function)(task) for task in todo)


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("scheduler", 'this needs Dask: pip install "dask[distributed]"') from None
    try:
        return Client(address.strip() or "?://", timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, OverflowError, ImportError) as error:
        raise InputError("scheduler", f"no Dask scheduler answers at {address!r}: {error}") from None


def _check_cluster(client: Any, memory: float) -> None:
    """Workers that are still in a queue cannot be asked, and are waited for."""
    limits = [worker["memory_limit"] for worker in client.scheduler_info()["workers"].values()]
    if limits and all(limits) and (needed := memory + INTERPRETER) > min(limits):
        raise InputError("n", f"this needs {needed / 1e9:,.1f} GB of memory, and a worker has {min(limits) / 1e9:,.1f}")


def _on_cluster(client: Any, function: Callable[[Any], Any], todo: Sequence[Any]) -> Iterator[Any]:
    from distributed import as_completed

    waiting = iter(todo)
    running = as_completed(client.map(function, list(islice(waiting, WINDOW)), pure=False), loop=client.loop)
    for future in running:
        yield future.result()
        running.update(client.map(function, list(islice(waiting, 1)), pure=False))
