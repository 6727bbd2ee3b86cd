"""Turns a request's fields into options, and the text that is given for an option into the field's value."""

import re
from collections.abc import Iterator
from typing import Any

import click
import msgspec
from marshmallow import Schema, fields, validate

from cogdx.common.errors import InputError
from cogdx.common.types import Json
from cogdx.io.model_schemas import ModelSchema
from cogdx.io.reading import decode_json

FieldPath = tuple[str, ...]


def option_of(field: fields.Field[Any], words: FieldPath, path: FieldPath) -> click.Option:
    """The option for the field at `path`. Its flag is made of `words`, which are the path or its last part."""
    flag, name, description = flag_of(words), "field_" + "__".join(path), description_of(field)
    if isinstance(field, fields.Boolean):
        return click.Option([f"{flag}/--no-{flag[2:]}", name], default=None, help=description)
    if _lists_models(field):
        description += " Written as dina,lcdm:adjacent or as JSON."
        return click.Option([flag, name], multiple=True, metavar="LIST", help=description)
    if isinstance(field, fields.List):
        if choices := _choices(field.inner):
            description += f" Any of: {', '.join(choices)}."
        return click.Option([flag, name], multiple=True, metavar="LIST", help=description)
    if choices := _choices(field):
        description += f" One of: {', '.join(choices)}."
        return click.Option([flag, name], type=click.Choice(choices), metavar="NAME", help=description)
    return click.Option([flag, name], metavar=_metavar(field), help=description)


def description_of(field: fields.Field[Any]) -> str:
    return field.metadata.get("description", "").replace("`", "")


def leaves(schema: Schema, parent: FieldPath = ()) -> Iterator[tuple[FieldPath, fields.Field[Any]]]:
    """Every field with its path. A nested object is replaced by its own fields."""
    for name, field in schema.fields.items():
        path = (*parent, field.data_key or name)
        if isinstance(field, fields.Nested) and not field.many:
            yield from leaves(field.schema, path)
        else:
            yield path, field


def flag_of(path: FieldPath) -> str:
    return "--" + "-".join(path).replace("_", "-")


def _choices(field: fields.Field[Any]) -> list[str]:
    if not isinstance(field, fields.String):
        return []
    return [choice for check in field.validators if isinstance(check, validate.OneOf) for choice in check.choices]


def _is_text(field: fields.Field[Any]) -> bool:
    return isinstance(field, fields.String) or field.metadata.get("type") == "string"


def _metavar(field: fields.Field[Any]) -> str:
    if isinstance(field, fields.Number):
        return "NUMBER"
    return "TEXT" if _is_text(field) else "JSON" if isinstance(field, fields.Dict) else "VALUE"


def value_of(field: fields.Field[Any], given: Any, flag: str) -> Any:
    """The field's JSON value, from what click parsed. The request's schema checks it later."""
    if isinstance(given, bool):
        return given
    if _lists_models(field):
        return "all" if given == ("all",) else [model for text in given for model in _models(text, flag)]
    if isinstance(given, tuple):
        return [entry for text in given for entry in _entries(field, text, flag)]
    if isinstance(field, fields.List):
        return _entries(field, given, flag)
    if _is_text(field):
        return given
    if given.lstrip().startswith(("{", "[")):
        return from_json(given, flag)
    if "," in given and _lists_names(field):
        return [name.strip() for name in given.split(",")]
    try:
        return msgspec.json.decode(given)
    except msgspec.DecodeError:
        # JSON has no ".5", which is how psychometricians write probabilities.
        return float(given) if re.fullmatch(r"-?\.[0-9]+", given) else given


def _entries(field: Any, text: str, flag: str) -> list[Any]:
    """One use of a list's option: a JSON array, or entries between commas."""
    if text.lstrip().startswith("["):
        return from_json(text, flag)
    if isinstance(field.inner, fields.List) or text.lstrip().startswith("{"):
        return [value_of(field.inner, text, flag)]
    return [value_of(field.inner, entry.strip(), flag) for entry in text.split(",")] if text else []


def _lists_names(field: fields.Field[Any]) -> bool:
    """Whether the field takes a list of names but no single one, so that a comma in it can only part them."""
    forms = field.metadata.get("oneOf", ())
    return any(form.get("items") == {"type": "string"} for form in forms) and {"type": "string"} not in forms


def _lists_models(field: fields.Field[Any]) -> bool:
    """Whether the field takes a list of models, which have a short form such as "dina,lcdm:adjacent"."""
    if isinstance(field, fields.List):
        return isinstance(field.inner, fields.Nested) and isinstance(field.inner.schema, ModelSchema)
    return any(form.get("items", {}).get("$ref", "").endswith("/Model") for form in field.metadata.get("oneOf", ()))


def _models(text: str, flag: str) -> list[Json]:
    if text.lstrip().startswith(("{", "[")):
        models = from_json(text, flag)
        return models if isinstance(models, list) else [models]
    return [_model(entry, flag) for entry in text.split(",")]


def _model(text: str, flag: str) -> Json:
    """A model from choices such as "lcdm:adjacent". No word is a choice of two fields, so their order is free."""
    keys = {choice: key for key, field in ModelSchema().fields.items() for choice in _choices(field)}
    model: Json = {}
    for word in map(str.strip, text.split(":")):
        if word not in keys:
            raise InputError(f"{flag} has {word!r}, which is no choice of a model. Use: {', '.join(keys)}.")
        if model.setdefault(keys[word], word) != word:
            raise InputError(f"{flag} gives {text!r} more than one {keys[word]}. Put a comma between models.")
    return model


def from_json(text: str, what: str) -> Any:
    try:
        return decode_json(text.encode(errors="surrogateescape"))
    except InputError as error:
        raise InputError(f"{what}: {error.detail}") from None
