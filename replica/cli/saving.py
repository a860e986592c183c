"""The --out file of a long run: filled as the run goes, resumed by the same command, and never lost to another."""

import hashlib
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from replica import writing
from replica.cli.output import claim_outputs, emit, emit_unfinished, render
from replica.simulate.journal import Journal
from replica.simulate.problem import Row, Seed
from replica.stopping import STOPS


def _digest(contents: bytes) -> str:
    return hashlib.sha256(contents).hexdigest()


class SavedRun(Journal):
    """A journal in FILE.resume. It also records digests of FILE, so it knows a FILE that is its own.

    They are `draft` before FILE is written, `digest` after, and `old` for another run's FILE that it may overwrite.

    live: the rows themselves are the output, and go into FILE as they finish.
    """

    parameter = "out"
    remedy = "name another file, or add --overwrite"

    def __init__(self, format_: str | None, out: Path | None, overwrite: bool, live: bool) -> None:
        claim_outputs(resumable=True)
        self.format, self.out, self.overwrite, self.live = format_, out, overwrite, live
        self.file = out.resolve() if out and not writing.is_stream(out) else None
        super().__init__(self.file and self.file.with_name(self.file.name + ".resume"))
        self.name = out
        self.found: str | None = None  # the digest of FILE as the run began
        self.foreign = False  # FILE is another run's, and stays until this one is complete
        self.next_save = 0.0

    def entries(self) -> list[dict[str, Any]]:
        if self.file and writing.occupied(self.file):
            self.found = _digest(self.file.read_bytes())
        if self.overwrite:
            return []
        entries = super().entries()
        if self.found is None:  # to delete the file is to ask for a new run
            return [] if any("digest" in entry for entry in entries) else entries
        if not any(self.found == entry.get(kind) for entry in entries for kind in ("draft", "digest", "old")):
            raise self.refuse(f"{self.out} exists, and is not from this run")
        return entries

    def start(self, entries: list[dict[str, Any]], keys: list[str], rng: Seed) -> None:
        super().start(entries, keys, rng)
        click.get_current_context().params["seed"] = self.seed
        if self.done:
            click.echo(f"replica: resuming {self.out}: {len(self.done)} of {len(keys)} runs are done", err=True)
        if self.found:
            self.foreign = not self.done or any(self.found == entry.get("old") for entry in entries)
        if self.foreign:
            self.write({"old": self.found})

    def add(self, key: str, rows: list[Row]) -> None:
        super().add(key, rows)
        if self.live and self.file and not self.foreign and (begun := time.monotonic()) >= self.next_save:
            try:
                self.save(self.rows())
            except writing.Held as held:  # the record has the rows, and the last save reports it if it lasts
                held.copy.unlink()
            self.next_save = begun + 50 * (time.monotonic() - begun)  # saving takes at most 2% of the time

    def save(self, rows: list[Row]) -> None:
        if self.file is None or self.out is None:
            emit(rows, self.format, self.out)
            return
        contents = render(rows, self.format, self.out).encode()
        self.write({"draft": _digest(contents)})
        writing.write(self.out, contents, self.parameter)
        self.write({"digest": _digest(contents)})

    def complete(self, work: Callable[[], list[Row]]) -> list[Row]:
        """Do `work` and save its rows. A run that is stopped keeps what has finished."""
        try:
            rows = work()
        except STOPS as stop:
            if self.live and self.done:
                if self.foreign:
                    emit_unfinished(stop, self.rows(), self.format, self.out)
                else:
                    self.save(self.rows())
            if self.keys:
                again = f"the same command{' without --overwrite' * self.overwrite} resumes"
                advice = again if self.file else "with --out, a run can be resumed"
                stop.add_note(f"{len(self.done)} of {len(self.keys)} runs are done; {advice}")
            raise
        self.save(rows)
        return rows
