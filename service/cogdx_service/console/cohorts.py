"""The students whom the class pages show, wherever their results come from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from threading import Lock
from typing import Protocol

import numpy as np
from cachetools import TTLCache, cached

from cogdx.common.types import Json
from cogdx.reports import person
from cogdx.reports.blocks import Page
from cogdx.statistics.fit_result import FitResult, Verdict
from cogdx.statistics.verdict import is_incoherent, verdict_of
from cogdx_service.common import slots
from cogdx_service.console import work
from cogdx_service.console.class_table import ClassTable
from cogdx_service.store import chunks, formats, jobs


class Cohort(Protocol):
    @property
    def name(self) -> str:
        """The test's name."""

    @property
    def held_on(self) -> str | None: ...

    @property
    def verdict(self) -> Verdict: ...

    @property
    def own_names(self) -> Sequence[str]:
        """The user's names of skills and questions, which the verdict may quote."""

    def table(self) -> ClassTable: ...

    def sheets(self, students: Sequence[str]) -> Iterator[Page]:
        """The sheets of those of these students who are there, in this order."""

    def to_csv(self) -> Iterator[bytes]:
        """Everybody's profiles, as the API gives them."""


@dataclass(frozen=True)
class JobCohort:
    """The students of a fit, or of any other job that classifies."""

    work: work.Work
    layout = "work.html"

    @classmethod
    def of(cls, id: str) -> "JobCohort":
        found = work.get(id)
        if not found.has_students:
            jobs.holding("profiles", found.job.tenant, id)
        return cls(found)

    @property
    def name(self) -> str:
        return self.work.label.name

    @property
    def held_on(self) -> str | None:
        return self.work.label.held_on

    @property
    def verdict(self) -> Verdict:
        if isinstance(result := self.work.result, FitResult):
            return verdict_of(result)
        return Verdict(
            "not_assessed", ("These students were scored by an earlier diagnosis. Its report says how good it is.",)
        )

    @property
    def own_names(self) -> Sequence[str]:
        result = self.work.result
        return [each.name for each in (*result.attributes, *getattr(result, "items", ()))]

    def table(self) -> ClassTable:
        result = self.work.result
        doubtful = [each.name for each in result.attributes if isinstance(result, FitResult) and is_incoherent(each)]
        return _table(self.work.job.tenant, self.work.id, sum(chunks.sizes(self.work.id, "profiles")), tuple(doubtful))

    def sheets(self, students: Sequence[str]) -> Iterator[Page]:
        wanted, found = set(students), dict[str, Json]()
        one = chunks.find(self.work.id, "profiles", students[0]) if len(students) == 1 else None
        for chunk in filter(None, [one]) if len(students) == 1 else chunks.each(self.work.id, "profiles"):
            rows = np.flatnonzero([name in wanted for name in chunk.persons])
            found |= {each["person"]: each for each in formats.to_profiles(chunk.take(rows)).to_list()}
        return (person.page(self.work.result, found[name]) for name in students if name in found)

    def to_csv(self) -> Iterator[bytes]:
        return formats.profiles_to_csv(chunks.each(self.work.id, "profiles"))


@cached(TTLCache(512 * 2**20, work.CACHE_SECONDS, getsizeof=lambda table: table.bytes), lock=Lock())
def _table(tenant: str, id: str, _size: int, doubtful: tuple[str, ...]) -> ClassTable:
    """Only an erasure changes a job's profiles, and that changes their number, so a stale table is never found."""
    with slots.heavy_work(tenant):
        return ClassTable.of(map(formats.to_profiles, chunks.each(id, "profiles")), doubtful)
