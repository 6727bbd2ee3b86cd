"""A class: students by skills, who needs help with what, each student's sheet, and the workbook."""

from functools import partial

from flask import Blueprint, Response, abort, render_template, request

from cogdx_service.common import slots
from cogdx_service.console import selection, workbook
from cogdx_service.console.assessment_cohort import AssessmentCohort
from cogdx_service.console.class_table import Standing
from cogdx_service.console.cohorts import Cohort, JobCohort
from cogdx_service.console.forms import printable
from cogdx_service.console.selection import Paged, Selection
from cogdx_service.http import access, replies

blueprint = Blueprint("students", __name__)

ROWS, COLUMNS, SKILLS, SHEETS, NAMES = 50, 8, 12, 200, 30
"""How many students, skills, sheets and names of each kind a page holds."""


def _cohort(id: str = "", name: str = "") -> Cohort:
    """These pages are served both under a job's id and under an assessment's name."""
    if id:
        return JobCohort.of(id, request.args.get("sitting", type=int))
    return AssessmentCohort.of(name, request.args.get("group") or None)


def _render(template: str, cohort: Cohort, **values: object) -> str:
    return render_template(
        template, cohort=cohort, Standing=Standing, address=selection.address, within=selection.within, **values
    )


@blueprint.get("/class")
def table(**place: str) -> str:
    cohort = _cohort(**place)
    table = cohort.table()
    chosen = Selection.of(table)
    rows, columns = Paged(chosen.rows(table), ROWS), Paged(chosen.columns(table), COLUMNS, "columns")
    return _render("class.html", cohort, table=table, chosen=chosen, rows=rows, columns=columns)


@blueprint.get("/skills")
def skills(**place: str) -> str:
    cohort, words = _cohort(**place), printable(request.args.get("q"))
    table = cohort.table()
    found = Paged(selection.skills_by_need(table, words), SKILLS)
    students_at = partial(selection.students_at, table, most=NAMES)
    return _render("skills.html", cohort, table=table, skills=found, words=words, students_at=students_at)


@blueprint.get("/student")
def sheet(**place: str) -> str:
    cohort = _cohort(**place)
    return _render("student.html", cohort, sheet=next(cohort.sheets([request.args.get("who", "")]), None) or abort(404))


@blueprint.get("/sheets")
def sheets(**place: str) -> str:
    """The sheets of the students whom the class's table would show, to print."""
    cohort = _cohort(**place)
    table = cohort.table()
    chosen = Selection.of(table)
    rows = Paged(chosen.rows(table), SHEETS)
    pages = cohort.sheets([table.students[row] for row in rows.shown])
    with slots.heavy_work(access.tenant()):
        return _render("sheets.html", cohort, sheets=pages, rows=rows, chosen=chosen)


@blueprint.get("/results.xlsx")
def download_workbook(**place: str) -> Response:
    cohort = _cohort(**place)
    table = cohort.table()
    with slots.heavy_work(access.tenant()):
        return replies.download(f"{cohort.name}.xlsx", workbook.write(cohort, table), workbook.MIMETYPE)


@blueprint.get("/results.csv")
def download_csv(**place: str) -> Response:
    cohort = _cohort(**place)
    return replies.download(f"{cohort.name}.csv", cohort.to_csv())
