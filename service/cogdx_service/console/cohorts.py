"""The students whom the class pages show, wherever their results come from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from threading import Lock
from typing import Protocol

import numpy as np
from cachetools import TTLCache, cached

from cogdx.common.display import listing
from cogdx.common.errors import LimitError
from cogdx.model.histories import last_rows
from cogdx.reports import person
from cogdx.reports.blocks import Page
from cogdx.scoring.profiles import Profiles
from cogdx.statistics.fit_result import FitResult, Verdict
from cogdx.statistics.verdict import verdict_of
from cogdx_service.common import slots
from cogdx_service.completion import registry
from cogdx_service.console import work
from cogdx_service.console.class_table import ClassTable
from cogdx_service.store import chunks, formats, jobs

MOST_RESULTS = 20_000_000
"""The most students times skills in a table, which is held in memory."""


class Cohort(Protocol):
    @property
    def layout(self) -> str:
        """The template that frames its pages."""

    @property
    def name(self) -> str:
        """The test's name."""

    @property
    def held_on(self) -> str | None: ...

    @property
    def extent(self) -> str:
        """Which students, at which sitting, the table holds."""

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
    sitting: int | None
    """The position of an occasion, or None for each student's latest."""
    layout = "work.html"

    @classmethod
    def of(cls, id: str, sitting: int | None) -> "JobCohort":
        found = work.get(id)
        if not found.has_students:
            jobs.holding("profiles", found.job.tenant, id)
        return cls(found, sitting)

    @property
    def name(self) -> str:
        return self.work.label.name

    @property
    def held_on(self) -> str | None:
        return self.work.label.held_on

    @property
    def extent(self) -> str:
        if not (sittings := self.table().sittings):
            return "Everybody"
        return (
            f"The sitting {sittings[self.sitting]}"
            if self.sitting is not None and 0 <= self.sitting < len(sittings)
            else "Everybody, at their latest sitting"
        )

    @property
    def verdict(self) -> Verdict:
        result = registry.fit_behind(self.work.job.tenant, self.work.result) or self.work.result
        if isinstance(result, FitResult):
            verdict = verdict_of(result)
            first, *others = verdict.reasons
            return Verdict(verdict.level, (first, *_questions_to_check(result), *others))
        return Verdict(
            "not_assessed", ("These students were scored by an earlier diagnosis. Its report says how good it is.",)
        )

    @property
    def own_names(self) -> Sequence[str]:
        result = self.work.result
        flagged = [item for item in result.items if item.flags] if isinstance(result, FitResult) else []
        return [each.name for each in (*result.attributes, *flagged)]

    def table(self) -> ClassTable:
        doubtful = tuple(each.name for each in person.skills_of(self.work.result) if each.is_doubtful)
        size = sum(chunks.sizes(self.work.id, "profiles"))
        if not can_list(self.work):
            raise LimitError(f"Over {MOST_RESULTS:,} results are too many to list. The report has them as CSV.")
        return _table(self.work.job.tenant, self.work.id, size, self.sitting, doubtful)

    def sheets(self, students: Sequence[str]) -> Iterator[Page]:
        found = chunks.find(self.work.id, "profiles", *students) if students else None
        histories = person.histories(formats.to_profiles(found)) if found else {}
        return (
            person.page(self.work.result, histories[name], with_verdict=False) for name in students if name in histories
        )

    def to_csv(self) -> Iterator[bytes]:
        return formats.profiles_to_csv(chunks.each(self.work.id, "profiles"))


def _questions_to_check(result: FitResult) -> Iterator[str]:
    serious = [item for item in result.items if item.severity == "serious"]
    if names := [item.name for item in serious if "mis_keyed" in item.flags]:
        yield f"Check the marking of {listing(names)}, where students who know more do worse."
    if names := [item.name for item in serious if "low_idi" in item.flags and "mis_keyed" not in item.flags]:
        yield f"Students do about as well on {listing(names)} with the skills as without them."


def can_list(found: work.Work) -> bool:
    return found.result.persons * len(found.result.attributes) <= MOST_RESULTS


@cached(TTLCache(512 * 2**20, work.CACHE_SECONDS, getsizeof=lambda table: table.bytes), lock=Lock())
def _table(tenant: str, id: str, _size: int, sitting: int | None, doubtful: tuple[str, ...]) -> ClassTable:
    """Only an erasure changes a job's profiles, and that changes their number, so a stale table is never found."""
    with slots.heavy_work(tenant):
        parts = map(formats.to_profiles, chunks.each(id, "profiles"))
        if (first := next(parts)).occasions is None:
            return ClassTable.of(chain([first], parts), doubtful)
        return ClassTable.of([_at(formats.to_profiles(chunks.whole(id, "profiles")), sitting)], doubtful)


def _at(profiles: Profiles, sitting: int | None) -> Profiles:
    """The rows of one occasion, or else each person's last that has an answer."""
    assert profiles.occasions is not None
    if sitting in range(len(profiles.occasion_names)):
        return profiles.take(np.flatnonzero(profiles.occasions == sitting))
    return profiles.take(last_rows(profiles.persons, np.lexsort((profiles.occasions, ~profiles.no_answers))))
