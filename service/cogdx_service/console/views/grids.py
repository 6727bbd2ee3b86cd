"""The two pages with a row for each question: the skills that it needs, and how it is marked."""

from collections.abc import Sequence
from dataclasses import dataclass

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from cogdx.common import bits
from cogdx.common.errors import InputError, LimitError
from cogdx.common.types import Json
from cogdx.io.reading import names, read_q_matrix
from cogdx.model.data import QMatrix
from cogdx_service.common import slots
from cogdx_service.console import wording
from cogdx_service.console.forms import printable
from cogdx_service.console.reading_form import BY_QUESTION
from cogdx_service.console.uploads import Files
from cogdx_service.http import access
from cogdx_service.store import drafts

blueprint = Blueprint("grids", __name__, url_prefix="/uploads/<id:id>")

MOST_QUESTIONS, MOST_SKILLS = 400, 40
MOST_CELLS = MOST_QUESTIONS * MOST_SKILLS
FIRST_SKILLS = 4


@dataclass
class SkillGrid:
    questions: Sequence[str]
    skills: list[str]
    ticks: set[tuple[int, int]]
    """Pairs of a question's position and a skill's."""

    @classmethod
    def of(cls, questions: Sequence[str], steps: Sequence[list[list[int]]], skills: Sequence[str]) -> "SkillGrid":
        ticks = {(j, k) for j, own in enumerate(steps) for vector in own for k, need in enumerate(vector) if need}
        return cls(questions, list(skills) or [""] * FIRST_SKILLS, ticks)

    @classmethod
    def as_sent(cls, questions: Sequence[str]) -> "SkillGrid":
        skills = list(map(printable, request.form.getlist("skill")))[:MOST_SKILLS]
        sent = set(request.form.getlist("tick"))
        ticks = {(j, k) for j in range(len(questions)) for k in range(len(skills)) if f"{j}-{k}" in sent}
        return cls(questions, skills, ticks)

    def to_q_matrix(self, earlier_steps: Sequence[list[list[int]]]) -> Json:
        """A question whose ticks are unchanged keeps its steps and levels, which ticks cannot say."""
        if not self.ticks:
            raise InputError("Tick at least one skill for each question that should count.")
        columns = sorted({k for _, k in self.ticks} | {k for k, name in enumerate(self.skills) if name})
        items: Json = {}
        for j, (question, before) in enumerate(zip(self.questions, earlier_steps, strict=True)):
            ticks = [int((j, k) in self.ticks) for k in columns]
            steps = [[vector[k] if k < len(vector) else 0 for k in columns] for vector in before]
            is_unchanged = [int(any(needs)) for needs in zip(*steps, strict=True)] == ticks
            if any(ticks):
                items[question] = (steps if steps[1:] else steps[0]) if is_unchanged else ticks
        return {"attributes": [self.skills[k] for k in columns], "items": items}


def _q_vectors(q_matrix: QMatrix, item: str) -> list[list[int]]:
    """One for each step, with the level that it needs of every attribute."""
    steps = zip(q_matrix.items[item], q_matrix.needs(item), strict=True)
    needs = [dict(zip(bits.members(mask), levels, strict=True)) for mask, levels in steps]
    return [[own.get(k, 0) for k in range(len(q_matrix.attributes))] for own in needs]


def _questions(files: Files) -> list[str]:
    if len(questions := files.questions()) > MOST_QUESTIONS:
        raise LimitError(f"This page takes up to {MOST_QUESTIONS} questions. Go back, and give a file in its place.")
    return questions


@blueprint.route("/skills", methods=["GET", "POST"])
def skill_map(id: str) -> ResponseReturnValue:
    draft, refusal = drafts.get(access.tenant(), id), None
    with slots.heavy_work(draft.tenant):
        files = Files(draft.request)
        questions = _questions(files)
        earlier = files.q_matrix or QMatrix((), {})
    if len(earlier.attributes) > MOST_SKILLS:
        raise LimitError(f"This page takes up to {MOST_SKILLS} skills. Go back, and give a file in its place.")
    if earlier.options:
        raise InputError("This skill map has skills for each option, which ticks cannot show. Change it in its file.")
    by_name = {names.fold(item): item for item in earlier.items}
    steps = [_q_vectors(earlier, by_name[name]) if name in by_name else [] for name in map(names.fold, questions)]
    grid = (
        SkillGrid.as_sent(questions) if request.method == "POST" else SkillGrid.of(questions, steps, earlier.attributes)
    )
    if "add" in request.form:
        grid.skills.append("")
    elif request.method == "POST":
        try:
            read_q_matrix(q_matrix := grid.to_q_matrix(steps))
            drafts.revise(draft, draft.request | {"q_matrix": q_matrix})
            return redirect(url_for("drafts.check", id=id), 303)
        except InputError as error:
            refusal = wording.plain(error.detail)
    shown = {"draft": draft, "grid": grid, "refusal": refusal, "can_add": len(grid.skills) < MOST_SKILLS}
    return render_template("skill_map.html", **shown, added="add" in request.form), 422 if refusal else 200


@blueprint.route("/marking", methods=["GET", "POST"])
def marking(id: str) -> ResponseReturnValue:
    draft = drafts.get(access.tenant(), id)
    files = Files(draft.request)
    with slots.heavy_work(draft.tenant):
        questions = list(files.q_matrix.items) if files.q_matrix else []
        questions = questions if 0 < len(questions) <= MOST_QUESTIONS else _questions(files)
        if request.method != "POST":
            return render_template("marking.html", draft=draft, files=files, questions=questions)
    read = {name: value for name, value in files.read.items() if name not in BY_QUESTION}
    drafts.revise(draft, draft.request | {"read": read | _marking_as_sent(questions)})
    return redirect(url_for("drafts.check", id=id), 303)


def _marking_as_sent(questions: Sequence[str]) -> Json:
    key, top_scores = {}, {}
    for j, question in enumerate(questions):
        if answers := list(filter(None, map(printable, request.form.get(f"key-{j}", "").split("|")))):
            key[question] = answers
        if (top := request.form.get(f"top-{j}", type=int)) is not None:
            top_scores[question] = top
    return {name: value for name, value in (("key", key), ("top_score", top_scores)) if value}
