"""Assessments: keeping a fitted test as one, adding answers to it, and its classes."""

from datetime import date, timedelta

from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from flask_wtf import FlaskForm
from flask_wtf.file import FileField, FileRequired
from wtforms import DateField, StringField, TextAreaField, ValidationError
from wtforms.validators import DataRequired, InputRequired

from cogdx.common.display import count
from cogdx.common.errors import InputError
from cogdx.common.types import Json
from cogdx.io import request_fields
from cogdx.statistics.verdict import verdict_of
from cogdx_service.assessments import appending, assessments, defining, numbered, receiving, rosters, state
from cogdx_service.assessments.definition import DefinitionSchema
from cogdx_service.common.problems import Problem
from cogdx_service.common.searching import fold
from cogdx_service.console import wording, work
from cogdx_service.console.assessment_cohort import MOST_CLASSES
from cogdx_service.console.forms import name_field, upload_in
from cogdx_service.http import access, idempotency
from cogdx_service.store.stored_sources import StoredSources

blueprint = Blueprint("assessments", __name__, url_prefix="/assessments")

_OF_ONE_FILE = ("group", "occasion", "occasions")
"""The settings of a fit that say nothing about later files."""


class SittingForm(FlaskForm):
    attempt = name_field(
        "Name of the sitting", description="Such as Spring. Answers under one name count as one sitting."
    )
    held_on = DateField("Date of the sitting", [InputRequired()], default=date.today)

    def validate_held_on(self, field: DateField) -> None:
        if field.data and not date(2000, 1, 1) <= field.data <= date.today() + timedelta(1):
            raise ValidationError("Give the day on which it was sat.")

    def append(self, name: str, responses: object, read: Json) -> None:
        """Store the answers, and say on the next page what came of it."""
        test, sources = state.current(access.tenant(), name), StoredSources(access.tenant())
        body = {"responses": responses, "read": read}
        # A file that has its own column of sittings needs no name for them.
        body |= {} if "occasion" in read else {"attempt": self.attempt.data}
        # The time of day puts two sittings of today in order, and lets a corrected file replace the first.
        body |= {} if self.held_on.data >= date.today() else {"answered_at": f"{self.held_on.data}T12:00:00"}
        append = receiving.receive(test, body, sources)
        changed, warnings = appending.store(test, append, sources, idempotency.Claim().check)
        students = count(len({person for person, _ in append.attempts}), "student")
        if changed:
            flash(f"The answers of {students} are stored.", "good")
        else:
            flash(
                "Nothing has changed. That sitting already has these answers, or others of a later date. To replace "
                "those, add the file again with that date or a later one.",
                "caution",
            )
        for warning in (*append.warnings, *warnings):
            flash(wording.plain(warning), "caution")


class NewAssessmentForm(SittingForm):
    name = name_field("Name of the assessment")

    def validate_name(self, field: StringField) -> None:
        if "/" in field.data or not field.data.strip("."):
            raise ValidationError("Use words, with no slash. The name becomes a part of an address.")
        if assessments.find(access.tenant(), field.data):
            raise ValidationError("There is already an assessment of that name.")


class AnswersForm(SittingForm):
    responses = FileField(
        "Students' answers",
        [FileRequired("Choose the file of answers.")],
        description="Laid out as the first file was, with the same names for students and questions.",
    )


class ClassForm(FlaskForm):
    name = name_field("Name of the class")
    students = TextAreaField(
        "Its students",
        [DataRequired("List at least one student.")],
        description="One on each line, written as in the files of answers. You can paste a spreadsheet's column.",
        render_kw={"rows": 8},
    )


@blueprint.get("")
def index() -> str:
    found = assessments.outlines(access.tenant())
    return render_template("assessment_list.html", assessments=sorted(found, key=lambda each: fold(each.name)))


