"""The record of an experiment's finished tasks, from which it resumes.

It is a file of JSON lines, only ever appended to: a header with the format, the version and the seed, and then one
line for each task, with the version that did it, by default the header's. A line cut short by a kill is dropped,
and its task is done again. Only the format decides whether a record can be read.
"""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from replica import __version__, writing
from replica.errors import InputError
from replica.simulate.limits import path_of, seed_of
from replica.simulate.problem import Row, Seed

FORMAT = 1


def _line(entry: dict[str, Any]) -> bytes:
    return json.dumps(entry).encode() + b"\n"


class Journal:
    """Finished rows by task, kept in memory, and in the file `path` if there is one."""

    parameter = "resume"
    remedy = "name another file"

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        self.path = None if path is None else path_of(self.parameter, path)
        self.name = self.path  # the file that the user named
        self.keys: list[str] = []
        self.done: dict[str, list[Row]] = {}
        self.versions: dict[str, str] = {}  # of the tasks that another version did
        self.seed = 0

    def refuse(self, cause: str) -> InputError:
        return InputError(self.parameter, f"{cause}; {self.remedy}")

    def entries(self) -> list[dict[str, Any]]:
        """The whole lines of the file, header first."""
        if self.path is None or not writing.occupied(self.path):
            return []
        try:
            header, *lines = self.path.read_bytes().split(b"\n")[:-1]
            first = json.loads(header)
            if first["format"] == FORMAT:
                first["seed"] = int(first["seed"])
                return [first, *({"version": first["version"]} | json.loads(line) for line in lines)]
        except OSError, ValueError, TypeError, LookupError:
            raise self.refuse(f"{self.path} is not a readable record of a run") from None
        raise self.refuse(f"{self.path} has format {first['format']!s:.20}, and this version reads {FORMAT}")

    @contextmanager
    def open(self, keys: list[str], rng: Seed) -> Iterator[None]:
        """Take up the file, if no other run has it, its tasks are among `keys`, and its seed is `rng`'s.

        Without `rng`, its seed holds.
        """
        with writing.locked(self.path, self.parameter):
            self.start(self.entries(), keys, rng)
            yield

    def start(self, entries: list[dict[str, Any]], keys: list[str], rng: Seed) -> None:
        tasks = {entry["task"]: entry for entry in entries if "task" in entry and "rows" in entry}
        seed = entries[0]["seed"] if tasks and rng is None else seed_of(rng)
        if tasks and (seed != entries[0]["seed"] or not tasks.keys() <= set(keys)):
            raise self.refuse(f"{self.name} holds a run with other settings")
        if self.path and tasks:
            writing.check_writable(self.path, self.parameter)
            os.truncate(self.path, self.path.read_bytes().rfind(b"\n") + 1)
        elif self.path:
            writing.write(self.path, _line({"format": FORMAT, "version": __version__, "seed": seed}), self.parameter)
        self.keys, self.seed = keys, seed
        self.done = {key: entry["rows"] for key, entry in tasks.items()}
        self.versions = {key: entry["version"] for key, entry in tasks.items() if entry["version"] != __version__}

    def write(self, entry: dict[str, Any]) -> None:
        if self.path is not None:
            writing.append(self.path, _line(entry), self.parameter)

    def add(self, key: str, rows: list[Row]) -> None:
        self.done[key] = rows
        self.write({"task": key, "rows": rows, "version": __version__})

    def rows(self) -> list[Row]:
        """The finished rows, in the order of the tasks. If another version made any, each says which made it."""
        return [
            row | {"version": self.versions.get(key, __version__)} if self.versions else row
            for key in self.keys
            for row in self.done.get(key, ())
        ]
