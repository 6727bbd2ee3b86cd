"""An assessment's numbered calibrations, and which of them is live."""

from contextlib import suppress
from typing import Annotated, Literal

from msgspec.structs import replace
from sqlalchemy import ColumnElement, Connection, Row, Select, func, insert, select, update

from cogdx.common.errors import InputError
from cogdx.common.records import Record, doc
from cogdx.common.types import Json
from cogdx.diagnostics.drift import Basis
from cogdx.io import document
from cogdx.io.reading import names, read_q_matrix
from cogdx.jobs.recalibration.results import CalibrationReport, Reason
from cogdx.jobs.recalibration.run import report_of, with_verdict
from cogdx.model.calibration import Calibration
from cogdx.statistics.fit_result import FitResult
from cogdx_service.assessments import assessments
from cogdx_service.assessments.assessments import Assessment
from cogdx_service.assessments.definition import Definition
from cogdx_service.common.encoding import Moment, timestamp
from cogdx_service.common.problems import Problem, not_found
from cogdx_service.store import database, jobs, model_documents, result_items
from cogdx_service.store.assessment_tables import numbered
from cogdx_service.store.database import now
from cogdx_service.store.stored_sources import StoredSources
from cogdx_service.store.tables import calibrations as models
from cogdx_service.webhooks import outbox

_SMALL = [column for column in numbered.c if column.name not in ("report", "basis")]


class CalibrationSummary(Record):
    """One of an assessment's calibrations, without its report."""

    assessment: Annotated[str, doc("The assessment's name.")]
    calibration: Annotated[int, doc("The calibration's number, from 1.")]
    id: Annotated[str, doc("Its id, which scores and exports like a fit's.")]
    status: Annotated[Literal["live", "held", "retired"], doc("A held one was never live, and a retired one was.")]
    live: Annotated[bool, doc("Whether it is the live calibration.")]
    created_at: Annotated[Moment, doc("When its run ended.")]
    promoted_at: Annotated[Moment | None, doc("When it last went live.")]
    persons: Annotated[int | None, doc("How many attempts it rests on. Null if it came from a fit or a model.")]
    compared_with: Annotated[int | None, doc("The number of the calibration that was live during its run.")]
    reasons: Annotated[tuple[Reason, ...], doc("Why it was held.")]


def add(
    connection: Connection,
    assessment: Assessment,
    id: str,
    revision: int,
    summary: Json,
    report: CalibrationReport,
    basis: Basis,
) -> Row:
    """Give a stored calibration the locked assessment's next number. A long report keeps only its first items."""
    if len(report.items) > result_items.MOST_WHOLE:
        report = replace(report, items=report.items[: result_items.PAGE])
    values = {"id": id, "revision": revision, "summary": summary, "report": report, "basis": basis}
    last = connection.scalar(select(func.max(numbered.c.number)).where(numbered.c.assessment_id == assessment.id))
    adding = insert(numbered).values(assessment_id=assessment.id, number=(last or 0) + 1, created_at=now(), **values)
    return connection.execute(adding.returning(*_SMALL)).one()


def _numbered(assessment: Assessment, number: int) -> ColumnElement[bool]:
    return (numbered.c.assessment_id == assessment.id) & (numbered.c.number == number)


def find(assessment: Assessment, number: int) -> Row:
    if found := database.query(select(numbered).where(_numbered(assessment, number))).first():
        return found
    raise Problem("not-found", f"Assessment {assessment.name!r} has no calibration {number}. List those that it has.")


def summaries(assessment: Assessment) -> Select:
    """The query for an assessment's calibrations, without their large columns."""
    return select(*_SMALL).filter_by(assessment_id=assessment.id)


def newest(assessment: Assessment, limit: int, before: int | None = None) -> list[CalibrationSummary]:
    query = summaries(assessment).where(numbered.c.number < before) if before else summaries(assessment)
    rows = database.query(query.order_by(numbered.c.number.desc()).limit(limit))
    return [show(assessment.name, row, assessment.live) for row in rows]


