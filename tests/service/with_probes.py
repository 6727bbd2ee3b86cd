"""Runs the service with the job kinds of kinds/ beside its own."""

import runpy
from importlib import import_module
from pathlib import Path

from cogdx.jobs import kinds

kinds.__path__.append(str(Path(__file__).with_name("kinds")))
kinds.KINDS |= {name: import_module(f"{kinds.__name__}.{name}").KIND for name in ("probe", "glance")}
runpy.run_module("cogdx_worker", run_name="__main__")
