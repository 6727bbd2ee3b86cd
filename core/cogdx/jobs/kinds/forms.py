"""Forms: orders of a test's items, and which of them each student takes."""

from collections import Counter

from marshmallow import fields

from cogdx.blueprints.form_orders import BLOCKS, assign, block_of, shuffled
from cogdx.blueprints.forms_result import Disagreement, FormsResult, ParallelForm, tables
from cogdx.blueprints.rosters import read_ratings, read_students
from cogdx.common.errors import InputError
from cogdx.common.progress import Progress
from cogdx.common.types import Json
from cogdx.io.request_fields import Strict, about, seed, whole
from cogdx.io.sources import Sources
from cogdx.jobs.kind import Kind, Outcome, Request

FORMS = 4
MOST_FORMS = 100


class FormsRequest(Strict):
    ratings = fields.Raw(
        required=True,
        metadata=about(
            "By item, its difficulty: `easy`, `medium` or `hard`, or 1 to 3. Give one rating, a list, or ratings by "
            "rater. A file has a column `item` and one for each rater.",
            type="object",
        ),
    )
    students = fields.Raw(
        metadata=about(
            "Ids to spread over the forms, or a file with a column `id`.",
            oneOf=[{"type": "array", "items": {"type": ["string", "integer"]}}, {"type": "object"}],
        )
    )
    forms = whole(1, MOST_FORMS, "How many distinct forms to make: 4 by default.")
    assigned = fields.Dict(
        fields.String(), whole(1, MOST_FORMS, ""), metadata=about("By id, the forms of students who already have one.")
    )
    seed = seed()


def prepare(request: Json, sources: Sources) -> Request:
    spec = {"forms": FORMS, "seed": 1, "assigned": {}, **request, "ratings": read_ratings(request["ratings"], sources)}
    spec["students"] = read_students(request.get("students", []), sources)
    spec["assigned"] = dict(zip(read_students(list(spec["assigned"]), sources), spec["assigned"].values(), strict=True))
    for student, form in spec["assigned"].items():
        if form > spec["forms"]:
            raise InputError(f"Student {student!r} has form {form} of {spec['forms']}. Raise forms.", "assigned")
    return Request(spec)


def run(request: Request, progress: Progress) -> Outcome[FormsResult]:
    spec = request.spec
    blocks: dict[str, list[str]] = {name: [] for name in BLOCKS}
    disagreements = []
    for item, ratings in spec["ratings"].items():
        block = BLOCKS[block_of(list(ratings.values()))]
        blocks[block].append(item)
        if spread := max(ratings.values()) - min(ratings.values()):
            named = {rater: BLOCKS[rating] for rater, rating in ratings.items()}
            disagreements.append(Disagreement(item, block, spread, named))
    orders = shuffled(list(blocks.values()), spec["forms"], spec["seed"])
    assignments = assign(spec["students"], spec["forms"], spec["seed"], spec["assigned"])
    sizes = Counter(assignments.values())
    result = FormsResult(
        forms=tuple(ParallelForm(number, order, sizes[number]) for number, order in enumerate(orders, 1)),
        blocks={name: tuple(items) for name, items in blocks.items()},
        disagreements=tuple(sorted(disagreements, key=lambda each: -each.spread)),
        assignments=assignments,
    )
    return Outcome(result)


KIND = Kind(
    name="forms",
    route="forms",
    summary="Shuffle a test's items within blocks of difficulty, and spread students over the forms.",
    request=FormsRequest,
    result=FormsResult,
    example={
        "ratings": {"i1": ["easy", "easy"], "i2": [1, 1], "i3": ["easy", "hard"], "i4": [2, 2], "i5": [3, 3]},
        "students": ["007", "012", "031", "044"],
        "forms": 2,
    },
    prepare=prepare,
    run=run,
    tables=tables,
    inputs=("ratings", "students"),
    immediate=True,
)
