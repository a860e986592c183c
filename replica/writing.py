"""The one way that a file is written: whole or not at all, and by one run at a time."""

import errno
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import BinaryIO

lazy from filelock import FileLock, Timeout

from replica.errors import InputError

# What takes long to make again, and how its file begins.
TRAINING = "a training run's results"
_COSTLY = {
    "an experiment's record": rb'^\{"format": \d+, "version"',
    "an experiment's results": rb'\balgorithm\b.*\bsamples?\b.*\bseed\b|"command": "replica (simulate|compare)',
    TRAINING: rb'\bepoch\W+loss\b|"command": "replica train',
    "a checkpoint": rb"(?s)^PK.{28}format\.npy",
}


class Held(InputError):
    """A file could not be replaced, as on Windows while a spreadsheet has it open. Its new contents are in `copy`."""

    copy: Path


def _unwritable(parameter: str | None, path: Path, error: OSError) -> InputError:
    return InputError(parameter, f"cannot write {path}: {error.strerror}")


def same_file(path: Path, other: Path | str | int) -> bool:
    """Whether both exist and are one file. `other` may be a descriptor."""
    return os.path.exists(path) and os.path.exists(other) and os.path.samefile(path, other)


def is_stream(path: Path) -> bool:
    """Whether `path` is a pipe, a device, or the standard output or error, which can only be written onto."""
    return os.path.exists(path) and (not path.is_file() or same_file(path, 1) or same_file(path, 2))


def occupied(path: Path) -> bool:
    """Whether replacing `path` would lose anything."""
    return os.path.exists(path) and not is_stream(path) and path.stat().st_size > 0


def beside(path: Path, word: str) -> Path:
    """A free name next to `path`: for rows.csv, rows.WORD.csv, then rows.WORD-2.csv, and so on."""
    names = (path.with_stem(f"{path.stem}.{word}" + f"-{i}" * (i > 1)) for i in count(1))
    return next(name for name in names if not os.path.lexists(name))


def check_writable(path: Path, parameter: str | None) -> None:
    """Refuse a `path` that cannot be written, without creating or emptying it."""
    try:
        try:
            if not path.is_fifo():  # whose reader would take the closing for the end
                os.close(os.open(path, os.O_WRONLY | os.O_APPEND))
        except FileNotFoundError:
            tempfile.TemporaryFile(dir=path.resolve().parent).close()
    except OSError as error:
        raise _unwritable(parameter, path, error) from None


def check_replaceable(path: Path, parameter: str | None, own: str | None = None) -> None:
    """Refuse a `path` that holds the results of a long run, unless they are of the writer's `own` kind."""
    if occupied(path) and os.access(path, os.R_OK):
        with path.open("rb") as file:
            start = file.read(4096)
        for kind, mark in _COSTLY.items():
            if kind != own and re.search(mark, start):
                raise InputError(parameter, f"{path} holds {kind}; name another file, or delete it first")


@contextmanager
def replacing(path: Path, parameter: str | None = None) -> Iterator[BinaryIO]:
    """A draft to write, which then replaces `path` in one step. A kill or a full disk leaves the old file whole.

    A failure is an `InputError` that blames `parameter`.
    """
    try:
        if is_stream(path):
            with suppress(BrokenPipeError), path.open("ab") as file:
                yield file
            return
        target = path.resolve()
        if target.exists() and not os.access(target, os.W_OK):  # replacing it asks only the folder's permission
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        draft = target.with_name(f".replica-{os.urandom(8).hex()}.tmp")
        try:
            with draft.open("xb") as file:
                _inherit(target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            _move(draft, target, parameter)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise _unwritable(parameter, path, error) from None


def write(path: Path, contents: bytes, parameter: str | None = None) -> None:
    with replacing(path, parameter) as file:
        file.write(contents)


def _inherit(target: Path, draft: Path) -> None:
    """Give `draft` the group, owner and permissions of `target`, where the user and the file system allow it."""
    if target.exists():
        if hasattr(os, "chown"):
            with suppress(OSError):
                os.chown(draft, -1, target.stat().st_gid)
                os.chown(draft, target.stat().st_uid, -1)
        with suppress(PermissionError):
            shutil.copymode(target, draft)


def _move(draft: Path, target: Path, parameter: str | None) -> None:
    try:
        os.replace(draft, target)
    except PermissionError:
        copy = draft.rename(beside(target, "new"))
        held = Held(parameter, f"cannot replace {target.name}, which another program may have open; saved as {copy}")
        held.copy = copy
        raise held from None


def append(path: Path, contents: bytes, parameter: str | None = None) -> None:
    """Add to a log. After a failure, it may end in a part of `contents`."""
    try:
        with path.open("ab") as file:
            file.write(contents)
    except OSError as error:
        raise _unwritable(parameter, path, error) from None


@contextmanager
def locked(path: Path | None, parameter: str | None) -> Iterator[None]:
    """Refuse any other run that asks for `path` meanwhile. The system frees the lock of a run that is killed."""
    with ExitStack() as stack:
        if path is not None and not is_stream(path):
            target = path.resolve()
            lock = target.with_name(f".{target.name}.lock")
            try:
                target.parent.stat()  # filelock would create a missing folder
                stack.enter_context(FileLock(lock, blocking=False))
            except Timeout:
                raise InputError(parameter, f"another run is writing {path}; wait for it, or name another") from None
            except OSError as error:
                raise _unwritable(parameter, path, error) from None
            if os.name == "posix":  # on Windows filelock removes it; elsewhere, it checks for a lock that was removed
                stack.callback(lock.unlink, missing_ok=True)
        yield
