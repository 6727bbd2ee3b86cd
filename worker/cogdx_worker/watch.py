"""The thread beside a running job. It renews the lease, passes on progress, and stops work that is not wanted."""

import os
import threading
import time
from contextlib import suppress
from contextvars import copy_context
from typing import Self

from cogdx.common import threads
from cogdx.common.types import Json
from cogdx_service.common import logs
from cogdx_service.common.problems import DATABASE_AWAY, Problem
from cogdx_service.common.settings import settings
from cogdx_service.queue import lifecycle
from cogdx_worker.supervisor import group_name

LOOK_SECONDS = 0.25
STOP_SECONDS = 2
"""How long a job has to notice that it must stop. Compiled code cannot be interrupted, so then its process ends."""


class Stopped(BaseException):
    """Raised from the progress callback. It is no Exception, so that no kind takes it for a failure of its own."""


class Watch:
    def __init__(self, job: lifecycle.Job) -> None:
        self.done = threading.Event()
        """Set once only the recording is left, which has no time limit."""
        self._job = job
        self._progress: Json = job.progress
        self._unwanted = False
        self._over = threading.Event()

    def __enter__(self) -> Self:
        threads.set_threads(1 if self._job.parent_id else threads.CORES)
        threading.Thread(target=copy_context().run, args=(self._watch,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()

    def report(self, progress: Json) -> None:
        if self._unwanted:
            raise Stopped
        self._progress = progress

    def _watch(self) -> None:
        started = renewed = time.monotonic()
        written = self._progress
        while not self._unwanted:
            if self._over.wait(LOOK_SECONDS):
                return
            now, progress = time.monotonic(), self._progress
            # A part's progress is shown nowhere: its job counts finished parts.
            moved = progress != written and not self._job.parent_id
            with suppress(*DATABASE_AWAY):
                if now - started > settings().max_job_seconds and not self.done.is_set():
                    lifecycle.finish(self._job, _out_of_time())
                    self._unwanted = True
                elif moved or now - renewed > settings().lease_seconds / 4:
                    self._unwanted = not lifecycle.renew(self._job, progress)
                    written, renewed = progress, now
                else:
                    self._unwanted = not lifecycle.is_held(self._job)
                threads.set_threads(threads.CORES // max(lifecycle.busy(group_name()), 1))
        if not self._over.wait(STOP_SECONDS) and not self.done.is_set():
            logs.event("job stopped", by="ending its worker")
            os._exit(0)


def _out_of_time() -> Problem:
    return Problem(
        "limit-exceeded",
        f"The job ran past the limit of {settings().max_job_seconds:g} seconds (COGDX_MAX_JOB_SECONDS). "
        "Use a smaller sample, a simpler model or fewer starts.",
    )
