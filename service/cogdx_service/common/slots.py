"""Shares out among tenants what one API process has only so much of."""

import threading
from collections import Counter

_heavy: dict[str, threading.Semaphore] = {}


class Slots:
    """A fixed number of places. A tenant gets another only while it holds fewer than are free.

    So a tenant alone can take half of them, two a third each, and some are always left for the next.
    """

    def __init__(self, size: int) -> None:
        self._free, self._held, self._lock = size, Counter[str](), threading.Lock()

    def take(self, tenant: str) -> bool:
        """Returns whether the tenant got a place, which it must then release."""
        with self._lock:
            granted = self._held[tenant] < self._free
            self._held[tenant] += granted
            self._free -= granted
            return granted

    def release(self, tenant: str) -> None:
        with self._lock:
            self._held[tenant] -= 1
            self._free += 1


def heavy_work(tenant: str) -> threading.Semaphore:
    """Hold this while reading a file. That takes memory and the interpreter, so a tenant does two at a time."""
    return _heavy.setdefault(tenant, threading.Semaphore(2))
