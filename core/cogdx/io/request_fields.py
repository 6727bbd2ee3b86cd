"""What every request's schema is built from, and the one way to check a request against it."""

from collections.abc import Collection
from functools import cache
from typing import Any

import msgspec
from marshmallow import Schema, ValidationError, fields, validate

from cogdx.common.errors import InputError
from cogdx.common.types import Json


def about(description: str, **more: Any) -> Json:
    """A field's metadata, as OpenAPI and the command line's help show it."""
    return {"description": description, **more}


class _OneOfNow(validate.OneOf):
    """Looks at its choices each time, so that it knows a rule or a structure that was added after import."""

    def __call__(self, value: Any) -> Any:
        return value if value in self.choices else validate.OneOf(tuple(self.choices))(value)


def choice(options: Collection[str], description: str, **settings: Any) -> fields.String:
    """A field that holds one of the options."""
    return fields.String(validate=_OneOfNow(options), metadata=about(description), **settings)


def whole(least: int, most: int, description: str, **settings: Any) -> fields.Integer:
    """A field that holds a whole number from `least` to `most`."""
    return fields.Integer(strict=True, validate=validate.Range(least, most), metadata=about(description), **settings)


def seed(**settings: Any) -> fields.Integer:
    return whole(0, 2**53, "The random seed. The same seed gives the same result. The default is 1.", **settings)


class Strict(Schema):
    """A schema for which an unknown field is an error."""

    error_messages = {"unknown": "Unknown field. Correct its name or remove it."}  # noqa: RUF012


@cache
def _instance(schema: type[Schema]) -> Schema:
    return schema()


def load(schema: type[Schema], request: Any) -> Json:
    """Check a request against its schema. Raises InputError, naming the fields at fault."""
    try:
        return _instance(schema).load(request)
    except ValidationError as error:
        faults = _faults(error.messages, ())
        detail = " ".join(f"{path or 'The request'}: {message}" for path, message in faults[:10])
        raise InputError(detail, faults[0][0] or None) from None


def _faults(messages: Any, path: tuple[str, ...]) -> list[tuple[str, str]]:
    """marshmallow's nested messages, as pairs of a dotted path and a message."""
    if not isinstance(messages, dict):
        return [(".".join(path), " ".join(map(str, messages)))]
    # marshmallow files a whole object's faults under "_schema", and a mapping's under "value".
    return [
        fault
        for key, inner in messages.items()
        for fault in _faults(inner, path if key == "_schema" or (key == "value" and path) else (*path, str(key)))
    ]


class MsgspecField(fields.Field[Any]):
    """A field that msgspec checks, which on a large one takes a hundredth of the time of marshmallow."""

    def __init__(self, type: Any, description: str, shown: Json) -> None:
        self.type = type
        super().__init__(metadata=about(description, **shown))

    def _deserialize(self, value: Any, attr: Any, data: Any, **_: Any) -> Any:
        try:
            return msgspec.convert(value, self.type)
        except msgspec.ValidationError as error:
            raise ValidationError(f"{error}. Correct it.") from None
