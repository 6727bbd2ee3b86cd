"""How kernels are compiled, and where the machine code is kept.

numba loads a cached function as if more were to be compiled, and that is a third of a short command's time. The classes
here load only what running needs. They extend numba's internals, which is why its version is pinned.
"""

import hashlib
import os
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

import numba
from llvmlite import binding as llvm
from numba.core import caching
from numba.core.runtime import _nrt_python  # type: ignore[attr-defined]
from platformdirs import user_cache_path

F = TypeVar("F", bound=Callable[..., Any])


@cache
def cache_folder(sources: Path) -> Path:
    """Where the kernels of one source folder are kept.

    numba notices a change only in a kernel's own file, not in those it calls, so the name holds a digest of the
    folder's kernels and the engine's.
    """
    digest = hashlib.sha256(f"{numba.__version__} {sys.version}".encode())
    for path in sorted({*sources.glob("*.py"), *Path(__file__).parent.glob("*.py")}):
        if b"numba" in (text := path.read_bytes()) or b".jit import" in text:
            digest.update(text)
    return Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("cogdx")) / digest.hexdigest()[:16]


class _Locator(caching.UserProvidedCacheLocator):
    def get_cache_path(self) -> str:
        return str(cache_folder(Path(self._py_file).parent))

    @classmethod
    def from_function(cls, function: Any, file: str) -> "_Locator":
        return cls(function, file)


class _Files(caching.CompileResultCacheImpl):
    _locator_classes = [_Locator]  # noqa: RUF012

    def reduce(self, compiled: Any) -> Any:
        """With the bitcode set aside, and without the globals of numba's own functions, whose modules load slowly."""
        (name, form, (machine_code, bitcode)), *rest, _globals = super().reduce(compiled)
        # numba learns from the bitcode which names the machine code defines, and looks up only this one.
        outline = llvm.parse_assembly(f'define void @"{compiled.fndesc.llvm_cpython_wrapper_name}"() {{ ret void }}')
        return ((name, form, (machine_code, outline.as_bitcode())), *rest, ()), bitcode

    def rebuild(self, context: Any, stored: Any) -> Any:
        payload, bitcode = stored
        compiled = super().rebuild(context, payload)
        # The bitcode is read only to compile another kernel that calls this one.
        compiled.library._get_module_for_linking = partial(llvm.parse_bitcode, bitcode)
        return compiled


class _Cache(caching.FunctionCache):
    _impl_class = _Files

    def load_overload(self, signature: Any, context: Any) -> Any:
        _link_runtime()
        return self._load_overload(signature, context)


@cache
def _link_runtime() -> None:
    """Name the C half of numba's memory management to the linker. Each kernel holds a copy of the other half."""
    for name, address in _nrt_python.c_helpers.items():
        llvm.add_symbol(name if name.startswith("_") else f"NRT_{name}", address)


def _compile(function: Callable[..., Any], **options: Any) -> Any:
    options |= {"error_model": "numpy", "no_cfunc_wrapper": True}
    return numba.njit(**options)(function)


def kernel(function: F) -> F:
    """A function that Python calls. It is serial, since numba's own threads abort a forked worker."""
    compiled = _compile(function, nogil=True, _nrt=True)
    compiled._cache = _Cache(function)
    # It would search every installed package for extensions of numba, and kernels use none.
    compiled._compilation_chain_init_hook = lambda: None
    return compiled


def inner(function: F) -> F:
    """A function that only kernels call. It cannot allocate, which spares it all reference counting.

    It is always inlined. Its sums may be reordered, so two compiled copies can differ in the last bit, and which copy
    a call reached would depend on what the process had compiled or loaded before.
    """
    reordering = {"contract", "reassoc", "nsz"}
    return _compile(function, no_cpython_wrapper=True, _nrt=False, fastmath=reordering, forceinline=True)


def compiled_mark() -> Path:
    return cache_folder(Path(__file__).parent) / "compiled"


def is_compiled() -> bool:
    """Whether `cogdx.jobs.warmup.compile_kernels` has run for these sources."""
    return compiled_mark().exists()
