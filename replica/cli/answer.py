"""How a command of the theory runs: from its options to the library, and from the rows to the output."""

import sys
from pathlib import Path
from typing import Any

import click
lazy from numba.core import event

from replica.cli.options import take_models
from replica.cli.output import claim_outputs, emit, emit_unfinished, save_plot
from replica.errors import InputError
lazy from replica.plot import theory
lazy from replica.theory import api, plan, status


def _announce_compilation() -> None:
    """Say once, on a terminal, why a run is about to be slow."""

    class Notice(event.Listener):
        said = False

        def on_start(self, _: event.Event) -> None:
            if not self.said:
                click.echo("replica: compiling the inner loops, for 15 to 30 s; later runs skip this", err=True)
            self.said = True

        def on_end(self, _: event.Event) -> None:
            pass

    if sys.stderr.isatty():
        event.register("numba:compile", Notice())


def answer(question: str, format_: str | None, out: Path | None, plot: Path | None, **settings: Any) -> int:
    """Put the question to the library, and print, save and draw its rows."""
    claim_outputs()
    models = take_models(settings)
    if question == "phase_diagram" and len(models) > 1:
        raise InputError("values", "a phase diagram varies only what --over names, so give its values here")
    _announce_compilation()
    given = {name: value for name, value in settings.items() if value is not None}
    planned = getattr(api, question).plan(model=models if len(models) > 1 else models[0], progress=True, **given)
    found, columns, stop = planned.run()
    if stop:
        emit_unfinished(stop, found, format_, out, columns)
        raise stop
    emit(found, format_, out, columns)
    if plot:
        save_plot(getattr(theory, f"plot_{question}")(plan.frame(found, columns), model=models[0]), plot)
    return int(any(row["status"] == status.FAILED for row in found))
