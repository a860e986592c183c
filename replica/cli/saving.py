"""The --out file of a long run: filled as the run goes, resumed by the same command, and never lost to another."""

import hashlib
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from replica.cli.output import emit
from replica.simulate.files import replacing
from replica.simulate.journal import Journal
from replica.simulate.problem import Row, Seed


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class SavedRun(Journal):
    """A journal in FILE.resume. It also records a digest of each FILE written, so it knows a FILE that is its own.

    live: the rows themselves are the output, and go into FILE as they finish.
    """

    parameter = "out"
    remedy = "name another file, or add --overwrite"

    def __init__(self, format_: str | None, out: Path | None, overwrite: bool, live: bool) -> None:
        self.format, self.out, self.overwrite, self.live = format_, out, overwrite, live
        self.file = out.resolve() if out and (out.is_file() or not out.exists()) else None  # and not, say, a pipe
        super().__init__(self.file and self.file.with_name(self.file.name + ".resume"))
        self.next_save = 0.0

    def described(self) -> str:
        return str(self.out)

    def entries(self) -> list[dict[str, Any]]:
        if self.file is None or self.overwrite:
            return []
        entries = super().entries()
        digests = [entry["digest"] for entry in entries if "digest" in entry]
        if not self.file.exists() or not self.file.stat().st_size:
            return [] if digests else entries  # to delete the file is to ask for a new run
        if _digest(self.file) not in digests:
            raise self.refuse(f"{self.out} exists, and is not from this run")
        return entries

    def start(self, keys: list[str], rng: Seed) -> None:
        super().start(keys, rng)
        click.get_current_context().params["seed"] = self.seed
        if self.done:
            click.echo(f"replica: resuming {self.out}: {len(self.done)} of {len(keys)} runs are done", err=True)
        elif self.file and self.file.exists():
            self.write({"digest": _digest(self.file)})  # it may be overwritten, even after an interruption

    def add(self, key: str, rows: list[Row]) -> None:
        super().add(key, rows)
        if self.live and self.file and (begun := time.monotonic()) >= self.next_save:
            self.save(self.rows())
            self.next_save = begun + 50 * (time.monotonic() - begun)  # saving takes at most 2% of the time

    def save(self, rows: list[Row]) -> None:
        if self.file is None or self.out is None:
            emit(rows, self.format, self.out)
            return
        with replacing(self.out) as draft:
            emit(rows, self.format, draft)
            self.write({"digest": _digest(draft)})

    def complete(self, work: Callable[[], list[Row]]) -> list[Row]:
        """Do `work` and save its rows. Ctrl-C keeps what has finished."""
        try:
            rows = work()
        except KeyboardInterrupt:
            if self.live and self.done:
                self.save(self.rows())
            advice = "the same command resumes" if self.file else "with --out, a run can be resumed"
            click.echo(f"replica: stopped after {len(self.done)} of {len(self.keys)} runs; {advice}", err=True)
            raise
        self.save(rows)
        return rows
