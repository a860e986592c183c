"""A user's files: read whether compressed or not, with every failure turned into one line."""

import bz2
import gzip
import lzma
import os
import zlib
from typing import Any

from replica.errors import InputError
from replica.simulate.limits import path_of

_OPENERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}


def read_bytes(path: str | os.PathLike[str], limit: float) -> bytearray:
    """The contents of `path`, unpacked if they are gzip, bzip2 or xz, and refused if longer than `limit` bytes.

    The text "-" is standard input.
    """
    contents = bytearray()
    try:
        with open(0 if path == "-" else path_of("path", path), "rb", closefd=path != "-") as file:
            start = file.peek(5)
            stream = next((unpack(file) for magic, unpack in _OPENERS.items() if start.startswith(magic)), file)
            while block := stream.read(1 << 24):
                contents += block
                if len(contents) > limit:
                    raise InputError(None, f"{path} holds more than {limit / 1e6:,.0f} MB, which is the limit")
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        cause = getattr(error, "strerror", None) or "the compressed data are cut short or damaged"
        raise InputError(None, f"cannot read {path}: {cause}") from None
    return contents
