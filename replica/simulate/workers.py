"""Independent tasks, done here, on this machine's cores through joblib, or on a Dask cluster."""

import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any

lazy from joblib import cpu_count

from replica.errors import InputError, whole
from replica.simulate.limits import INTERPRETER, check_memory, of_kind
from replica.stopping import WorkerLost
lazy from replica.processes import spread

CONNECT_SECONDS = 10
WINDOW = 10_000  # tasks that a scheduler holds at once

Function = Callable[[Any], Any]
# Calls the first function on each task, and the second on each result as it finishes.
Pool = Callable[[Function, Sequence[Any], Function], None]


@contextmanager
def workers(jobs: int, scheduler: str | None, tasks: int, memory: float) -> Iterator[Pool]:
    """A pool that has room for `tasks` tasks of `memory` bytes each."""
    if (jobs := whole("jobs", jobs, -1, 4096)) == 0:
        raise InputError("jobs", "must be at least 1, or -1 for every core")
    if scheduler is not None:
        if jobs != 1:
            raise InputError("jobs", "a cluster has its own workers; give either this or a scheduler")
        with _quiet("distributed.client"), _connect(of_kind("scheduler", scheduler, str)) as client:
            _check_cluster(client, memory)
            yield partial(_on_cluster, client)
    elif jobs == 1:
        check_memory(memory)
        yield _here
    else:
        jobs = min(cpu_count() if jobs < 0 else jobs, tasks)
        check_memory(memory, jobs)
        yield partial(spread, jobs=jobs)


def _here(function: Function, todo: Sequence[Any], take: Function) -> None:
    for task in todo:
        take(function(task))


@contextmanager
def _quiet(name: str) -> Iterator[None]:
    """Dask logs a lost connection with its tracebacks, and it is raised as `WorkerLost` anyway."""
    logger = logging.getLogger(name)
    logger.addFilter(nothing := lambda _: False)
    try:
        yield
    finally:
        logger.removeFilter(nothing)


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


def _on_cluster(client: Any, function: Function, todo: Sequence[Any], take: Function) -> None:
    from distributed import KilledWorker, as_completed

    waiting = iter(todo)
    try:
        running = as_completed(client.map(function, list(islice(waiting, WINDOW)), pure=False), loop=client.loop)
        for future in running:
            take(future.result())
            running.update(client.map(function, list(islice(waiting, 1)), pure=False))
    except KilledWorker as error:
        raise WorkerLost("a run killed each worker that tried it, perhaps for lack of memory") from error
    except Exception as error:  # a lost connection shows as many kinds, some of them plain
        if isinstance(error, CancelledError) or client.status != "running":
            raise WorkerLost("the connection to the scheduler was lost") from error
        raise
