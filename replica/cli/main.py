"""The `replica` command: finds the subcommand, and turns each way of failing into one line and an exit code."""

import errno
import os
from collections.abc import Sequence
from importlib import import_module

import click

from replica import __version__
from replica.cli.streams import OutputLost, guarded_streams
from replica.errors import InputError
from replica.stopping import Abandoned, Terminated, WorkerLost, hearing_signals

# The exit codes. 1 is a command's own, for a row that failed or no solution found.
BAD_INPUT, NO_ROOM, NO_MEMORY, WORKER_LOST, INTERRUPTED, TERMINATED = 2, 3, 4, 5, 130, 143

# Each subcommand and the module that defines it, under the same name. Only the one that runs is imported.
COMMANDS = {
    "entropy": "theory",
    "local-entropy": "theory",
    "franz-parisi": "theory",
    "coupled": "theory",
    "stochastic": "theory",
    "stabilities": "theory",
    "local-energy": "theory",
    "weight-law": "theory",
    "overlaps": "theory",
    "threshold": "theory",
    "phase-diagram": "theory",
    "simulate": "simulate",
    "solve": "solve",
    "compare": "compare",
    "sat": "sat",
    "train": "train",
    "predict": "train",
    "figures": "figures",
}


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return getattr(import_module(f"replica.cli.{COMMANDS[cmd_name]}"), cmd_name.replace("-", "_"))


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="replica")
def replica() -> None:
    """Replica theory of perceptrons with discrete weights, and a simulator to test it.

    \b
    Example:
      replica local-entropy --alpha 0.6,0.7,0.77,0.8 --plot local-entropy.png
    """


def _verdict(error: BaseException) -> tuple[int, str]:
    """The exit code and the cause. Any other error is the program's own, and is raised again."""
    match error:
        case click.ClickException():
            return BAD_INPUT, " ".join(error.format_message().split())
        case InputError(parameter=name, cause=cause):
            return BAD_INPUT, f"--{name.replace('_', '-')}: {cause}" if name else cause
        case OutputLost():
            return NO_ROOM, str(error)
        case OSError(errno=errno.ENOSPC | errno.EDQUOT):
            return NO_ROOM, f"cannot write a temporary file: {error.strerror}"
        case MemoryError() | OSError(errno=errno.ENOMEM):
            return NO_MEMORY, "out of memory"
        case WorkerLost():
            return WORKER_LOST, str(error)
        case KeyboardInterrupt():
            return (TERMINATED, "terminated") if isinstance(error, Terminated) else (INTERRUPTED, "interrupted")
    raise error


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit code. A subcommand returns its own code, or None for 0."""
    os.environ["MPLBACKEND"] = "agg"  # commands only draw into files, and a notebook's backend may not be installed
    with guarded_streams(), hearing_signals(Abandoned):
        try:
            try:
                return replica.main(arguments, prog_name="replica", standalone_mode=False) or 0
            except click.exceptions.NoArgsIsHelpError as error:
                click.echo(error.format_message())
                return 0
            except click.Abort as abort:  # click's name for Ctrl-C, and for any EOFError too
                raise abort.__cause__ or abort from None
        except (Exception, KeyboardInterrupt) as error:
            code, cause = _verdict(error)
            click.echo("; ".join([f"replica: {cause}", *getattr(error, "__notes__", ())]), err=True)
            return code
