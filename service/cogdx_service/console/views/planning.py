"""Before a test is given: search for its blueprint, and plan its sample."""

import re
from collections.abc import Callable
from itertools import combinations, cycle, islice

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from flask_wtf import FlaskForm
from flask_wtf.file import FileField
from wtforms import IntegerField, RadioField, SelectField, StringField, TextAreaField, ValidationError
from wtforms.validators import DataRequired, InputRequired, NumberRange, Regexp

from cogdx.blueprints.blueprint_request import LENGTH
from cogdx.common.errors import InputError
from cogdx.common.types import Json
from cogdx_service.console import wording, work
from cogdx_service.console.forms import name_field, printable, upload_in
from cogdx_service.http import access
from cogdx_service.store import job_labels
from cogdx_service.store.job_labels import Label

blueprint = Blueprint("planning", __name__, url_prefix="/plan")


def _whole(label: str, least: int, most: int, default: int, description: str = "") -> IntegerField:
    within = NumberRange(least, most, f"Give a whole number from {least:,} to {most:,}.")
    return IntegerField(label, [InputRequired(), within], default=default, description=description)


def _quality() -> RadioField:
    """The chance of a guess, and of a slip."""
    choices = [
        (0.1, "Very good: 1 answer in 10 is a lucky guess or a careless slip"),
        (0.2, "Typical: 1 answer in 5"),
        (0.3, "Weak: nearly 1 answer in 3"),
    ]
    return RadioField("How good will the questions be?", choices=choices, coerce=float, default=0.2)


class BlueprintForm(FlaskForm):
    name = name_field(default="A new test")
    skills = TextAreaField(
        "Which skills should the test diagnose?",
        [DataRequired("Name at least one skill.")],
        description="Write one on each line.",
        render_kw={"rows": 5},
    )
    length = _whole("How many questions?", 1, LENGTH, 20)
    max_attributes = _whole("How many skills may one question need?", 1, 5, 2)
    quality = _quality()
    persons = _whole("How many students will sit it?", 20, 100_000, 200)

    def to_request(self) -> Json:
        skills = list(filter(None, map(printable, self.skills.data.splitlines())))
        return {
            "combinations": {"attributes": skills, "max_attributes": min(self.max_attributes.data, len(skills))},
            "items": {"rule": "dina", "guess": self.quality.data, "slip": self.quality.data},
            "length": self.length.data,
            "persons": self.persons.data,
        }


class SampleForm(FlaskForm):
    name = name_field(default="A new test")
    test = SelectField(
        "Which test?",
        default="",
        description="If you choose a diagnosis, its own questions are used, however good they are.",
    )
    q_matrix = FileField("Or give its skill map as a file")
    skills = _whole("How many skills?", 1, 10, 4)
    length = _whole("How many questions?", 1, LENGTH, 20)
    quality = _quality()
    persons = StringField(
        "Which numbers of students should be tried?",
        [Regexp(r"^\s*\d{1,7}([,;\s]+[1-9]\d{0,6})*\s*$", message="Give whole numbers, such as 50, 100, 1000.")],
        default="50, 100, 200, 400, 800",
    )
    precision = RadioField(
        "How closely should the chance of a right answer to each question be known?",
        choices=[
            (0.08, "Roughly: to about 8 points in 100"),
            (0.05, "Well: to about 5"),
            (0.03, "Closely: to about 3"),
        ],
        coerce=float,
        default=0.05,
    )
    replications = _whole("How many trial runs at each number?", 5, 1000, 100, "More are surer, and take longer.")

    def validate_length(self, length: IntegerField) -> None:
        if not (self.test.data or self.q_matrix.data) and (length.data or 0) < (self.skills.data or 0):
            raise ValidationError("Give at least as many questions as skills.")

    def to_request(self) -> Json:
        study = {
            "persons": list(map(int, re.findall(r"\d+", self.persons.data))),
            "replications": self.replications.data,
            "target": {"probability_rmse": self.precision.data},
            "criteria": False,
        }
        q_matrix = upload_in(self.q_matrix)
        earlier = work.get(self.test.data) if self.test.data and not q_matrix else None
        if earlier and earlier.job.kind == "fit":
            return study | {"parameters": {"fit": earlier.id}}
        described = earlier.result.q_matrix.to_dict() if earlier else _plain_test(self.skills.data, self.length.data)
        quality = {"guess": self.quality.data, "slip": self.quality.data}
        models = {"generate": [{"rule": "dina"}], "fit": [{"rule": "lcdm"}]}
        return study | models | {"q_matrix": q_matrix or described, "parameters": quality}


def _plain_test(skills: int, length: int) -> Json:
    """A Q-matrix in which a third of the items need two attributes, and the rest one."""
    doubles = min(length // 3, length - skills) if skills > 1 else 0
    singles, pairs = (cycle(combinations(range(skills), size)) for size in (1, 2))
    needs = [*islice(singles, length - doubles), *islice(pairs, doubles)]
    items = {f"Question {j}": [int(k in own) for k in range(skills)] for j, own in enumerate(needs, 1)}
    return {"attributes": [f"Skill {k + 1}" for k in range(skills)], "items": items}


@blueprint.route("/blueprint", methods=["GET", "POST"])
def search_blueprint() -> ResponseReturnValue:
    form = BlueprintForm()
    return _answer(form, "blueprint", form.to_request, "plan_blueprint.html")


@blueprint.route("/sample", methods=["GET", "POST"])
def plan_sample() -> ResponseReturnValue:
    tests = {
        job.id: job.name or wording.kind(job.kind)
        for job in job_labels.search(access.tenant(), 200, kinds=("fit", "blueprint"))
        if job.status == "succeeded"
    }
    if chosen := printable(request.args.get("test")):
        tests[chosen] = work.get(chosen).label.name
    form = SampleForm(data={"test": chosen, "name": tests[chosen]} if chosen else None)
    form.test.choices = [("", "A test that I describe below"), *tests.items()]
    return _answer(form, "simulate", form.to_request, "plan_sample.html")


def _answer(form: FlaskForm, verb: str, to_request: Callable[[], Json], template: str) -> ResponseReturnValue:
    if form.validate_on_submit():
        try:
            return redirect(url_for("work.show", id=work.start(verb, to_request(), Label(form.name.data))), 303)
        except InputError as error:
            form.form_errors.append(wording.plain(error.detail))
    return render_template(template, form=form), 422 if form.errors else 200
