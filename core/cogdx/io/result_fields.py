"""The fields of a result's schema. Each is always present, and has a description for OpenAPI."""

from typing import Any

from marshmallow import Schema, fields

from cogdx.io.schemas import about


def _field(kind: Any, description: str, *inner: Any, null: bool = False) -> Any:
    return kind(*inner, required=True, allow_none=null, metadata=about(description))


def number(description: str, null: bool = True) -> fields.Float:
    return _field(fields.Float, description, null=null)


def integer(description: str, null: bool = False) -> fields.Integer:
    return _field(fields.Integer, description, null=null)


def text(description: str, null: bool = False) -> fields.String:
    return _field(fields.String, description, null=null)


def flag(description: str, null: bool = False) -> fields.Boolean:
    return _field(fields.Boolean, description, null=null)


def one(schema: type[Schema], description: str, null: bool = False) -> fields.Nested:
    return _field(fields.Nested, description, schema, null=null)


def free_form(description: str) -> fields.Dict:
    return _field(fields.Dict, description)


def many(inner: Any, description: str, null: bool = False) -> fields.List:
    is_schema = isinstance(inner, type) and issubclass(inner, Schema)
    return _field(fields.List, description, fields.Nested(inner) if is_schema else inner, null=null)


def by_name(values: Any, description: str, null: bool = False) -> fields.Dict:
    return _field(fields.Dict, description, fields.String(), values, null=null)
