"""What a job kind is. The routes, the worker, the command line and the library all run kinds through this.

A request takes three forms. The caller sends JSON and files, which the kind's `request` schema checks. `prepare` reads
the files and looks up what the request refers to, which gives a `Request`. `run` turns that into an `Outcome`, at once
or later in a worker. `cogdx.jobs.kinds.fit` is the kind to read first.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import msgspec
from marshmallow import Schema
from numpy.typing import NDArray

from cogdx.common.progress import Progress
from cogdx.common.types import Json, Tables
from cogdx.estimation.fit_plan import Plan
from cogdx.io.sources import Sources
from cogdx.model.calibration import Calibration
from cogdx.model.data import Sample
from cogdx.model.targets import Targets
from cogdx.scoring.deferred_profiles import AnyProfiles

R = TypeVar("R")
"""The type of a result: a `Record`, or plain JSON for a part, which no client is promised."""


@dataclass(frozen=True)
class Request:
    """A checked request that refers to nothing outside itself. Persons' data are only in `sample` and `targets`."""

    spec: Json
    sample: Sample | None = None
    memory: int = 0
    """An estimate of the most bytes that one worker needs."""
    plan: Plan | None = None
    """The design that `prepare` built, for `run` to use again. It is not stored with a queued job."""
    calibration: Calibration | None = None
    """The calibration whose document is in `spec`, for `run` to use again. It is not stored either."""
    targets: Targets | None = None


@dataclass(frozen=True)
class Outcome(Generic[R]):
    """What a job or a part of one produces. If it has a calibration, it can be used as a fit."""

    result: R
    """Its numbers are finite, and it names no person."""
    calibration: Calibration | None = None
    profiles: AnyProfiles | None = None
    sample: Sample | None = None
    """Generated data, to download or keep as a dataset."""
    files: dict[str, bytes] = field(default_factory=dict)
    """Further downloads, by file name."""
    predictions: Mapping[str, NDArray[Any]] | None = None
    """A table with a row for each target, by column. The first is `person`."""


@dataclass(frozen=True)
class Fanout:
    """Parts that may run anywhere and in any order. Each holds its own seed.

    The parts, their state and their results pass between workers, so they are plain JSON wherever the job runs.
    """

    parts: list[Json]
    state: Json = field(default_factory=dict)
    """What every part, and the merge, is given."""


@dataclass(frozen=True)
class Part:
    """A finished part: its result, or why it failed. A part that left a calibration is a fit under `id`."""

    id: str
    result: Json | None
    error: str | None = None


@dataclass(frozen=True)
class Kind(Generic[R]):
    """A kind of job: its request, its result, and the steps from one to the other."""

    name: str
    """The job's `kind`, such as "comparison". Its command and its function are named by a verb: see `kinds.KINDS`."""
    route: str
    """The path under /v1, such as "comparisons"."""
    summary: str
    request: type[Schema]
    """The schema that checks what a caller sends. `prepare` makes the `Request`."""
    result: type[R]
    example: Json
    """A small request that runs."""
    prepare: Callable[[Json, Sources], Request]
    """Resolves and checks a request that its schema has loaded. It is quick, and raises InputError for any fault."""
    run: Callable[[Request, Progress], Outcome[R] | Fanout]
    """Does the job, or splits it into parts for `run_part` and `merge`."""
    tables: Callable[[R], Tables]
    """Gives a result's tables, the most useful first."""
    inputs: tuple[str, ...] = ()
    """The fields that may be files. They are the parts of a form, and the positional arguments of a command."""
    run_part: Callable[[Request, Json, Json, Progress], Outcome[Any]] | None = None
    """Takes the request, the fanout's state and one part."""
    merge: Callable[[Request, Json, Sequence[Part], Progress], Outcome[R]] | None = None
    """Takes the request, the fanout's state and the parts in their order."""
    memory: Callable[[Request], int] | None = None
    """The peak bytes of one worker, if `prepare` can give only a lower bound. The worker checks it before `run`."""
    immediate: bool = False
    """Whether the service answers within the HTTP request, with no queue."""

    def load_result(self, stored: Json) -> R:
        """A result from its JSON, as this release or an earlier one stored it."""
        return msgspec.convert(stored, self.result)
