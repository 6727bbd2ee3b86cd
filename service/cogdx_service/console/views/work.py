"""Earlier work: the list, and each job's progress, report, downloads, name and end."""

import re
from dataclasses import replace
from datetime import date
from functools import partial

from flask import Blueprint, Response, abort, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from cogdx import reports
from cogdx.io.export import to_csv
from cogdx_service.assessments import assessments, runs
from cogdx_service.common import slots
from cogdx_service.common.settings import settings
from cogdx_service.completion import endings
from cogdx_service.console import cohorts, summaries, work
from cogdx_service.console.forms import NameForm, printable
from cogdx_service.http import access, replies
from cogdx_service.store import job_labels, jobs, outputs
from cogdx_service.store.database import ID_PATTERN

blueprint = Blueprint("work", __name__, url_prefix="/work")

PAGE = 25


@blueprint.get("")
def index() -> str:
    words, before = printable(request.args.get("q")), request.args.get("before", "")
    found = job_labels.search(access.tenant(), PAGE + 1, words, before if re.fullmatch(ID_PATTERN, before) else "")
    older = url_for(".index", q=words or None, before=found[PAGE - 1].id) if len(found) > PAGE else None
    return render_template(
        "work_list.html", jobs=found[:PAGE], words=words, older=older, keep_days=settings().keep_days
    )


@blueprint.get("/<id:id>")
def show(id: str) -> ResponseReturnValue:
    """The job's progress, which gives way to its results."""
    found = work.get(id)
    if found.is_ready and found.job.kind == runs.NAME:
        run = found.result
        # If the assessment is gone, the job's own report is left.
        if assessments.find(found.job.tenant, run.assessment):
            return redirect(url_for("calibrations.index", name=run.assessment, skipped=run.skipped or None), 303)
    if found.is_ready:
        return redirect(
            url_for("students.table" if found.has_students and cohorts.can_list(found) else ".report", id=id), 303
        )
    return render_template("progress.html", work=found)


@blueprint.post("/<id:id>/cancel")
def cancel(id: str) -> ResponseReturnValue:
    endings.cancel(access.tenant(), id)
    return redirect(url_for(".show", id=id), 303)


def _report_of(id: str, _external: bool = False) -> str:
    return url_for(".report", id=id, _external=_external)


@blueprint.get("/<id:id>/report")
def report(id: str) -> ResponseReturnValue:
    found = work.get(id)
    if not found.is_ready:
        return redirect(url_for(".show", id=id), 303)
    result, related = found.result, {"origin": work.origin(found), "candidates": work.candidates(found)}
    with slots.heavy_work(access.tenant()):
        page, tables = reports.page_of(found.kind, result, _report_of), list(found.kind.tables(result))
        return render_template(
            "report.html", work=found, summary=summaries.of(found.job.kind, result), page=page, tables=tables, **related
        )


@blueprint.get("/<id:id>/report.html")
def download_report(id: str) -> Response:
    found = work.get(id)
    result = found.result
    with slots.heavy_work(access.tenant()):
        return replies.download(
            f"{found.label.name}.html",
            reports.render(found.kind, result, partial(_report_of, _external=True)).encode(),
            "text/html",
        )


@blueprint.get("/<id:id>/tables/<name>.csv")
def download_table(id: str, name: str) -> Response:
    found = work.get(id)
    result = found.result
    with slots.heavy_work(access.tenant()):
        tables = found.kind.tables(result)
        return replies.download(f"{name}.csv", to_csv(tables[name])) if name in tables else abort(404)


@blueprint.get("/<id:id>/files/<name>")
def download_file(id: str, name: str) -> Response:
    data = outputs.file(jobs.succeeded(access.tenant(), id, with_result=False), name)
    return replies.download(name, data, "application/octet-stream")


@blueprint.route("/<id:id>/name", methods=["GET", "POST"])
def rename(id: str) -> ResponseReturnValue:
    found = work.get(id)
    form = NameForm(name=found.label.name, held_on=found.label.held_on and date.fromisoformat(found.label.held_on))
    if form.validate_on_submit():
        work.relabel(found, replace(found.label, name=form.name.data, held_on=form.day))
        return redirect(url_for(".show", id=id), 303)
    return render_template("rename.html", work=found, form=form), 422 if form.errors else 200


@blueprint.route("/<id:id>/delete", methods=["GET", "POST"])
def delete(id: str) -> ResponseReturnValue:
    found = work.get(id)
    if request.method != "POST":
        return render_template("delete.html", work=found, follow_ups=work.follow_ups(found))
    work.delete(found)
    flash(f"“{found.label.name}” is deleted.", "good")
    return redirect(url_for(".index"), 303)
