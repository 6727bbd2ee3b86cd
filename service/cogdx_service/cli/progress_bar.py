"""A job's progress, as a bar on stderr."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import rich.progress
from rich.console import Console

from cogdx.common.display import plain, show
from cogdx.common.progress import Progress, no_progress
from cogdx.common.types import Json

_SHOWN_BY_THE_BAR = ("stage", "done", "total", "seconds_left")


@contextmanager
def progress_bar(wanted: bool) -> Iterator[Progress]:
    """It is drawn only on a terminal, and leaves nothing behind."""
    if not (wanted and sys.stderr.isatty()):
        yield no_progress
        return
    bar = rich.progress.Progress(
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(24),
        rich.progress.TextColumn("{task.fields[details]}", markup=False),
        rich.progress.TimeElapsedColumn(),
        rich.progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    bar.add_task("Reading", total=None, details="")
    lock = threading.Lock()

    def update(progress: Json) -> None:
        title = plain(str(progress.get("stage") or "working").replace("_", " ").capitalize())
        done, total = progress.get("done") or 0, progress.get("total")
        words = [f"{done:,} of {total:,}"] if total else []
        words += [f"{key} {show(value)}" for key, value in progress.items() if key not in _SHOWN_BY_THE_BAR]
        with lock:
            (task,) = bar.tasks
            if (task.description, task.total) == (title, total):
                bar.update(task.id, completed=done, details=plain(", ".join(words)))
            else:
                bar.remove_task(task.id)
                bar.add_task(title, total=total, completed=done, details=plain(", ".join(words)))

    with bar:
        yield update
