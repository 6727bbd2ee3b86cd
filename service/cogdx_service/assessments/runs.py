"""An assessment's run, as a job: who starts it, what the worker does, and how its calibration is recorded."""

import time

import numpy as np
from marshmallow import Schema
from sqlalchemy import Connection, Row, select, update

from cogdx.common.progress import Progress
from cogdx.common.types import Json, Tables
from cogdx.estimation.fitting import memory_needed
from cogdx.jobs.kind import Kind, Outcome, Request
from cogdx.jobs.recalibration import Live, recalibrate
from cogdx.model.data import Sample
from cogdx.model.design import build_design
from cogdx.model.specification import Model
from cogdx_service.assessments import answers, assessments, numbered, schedules
from cogdx_service.assessments.assessments import Assessment
from cogdx_service.common import logs
from cogdx_service.common.encoding import encode, timestamp
from cogdx_service.common.problems import not_found
from cogdx_service.queue import lifecycle
from cogdx_service.store import assessment_tables as tables
from cogdx_service.store import calibrations, database
from cogdx_service.store.database import now
from cogdx_service.store.jobs import SUMMARY
from cogdx_service.store.tables import calibrations as models
from cogdx_service.store.tables import jobs
from cogdx_service.webhooks import outbox

NAME = "calibration"
_SUMMARY = ("persons", "compared_with", "reasons")
_NOTHING_NEW = "Nothing is new since the last run."


def start(connection: Connection, assessment: Assessment, id: str, context: Json, force: bool = False) -> Row:
    """Queue a run. It reads the responses when it starts, so it holds no copy of them."""
    own = {"tenant": assessment.tenant, "name": assessment.name, "assessment": assessment.id}
    work = lifecycle.Submission.of(Request({**own, "job": id, "force": force}))
    _note_run(connection, assessment.id, id, "queued")
    return lifecycle.create(connection, assessment.tenant, id, NAME, work, {**context, "assessment": assessment.id})


def start_due() -> None:
    """Queue the runs that are due.

    Moving a schedule on and queueing its run are one transaction, which only one scheduler can make.
    """
    table = tables.assessments
    due = table.c.next_run_at <= now()
    with database.read() as connection:
        ids = connection.scalars(select(table.c.id).where(due).order_by(table.c.next_run_at)).all()
    for id in ids:
        with database.write() as connection:
            query = select(table, now().label("now")).where(table.c.id == id, due).with_for_update(key_share=True)
            if not (assessment := connection.execute(query).first()):
                continue
            # From now, and not from when it was due, so that any downtime is made up by one run.
            following = schedules.next_run(assessment.definition["schedule"], assessment.now)
            assessments.change(connection, id, next_run_at=following)
            if assessment.revision == assessment.calibrated_revision:
                _note_run(connection, id, None, "skipped", _NOTHING_NEW)
            elif not _runs(connection, assessment.tenant, id, "queued"):
                job = start(connection, assessment, database.new_id(), {})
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
    responses, is_new = answers.for_run(assessment, seen, progress)
    if not len(responses.scores):
        return _skipped(assessment, "There are no answers to calibrate on, within the window and the exclusions.")
    definition, q_matrix = assessment.definition, assessments.q_matrix_of(assessment)
    design = build_design(q_matrix, Model.from_dict(definition.get("model", {})))
    lifecycle.check_memory(Request({}, memory=memory_needed(design, len(is_new)) + 8 * is_new.size))
    run = recalibrate(Sample(responses, q_matrix), is_new, definition, live, progress)
    # `record` takes this apart, in the transaction that stores it.
    report = {"reasons": [each.to_dict() for each in run.reasons], "persons": run.persons, **run.report.to_dict()}
    result = {**report, "compared_with": assessment.live, "revision": assessment.revision, "basis": run.basis}
    return Outcome(result | {"definition": definition}, run.calibration)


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
    if not (calibration := calibrations.find(assessment.tenant, row.id)):
        raise not_found("assessment", assessment.name)
    return Live(calibration, {name: np.array(counts) for name, counts in row.basis.items()}), row.revision


def _skipped(assessment: Assessment, detail: str) -> Outcome:
    result = {"assessment": assessment.name, "calibration": None, "status": "skipped", "live": False}
    return Outcome({**result, "skipped": True, "warnings": [detail]})


def record(connection: Connection, job: Row, outcome: Outcome | None) -> None:
    """When a run ends, number its calibration, and promote it or hold it."""
    if job.kind != NAME:
        return
    table = tables.assessments
    locking = select(table).where(table.c.id == job.context["assessment"]).with_for_update(key_share=True)
    assessment = connection.execute(locking).first()
    if outcome is None or outcome.calibration is None:
        status, detail = ("skipped", outcome.result["warnings"][0]) if outcome else (job.status, None)
        _note_run(connection, job.context["assessment"], job.id, status, job.error["detail"] if job.error else detail)
        return
    report = dict(outcome.result)
    revision, basis, definition = report.pop("revision"), report.pop("basis"), report.pop("definition")
    if assessment is None:
        connection.execute(update(jobs).where(jobs.c.id == job.id).values(result=encode(report).decode()))
        return
    if assessment.live != report["compared_with"] or not assessments.runs_alike(assessment.definition, definition):
        detail = "The assessment or its live calibration was changed during the run. Run it again."
        report["reasons"] = [*report["reasons"], {"gate": "superseded", "detail": detail, "item": None}]
    else:
        assessments.change(connection, assessment.id, calibrated_revision=revision)
    summary = {name: report.pop(name) for name in _SUMMARY}
    # It now belongs to the assessment, and stays when the job is deleted.
    connection.execute(update(models).where(models.c.id == job.id).values(job_id=None))
    values = {"id": job.id, "revision": revision, "summary": summary, "report": report, "basis": basis}
    number = numbered.add(connection, assessment, **values)
    if not summary["reasons"]:
        numbered.promote(connection, assessment, number)
    row = numbered.get(connection, assessment, number)
    shown = numbered.show(assessment.name, row, assessment.live if summary["reasons"] else number).to_dict()
    result = {**shown, "skipped": False, **report}
    connection.execute(update(jobs).where(jobs.c.id == job.id).values(result=encode(result).decode()))
    _note_run(connection, assessment.id, job.id, "succeeded", f"Calibration {number} is {shown['status']}.")
    if summary["reasons"]:
        outbox.publish(connection, job.tenant, "calibration.held", shown)


def _tables(result: Json) -> Tables:
    drift = result.get("drift") or {}
    columns = ("name", "answered", "statistic", "df", "p_adjusted", "change", "drifted")
    return {
        "calibration": [{name: result.get(name) for name in ("assessment", "calibration", "status", "persons")}],
        "reasons": result.get("reasons", []),
        "drift": [{name: item[name] for name in columns} for item in drift.get("items", ())],
        "intake": drift.get("intake", []),
        "attributes": [{"name": each["name"], "mastery": each["mastery"]} for each in result.get("attributes", ())],
    }


KIND = Kind(
    name=NAME,
    route="",
    summary="One run of an assessment: its calibration, and how that differs from the live one.",
    request=Schema,
    result=dict,
    example={},
    prepare=lambda request, _: Request(request),
    run=_run,
    tables=_tables,
)
