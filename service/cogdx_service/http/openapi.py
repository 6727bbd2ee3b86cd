"""The OpenAPI document. Requests are described by their marshmallow schemas, and replies by their records."""

from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

import flask_smorest
import msgspec
from flask import Flask
from marshmallow import fields, validate

from cogdx.common.types import Json
from cogdx_service.http.shapes import Problem, schema_of

_REFERENCE = "#/components/schemas/{name}"
_IN_EXAMPLES = {"assessments": "example", "calibrations": 1, "persons": "p1", "groups": "7b"}
"""The members of these collections that the examples make."""
_DESCRIPTION = """\
Calibrate a diagnostic test, tell which skills each person has mastered, run studies and design the next test.

A POST that makes a job answers 202 with the job, or 200 if `Prefer: wait=N` is sent and the job ends in time.
Every error is RFC 9457 problem JSON. A key is needed once the operator has made one.
"""


class Api(flask_smorest.Api):
    """flask-smorest, used only to collect the document from the routes."""

    DEFAULT_ERROR_RESPONSE_NAME = "Problem"

    def __init__(self, app: Flask) -> None:
        key = {"type": "http", "scheme": "bearer", "description": "A key that `cogdx keys create` made."}
        options = {
            "title": "cogdx",
            "version": version("cogdx"),
            "openapi_version": "3.1.0",
            "info": {"description": _DESCRIPTION},
            "components": {"securitySchemes": {"key": key}},
            "security": [{"key": []}, {}],
        }
        super().__init__(app, spec_kwargs=options)
        self.ma_plugin.converter.add_attribute_function(_exclusive_bounds)

    def _register_responses(self) -> None:
        content = {"application/problem+json": {"schema": schema_of(Problem)}}
        self.spec.components.response("Problem", {"description": "An error.", "content": content})

    def _register_error_handlers(self) -> None:
        """The app has one handler for every error."""

    def _register_doc_blueprint(self) -> None:
        """`routes.health` serves the document."""


def _exclusive_bounds(_: Any, field: fields.Field[Any], ret: Json) -> Json:
    """apispec writes every range as inclusive."""
    for check in field.validators:
        if isinstance(check, validate.Range):
            if not check.min_inclusive and "minimum" in ret:
                ret["exclusiveMinimum"] = ret.pop("minimum")
            if not check.max_inclusive and "maximum" in ret:
                ret["exclusiveMaximum"] = ret.pop("maximum")
    return {}


def document(app: Flask) -> Json:
    """The whole document, as plain JSON values."""
    records: dict[type, str] = {}

    def reference(record: type) -> str:
        return records.setdefault(record, _REFERENCE.format(name=record.__name__))

    # Encoding meets each class that `schema_of` left in the document, and puts a reference in its place.
    spec = msgspec.json.decode(msgspec.json.encode(app.extensions["api"].spec.to_dict(), enc_hook=reference))
    schemas = spec["components"]["schemas"]
    _, replies = msgspec.json.schema_components(list(records), ref_template=_REFERENCE)
    # msgspec tells two records of one name apart by their modules, which would leave references dangling.
    clashes = [name for name in replies if name in schemas or "__" in name]
    assert not clashes, f"Each of these names two schemas: {clashes}"
    for node in _nodes(schemas):
        _describe_defaults(node)
    schemas |= replies
    for node in _nodes([schemas, spec["paths"]]):
        _suit_generators(node)
    _complete_operations(app, spec["paths"])
    return {key: spec[key] for key in ("openapi", "info", "security", "tags", "paths", "components")}


def query_parameters(app: Flask, rule: str, method: str) -> list[str]:
    """The names that the document gives to a route's query."""
    path = app.extensions["api"].spec.to_dict()["paths"][flask_smorest.spec.plugins.FlaskPlugin.flaskpath2openapi(rule)]
    parameters = path.get("get" if method == "HEAD" else method.lower(), {}).get("parameters", ())
    return [each["name"] for each in parameters if each["in"] == "query"]


def _nodes(node: Any) -> Iterator[Json]:
    """Every object within a JSON value, each before those inside it."""
    if isinstance(node, dict):
        yield node
    for inner in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from _nodes(inner)


def _describe_defaults(node: Json) -> None:
    """Put a request's defaults into words, since TypeScript's generator makes a field with a `default` required."""
    for field in node.get("properties", {}).values():
        if "default" in field:
            default = msgspec.json.encode(field.pop("default")).decode()
            if "default" not in field["description"]:
                field["description"] += f" The default is `{default}`."


def _suit_generators(node: Json) -> None:
    """Write a schema in the one way that client generators read as it is meant."""
    if "oneOf" in node:
        # They would require these beside each of the alternatives, which state them too.
        for keyword in ("type", "items"):
            node.pop(keyword, None)
    types = listed if isinstance(listed := node.get("type"), list) else [listed]
    # They refuse a tuple's form, and drop an array with no `items`.
    if members := node.pop("prefixItems", None):
        node["items"] = members[0] if members.count(members[0]) == len(members) else {"anyOf": members}
    elif "array" in types:
        node.setdefault("items", {})
    # They take an object that says nothing of its members for an empty one.
    if "object" in types and "properties" not in node:
        node.setdefault("additionalProperties", True)


def _complete_operations(app: Flask, paths: Json) -> None:
    """Name each operation after its view, mark those that need no key, and give examples to the paths' parameters."""
    for path, operations in paths.items():
        for parameter in operations.get("parameters", ()):
            if example := _IN_EXAMPLES.get(path.partition(f"/{{{parameter['name']}}}")[0].rpartition("/")[2]):
                parameter["example"] = example
    for rule in app.url_map.iter_rules():
        path = flask_smorest.spec.plugins.FlaskPlugin.flaskpath2openapi(rule.rule)
        for method in (rule.methods or set()) - {"HEAD", "OPTIONS"}:
            if operation := paths.get(path, {}).get(method.lower()):
                operation["operationId"] = rule.endpoint.rpartition(".")[2]
                # flask-smorest adds its own 422 to a route with a query, which the default reply covers.
                operation["responses"].pop("422", None)
                operation["responses"] = dict(sorted(operation["responses"].items()))
                if getattr(app.view_functions[rule.endpoint], "scopes", None) == ():
                    operation["security"] = []
