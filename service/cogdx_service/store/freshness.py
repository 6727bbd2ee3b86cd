"""When what live scoring has read from the database must be read again.

That is after any other request to this machine, since it may have changed a calibration or told its client of a
change. A change that is made and seen only elsewhere takes at most STALE_SECONDS.
"""

import mmap
import random
import time
from collections.abc import Hashable

STALE_SECONDS = 0.1

_mark = mmap.mmap(-1, 8)
"""Shared by the processes that one `cogdx serve` forks."""


def renew() -> None:
    """Start a new period in every process of this server."""
    _mark[:] = random.randbytes(len(_mark))


def period() -> Hashable:
    """A value that changes whenever cached reads must be repeated, for use as part of a cache's key."""
    return _mark[:], time.monotonic() // STALE_SECONDS
