"""The service's periodic duties. Each is safe to run from any number of schedulers at once."""

import threading
import time
from collections.abc import Callable

from cogdx_service.assessments import runs
from cogdx_service.common import logs
from cogdx_service.common.problems import logged_if_it_fails, reason
from cogdx_service.common.settings import settings
from cogdx_service.completion import endings
from cogdx_service.http import idempotency
from cogdx_service.queue import broker, expiry, leases
from cogdx_service.store import overwriting, reserve, tombstones
from cogdx_service.webhooks import outbox

Duty = Callable[[], object]

TICK_SECONDS = 0.5


class RequeueSilent:
    """Requeues the work of a worker that has let its lease lapse, though it could have renewed it.

    The first half of a lease runs by the clock. The second is counted in ticks at which the scheduler could itself
    lock the job, and an outage starts the count again. So a database that is locked or away costs no worker its job.
    """

    def __init__(self) -> None:
        self._ticks: dict[tuple[str, float], int] = {}

    def __call__(self) -> None:
        earlier, self._ticks = self._ticks, {}
        for job in leases.overdue():
            lease = job.id, job.lease_until
            self._ticks[lease] = ticks = earlier.get(lease, -1) + 1
            if ticks * TICK_SECONDS >= max(settings().lease_seconds / 2, 1):
                endings.requeue(job, lost=True)


def announce_waiting() -> None:
    """Send the broker a message for each ready job whose own was lost."""
    if waiting := leases.count_waiting(TICK_SECONDS):
        try:
            for _ in range(waiting - broker.depth()):
                broker.send()
        except Exception as error:
            logs.log.warning("The broker is away: %s", reason(error))


DUTIES: list[tuple[Duty, float]] = [
    (RequeueSilent(), TICK_SECONDS),
    (announce_waiting, TICK_SECONDS),
    (outbox.deliver_due, TICK_SECONDS),
    (runs.start_due, 1),
    (overwriting.trim_log, 5),
    (broker.prune, 10),
    (reserve.restore, 60),
    (expiry.expire, 600),
    (outbox.expire, 3600),
    (idempotency.expire, 3600),
    (tombstones.expire, 3600),
    (overwriting.rebuild_if_due, 3600),
]
"""Each duty, with the seconds between its runs. It has a thread of its own, so that a slow one delays no other."""


def run() -> None:
    for duty, every in DUTIES:
        threading.Thread(target=_repeat, args=(duty, every), daemon=True).start()
    threading.Event().wait()


def _repeat(duty: Duty, every: float) -> None:
    while True:
        with logged_if_it_fails("A duty of the scheduler"):
            duty()
        time.sleep(every)
