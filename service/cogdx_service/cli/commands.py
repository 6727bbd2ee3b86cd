"""The list of subcommands."""

from typing import Any

import click

from cogdx.jobs.kinds import KINDS
from cogdx_service.cli import check, operate
from cogdx_service.cli.job import JobCommand
from cogdx_service.cli.terminal import Failure, Interrupted


class Commands(click.Group):
    def list_commands(self, context: click.Context) -> list[str]:
        """In the order of their use, which click would make alphabetical."""
        return list(self.commands)

    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except MemoryError:
            raise Failure("The machine ran out of memory. Use fewer attributes, items or persons.") from None
        except KeyboardInterrupt:
            raise Interrupted("Interrupted.") from None


@click.group(
    cls=Commands,
    commands=[check.COMMAND, *(JobCommand(name, kind) for name, kind in KINDS.items()), *operate.COMMANDS],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="cogdx")
def cogdx() -> None:
    """Cognitive diagnosis: calibrate a test, classify persons, run studies and design the next test.

    \b
    Begin with:  cogdx fit responses.csv q.csv --html report.html
    """
