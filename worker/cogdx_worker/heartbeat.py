"""The thread beside a running job. It renews the lease, passes on progress, and stops work that is not wanted."""

import os
import threading
import time
from contextvars import copy_context
from typing import Self

from cogdx.common import threads
from cogdx.common.types import Json
from cogdx_service.common import logs
from cogdx_service.common.problems import Problem, logged_if_it_fails
from cogdx_service.common.settings import settings
from cogdx_service.completion import endings
from cogdx_service.queue import leases
from cogdx_service.queue.lifecycle import Job
from cogdx_worker.supervisor import group_name

BEAT_SECONDS = 0.25
STOP_SECONDS = 2
"""How long a job has to notice that it must stop. Compiled code cannot be interrupted, so then its process ends."""


class Stopped(BaseException):
    """Raised from the progress callback. It is no Exception, so that no kind takes it for a failure of its own."""


class Heartbeat:
    def __init__(self, job: Job) -> None:
        self.computed = threading.Event()
        """Set once only the recording is left, which has no time limit."""
        self._job = job
        self._progress: Json = job.progress
        self._stored_progress = self._progress
        self._started_at = self._renewed_at = time.monotonic()
        self._unwanted = False
        self._over = threading.Event()

    def __enter__(self) -> Self:
        threads.set_threads(1 if self._job.parent_id else threads.CORES)
        threading.Thread(target=copy_context().run, args=(self._beat_until_over,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()

    def report(self, progress: Json) -> None:
        """The job's progress callback."""
        if self._unwanted:
            raise Stopped
        self._progress = progress

    def _beat_until_over(self) -> None:
        while not self._unwanted:
            if self._over.wait(BEAT_SECONDS):
                return
            # Whatever fails, the next beat must come, or a living worker would be taken for dead.
            with logged_if_it_fails("Renewing the lease"):
                self._beat()
        if not self._over.wait(STOP_SECONDS) and not self.computed.is_set():
            logs.event("job stopped", by="ending its worker")
            os._exit(0)

    def _beat(self) -> None:
        now, progress = time.monotonic(), self._progress
        # A part's progress is shown nowhere: its job counts finished parts.
        has_news = progress != self._stored_progress and not self._job.parent_id
        if now - self._started_at > settings().max_job_seconds and not self.computed.is_set():
            endings.finish(self._job, _out_of_time())
            self._unwanted = True
        elif has_news or now - self._renewed_at > settings().lease_seconds / 4:
            self._unwanted = not leases.renew(self._job, progress)
            self._stored_progress, self._renewed_at = progress, now
        else:
            self._unwanted = not leases.is_current(self._job)
        # The busy workers of this machine share its cores.
        threads.set_threads(threads.CORES // max(leases.count_busy(group_name()), 1))


def _out_of_time() -> Problem:
    return Problem(
        "limit-exceeded",
        f"The job ran past the limit of {settings().max_job_seconds:g} seconds (COGDX_MAX_JOB_SECONDS). "
        "Use a smaller sample, a simpler model or fewer starts.",
    )
