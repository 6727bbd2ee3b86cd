"""From a fit: check its Q-matrix, compare models, test fairness, or fit again with changes."""

from dataclasses import replace

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from flask_wtf import FlaskForm
from wtforms import SelectField, SelectMultipleField
from wtforms.validators import InputRequired, Length

from cogdx.common import limits
from cogdx.common.errors import InputError
from cogdx.common.types import Json
from cogdx_service.common import slots
from cogdx_service.console import wording, work
from cogdx_service.console.uploads import Files
from cogdx_service.store import datasets, drafts, job_labels

blueprint = Blueprint("analyses", __name__, url_prefix="/work/<id:id>")


class ValidationForm(FlaskForm):
    def applied_to(self, fit: Json) -> Json:
        return fit


class ComparisonForm(FlaskForm):
    rules = SelectMultipleField(
        "Which models?",
        [Length(min=2, message="Tick at least two.")],
        choices=list(wording.MODELS.items()),
        default=list(wording.MODELS),
    )

    def applied_to(self, fit: Json) -> Json:
        return fit | {"models": [{"rule": rule} for rule in self.rules.data]}


class FairnessForm(FlaskForm):
    group = SelectField("Which column gives the groups?", [InputRequired("Choose a column.")])

    def applied_to(self, fit: Json) -> Json:
        return fit | {"read": fit.get("read", {}) | {"group": self.group.data}}


_FORMS: dict[str, type[FlaskForm]] = {"validate": ValidationForm, "compare": ComparisonForm, "dif": FairnessForm}
"""By the command that runs each."""


@blueprint.route("/further", methods=["GET", "POST"])
def further(id: str) -> ResponseReturnValue:
    found, sent = work.get(id), request.form.get("analysis")
    fit, forms = found.label.request, {}
    if (columns := _group_columns(found)) is not None:
        forms = {verb: form() if verb == sent else form(formdata=None) for verb, form in _FORMS.items()}
        forms["dif"].group.choices = [(name, name) for name in columns]
    if sent in forms and forms[sent].validate():
        try:
            id = work.start(sent, forms[sent].applied_to(fit), replace(found.label, origin_id=id))
            return redirect(url_for("work.show", id=id), 303)
        except InputError as error:
            forms[sent].form_errors.append(wording.plain(error.detail))
    jobs = job_labels.made_from(found.job.tenant, id)
    return render_template("further.html", work=found, forms=forms, jobs=jobs), 422 if sent else 200


def _group_columns(found: work.Work) -> list[str] | None:
    """The columns that could sort students into groups, or None if the job's responses are not stored."""
    if not found.label.request:
        return None
    files = Files(found.label.request)
    with slots.heavy_work(found.job.tenant):
        try:
            shown = files.preview()
        except InputError:
            return None
    unused = [column for column in shown.columns if column.name in shown.ignored_columns and column.name]
    chosen = [files.read["group"]] if "group" in files.read else []
    return chosen + [column.name for column in unused if 2 <= column.distinct <= limits.GROUPS]


@blueprint.post("/again")
def again(id: str) -> ResponseReturnValue:
    """A new draft from the job's files, with the Q-matrix that the job suggests if it suggests one."""
    found = work.get(id)
    if not (fit := found.label.request) or not datasets.find(found.job.tenant, fit["responses"]["dataset"]):
        raise InputError("The answers of this work are not stored. Upload them again.")
    if found.is_ready and found.job.kind == "validation":
        fit = fit | {"q_matrix": found.result.suggested_q_matrix.to_dict()}
    if is_discovered := found.is_ready and found.job.kind == "discovery":
        fit = fit | {"q_matrix": found.result.q_matrix.to_dict()}
    id = drafts.create(found.job.tenant, found.label.name, found.label.held_on, fit)
    return redirect(url_for("grids.skill_map" if is_discovered else "drafts.check", id=id), 303)
