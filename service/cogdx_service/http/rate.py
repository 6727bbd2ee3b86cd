"""The limit on a tenant's requests, counted together by the API processes that one `cogdx serve` forks."""

import mmap
import threading
import time

from cogdx_service.common.problems import Problem
from cogdx_service.common.settings import settings

_arrival_times = memoryview(mmap.mmap(-1, 2**20)).cast("d")
"""For each tenant, the theoretical arrival time of the generic cell rate algorithm: when its requests so far would
have ended, had they come at the full rate."""
_counting = threading.Lock()
"""Processes share no lock, as one that is killed would keep it. A race between them at worst lets a request pass."""


def spend(tenant_number: int) -> None:
    """Count one request, or refuse it. A burst may hold a second's worth."""
    rate, slot = settings().max_requests_per_second, tenant_number % len(_arrival_times)
    with _counting:
        now = time.monotonic()
        ahead = max(_arrival_times[slot] - now, 0)
        if ahead * rate <= max(rate - 1, 0):
            _arrival_times[slot] = now + ahead + 1 / rate
            return
    detail = f"The limit is {rate:g} requests a second (COGDX_MAX_REQUESTS_PER_SECOND). Slow down."
    raise Problem("too-many-requests", detail, headers={"Retry-After": "1"})
