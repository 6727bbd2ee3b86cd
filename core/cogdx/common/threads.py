"""The threads that a large job may use. Results never depend on their number."""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_threads = CORES
_NAME = "cogdx-pool"
_pools: dict[tuple[int, int], ThreadPoolExecutor] = {}
_lock, _limits, _limited, _users = threading.Lock(), ExitStack(), set[ThreadpoolController](), 0


def set_threads(threads: int) -> None:
    global _threads
    _threads = max(1, threads)


def spread(function: Callable[[T], R], parts: Iterable[T]) -> list[R]:
    """`function` of each part, in order. It gains only where `function` releases the GIL, as kernels do."""
    return list(stream(function, parts))


def stream(function: Callable[[T], R], parts: Iterable[T]) -> Iterator[R]:
    """As `spread`, giving each result when its turn comes."""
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
    """BLAS sums in another order on several threads, and a result must not depend on the machine's cores.

    The limit is the whole process's, so it is lifted only when the last thread that needs it is done.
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
    """It knows the libraries that are loaded when it is made, and scipy brings a BLAS of its own."""
    return ThreadpoolController()
