"""Kernels that were just compiled, and kernels loaded from the cache."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import pytest

import cogdx
from cogdx.engine import jit

FIT = "import cogdx; print(cogdx.fit('responses.csv', 'q.csv', report=[]).to_dict())"


def test_a_first_run_gives_the_same_bits_as_later_ones(tmp_path):
    options = {"cwd": Path(__file__).parents[2] / "examples", "env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}}
    first = subprocess.check_output([sys.executable, "-c", FIT], **options)
    assert list(tmp_path.rglob("*.nbc"))
    assert subprocess.check_output([sys.executable, "-c", FIT], **options) == first


PROBE = """
from cogdx.common.limits import GROUPS
from cogdx.engine.jit import kernel

@kernel
def groups():
    return GROUPS

print(groups(), sum(groups.stats.cache_hits.values()))
"""


def test_a_change_in_an_imported_file_reaches_cached_kernels(tmp_path):
    shutil.copytree(Path(cogdx.__file__).parent, tmp_path / "cogdx")
    (tmp_path / "cogdx/__init__.py").write_text("")  # so that the probe starts quickly
    (tmp_path / "probe.py").write_text(PROBE)
    options = {"cwd": tmp_path, "env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}, "text": True}
    before = [subprocess.check_output([sys.executable, "probe.py"], **options) for _ in range(2)]
    with (tmp_path / "cogdx/common/limits.py").open("a") as limits:
        limits.write("GROUPS = 7\n")
    assert [*before, subprocess.check_output([sys.executable, "probe.py"], **options)] == ["50 0\n", "50 1\n", "7 0\n"]


@pytest.fixture
def cache_root(tmp_path, monkeypatch):
    """An empty cache, in which the folder is looked for again at each use."""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(jit, "cache_folder", jit.cache_folder.__wrapped__)
    return tmp_path / "cache"


def double(value):
    return 2 * value


def test_a_read_only_cache_is_still_loaded(cache_root, monkeypatch):
    assert jit.kernel(double)(2) == 4
    # Permissions would not bind a test that runs as root.
    monkeypatch.setattr(os, "access", lambda path, mode: not Path(path).is_relative_to(cache_root))
    again = jit.kernel(double)
    assert again(2) == 4
    assert again.stats.cache_hits
    assert not Path(again.stats.cache_path).is_relative_to(cache_root)


def test_kernels_compile_where_no_cache_can_be_made(cache_root):
    cache_root.touch()
    compiled = jit.kernel(double)
    assert compiled(2) == 4
    assert "cogdx-kernels-" in compiled.stats.cache_path


def test_only_the_latest_caches_are_kept(cache_root):
    old = [cache_root / f"cogdx-{age:016x}" for age in range(20)]
    for age, folder in enumerate([*old, cache_root / "another-program"]):
        (folder / "engine").mkdir(parents=True)
        os.utime(folder, (0, 1e9 - age))
    current = jit.cache_folder()
    assert set(cache_root.iterdir()) == {current, *old[: jit.KEPT_CACHES - 1], cache_root / "another-program"}


def test_the_host_programs_own_functions_keep_their_cache(cache_root, tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "host"))
    assert Path(jit.kernel(double).stats.cache_path).is_relative_to(cache_root)
    assert Path(numba.njit(cache=True)(double).stats.cache_path).is_relative_to(tmp_path / "host")


UNCOMPILED = """
import importlib, itertools, pkgutil, cogdx, numpy
from cogdx.jobs.warmup import compile_kernels

compile_kernels()
warmed = {}
for found in pkgutil.walk_packages(cogdx.__path__, "cogdx."):
    members = vars(importlib.import_module(found.name)).items()
    kernels = {name: each for name, each in members if getattr(each, "targetoptions", {}).get("nogil")}
    called = {name for each in kernels.values() for name in each.py_func.__code__.co_names}
    for name in kernels.keys() - called:
        warmed[kernels[name]] = kernels[name].signatures
        if not kernels[name].signatures:
            print(found.name, name)

# An array of one row or column may have another layout, for which numba would compile again.
for attributes, levels, inference, occasions in itertools.product((1, 3), (2, 3), ("exact", "approximate"), (1, 3)):
    q = {"items": {f"i{j}": [int(k in (j % attributes, j // 3)) for k in range(attributes)] for j in range(6)}}
    answers = numpy.random.default_rng(0).integers(2, size=(30 * occasions, 6)).tolist()
    rows = [{"id": f"p{n // occasions}", **dict(zip(q["items"], row))} for n, row in enumerate(answers)]
    read = {"occasion": "sitting"} if occasions > 1 else {}
    if read:
        rows = [{**row, "sitting": n % occasions} for n, row in enumerate(rows)]
    fit = cogdx.fit(rows, q, read=read, model={"levels": levels}, estimation={"inference": inference, "starts": 1})
    for persons in (rows[:1], rows):
        cogdx.score(persons, fit, read=read, next_items=1)
for kernel, signatures in warmed.items():
    if kernel.signatures != signatures:
        print(kernel.__name__, kernel.signatures[len(signatures) :])
"""


def test_warming_up_reaches_every_kernel_with_every_type():
    assert subprocess.check_output([sys.executable, "-c", UNCOMPILED], text=True) == ""
