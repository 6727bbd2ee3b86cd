"""The result of a forms job, and its tables."""

from collections.abc import Mapping
from typing import Annotated

from cogdx.common.records import Record, doc
from cogdx.common.types import Tables


class ParallelForm(Record):
    """One order of the test's items."""

    form: Annotated[int, doc("The form's number, from 1.")]
    items: Annotated[tuple[str, ...], doc("The items, in the order in which they are given.")]
    students: Annotated[int, doc("How many students take this form.")]


class Disagreement(Record):
    """An item whose raters differ."""

    item: Annotated[str, doc("The item's name.")]
    block: Annotated[str, doc("The block in which it was put.")]
    spread: Annotated[int, doc("The highest rating less the lowest, counting easy as 1 and hard as 3.")]
    ratings: Annotated[Mapping[str, str], doc("Each rater's rating.")]


class FormsResult(Record):
    """The forms of a test, and which of them each student takes."""

    forms: Annotated[tuple[ParallelForm, ...], doc("The forms, in the order of their numbers.")]
    blocks: Annotated[Mapping[str, tuple[str, ...]], doc("The items that are `easy`, `medium` and `hard`.")]
    disagreements: Annotated[tuple[Disagreement, ...], doc("The items whose ratings differ, the widest spread first.")]
    assignments: Annotated[Mapping[str, int], doc("Each student's form, by id.")]


def tables(result: FormsResult) -> Tables:
    blocks = [name for name, items in result.blocks.items() for _ in items]
    return {
        "forms": [
            {"position": n + 1, "block": block, **{f"form_{each.form}": each.items[n] for each in result.forms}}
            for n, block in enumerate(blocks)
        ],
        "disagreements": [
            {**each.to_dict(), "ratings": "; ".join(f"{rater}: {rating}" for rater, rating in each.ratings.items())}
            for each in result.disagreements
        ],
        "assignments": [{"student": student, "form": form} for student, form in result.assignments.items()],
    }
