"""The reader's settings as questions that a teacher can answer. Each field is named after its setting."""

import re
from collections.abc import Iterable, Sequence
from datetime import date

from wtforms import BooleanField, Field, FloatField, IntegerField, RadioField, SelectField, StringField, ValidationError
from wtforms.validators import NumberRange, Optional

from cogdx.common import limits
from cogdx.common.errors import InputError
from cogdx.common.types import Json
from cogdx.io.reading import ReadSchema
from cogdx_service.console import wording
from cogdx_service.console.forms import NameForm, printable
from cogdx_service.store.drafts import Draft

SECTIONS = {
    "Groups, sittings and second attempts": ("group", "repeats", "occasion", "occasions", "order"),
    "Skipped questions and part marks": ("missing", "blank", "lowest_score", "full_marks", "partial_marks"),
    "Attempts that were too quick or too slow": ("least_minutes", "most_minutes", "time"),
    "A file with a row for each answer": ("item", "score"),
    "Weights, for a survey": ("weight", "frequency", "sampling_weights"),
    "Levels, and how skills combine": ("levels", "rule"),
}
SIDE_BY_SIDE = "Sitting (side by side)"
"""The name of the column of sittings that the reader makes, if each has its own columns of questions."""
BY_QUESTION = {"key", "top_score"}
"""The settings that have a page of their own, with a row for each question."""


class ColumnField(SelectField):
    """A choice among the file's columns. `unset` says what it means to choose none."""

    def __init__(self, label: str, unset: str = "None", **options: object) -> None:
        super().__init__(label, [Optional()], default="", **options)
        self.unset = unset

    def offer(self, columns: Sequence[str]) -> None:
        self.choices = [("", self.unset), *((name, name) for name in columns)]


class ListField(StringField):
    """Several words in one box, with commas between them."""

    def process_formdata(self, valuelist: list[str]) -> None:
        self.data = list(filter(None, map(printable, re.split("[,;]", "".join(valuelist)))))

    def _value(self) -> str:
        return ", ".join(self.data or ())


def _one_of(label: str, description: str = "", **answers: str) -> RadioField:
    return RadioField(
        label, [Optional()], choices=[*answers.items(), ("", "Not decided")], default="", description=description
    )


class ReadingForm(NameForm):
    id = ColumnField("Which column names the students?", "Find it for me")
    group = ColumnField("Which column gives each student's class or group?")
    occasion = ColumnField(
        "Which column says which sitting it was?",
        description="For a test that was sat several times. You will see how each student has grown.",
    )
    occasions = ListField("In what order were the sittings?", description="Such as Autumn, Spring, Summer.")
    repeats = _one_of(
        "If a student has several attempts, which counts?",
        "If two students share a name, tell them apart in the file.",
        first="The first",
        last="The last",
        best="The best",
    )
    order = ColumnField("Which column puts the attempts in order?", "Find it for me")
    missing = ListField(
        'Does a code stand for "no answer"?', description="Such as 9 or absent. Put commas between several."
    )
    blank = _one_of("What does a skipped question count as?", wrong="A wrong answer", missing="Not asked")
    lowest_score = IntegerField(
        "What is the lowest score that a question can get?",
        [Optional()],
        description="Usually 0. On a scale of 1 to 4, it is 1.",
    )
    full_marks = FloatField(
        "If the cells are marks, what is each question out of?", [Optional(), NumberRange(0.001, 1e6)]
    )
    partial_marks = _one_of(
        "What does a part mark count as?", down="The score below", nearest="The nearest score", up="The score above"
    )
    time = ColumnField("Which column gives the time taken?", "Find it for me")
    least_minutes = FloatField("Leave out attempts of fewer minutes than", [Optional(), NumberRange(0, 1e6)])
    most_minutes = FloatField("Leave out attempts of more minutes than", [Optional(), NumberRange(0, 1e6)])
    item = ColumnField("Which column names the question?", "Find it for me")
    score = ColumnField("Which column holds the score or the answer?", "Find it for me")
    weight = ColumnField("Which column gives each student's weight?")
    sampling_weights = BooleanField("These are sampling weights, and not counts")
    frequency = ColumnField("Which column says how many students a row stands for?")
    rule = SelectField("How do a question's skills combine?", choices=list(wording.MODELS.items()), default="lcdm")
    levels = ListField(
        "Does a skill have more levels than mastered and not yet?",
        description="Name them from the lowest up, such as Beginning, Developing, Secure.",
    )

    def validate_occasions(self, occasions: ListField) -> None:
        if occasions.data and not self.occasion.data:
            raise ValidationError("Also choose the column that says which sitting it was.")

    def validate_most_minutes(self, most: FloatField) -> None:
        if most.data is not None and most.data < (self.least_minutes.data or 0):
            raise ValidationError("This must be more than the fewest minutes.")

    def validate_levels(self, levels: ListField) -> None:
        if levels.data and not 2 <= len(set(levels.data)) == len(levels.data) <= limits.LEVELS:
            raise ValidationError(f"Give 2 to {limits.LEVELS} different names, or none.")

    @classmethod
    def of(cls, draft: Draft, columns: Sequence[str]) -> "ReadingForm":
        """The form as it was sent, or else as the draft stands."""
        read = draft.request.get("read", {})
        least, most = (seconds and seconds / 60 for seconds in read.get("seconds", (None, None)))
        shown = {"least_minutes": least, "most_minutes": most}
        held_on = draft.held_on and date.fromisoformat(draft.held_on)
        form = cls(data=read | shown | draft.request.get("model", {}) | {"name": draft.name, "held_on": held_on})
        for field in form:
            if isinstance(field, ColumnField):
                field.offer([name for name in columns if name != SIDE_BY_SIDE])
        form.occasion.choices.append((SIDE_BY_SIDE, "None: they are side by side, as in Q1_pre and Q1_post"))
        return form

    def applied_to(self, request: Json) -> Json:
        """The request with this form's settings in place of its own."""
        read = {name: value for name, value in request.get("read", {}).items() if name in BY_QUESTION}
        for name in ReadSchema().fields.keys() & self.data.keys():
            if (value := self[name].data) not in ("", None, []) and value is not False:
                read[name] = value
        minutes = [self.least_minutes.data, self.most_minutes.data]
        if minutes != [None, None]:
            read["seconds"] = [each and 60 * each for each in minutes]
        levels = {"levels": self.levels.data} if self.levels.data else {}
        return request | {"read": read, "model": {"rule": self.rule.data, **levels}}

    def remedies(self, settings: Iterable[str]) -> list[Field]:
        """The fields for these settings. That of the ids is always in sight, and so is left out."""
        return [self[name] for name in settings if name in self and name != "id"]


def settings_of(error: InputError) -> list[str]:
    """The settings that an error blames or offers."""
    blamed = [error.field.split(".")[1]] if error.field and error.field.startswith("read.") else []
    return list(dict.fromkeys([*blamed, *wording.settings_named(error.detail)]))
