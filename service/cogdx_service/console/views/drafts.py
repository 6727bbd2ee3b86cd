"""Between the upload and the fit: see how the files were read, and settle what they leave open."""

from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from flask_wtf import FlaskForm
from flask_wtf.file import FileField
from wtforms import SelectField, StringField

from cogdx.common.errors import InputError
from cogdx.common.types import Json
from cogdx.io.reading import with_key
from cogdx.io.reading.fields import ENCODINGS
from cogdx_service.common import slots
from cogdx_service.console import reading_form, uploads, wording, work
from cogdx_service.console.forms import upload_in
from cogdx_service.console.reading_form import ReadingForm
from cogdx_service.console.uploads import Files
from cogdx_service.http import access
from cogdx_service.store import drafts
from cogdx_service.store.job_labels import Label

blueprint = Blueprint("drafts", __name__, url_prefix="/uploads/<id:id>")

_SCRIPTS = {
    "windows-1250": "Central European", "windows-1251": "Cyrillic", "windows-1252": "Western European",
    "windows-1253": "Greek", "windows-1254": "Turkish", "windows-1255": "Hebrew", "windows-1256": "Arabic",
    "windows-1257": "Baltic", "windows-1258": "Vietnamese", "cp932": "Japanese", "cp949": "Korean",
    "gb18030": "Simplified Chinese", "big5": "Traditional Chinese", "cp850": "Western European, DOS",
    "cp866": "Cyrillic, DOS", "cp874": "Thai", "koi8-r": "Russian, Unix", "iso8859-2": "Central European, Unix",
    "mac-roman": "Western European, Mac",
}  # fmt: skip


class FilesForm(FlaskForm):
    responses = FileField("Students' answers")
    sheet = StringField("Which sheet of the workbook?", description="If you name none, the largest is read.")
    q_matrix = FileField("Skill map")
    key = FileField("Answer key", description="The questions' names over one row of right answers.")
    encoding = SelectField(
        "If names look garbled, what language are the files in?",
        choices=[("", "Find it for me"), *((name, _SCRIPTS.get(name, name)) for name in ENCODINGS)],
        default="",
    )


@blueprint.route("", methods=["GET", "POST"])
def check(id: str) -> ResponseReturnValue:
    draft = drafts.get(access.tenant(), id)
    files, refusal, shown = Files(draft.request), None, None
    with slots.heavy_work(draft.tenant):
        form = ReadingForm.of(draft, files.columns)
    if form.validate_on_submit():
        files = Files(form.applied_to(draft.request))
        drafts.revise(draft, files.request, name=form.name.data, held_on=form.day)
        if (step := request.form.get("step")) not in ("fit", "discover"):
            pages = {"skills": "grids.skill_map", "marking": "grids.marking", "files": ".change_files"}
            return redirect(url_for(pages.get(step or "", ".check"), id=id), 303)
        try:
            label = Label(form.name.data, form.day, request=files.request)
            wanted = files.request if step == "fit" else {name: files.request[name] for name in ("responses", "read")}
            job_id = work.start(step, wanted, label, lambda connection: drafts.use_up(connection, draft))
            return redirect(url_for("work.show", id=job_id), 303)
        except InputError as error:
            refusal = error
    with slots.heavy_work(draft.tenant):
        try:
            shown = files.preview()
        except InputError as error:
            refusal = error
        doubts = " ".join(shown.warnings if shown else ())
        open_settings = reading_form.settings_of(refusal) if refusal else wording.settings_named(doubts)
        page = render_template(
            "check.html",
            draft=draft,
            form=form,
            files=files,
            shown=shown,
            refusal=refusal,
            open_settings=open_settings,
            asked=form.remedies(open_settings),
            asks_by_question=reading_form.BY_QUESTION.intersection(open_settings),
            sections=reading_form.SECTIONS,
        )
    return page, 422 if request.method == "POST" else 200


@blueprint.route("/files", methods=["GET", "POST"])
def change_files(id: str) -> ResponseReturnValue:
    draft, form = drafts.get(access.tenant(), id), FilesForm()
    if form.validate_on_submit():
        drafts.revise(draft, _with_files(draft.request, form))
        if not form.errors:
            return redirect(url_for(".check", id=id), 303)
    origin = Files(drafts.get(draft.tenant, id).request).table.origin
    sheets = [origin["sheet"], *origin.get("other_sheets", ())] if "sheet" in origin else []
    return render_template("files.html", draft=draft, form=form, sheets=sheets), 422 if form.errors else 200


def _with_files(before: Json, form: FilesForm) -> Json:
    """The request with each file that could be read. One that could not leaves an error on its field."""
    after, encoding = dict(before), form.encoding.data or None
    if not form.responses.data and (form.sheet.data or (encoding and not form.q_matrix.data and not form.key.data)):
        form.responses.errors.append("Choose the file again, so that it can be read that way.")
    for field in (form.responses, form.q_matrix, form.key):
        try:
            if (upload := upload_in(field)) and field is form.responses:
                after["responses"] = uploads.store_responses(upload, form.sheet.data or None, encoding)
            elif upload and field is form.q_matrix:
                after["q_matrix"] = uploads.store_q_matrix(upload, encoding)
            elif upload:
                key = with_key({"read": {"key": upload, "encoding": encoding}}, None)["read"]["key"]
                after["read"] = after.get("read", {}) | {"key": key}
        except InputError as error:
            field.errors.append(wording.plain(error.detail))
    return after


@blueprint.post("/discard")
def discard(id: str) -> ResponseReturnValue:
    drafts.discard(drafts.get(access.tenant(), id))
    flash("The upload is discarded.", "good")
    return redirect(url_for("home.start"), 303)
