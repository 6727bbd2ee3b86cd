"""Runs the service with the job kinds of kinds/ beside its own."""

import runpy
from pathlib import Path

from cogdx.jobs import kinds

kinds.__path__.append(str(Path(__file__).with_name("kinds")))
runpy.run_module("cogdx_worker", run_name="__main__")
