"""Kernels that were just compiled, and kernels loaded from the cache."""

import os
import subprocess
import sys
from pathlib import Path

FIT = "import cogdx; print(cogdx.fit('responses.csv', 'q.csv', report=[]).to_dict())"


def test_a_first_run_gives_the_same_bits_as_later_ones(tmp_path):
    options = {"cwd": Path(__file__).parents[2] / "examples", "env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}}
    first = subprocess.check_output([sys.executable, "-c", FIT], **options)
    assert list(tmp_path.rglob("*.nbc"))
    assert subprocess.check_output([sys.executable, "-c", FIT], **options) == first


KERNELS = """
import sys
import numpy as np
from cogdx.engine.jit import kernel

@kernel
def ones(count):
    return np.ones(count)

@kernel
def total(count):
    return ones(count).sum()

print(ones(2), "numba.np.arrayobj" in sys.modules)
if sys.argv[1:]:
    print(total(3))
"""


def test_a_cached_kernel_needs_no_compiler_and_can_be_called_by_a_new_one(tmp_path):
    (tmp_path / "kernels.py").write_text(KERNELS)
    options = {"cwd": tmp_path, "env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}, "text": True}
    runs = [subprocess.check_output([sys.executable, "kernels.py", *more], **options) for more in ([], ["+"], ["+"])]
    assert runs == ["[1. 1.] True\n", "[1. 1.] False\n3.0\n", "[1. 1.] False\n3.0\n"]


UNCOMPILED = """
import importlib, pkgutil, cogdx
from cogdx.jobs.warmup import compile_kernels

compile_kernels()
for found in pkgutil.walk_packages(cogdx.__path__, "cogdx."):
    members = vars(importlib.import_module(found.name)).items()
    kernels = {name: each for name, each in members if getattr(each, "targetoptions", {}).get("nogil")}
    called = {name for each in kernels.values() for name in each.py_func.__code__.co_names}
    for name in kernels.keys() - called:
        if not kernels[name].signatures:
            print(found.name, name)
"""


def test_warming_up_reaches_every_kernel():
    assert subprocess.check_output([sys.executable, "-c", UNCOMPILED], text=True) == ""
