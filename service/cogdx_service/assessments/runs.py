"""An assessment's run, as a job: who starts it, what the worker does, and how its calibration is recorded."""

import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np
from marshmallow import Schema
from msgspec import json, structs
from sqlalchemy import Connection, Row, select, update

from cogdx.common.progress import Progress
from cogdx.common.types import Json, Tables
from cogdx.io.reading import read_q_matrix
from cogdx.jobs.kind import Kind, Outcome, Request
from cogdx.jobs.recalibration.results import CalibrationReport, Drift, Reason
from cogdx.jobs.recalibration.run import Live, Run, peak_memory, recalibrate
from cogdx.model.data import Sample
from cogdx.statistics.fit_result import AttributeReport, ItemReport, Verdict
from cogdx_service.assessments import assessments, numbered, run_input, schedules
from cogdx_service.assessments.assessments import Assessment
from cogdx_service.assessments.definition import Definition
from cogdx_service.common import logs
from cogdx_service.common.encoding import encode, timestamp
from cogdx_service.common.problems import not_found
from cogdx_service.queue import lifecycle, tallies
from cogdx_service.store import assessment_tables as tables
from cogdx_service.store import database, model_documents
from cogdx_service.store.database import now
from cogdx_service.store.jobs import SUMMARY
from cogdx_service.store.tables import calibrations as models
from cogdx_service.store.tables import jobs
from cogdx_service.webhooks import outbox

NAME = "calibration"
_NOTHING_NEW = "Nothing is new since the last run."
_NOT_JUDGED = Verdict(
    "not_assessed",
    (
        "There were too many answers to check how well the model describes them. To learn how far these results "
        "can be trusted, diagnose a sample of the persons.",
    ),
)


class RunResult(CalibrationReport, kw_only=True):
    """A run's calibration, with the fields of a `CalibrationSummary`. The defaults are those of a skipped run."""

    assessment: str = ""
    calibration: int | None = None
    id: str | None = None
    status: str = "skipped"
    live: bool = False
    skipped: bool = False
    created_at: str | None = None
    promoted_at: str | None = None
    persons: int | None = None
    compared_with: int | None = None
    reasons: tuple[Reason, ...] = ()
    attributes: tuple[AttributeReport, ...] = ()
    profiles: Mapping[str, float] = {}
    items: tuple[ItemReport, ...] = ()
    drift: Drift | None = None


@dataclass(frozen=True, kw_only=True)
class _Calibrated(Outcome[RunResult]):
    """The outcome of a run that was not skipped, with what `record` needs."""

    run: Run
    source: Assessment
    """The assessment as it was when the run read it."""


def start(connection: Connection, id: str, tenant: str, name: str, context: Json, force: bool = False) -> Row:
    """Queue a run. It reads the responses when it starts, so it holds no copy of them."""
    assessment = assessments.lock(connection, tenant, name)
    spec = {"tenant": tenant, "name": name, "assessment": assessment.id, "job": id, "force": force}
    work = lifecycle.Submission.of(Request(spec))
    _note_run(connection, assessment.id, id, "queued")
    return lifecycle.create(connection, tenant, id, NAME, work, {**context, "assessment": assessment.id})


def start_due() -> None:
    """Queue the runs that are due.

    Moving a schedule on and queueing its run are one transaction, which only one scheduler can make.
    """
    table = tables.assessments
    due = table.c.next_run_at <= now()
    ids = database.query(select(table.c.id).where(due).order_by(table.c.next_run_at)).scalars().all()
    for id in ids:
        with database.write() as connection:
            query = select(table, now().label("now")).where(table.c.id == id, due).with_for_update(key_share=True)
            if not (assessment := connection.execute(query).first()):
                continue
            # From now, and not from when it was due, so that any downtime is made up by one run.
            following = schedules.next_run(Definition.of(assessment).schedule, assessment.now)
            assessments.change(connection, id, next_run_at=following)
            if assessment.revision == assessment.calibrated_revision:
                _note_run(connection, id, None, "skipped", _NOTHING_NEW)
            elif not _runs(connection, assessment.tenant, id, "queued"):
                job = start(connection, database.new_id(), assessment.tenant, assessment.name, {})
                logs.event("run scheduled", job_id=job.id, tenant=job.tenant)


def _runs(connection: Connection, tenant: str, id: str, status: str) -> list[Row]:
    query = select(*SUMMARY).filter_by(status=status, parent_id=None, tenant=tenant, kind=NAME)
    return [job for job in connection.execute(query) if job.context["assessment"] == id]


def _note_run(connection: Connection, id: str, job: str | None, status: str, detail: str | None = None) -> None:
    at = timestamp(database.time_in(connection))
    assessments.change(connection, id, last_run={"at": at, "job": job, "status": status, "detail": detail})