def promote(connection: Connection, assessment: Assessment, number: int) -> Row:
    """Make one of the locked assessment's calibrations the live one, and tell the webhooks if it was not."""
    assessments.change(connection, assessment.id, live=number)
    promoting = update(numbered).where(_numbered(assessment, number)).values(promoted_at=now())
    if not (row := connection.execute(promoting.returning(*_SMALL)).first()):
        raise not_found("calibration", str(number))
    if number != assessment.live:
        data = show(assessment.name, row, number).to_dict() | {"replaced": assessment.live}
        outbox.publish(connection, assessment.tenant, "calibration.promoted", data)
    return row


def _check_suits(assessment: Assessment, model: Calibration) -> None:
    """Refuse a calibration that could not score the assessment's responses."""
    stored = read_q_matrix(Definition.of(assessment).q_matrix)
    attributes, items = stored.attributes, model.design.q_matrix.items
    if model.design.attributes != attributes[: len(model.design.attributes)]:
        raise InputError(
            f"That calibration has the attributes {names.listed(model.design.attributes)}, and the assessment has "
            f"{names.listed(attributes)}. It may lack only the last ones, since a profile's digits follow their order."
        )
    if not items.keys() & stored.items.keys():
        raise InputError(
            "That calibration has none of the assessment's items. Choose another, or make the names agree."
        )
    for item, steps in items.items():
        if item in stored.items and stored.choices(item) != model.design.q_matrix.choices(item):
            raise InputError(
                f"Item {item!r} has other options in that calibration than in the assessment. Choose another."
            )
        if (top := assessment.top_scores.get(item, len(steps))) != len(steps):
            raise InputError(
                f"Item {item!r} has a top score of {len(steps)} in that calibration, and of {top} in the assessment. "
                "Declare it in read.top_score, or choose another calibration."
            )


def _fit_result(tenant: str, id: str) -> FitResult | None:
    """None for an imported model, or a run's calibration."""
    with suppress(Problem):
        if (job := jobs.succeeded(tenant, id)).kind == "fit":
            return FitResult.from_dict(result_items.whole_result(job))
    return None


def _adopt(connection: Connection, assessment: Assessment, model: Calibration, fit: FitResult | None) -> int:
    """Number a copy of a calibration from elsewhere. It has seen none of the responses, and is taken as exact."""
    id, written = database.new_id(), document.dump(model)
    if assessment.live:
        live = select(numbered.c.id).where(_numbered(assessment, assessment.live)).scalar_subquery()
        # A PUT that is sent again must change nothing.
        if connection.scalar(select(models.c.document).filter_by(id=live)) == written:
            return assessment.live
    model_documents.save(connection, assessment.tenant, id, written)
    summary: Json = {"persons": None, "compared_with": None, "reasons": []}
    report = with_verdict(report_of(model), fit) if fit else report_of(model)
    return add(connection, assessment, id, 0, summary, report, {}).number


def put_live(tenant: str, name: str, number: int | None, fit: str | None) -> CalibrationSummary:
    """Promote the calibration of this number, or else a copy of a fit or an imported model."""
    if number:
        fit = find(assessments.get(tenant, name), number).id
    model = StoredSources(tenant).calibration(fit)
    result = _fit_result(tenant, fit) if fit and not number else None
    with database.write() as connection:
        assessment = assessments.lock(connection, tenant, name)
        _check_suits(assessment, model)
        number = number or _adopt(connection, assessment, model, result)
        return show(name, promote(connection, assessment, number), number)


def show(name: str, row: Row, live: int | None) -> CalibrationSummary:
    return CalibrationSummary(
        assessment=name,
        calibration=row.number,
        id=row.id,
        status="live" if row.number == live else "retired" if row.promoted_at else "held",
        live=row.number == live,
        created_at=timestamp(row.created_at),
        promoted_at=timestamp(row.promoted_at),
        persons=row.summary["persons"],
        compared_with=row.summary["compared_with"],
        reasons=tuple(map(Reason.from_dict, row.summary["reasons"])),
    )
