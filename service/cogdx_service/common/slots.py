"""Shares out among tenants what one API process has only so much of."""

import threading
from collections import Counter

_heavy: dict[str, threading.Semaphore] = {}


class Slots:
    """A fixed number of places. A tenant gets another only while it holds fewer than are free.

    So a tenant alone can take half of them, two a third each, and some are always left for the next.
    """

    def __init__(self, size: int) -> None:
        self._size, self._held, self._lock = size, Counter[str](), threading.Lock()

    def take(self, tenant: str, places: int = 1) -> bool:
        """Returns whether the tenant got the places, which it must then release."""
        with self._lock:
            granted = self._held[tenant] + places <= self._size - self._held.total()
            self._held[tenant] += places if granted else 0
            return granted

    def release(self, tenant: str, places: int = 1) -> None:
        with self._lock:
            self._held -= Counter({tenant: places})


def heavy_work(tenant: str) -> threading.Semaphore:
    """Hold this to read a file or to write a report or table. That takes memory and the interpreter, so a tenant
    does two at a time."""
    return _heavy.setdefault(tenant, threading.Semaphore(2))
