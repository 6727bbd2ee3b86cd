"""The threads that a large job may use. Results never depend on their number."""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TypeVar

from loky import cpu_count
from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")

CORES: int = cpu_count()
"""The cores that this process may use, given its affinity and any container's CPU quota."""

_threads = CORES
_NAME = "cogdx-pool"
_pools: dict[tuple[int, int], ThreadPoolExecutor] = {}
_lock, _limits, _limited, _users = threading.Lock(), ExitStack(), set[ThreadpoolController](), 0


def set_threads(threads: int) -> None:
    global _threads
    _threads = max(1, threads)


def spread(function: Callable[[T], R], parts: Iterable[T]) -> list[R]:
    """Map a function over the parts in threads. That is faster only if it releases the GIL, as kernels do."""
    return list(stream(function, parts))


def stream(function: Callable[[T], R], parts: Iterable[T]) -> Iterator[R]:
    """Like `spread`, but yield each result as soon as those before it are done."""
    parts = list(parts)
    # A pool's thread must not wait for the pool.
    if _threads == 1 or len(parts) < 2 or threading.current_thread().name.startswith(_NAME):
        return map(function, parts)
    # A forked child inherits a pool's records but not its threads, so pools are kept by process.
    key = os.getpid(), _threads
    if key not in _pools:
        _pools[key] = ThreadPoolExecutor(_threads, _NAME)
    return _pools[key].map(function, parts)


@contextmanager
def one_thread() -> Iterator[None]:
    """Limit BLAS to one thread. On several it sums in another order, and results must not depend on the cores.

    The limit holds for the whole process, so it is lifted only when the last thread that needs it is done.
    """
    global _users
    with _lock:
        controller = _controller("scipy.linalg" in sys.modules)
        if controller not in _limited:
            _limits.enter_context(controller.limit(limits=1, user_api="blas"))
            _limited.add(controller)
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limited.clear()
                _limits.close()


@cache
def _controller(with_scipy: bool) -> ThreadpoolController:
    """A controller knows only the libraries loaded before it, so another is made once scipy has loaded its BLAS."""
    return ThreadpoolController()
