"""Runs a job kind in this process, for the library and the command line."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, Generic

from cogdx.common import threads
from cogdx.common.errors import InputError
from cogdx.common.progress import Progress, no_progress
from cogdx.common.records import Record
from cogdx.common.types import Json
from cogdx.io import document, reading, request_fields
from cogdx.jobs.kind import Fanout, Kind, Outcome, Part, R, Request
from cogdx.model.calibration import Calibration


@dataclass(frozen=True, eq=False)
class FinishedJob(Generic[R]):
    """A job that has run in this process."""

    kind: Kind[R]
    outcome: Outcome[R]
    part_fits: Mapping[str, Outcome[Any]] = field(default_factory=dict)
    """The parts that left a calibration, such as a comparison's candidates, by their id in the result."""


def result_json(result: Any) -> Json:
    """A result as plain JSON values, which that of a part may be already."""
    return result.to_dict() if isinstance(result, Record) else result


class LocalSources:
    """With no server there are no ids: a calibration is a result, a model document or the path of one."""

    files = True

    def dataset(self, id: str) -> Any:
        raise InputError(f"Dataset {id!r} can only be found by a server. Pass the file itself.")

    def calibration(self, reference: Any) -> Calibration:
        if isinstance(reference, FinishedJob):
            if reference.outcome.calibration is None:
                raise InputError(f"This {reference.kind.name} has no calibration. Pass a fit or a model document.")
            return reference.outcome.calibration
        if isinstance(reference, Calibration):
            return reference
        if isinstance(reference, str | PathLike):
            return document.read(Path(reference))
        return document.load(reference)


def run(kind: Kind[R], request: Json, progress: Progress = no_progress) -> FinishedJob[R]:
    """Check a request and run it, parts and all."""
    sources = LocalSources()
    prepared = kind.prepare(request_fields.load(kind.request, reading.with_key(request, sources)), sources)
    outcome = kind.run(prepared, progress)
    if isinstance(outcome, Fanout):
        return _run_parts(kind, prepared, outcome, progress)
    return FinishedJob(kind, outcome)


def _run_parts(kind: Kind[R], request: Request, fanout: Fanout, progress: Progress) -> FinishedJob[R]:
    """Run the parts on this process's threads, and merge them. As on a server, a part that fails fails alone."""
    abandoned = False

    def stop_if_abandoned(_: Json) -> None:
        if abandoned:
            raise KeyboardInterrupt

    def attempt(part: Json) -> Outcome | Exception:
        assert kind.run_part
        try:
            stop_if_abandoned({})
            return kind.run_part(request, fanout.state, part, stop_if_abandoned)
        except Exception as error:
            if not isinstance(error, InputError):
                logging.getLogger("cogdx").exception("A part of a %s failed", kind.name)
            return error

    parts, fits = [], {}
    progress({"stage": "parts", "done": 0, "total": len(fanout.parts)})
    try:
        # Only the thread that set BLAS's limit can lift it, so that must not be left to the parts' threads.
        with threads.one_thread():
            for done, outcome in enumerate(threads.stream(attempt, fanout.parts), 1):
                id = str(done)
                if isinstance(outcome, Outcome):
                    parts.append(Part(id, result_json(outcome.result)))
                    if outcome.calibration:
                        fits[id] = outcome
                else:
                    parts.append(Part(id, None, str(outcome)))
                progress({"stage": "parts", "done": done, "total": len(fanout.parts)})
    finally:
        # After Ctrl-C, parts on other threads would otherwise run on.
        abandoned = True
    assert kind.merge
    return FinishedJob(kind, kind.merge(request, fanout.state, parts, progress), fits)
