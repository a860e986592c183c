"""Tasks on this machine's cores."""

from collections.abc import Callable, Iterable
from concurrent.futures.process import BrokenProcessPool
from typing import Any

from joblib import Parallel, delayed

from replica.stopping import WorkerLost


def spread(function: Callable[[Any], Any], tasks: Iterable[Any], take: Callable[[Any], Any], jobs: int) -> None:
    """Call `function` on each task in `jobs` processes, and `take` each result as it comes. A failure ends them all."""
    try:
        results = Parallel(jobs, return_as="generator_unordered")(map(delayed(function), tasks))
        try:
            for result in results:
                take(result)
        except BaseException as error:
            results.throw(error)  # joblib ends its workers, and raises it again
    except BrokenProcessPool as error:
        raise WorkerLost("a worker was killed, perhaps for lack of memory; fewer jobs need less") from error
