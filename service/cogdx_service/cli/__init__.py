"""The `cogdx` command: one subcommand for each job kind, `check`, and the service's own commands.

Start-up is most of a small fit's time, so each command imports only what it needs.
"""

import atexit
import gc
import os
import sys
from contextlib import suppress
from typing import Any, TextIO

import click

from cogdx_service.cli.terminal import Failure, Interrupted


class Commands(click.Group):
    def list_commands(self, context: click.Context) -> list[str]:
        from cogdx.jobs import kinds

        return [*kinds.commands(), "check", *_service_commands()]

    def get_command(self, context: click.Context, name: str) -> click.Command | None:
        from cogdx.jobs import kinds

        if name in kinds.commands():
            from cogdx_service.cli.job import JobCommand

            return JobCommand(name, kinds.by_command(name))
        if name == "check":
            from cogdx_service.cli.check import COMMAND

            return COMMAND
        return _service_commands().get(name)

    def resolve_command(self, context: click.Context, arguments: list[str]) -> Any:
        try:
            return super().resolve_command(context, arguments)
        except click.UsageError:
            from difflib import get_close_matches

            # click suggests only from commands that are already loaded.
            if close := get_close_matches(arguments[0], self.list_commands(context), 1):
                context.fail(f"No such command {arguments[0]!r}. Did you mean {close[0]!r}?")
            raise

    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except MemoryError:
            raise Failure("The machine ran out of memory. Use fewer attributes, items or persons.") from None
        except KeyboardInterrupt:
            raise Interrupted("Interrupted.") from None


def _service_commands() -> dict[str, click.Command]:
    from cogdx_service.cli.operate import COMMANDS

    return {str(command.name): command for command in COMMANDS}


@click.group("cogdx", cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="cogdx")
def cogdx() -> None:
    """Cognitive diagnosis: calibrate a test, classify persons, run studies and design the next test.

    \b
    Begin with:  cogdx fit responses.csv q.csv --html report.html
    """


def main() -> None:
    """The command as a process of its own."""
    # A large job has threads of its own, and the BLAS's would only spin beside them.
    for library in ("OPENBLAS", "OMP", "MKL"):
        os.environ.setdefault(f"{library}_NUM_THREADS", "1")
    # Imports make many objects and no garbage, so looking through them is wasted.
    gc.set_threshold(500_000)
    # numba imports yaml if it can, for a settings file. No command reads any.
    sys.modules["yaml"] = None  # type: ignore[assignment]
    sys.stdout, sys.stderr = _buffered(sys.stdout), _buffered(sys.stderr)
    codes: list[int] = []
    atexit.register(_leave, codes)
    try:
        cogdx()
    except SystemExit as end:
        codes.append(int(end.code or 0))
        raise


def _buffered(stream: TextIO | None) -> TextIO:
    """Under PYTHONUNBUFFERED, what a write leaves over is lost in silence. A stream that was closed is None."""
    if stream is None:
        return open(os.devnull, "w", errors="ignore")
    return open(stream.fileno(), "w", buffering=1, encoding=stream.encoding, errors="backslashreplace", closefd=False)


def _leave(codes: list[int]) -> None:
    """The last exit handler. Freeing every object and compiled kernel would add a tenth to a small fit's time."""
    if codes:
        # Each print is flushed, so a failure here has been reported already.
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError):
                stream.flush()
        os._exit(codes[0])
