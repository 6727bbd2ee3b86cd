"""An assessment's answers as xAPI statements, at the address where a learning record store takes them."""

import re

import numpy as np
from flask import Response, request
from flask_smorest import Blueprint

from cogdx.common.errors import InputError
from cogdx.common.types import Json
from cogdx_service.assessments import state
from cogdx_service.assessments.xapi import data_model as xapi
from cogdx_service.assessments.xapi import statement_reading, statements
from cogdx_service.common.problems import Problem
from cogdx_service.http import access, bodies, idempotency, replies, shapes

blueprint = Blueprint("Statements", __name__, url_prefix="/v1/assessments/<name>", description="Answers in xAPI.")

_VERSION_HEADER = "X-Experience-API-Version"
_VERSION = {
    "name": _VERSION_HEADER,
    "in": "header",
    "required": True,
    "description": "The version of xAPI.",
    "schema": {"type": "string", "pattern": xapi.VERSIONS},
    "example": xapi.VERSION,
}
_ID = {
    "name": "statementId",
    "in": "query",
    "required": True,
    "description": "The statement's id.",
    "schema": {"type": "string", "pattern": xapi.UUID},
    "example": "3f1c9a52-7b6e-4d08-9c41-5a2e8d7f0b63",
}
_STATEMENT = {"type": "object", "required": ["actor", "verb", "object"], "description": "An xAPI statement."}
STATEMENTS = {"oneOf": [_STATEMENT, {"type": "array", "items": _STATEMENT}]}
_EXAMPLE = {
    "actor": {"account": {"homePage": "https://school.example", "name": "p1"}},
    "verb": {"id": statement_reading.ANSWERED},
    "object": {"id": "https://school.example/items/i1"},
    "result": {"success": True},
}


def _statements_body(schema: Json) -> Json:
    return {"required": True, "content": {"application/json": {"schema": schema, "example": _EXAMPLE}}}


@blueprint.route("/statements", methods=["POST"])
@blueprint.doc(requestBody=_statements_body(STATEMENTS), parameters=[_VERSION, idempotency.HEADER])
@blueprint.response(200, {"type": "array", "items": shapes.TEXT}, description="The statements' ids, in order.")
@access.allow("full", "append")
def post_statements(name: str) -> Response:
    """Store the answers in xAPI statements, as a learning record store would take them"""
    return replies.json(_store_statements(name, None))


@blueprint.route("/statements", methods=["PUT"])
@blueprint.doc(requestBody=_statements_body(_STATEMENT), parameters=[_VERSION, _ID])
@blueprint.response(204)
@access.allow("full", "append")
def put_statement(name: str) -> Response:
    """Store the answer in one xAPI statement, under the given id"""
    _store_statements(name, request.args.get("statementId", "").lower())
    return replies.nothing()


def _store_statements(name: str, id: str | None) -> list[str]:
    """xAPI asks for the header, and that faults be answered with 400."""
    test, claim = state.current(access.tenant(), name), idempotency.claim()
    if not re.match(xapi.VERSIONS, request.headers.get(_VERSION_HEADER, "")):
        raise Problem("bad-request", f"Send the header `{_VERSION_HEADER}: {xapi.VERSION}`, or another 1.0 version.")
    try:
        sent = bodies.decode(bodies.raw())
        if id is not None and not (isinstance(sent, dict) and str(sent.setdefault("id", id)).lower() == id):
            raise InputError(
                "A PUT holds one statement, whose `id` is the query's statementId. Correct it, or POST it."
            )
        checked = statement_reading.read(test, sent, {}, None, np.nan)
    except InputError as error:
        raise Problem("bad-request", error.detail, error.field) from None
    statements.store(test, checked, claim.check)
    return list(checked.ids)


@blueprint.after_request
def _name_version(response: Response) -> Response:
    response.headers[_VERSION_HEADER] = xapi.VERSION
    return response
