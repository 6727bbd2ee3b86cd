"""The duties that keep the queue honest. Each is safe to run from any number of schedulers at once."""

import threading
import time

from cogdx_service.common import logs
from cogdx_service.common.problems import DATABASE_AWAY, reason
from cogdx_service.common.settings import settings
from cogdx_service.queue import broker, expiry, hooks, lifecycle

TICK_SECONDS = 0.5


class Leases:
    """Requeues the jobs of workers that have gone silent."""

    def __init__(self) -> None:
        self._not_before = 0.0

    def __call__(self) -> None:
        try:
            if time.monotonic() >= self._not_before:
                lifecycle.requeue_lapsed()
        except DATABASE_AWAY:
            # Workers could not renew either. They get time to do so before their work is given to others.
            self._not_before = time.monotonic() + settings().lease_seconds / 2
            raise


def announce_waiting() -> None:
    """Make up for lost messages."""
    if waiting := lifecycle.waiting(TICK_SECONDS):
        try:
            for _ in range(waiting - broker.depth()):
                broker.send()
        except Exception as error:
            logs.log.warning("The broker is away: %s", reason(error))


def run() -> None:
    own: list[tuple[hooks.Duty, float]] = [(Leases(), TICK_SECONDS), (announce_waiting, TICK_SECONDS)]
    own += [(broker.prune, 10), (expiry.expire, 600)]
    for duty, every in (*own, *hooks.DUTIES):
        threading.Thread(target=_repeat, args=(duty, every), daemon=True).start()
    threading.Event().wait()


def _repeat(duty: hooks.Duty, every: float) -> None:
    while True:
        try:
            duty()
        except DATABASE_AWAY as error:
            logs.log.warning("The database is away: %s", reason(error))
        except Exception:
            logs.log.exception("A duty of the scheduler failed")
        time.sleep(every)
