"""Standard output and error that can hold any text, and may be closed or full."""

import errno
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO

_CLOSED = (errno.EPIPE, errno.EINVAL)  # the second is how Windows says it


class OutputLost(Exception):
    """Standard output could not take what was written to it."""


class _Guarded:
    """A stream whose reader may leave, as `head` does. The command then goes on, to its files and its exit code."""

    def __init__(self, stream: TextIO, vital: bool) -> None:
        self.stream, self.vital = stream, vital

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)

    def write(self, text: str) -> int:
        if text == "":  # click's probe, which would swallow the failure
            return 0
        try:
            self.stream.write(text)
            self.stream.flush()
        except OSError as error:
            with open(os.devnull, "wb") as nowhere:  # or Python would try the rest of its buffer again as it exits
                os.dup2(nowhere.fileno(), self.stream.fileno())
            if self.vital and error.errno not in _CLOSED:
                raise OutputLost(f"cannot write to standard output: {error.strerror}") from None
        return len(text)


@contextmanager
def guarded_streams() -> Iterator[None]:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    out: Any = _Guarded(sys.stdout or io.StringIO(), vital=True)
    err: Any = _Guarded(sys.stderr or io.StringIO(), vital=False)
    with redirect_stdout(out), redirect_stderr(err):
        yield
