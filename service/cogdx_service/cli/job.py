"""The command of one job kind."""

from pathlib import Path

import click

from cogdx.common.types import Json
from cogdx.io import reading
from cogdx.jobs.in_process import LocalSources
from cogdx.jobs.kind import Kind
from cogdx_service.cli.delivery import Finished, Outputs
from cogdx_service.cli.local import LocalJob
from cogdx_service.cli.progress_bar import progress_bar
from cogdx_service.cli.request import RequestCommand

_FILE = click.Path(dir_okay=False, writable=True, readable=False, path_type=Path)
_FOLDER = click.Path(file_okay=False, writable=True, path_type=Path)
_OPTIONS = (
    click.Option(["--json"], is_flag=True, help="Print the whole result as JSON, in place of tables."),
    click.Option(["--table", "tables"], multiple=True, metavar="NAME", help="Print this table in full, or 'all'."),
    click.Option(["--html"], type=_FILE, help="Write the report, as one self-contained page."),
    click.Option(["--person"], metavar="ID", help="With --html, write this person's skill report instead."),
    click.Option(["--save-profiles"], type=_FILE, help="Write every person's mastery as CSV."),
    click.Option(["--save-predictions"], type=_FILE, help="Write every prediction as CSV."),
    click.Option(["--save-model"], type=_FILE, help="Write the calibration as a model document."),
    click.Option(["--save-data"], type=_FILE, help="Write generated responses as CSV."),
    click.Option(["--out"], type=_FOLDER, help="Write all that the job makes to this new or empty directory."),
    click.Option(["--server"], metavar="URL", help="Run the job on this service, with the key in COGDX_API_KEY."),
    click.Option(["--threads"], type=click.IntRange(1), metavar="NUMBER", help="One for each core by default."),
    click.Option(["--quiet", "-q"], is_flag=True, help="Show no progress, and no tables unless --table asks."),
)


class JobCommand(RequestCommand):
    def __init__(self, name: str, kind: Kind) -> None:
        super().__init__(name, kind.summary, kind.request, kind.inputs, _OPTIONS)
        self.kind = kind

    def run(self, request: Json, options: Json) -> None:
        server, threads = options.pop("server"), options.pop("threads")
        outputs = Outputs(**options)
        outputs.check(self.files_read(request))
        # A key's file is read here, since a server opens no paths.
        request = reading.with_key(request, LocalSources())
        with progress_bar(not outputs.quiet) as bar:
            finished: Finished
            if server:
                # Imported only here, since a local job has no use for the HTTP client and would wait for it to load.
                from cogdx_service.cli.remote import RemoteJob

                finished = RemoteJob(server, self.kind, request, self.model_files(request), bar)
            else:
                finished = LocalJob(self.kind, request, bar, threads, outputs.quiet)
        outputs.deliver(self.kind, finished)
