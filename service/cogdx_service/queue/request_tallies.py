"""Counts of requests and their latency. Each process saves its own in the background, so no request waits."""

import threading
import time
from bisect import bisect_left
from collections.abc import Iterable
from http import HTTPMethod

from cogdx_service.common.problems import logged_if_it_fails
from cogdx_service.queue import tallies
from cogdx_service.queue.tallies import Tally
from cogdx_service.store import database

BOUNDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)
"""The upper ends of the buckets of latency, in seconds. Stored rows refer to them by position."""
SAVE_SECONDS = 2

_unsaved: dict[tuple[str, str, int], Tally] = {}
_counting, _saving = threading.Lock(), threading.Lock()


def count(method: str, route: str | None, status: int, seconds: float) -> None:
    """Unknown methods and addresses share one tally, so that no client can make the metrics grow."""
    kind = f"{method if method in HTTPMethod.__members__ else 'other'} {route or 'other'}"
    _keep([Tally(kind, str(status), bisect_left(BOUNDS, seconds), 1, seconds)])


def _keep(counts: Iterable[Tally]) -> None:
    with _counting:
        for new in counts:
            old = _unsaved.get(key := (new.kind, new.event, new.bucket))
            _unsaved[key] = Tally(*key, old.times + new.times, old.seconds + new.seconds) if old else new


def _save() -> None:
    """Counts that the database refuses are kept for the next time."""
    with _saving, logged_if_it_fails("Saving the counts of requests"):
        with _counting:
            counts = list(_unsaved.values())
            _unsaved.clear()
        try:
            if counts:
                with database.write() as connection:
                    tallies.add_all(connection, counts)
        except Exception:
            _keep(counts)
            raise


def save_now() -> None:
    """Save this process's counts, but wait no more than a second for a database that is locked."""
    saving = threading.Thread(target=_save, daemon=True)
    saving.start()
    saving.join(1)


def start_saving() -> None:
    def repeat() -> None:
        while True:
            time.sleep(SAVE_SECONDS)
            _save()

    threading.Thread(target=repeat, name="request tallies", daemon=True).start()
