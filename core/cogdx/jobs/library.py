"""Runs a job kind in this process, for the library and the command line."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from cogdx.common import threads
from cogdx.common.errors import InputError
from cogdx.common.progress import Progress, no_progress
from cogdx.common.records import Record
from cogdx.common.types import Json
from cogdx.io import schemas
from cogdx.jobs.kind import Fanout, Kind, Outcome, Part, Request
from cogdx.model.calibration import Calibration
from cogdx.model.data import MISSING

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Result:
    """A finished job."""

    kind: Kind
    outcome: Outcome
    fits: dict[str, "Result"] = field(default_factory=dict)
    """The parts that are fits, such as a comparison's candidates, by their id in the result."""

    def __repr__(self) -> str:
        return f"<cogdx {self.kind.name}: {', '.join(self.to_dict())}>"

    def to_dict(self) -> Json:
        """The same as the job's `result`."""
        return _as_json(self.outcome.result)

    @cached_property
    def tables(self) -> "dict[str, pd.DataFrame]":
        import pandas as pd

        return {name: pd.DataFrame(rows) for name, rows in self.kind.tables(self.outcome.result).items()}

    @cached_property
    def profiles(self) -> "pd.DataFrame":
        """Every person's mastery and calls."""
        if self.outcome.profiles is None:
            raise AttributeError(f"A {self.kind.name} classifies no persons, so it has no profiles.")
        return self.outcome.profiles.to_frame()

    @cached_property
    def responses(self) -> "pd.DataFrame":
        """Generated data, as `cogdx.fit` takes them."""
        import pandas as pd

        if self.outcome.sample is None:
            raise AttributeError(f"A {self.kind.name} generates no data, so it has no responses.")
        responses = self.outcome.sample.responses
        frame = pd.DataFrame(responses.scores, columns=responses.items, dtype="Int8").mask(responses.scores == MISSING)
        frame.insert(0, "id", responses.persons, allow_duplicates=True)
        return frame

    def to_html(self, person: str | None = None) -> str:
        """The report, or one person's skill report, as one self-contained page."""
        from cogdx import reports

        if person is None:
            return reports.render(self.kind, self.outcome.result)
        profiles = self.outcome.profiles
        if profiles is None or person not in profiles.persons:
            raise InputError(f"This {self.kind.name} has no person {person!r}. Give an id from its profiles.", "person")
        (row,) = profiles.take(np.array([profiles.persons.index(person)])).to_list()
        return reports.render_person(self.outcome.result, row)


def _as_json(result: Record | Json) -> Json:
    return result.to_dict() if isinstance(result, Record) else result


class LocalSources:
    """With no server there are no ids: a calibration is a result, a model document or the path of one."""

    files = True

    def dataset(self, id: str) -> Any:
        raise InputError(f"Dataset {id!r} can only be found by a server. Pass the file itself.")

    def calibration(self, reference: Any) -> Calibration:
        if isinstance(reference, Result) and reference.outcome.calibration:
            return reference.outcome.calibration
        if isinstance(reference, Calibration):
            return reference
        from cogdx.io import document

        if isinstance(reference, str | PathLike):
            return document.read(Path(reference))
        return document.load(reference)


def run(kind: Kind, request: Json, progress: Progress = no_progress) -> Result:
    """Check a request and run it, parts and all."""
    prepared = kind.prepare(schemas.load(kind.request, request), LocalSources())
    outcome = kind.run(prepared, progress)
    return Result(kind, outcome) if isinstance(outcome, Outcome) else _run_parts(kind, prepared, outcome, progress)


def _run_parts(kind: Kind, request: Request, fanout: Fanout, progress: Progress) -> Result:
    from cogdx.jobs import kinds

    abandoned = False

    def watch(_: Json) -> None:
        if abandoned:
            raise KeyboardInterrupt

    def attempt(part: Json) -> Outcome | Exception:
        assert kind.run_part
        try:
            watch({})
            return kind.run_part(request, fanout.state, part, watch)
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
                    parts.append(Part(id, _as_json(outcome.result)))
                else:
                    parts.append(Part(id, None, str(outcome)))
                if isinstance(outcome, Outcome) and outcome.calibration:
                    fits[id] = Result(kinds.by_command("fit"), outcome)
                progress({"stage": "parts", "done": done, "total": len(fanout.parts)})
    finally:
        # After Ctrl-C, parts on other threads would otherwise run on.
        abandoned = True
    assert kind.merge
    return Result(kind, kind.merge(request, fanout.state, parts, progress), fits)


def function_of(kind: Kind) -> Callable[..., Result]:
    """The kind as a function: its inputs by position, and any field of its request by keyword."""

    def function(*inputs: Any, progress: Progress = no_progress, **request: Any) -> Result:
        named = dict(zip(kind.inputs, inputs, strict=False))
        if len(inputs) > len(kind.inputs) or named.keys() & request.keys():
            raise TypeError(f"Give each of {kind.inputs} once, and every other field by keyword.")
        return run(kind, {**named, **{key: value for key, value in request.items() if value is not None}}, progress)

    function.__doc__ = f"{kind.summary}\n\nFields: {', '.join(kind.request().fields)}."
    return function
