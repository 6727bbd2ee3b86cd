"""How kernels are compiled, and where their machine code is cached."""

import atexit
import gc
import hashlib
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import register_jitable
from platformdirs import user_cache_path

from cogdx.engine.size_pipeline import SizePipeline

F = TypeVar("F", bound=Callable[..., Any])

KEPT_CACHES = 8
"""Only this many of the most recently used cache folders are kept. Several installed versions can share them."""
REORDERING = {"contract", "reassoc", "nsz"}
"""The liberties that the compiler may take with floats, so that it can vectorize sums."""
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, "no_rewrites": True}
"""Each `no_` saves time in compiling. No kernel is called from C, and without the rewrites none may slice a tuple."""
_INLINED = {**_OPTIONS, "_nrt": False, "fastmath": REORDERING, "forceinline": True}


def kernel(function: F) -> F:
    """Compile a function that Python calls. It is serial, because numba's own threads abort a forked worker."""
    return _cached(function, **_OPTIONS, pipeline_class=SizePipeline)


def vectorized_kernel(function: F) -> F:
    """A kernel whose loops LLVM may unroll and vectorize freely. Use it only where a timing shows the gain."""
    return _cached(function, **_OPTIONS)


def kernel_in_place(function: F) -> F:
    """An `inner` function that Python can call too. It takes its arrays faster than a `kernel` does.

    It is compiled once for all of its callers, unless one passes a constant `int` or `bool`. Pass numpy's instead.
    """
    return _cached(function, **_INLINED, pipeline_class=SizePipeline)


def _cached(function: F, **options: Any) -> F:
    # numba reads these settings only while it decorates, so the host program's own functions never see the change.
    ours = {"CACHE_DIR": str(cache_folder()), "CACHE_LOCATOR_CLASSES": ""}
    hosts = {name: getattr(numba.config, name, "") for name in ours}
    vars(numba.config).update(ours)
    try:
        return cast(F, numba.njit(cache=True, nogil=True, **options)(function))
    finally:
        vars(numba.config).update(hosts)


def inner(function: F) -> F:
    """Compile a function that only kernels call. It cannot allocate, which spares it all reference counting.

    `_nrt=False` is the option that the docstring of `register_jitable` gives for that.

    The function is always inlined. Its sums may be reordered, so two compiled copies can differ in the last bit, and
    which copy a call reached would depend on what the process had compiled or loaded before.
    """
    return register_jitable(**_INLINED, pipeline_class=SizePipeline)(function)


def vectorized(function: F) -> F:
    """An `inner` function whose loops LLVM may unroll and vectorize freely, which slows its callers' compiling too."""
    return register_jitable(**_INLINED)(function)


def part_of_caller(function: F) -> F:
    """An `inner` function that has one caller, and is compiled only as a part of it.

    Otherwise its code is optimized twice, alone and again in the caller, which for a large function takes seconds.
    """
    return cast(F, numba.njit(inline="always")(function))


@cache
def cache_folder() -> Path:
    """A writable folder for the kernels of exactly these sources.

    numba notices a change in a kernel's own file, but not in the functions and constants that it takes from other
    files. So the folder is named by a digest of this package and of `common`, which is all that it may import.
    """
    digest = hashlib.sha256(f"{numba.__version__} {sys.version}".encode())
    engine = Path(__file__).parent
    for path in sorted([*engine.rglob("*.py"), *(engine.parent / "common").rglob("*.py")]):
        digest.update(path.read_bytes())
    folder = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("cogdx")) / f"cogdx-{digest.hexdigest()[:16]}"
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        os.utime(folder)
        for old in sorted(folder.parent.glob("cogdx-" + "[0-9a-f]" * 16), key=os.path.getmtime)[:-KEPT_CACHES]:
            shutil.rmtree(old)
    if os.access(folder, os.W_OK) and all(os.access(part, os.W_OK) for part in folder.iterdir()):
        return folder
    return _temporary_copy(folder)


def _temporary_copy(folder: Path) -> Path:
    """numba does not even read a cache that it cannot write to, so a read-only one is copied for this process."""
    copy, process = Path(tempfile.mkdtemp(prefix="cogdx-kernels-")), os.getpid()

    @atexit.register
    def remove() -> None:
        # A forked child inherits this handler, and must leave the folder to its parent.
        if os.getpid() == process:
            shutil.rmtree(copy, ignore_errors=True)

    # `shutil.copytree` would copy the permissions too.
    with suppress(OSError):
        for path in sorted(folder.rglob("*")):
            if path.is_dir():
                (copy / path.relative_to(folder)).mkdir()
            else:
                shutil.copyfile(path, copy / path.relative_to(folder))
    return copy


class _PauseCollector(event.Listener):
    """Pauses the garbage collector while a kernel compiles. It would spend seconds searching numba's live objects."""

    paused_for: Any = None

    def on_start(self, started: Any) -> None:
        compiled = started.data["dispatcher"]
        if gc.isenabled() and compiled.__module__.startswith("cogdx."):
            self.paused_for = compiled
            gc.disable()

    def on_end(self, ended: Any) -> None:
        if self.paused_for:
            gc.collect(1)
        if ended.data["dispatcher"] is self.paused_for:
            self.paused_for = None
            gc.enable()


event.register("numba:compile", _PauseCollector())


def on_compiling(tell: Callable[[], None]) -> AbstractContextManager[None]:
    """Within it, `tell` is called whenever a function starts to compile, but not when one is loaded from the cache."""

    class Listener(event.Listener):
        def on_start(self, _: Any) -> None:
            tell()

        def on_end(self, _: Any) -> None:
            pass

    return event.install_listener("numba:compile", Listener())


def compiled_mark() -> Path:
    return cache_folder() / "compiled"


def is_compiled() -> bool:
    """Whether `cogdx.jobs.warmup.compile_kernels` has run for these sources."""
    return compiled_mark().exists()