@blueprint.route("/<id:fit>/new", methods=["GET", "POST"])
def create(fit: str) -> ResponseReturnValue:
    found = work.get(fit)
    if not (found.is_ready and found.job.kind == "fit" and found.label.request):
        raise Problem("conflict", "Only a finished diagnosis of uploaded answers can be kept as an assessment.")
    if verdict_of(found.result).level == "unreliable":
        raise Problem(
            "conflict", "This diagnosis cannot be relied on yet. Mend what its verdict names, and diagnose again."
        )
    held_on = date.fromisoformat(found.label.held_on) if found.label.held_on else date.today()
    form = NewAssessmentForm(name=found.label.name, attempt="First sitting", held_on=held_on)
    if form.validate_on_submit():
        try:
            _create(form, found)
            return redirect(url_for("pupils.table", name=form.name.data), 303)
        except InputError as error:
            form.form_errors.append(wording.plain(error.detail))
    return render_template("assessment_new.html", work=found, form=form), 422 if form.errors else 200


def _create(form: NewAssessmentForm, fit: work.Work) -> None:
    """Define the assessment by the fit's request, put the fit live, and store its answers."""
    tenant, name, asked = access.tenant(), form.name.data, fit.label.request
    read = {setting: value for setting, value in asked.get("read", {}).items() if setting not in _OF_ONE_FILE}
    # The fit may have taken its items' top scores from the answers.
    lowest = read.get("lowest_score", 0)
    read["top_score"] = {item.name: item.top_score + lowest for item in fit.result.items}
    body = {"q_matrix": asked["q_matrix"], "model": asked.get("model", {}), "read": read}
    defining.put(tenant, name, request_fields.load(DefinitionSchema, body))
    try:
        numbered.put_live(tenant, name, None, fit.id)
        sittings = {"occasion": asked["read"]["occasion"]} if "occasion" in asked.get("read", {}) else {}
        order = [each.name for each in fit.result.occasions]
        form.append(name, asked["responses"], sittings | ({"occasions": order} if order else {}))
    except InputError:
        assessments.remove(tenant, name)
        raise


@blueprint.get("/<name>")
def show(name: str) -> ResponseReturnValue:
    has_results = assessments.get(access.tenant(), name).live
    return redirect(url_for("pupils.table" if has_results else "calibrations.index", name=name), 303)


@blueprint.route("/<name>/answers", methods=["GET", "POST"])
def add_answers(name: str) -> ResponseReturnValue:
    test, form = state.current(access.tenant(), name), AnswersForm()
    if form.validate_on_submit():
        try:
            form.append(name, upload_in(form.responses), {})
            return redirect(url_for(".show", name=name), 303)
        except InputError as error:
            form.responses.errors.append(wording.plain(error.detail))
    return render_template("assessment_answers.html", test=test, form=form), 422 if form.errors else 200


@blueprint.route("/<name>/classes", methods=["GET", "POST"])
def classes(name: str) -> ResponseReturnValue:
    test, edited = state.current(access.tenant(), name), request.args.get("edit")
    form = ClassForm(data={"name": edited, "students": "\n".join(rosters.members(test, edited))} if edited else None)
    listed = rosters.page(test, "", MOST_CLASSES)
    if form.validate_on_submit():
        try:
            if form.name.data != edited and form.name.data in [each.name for each in listed]:
                raise InputError("There is already a class of that name. Change that one, or choose another name.")
            rosters.put(test, form.name.data, list(filter(None, map(str.strip, form.students.data.splitlines()))))
            if edited and edited != form.name.data:
                rosters.remove(test, edited)
            flash(f"The class “{form.name.data}” is saved.", "good")
            return redirect(url_for(".classes", name=name), 303)
        except InputError as error:
            form.form_errors.append(wording.plain(error.detail))
    return render_template(
        "assessment_classes.html", test=test, form=form, classes=listed, edited=edited
    ), 422 if form.errors else 200


@blueprint.post("/<name>/classes/delete")
def delete_class(name: str) -> ResponseReturnValue:
    rosters.remove(state.current(access.tenant(), name), request.args["group"])
    flash("The class is deleted. Its students' answers are kept.", "good")
    return redirect(url_for(".classes", name=name), 303)


@blueprint.route("/<name>/delete", methods=["GET", "POST"])
def delete(name: str) -> ResponseReturnValue:
    if request.method != "POST":
        return render_template("assessment_delete.html", test=state.current(access.tenant(), name))
    assessments.remove(access.tenant(), name)
    flash(f"“{name}” is deleted.", "good")
    return redirect(url_for(".index"), 303)
