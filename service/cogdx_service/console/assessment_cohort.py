"""An assessment's students as they stand now: one class, or else everybody."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property

from sqlalchemy import Row

from cogdx.common.types import Json
from cogdx.jobs.recalibration.results import CalibrationReport
from cogdx.reports import person
from cogdx.reports.blocks import Page
from cogdx.statistics.assembly import estimates
from cogdx.statistics.fit_result import Verdict
from cogdx.statistics.verdict import is_incoherent
from cogdx_service.assessments import assessments, numbered, persons, rosters, state
from cogdx_service.assessments.state import AssessmentState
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
        test = state.current(access.tenant(), name)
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

    @cached_property
    def _report(self) -> CalibrationReport:
        return CalibrationReport.from_dict(self._live.report)

    @property
    def verdict(self) -> Verdict:
        """The live calibration's. If that was promoted past a gate, it is no better than uncertain."""
        unjudged = (
            f"They come from calibration {self.test.live}, which was imported, or made by an earlier release. "
            "Do not decide by these results alone."
        )
        own = self._report.verdict or Verdict("not_assessed", (unjudged,))
        reasons = numbered.show(self.name, self._live, self.test.live).reasons
        faults = [each.detail for each in reasons if each.gate in ("mis_keyed", "converged", "min_persons")]
        if not faults or own.level == "unreliable":
            return own
        warning = f"Calibration {self.test.live} was put in use despite a warning."
        return Verdict("uncertain", (warning, *faults[:5], *(() if own.level == "trusted" else own.reasons)))

    @property
    def own_names(self) -> Sequence[str]:
        return [each.name for each in self._report.attributes] + [each.name for each in self._report.items]

    @cached_property
    def _skills(self) -> list[person.Skill]:
        # A run over several attempts reports no shares of levels, so they are the calibration's.
        pairs = zip(self._report.attributes, estimates.levels(persons.live_calibration(self.test)), strict=True)
        return [person.Skill(each.name, levels, None, is_incoherent(each)) for each, levels in pairs]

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
            return self._students[: persons.most_per_reply(self.test, self._students[:MOST_WITHOUT_CLASS])]
        persons.check_group_size(self.test, self._students, "Split it into smaller classes.")
        return self._students

    @property
    def is_partial(self) -> bool:
        return len(self.listed) < len(self._students)

    def table(self) -> ClassTable:
        doubtful = {each.name for each in self._skills if each.is_doubtful}
        with slots.heavy_work(self.test.tenant):
            if students := self.listed:
                return ClassTable.of((each.profiles for each in persons.now(self.test, students)), doubtful)
            return ClassTable.of([persons.nobody(self.test).profiles])

    def sheets(self, students: Sequence[str]) -> Iterator[Page]:
        for student in students:
            history = persons.history(self.test, student)
            rows = zip(history.profiles.to_list(), history.attempts, strict=True)
            yield person.sheet(self._skills, [row | _sitting(attempt) for row, attempt in rows])

    def to_csv(self) -> Iterator[bytes]:
        return persons.write(self.test, persons.everybody(self.test, self.group))


def _sitting(attempt: persons.Attempt) -> Json:
    if not attempt.answered_at:
        return {}
    day = datetime.fromisoformat(attempt.answered_at)
    return {"occasion": f"{attempt.attempt} ({day.day} {day:%b %Y})"}
