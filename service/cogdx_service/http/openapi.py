"""The OpenAPI document. Requests are described by their marshmallow schemas, and replies by their records."""

from importlib.metadata import version
from typing import Any

import flask_smorest
import msgspec
from apispec.ext.marshmallow import MarshmallowPlugin
from apispec.ext.marshmallow.common import resolve_schema_cls
from flask import Flask
from marshmallow import fields, validate

from cogdx.common.types import Json
from cogdx.io.request_fields import Strict
from cogdx_service.http.shapes import Problem, schema_of

_REFERENCE = "#/components/schemas/{name}"
_DESCRIPTION = """\
Calibrate a diagnostic test, tell which skills each person has mastered, run studies and design the next test.

A POST that makes a job answers 202 with the job, or 200 if `Prefer: wait=N` is sent and the job ends in time.
Every error is RFC 9457 problem JSON. A key is needed once the operator has made one.
"""


class Api(flask_smorest.Api):
    DEFAULT_ERROR_RESPONSE_NAME = "Problem"

    def __init__(self, app: Flask) -> None:
        self.named: dict[str, type] = {}
        key = {"type": "http", "scheme": "bearer", "description": "From `cogdx keys create`."}
        options = {
            "title": "cogdx",
            "version": version("cogdx"),
            "openapi_version": "3.1.0",
            "info": {"description": _DESCRIPTION},
            "marshmallow_plugin": MarshmallowPlugin(self._schema_name),
            "components": {"securitySchemes": {"key": key}},
            "security": [{"key": []}, {}],
        }
        super().__init__(app, spec_kwargs=options)
        self.ma_plugin.converter.add_attribute_function(_exclusive_bounds)

    def _schema_name(self, schema: Any) -> str:
        """The class's name, after its module's where two share one."""
        cls: Any = resolve_schema_cls(schema)
        name = cls.__name__.removesuffix("Schema").lstrip("_")
        if self.named.setdefault(name, cls) is not cls:
            name = cls.__module__.removeprefix("cogdx.").replace("jobs.kinds.", "").split(".")[0].title() + name
            self.named[name] = cls
        return name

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


def _give_arrays_items(node: Any) -> None:
    """`items` is optional, but some client generators drop an array that has none."""
    if isinstance(node, dict):
        types = node.get("type")
        if types == "array" or (isinstance(types, list) and "array" in types):
            node.setdefault("items", {})
    for inner in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        _give_arrays_items(inner)


def document(app: Flask) -> Json:
    api = app.extensions["api"]
    records: dict[type, str] = {}

    def reference(record: type) -> str:
        return records.setdefault(record, _REFERENCE.format(name=record.__name__))

    # The round trip leaves plain lists and dictionaries, none of them shared.
    spec = msgspec.json.decode(msgspec.json.encode(api.spec.to_dict(), enc_hook=reference))
    _, derived = msgspec.json.schema_components(list(records), ref_template=_REFERENCE)
    # msgspec tells two records of one name apart by their modules, which would leave references dangling.
    clashes = [name for name in derived if "__" in name]
    assert not clashes, f"Each of these names two schemas: {clashes}"
    spec["components"]["schemas"] |= derived
    _give_arrays_items(spec["components"])
    for name, schema in spec["components"]["schemas"].items():
        # A reply may gain fields, and a generated client must not refuse them.
        if not issubclass(api.named.get(name, Strict), Strict):
            schema.pop("additionalProperties", None)
    for rule in app.url_map.iter_rules():
        path = flask_smorest.spec.plugins.FlaskPlugin.flaskpath2openapi(rule.rule)
        for method in (rule.methods or set()) - {"HEAD", "OPTIONS"}:
            if operation := spec["paths"].get(path, {}).get(method.lower()):
                operation["operationId"] = rule.endpoint.rpartition(".")[2]
                # flask-smorest adds its own 422 to a route with a query, which the default reply covers.
                operation["responses"].pop("422", None)
                operation["responses"] = dict(sorted(operation["responses"].items()))
                if getattr(app.view_functions[rule.endpoint], "scopes", None) == ():
                    operation["security"] = []
    return {key: spec[key] for key in ("openapi", "info", "security", "tags", "paths", "components")}
