"""An assessment's students as they stand now: one class, or else everybody."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property

import numpy as np
from sqlalchemy import Row

from cogdx.common.types import Json
from cogdx.reports import person
from cogdx.reports.blocks import Page
from cogdx.statistics.fit_result import AttributeReport, Verdict
from cogdx_service.assessments import assessments, numbered, persons, rosters
from cogdx_service.assessments.assessments import AssessmentState
from cogdx_service.common import slots
from cogdx_service.console.class_table import ClassTable
from cogdx_service.http import access

MOST_WITHOUT_CLASS = 1000
"""Each student is scored when the page is asked for, so past this many a class must be chosen."""
MOST_CLASSES = 1000


@dataclass(frozen=True)
class AssessmentCohort:
    test: AssessmentState
    name: str
    group: str | None
    layout = "assessment.html"

    @classmethod
    def of(cls, name: str, group: str | None) -> "AssessmentCohort":
        test = assessments.current_state(access.tenant(), name)
        persons.live_calibration(test)
        return cls(test, name, group)

    @property
    def held_on(self) -> str:
        return date.today().isoformat()

    @property
    def extent(self) -> str:
        return self.group or (f"Only the first {len(self.listed):,}" if self.is_partial else "Everybody")

    @cached_property
    def _live(self) -> Row:
        return numbered.find(assessments.get(self.test.tenant, self.name), self.test.live or 0)

    @property
    def verdict(self) -> Verdict:
        """A calibration has no verdict of its own. One that was promoted past a gate keeps that gate's warning."""
        reasons = numbered.show(self.name, self._live, self.test.live).reasons
        if faults := [each.detail for each in reasons if each.gate in ("mis_keyed", "converged", "min_persons")]:
            return Verdict(
                "uncertain", (f"Calibration {self.test.live} was put in use despite a warning.", *faults[:5])
            )
        reason = (
            f"They come from calibration {self.test.live}. An assessment watches whether its questions change, but not "
            "whether its skill map is right, so do not decide by these results alone."
        )
        return Verdict("not_assessed", (reason,))

    @property
    def own_names(self) -> Sequence[str]:
        return ()

    @cached_property
    def classes(self) -> list[rosters.RosterSummary]:
        return rosters.page(self.test, "", MOST_CLASSES)

    @cached_property
    def _students(self) -> Sequence[str]:
        return persons.page(self.test, self.group, "", rosters.MOST_MEMBERS if self.group else MOST_WITHOUT_CLASS + 1)

    @cached_property
    def listed(self) -> Sequence[str]:
        """A whole class, or else as many of everybody as a page can score."""
        if not self.group:
            return self._students[: persons.within_reach(self.test, self._students[:MOST_WITHOUT_CLASS])]
        persons.check_within_reach(self.test, self._students, "Split it into smaller classes.")
        return self._students

    @property
    def is_partial(self) -> bool:
        return len(self.listed) < len(self._students)

    def table(self) -> ClassTable:
        with slots.heavy_work(self.test.tenant):
            if students := self.listed:
                return ClassTable.of(each.profiles for each in persons.now(self.test, students))
            # Somebody who has answered nothing gives the skills, which an empty table needs too.
            (nobody,) = persons.now(self.test, [""])
            return ClassTable.of([nobody.profiles.take(np.arange(0))])

    def sheets(self, students: Sequence[str]) -> Iterator[Page]:
        attributes = map(AttributeReport.from_dict, self._live.report["attributes"])
        skills = [person.Skill(each.name, each.levels) for each in attributes]
        for student in students:
            history = persons.history(self.test, student)
            rows = zip(history.profiles.to_list(), history.attempts, strict=True)
            yield person.sheet(skills, [row | _sitting(attempt) for row, attempt in rows])

    def to_csv(self) -> Iterator[bytes]:
        return persons.write(self.test, persons.everybody(self.test, self.group))


def _sitting(attempt: persons.Attempt) -> Json:
    if not attempt.answered_at:
        return {}
    day = datetime.fromisoformat(attempt.answered_at)
    return {"occasion": f"{attempt.attempt} ({day.day} {day:%b %Y})"}
