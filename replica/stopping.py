"""The ways that a run ends early through no fault of its input or of the code. Each keeps the finished rows."""

import math
import signal
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any


class Terminated(KeyboardInterrupt):
    """SIGTERM, which is how a batch system ends a job."""


class Abandoned(KeyboardInterrupt):
    """Ctrl-C in work that needs whole tables. After a plain one, the theory returns the rows that it has."""


class WorkerLost(RuntimeError):
    """A process that had part of the work, or the scheduler that handed it out, is gone."""


STOPS = (KeyboardInterrupt, MemoryError, WorkerLost)
GRACE = 5  # seconds in which a second signal, as from an impatient hand, cannot cut the saving short
_USUAL: dict[int, Any] = {signal.SIGINT: signal.default_int_handler, signal.SIGTERM: signal.SIG_DFL}
# Python that compiled code calls without expecting an exception: one raised there is lost, or crashes the process.
_FRAGILE = ("ctypes", "llvmlite", "numba.core.serialize")


def _is_fragile(frame: FrameType | None) -> bool:
    return any(caller.f_globals.get("__name__", "").startswith(_FRAGILE) for caller, _ in traceback.walk_stack(frame))


@contextmanager
def hearing_signals(interrupt: type[KeyboardInterrupt] = KeyboardInterrupt) -> Iterator[None]:
    """Raise Ctrl-C, as `interrupt`, and SIGTERM as soon as that is safe, unless a caller has its own use for them."""
    raised = -math.inf

    def stop(number: int, frame: FrameType | None) -> None:
        nonlocal raised
        if _is_fragile(frame):
            # Try again at each call and return. A timer would keep striking the same place, where a kernel returns.
            sys.setprofile(lambda frame, event, argument: stop(number, frame))
            return
        sys.setprofile(None)
        if time.monotonic() > raised + GRACE:
            raised = time.monotonic()
            raise interrupt if number == signal.SIGINT else Terminated

    main = threading.current_thread() is threading.main_thread()
    free = [number for number, usual in _USUAL.items() if main and signal.getsignal(number) == usual]
    try:
        for number in free:
            signal.signal(number, stop)
        yield
    finally:
        for number in free:
            signal.signal(number, _USUAL[number])
