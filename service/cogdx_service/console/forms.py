"""Fields that several of the console's forms have."""

from flask_wtf import FlaskForm
from flask_wtf.file import FileField
from wtforms import DateField, StringField
from wtforms.validators import DataRequired, Length, Optional

from cogdx.io.reading import Upload

LONGEST_NAME = 200


def printable(text: str | None) -> str:
    """On one line, and without the characters that a database or a spreadsheet refuses."""
    return "".join(filter(str.isprintable, " ".join((text or "").split())))


def name_field(label: str = "Name", default: str = "", description: str = "") -> StringField:
    needed = DataRequired("Give it a name, so that you can find it later.")
    return StringField(
        label, [needed, Length(max=LONGEST_NAME)], filters=[printable], default=default, description=description
    )


def upload_in(field: FileField) -> Upload | None:
    return Upload(field.data.filename, field.data.read()) if field.data else None


class NameForm(FlaskForm):
    name = name_field("Name of the test")
    held_on = DateField("Date of the test", [Optional()])

    @property
    def day(self) -> str | None:
        return self.held_on.data.isoformat() if self.held_on.data else None
