"""A job's progress, as a bar on stderr."""

import sys
import threading
from typing import TYPE_CHECKING

from cogdx.common.display import show
from cogdx.common.types import Json
from cogdx_service.cli.terminal import plain

if TYPE_CHECKING:
    from rich.progress import Progress

_DELAY = 0.25
"""Seconds. A job that is over sooner shows no bar, and never loads rich for one."""


class Bar:
    """A `Progress` within its `with` block. It draws only on a terminal, and leaves nothing behind."""

    def __init__(self, wanted: bool) -> None:
        self._latest: Json = {"stage": "reading"}
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._draw) if wanted and sys.stderr.isatty() else None

    def __call__(self, progress: Json) -> None:
        self._latest = progress

    def __enter__(self) -> "Bar":
        if self._thread:
            self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        if self._thread:
            self._thread.join()

    def _draw(self) -> None:
        if self._done.wait(_DELAY):
            return
        with _display() as display:
            task, drawn = None, None
            while not self._done.is_set():
                details = dict(self._latest)
                stage, done, total = (details.pop(key, None) for key in ("stage", "done", "total"))
                if task is None or (stage, total) != drawn:
                    if task is not None:
                        display.remove_task(task)
                    title = plain(str(stage or "working").replace("_", " ").capitalize())
                    task, drawn = display.add_task(title, total=total, details=""), (stage, total)
                # The bar makes its own estimate of the time left.
                words = [f"{key} {show(value)}" for key, value in details.items() if key != "seconds_left"]
                counted = [f"{done or 0:,} of {total:,}"] if total else []
                display.update(task, completed=done or 0, details=plain(", ".join(counted + words)), refresh=True)
                self._done.wait(0.1)


def _display() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn

    title, details = (TextColumn(text, markup=False) for text in ("{task.description}", "{task.fields[details]}"))
    columns = title, BarColumn(24), details, TimeElapsedColumn(), TimeRemainingColumn()
    return Progress(*columns, console=Console(stderr=True), auto_refresh=False, transient=True, redirect_stdout=False)