def _run(request: Request, progress: Progress) -> Outcome:
    spec = request.spec
    _wait_for_turn(spec, progress)
    assessment = assessments.get(spec["tenant"], spec["name"])
    if assessment.id != spec["assessment"]:
        raise not_found("assessment", spec["name"])
    if assessment.revision == assessment.calibrated_revision and not spec["force"]:
        return _skipped(assessment, _NOTHING_NEW)
    live, seen = _live(assessment)
    responses, is_new = run_input.read(assessment, seen, progress)
    if not len(responses.answers):
        return _skipped(assessment, "There are no answers to calibrate on, within the window and the exclusions.")
    definition = assessment.definition
    sample = Sample(responses, read_q_matrix(definition["q_matrix"]))
    lifecycle.check_memory(Request({}, memory=peak_memory(sample, definition)))
    run = recalibrate(sample, is_new, definition, live, progress)
    run = replace(run, report=structs.replace(run.report, verdict=run.report.verdict or _NOT_JUDGED))
    facts: Json = {"persons": run.persons, "compared_with": assessment.live, "reasons": run.reasons}
    result = RunResult(assessment=assessment.name, status="held", **facts, **structs.asdict(run.report))
    return _Calibrated(result, run.calibration, run=run, source=assessment)


def _wait_for_turn(spec: Json, progress: Progress) -> None:
    """Runs of one assessment take turns, so that each starts from what the one before left live."""
    while True:
        with database.read() as connection:
            running = _runs(connection, spec["tenant"], spec["assessment"], "running")
        if all(job.id >= spec["job"] for job in running):
            return
        progress({"stage": "waiting for an earlier run"})
        time.sleep(0.1)


def _live(assessment: Assessment) -> tuple[Live | None, int]:
    """The live calibration, and the last revision that it saw."""
    if assessment.live is None:
        return None, 0
    row = numbered.find(assessment, assessment.live)
    if not (calibration := model_documents.find(assessment.tenant, row.id)):
        raise not_found("assessment", assessment.name)
    basis = {name: np.array(counts) for name, counts in row.basis.items()}
    mastery = np.array([each["mastery"] for each in row.report["attributes"]])
    corrected = [item for item, each in (assessment.corrections or {}).items() if each["revision"] > row.revision]
    return Live(calibration, basis, mastery, row.report.get("mis_keyed", ()), corrected), row.revision


def _skipped(assessment: Assessment, detail: str) -> Outcome:
    return Outcome(RunResult(assessment=assessment.name, skipped=True, warnings=(detail,)))


def record(connection: Connection, job: Row, outcome: Outcome | None) -> None:
    """When a run ends, number its calibration, and promote it or hold it."""
    if job.kind != NAME:
        return
    table = tables.assessments
    locking = select(table).where(table.c.id == job.context["assessment"]).with_for_update(key_share=True)
    assessment = connection.execute(locking).first()
    if not isinstance(outcome, _Calibrated):
        status, detail = ("skipped", outcome.result.warnings[0]) if outcome else (job.status, None)
        _note_run(connection, job.context["assessment"], job.id, status, job.error["detail"] if job.error else detail)
        return
    if assessment is None:
        return
    run, source, reasons = outcome.run, outcome.source, outcome.run.reasons
    if assessment.live != source.live or not Definition.of(assessment).calibrates_like(Definition.of(source)):
        detail = "The assessment or its live calibration was changed during the run. Run it again."
        reasons = (*reasons, Reason("superseded", detail))
    else:
        assessments.change(connection, assessment.id, calibrated_revision=source.revision)
    # It now belongs to the assessment, and stays when the job is deleted.
    connection.execute(update(models).where(models.c.id == job.id).values(job_id=None))
    summary = {"persons": run.persons, "compared_with": source.live, "reasons": reasons}
    row = numbered.add(connection, assessment, job.id, source.revision, summary, run.report, run.basis)
    if not reasons:
        row = numbered.promote(connection, assessment, row.number)
    shown = numbered.show(assessment.name, row, None if reasons else row.number)
    result = json.decode(connection.execute(select(jobs.c.result).filter_by(id=job.id)).scalar_one()) | shown.to_dict()
    connection.execute(update(jobs).where(jobs.c.id == job.id).values(result=encode(result).decode()))
    _note_run(connection, assessment.id, job.id, "succeeded", f"Calibration {row.number} is {shown.status}.")
    if reasons:
        tallies.add(connection, NAME, "held")
        outbox.publish(connection, job.tenant, "calibration.held", shown.to_dict())


def _tables(result: RunResult) -> Tables:
    def rows(records: Iterable[object], *columns: str) -> list[Json]:
        return [{name: getattr(each, name) for name in columns} for each in records]

    items, intake = (result.drift.items, result.drift.intake) if result.drift else ((), ())
    return {
        "calibration": rows([result], "assessment", "calibration", "status", "persons"),
        "reasons": rows(result.reasons, "gate", "detail", "item"),
        "drift": rows(items, "name", "answered", "statistic", "df", "p_adjusted", "change", "drifted"),
        "intake": rows(intake, "name", "before", "after"),
        "attributes": rows(result.attributes, "name", "mastery"),
    }


KIND = Kind(
    name=NAME,
    route="",
    summary="One run of an assessment: its calibration, and how that differs from the live one.",
    request=Schema,
    result=RunResult,
    example={},
    prepare=lambda request, _: Request(request),
    run=_run,
    tables=_tables,
)
