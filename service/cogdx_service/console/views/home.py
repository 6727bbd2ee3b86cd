"""The first page, and the two ways to begin: with one's own files, or with the example."""

from datetime import date
from importlib.resources import files
from pathlib import PurePath

from flask import Blueprint, flash, redirect, render_template, url_for
from flask.typing import ResponseReturnValue
from flask_wtf import FlaskForm
from flask_wtf.file import FileField, FileRequired

from cogdx.common.errors import InputError
from cogdx.io.reading import Upload
from cogdx_service.console import uploads, wording, work
from cogdx_service.console.forms import LONGEST_NAME, printable, upload_in
from cogdx_service.http import access
from cogdx_service.store import drafts, job_labels
from cogdx_service.store.job_labels import Label

blueprint = Blueprint("home", __name__)

RECENT = 5


class UploadForm(FlaskForm):
    responses = FileField(
        "Students' answers",
        [FileRequired("Choose the file of answers.")],
        description="A spreadsheet with a row for each student, or an export of Moodle, Canvas or a form.",
    )
    q_matrix = FileField(
        "Skill map, if you have one",
        description="The skills that each question needs, also called a Q-matrix. You can tick them in the next step.",
    )


@blueprint.route("/", methods=["GET", "POST"])
def start() -> ResponseReturnValue:
    form, tenant = UploadForm(), access.tenant()
    if form.validate_on_submit():
        try:
            return redirect(url_for("drafts.check", id=_new_draft(form)), 303)
        except InputError as error:
            form.responses.errors.append(wording.plain(error.detail))
    shown = {"form": form, "jobs": job_labels.search(tenant, RECENT), "drafts": drafts.newest(tenant, 20)}
    return render_template("home.html", **shown), 422 if form.errors else 200


def _new_draft(form: UploadForm) -> str:
    responses, q_matrix = upload_in(form.responses), upload_in(form.q_matrix)
    assert responses
    request = {"responses": uploads.store_responses(responses)}
    try:
        request |= {"q_matrix": uploads.store_q_matrix(q_matrix)} if q_matrix else {}
    except InputError as error:
        flash(f"The skill map could not be read. {wording.plain(error.detail)}", "bad")
    if column := uploads.Files(request).column_of_names():
        request["read"] = {"id": column}
    name = printable(PurePath(responses.name.removesuffix(".gz")).stem.replace("_", " "))[:LONGEST_NAME]
    return drafts.create(access.tenant(), name or "A test", date.today().isoformat(), request)


@blueprint.post("/example")
def try_example() -> ResponseReturnValue:
    folder = files("cogdx_service.console") / "static" / "example"
    responses, q_matrix = (Upload(name, (folder / name).read_bytes()) for name in ("responses.csv", "q.csv"))
    request = {"responses": uploads.store_responses(responses), "q_matrix": uploads.store_q_matrix(q_matrix)}
    id = work.start("fit", request, Label("Example: algebra quiz", date.today().isoformat(), request=request))
    return redirect(url_for("work.show", id=id), 303)
