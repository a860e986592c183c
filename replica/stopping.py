"""The ways that a run ends early through no fault of its input or of the code. Each keeps the finished rows."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class Terminated(KeyboardInterrupt):
    """SIGTERM, which is how a batch system ends a job."""


class WorkerLost(RuntimeError):
    """A process that had part of the work, or the scheduler that handed it out, is gone."""


STOPS = (KeyboardInterrupt, MemoryError, WorkerLost)


def _terminate(*_: Any) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # it often comes twice, and must not cut the saving short
    raise Terminated


@contextmanager
def hearing_sigterm() -> Iterator[None]:
    """Let SIGTERM act as Ctrl-C does, unless the program has its own use for it."""
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, _terminate)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
