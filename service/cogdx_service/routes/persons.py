"""Erasing a person."""

from flask import Response
from flask_smorest import Blueprint
from marshmallow import fields

from cogdx.common.types import Json
from cogdx.io.request_fields import Strict, about
from cogdx_service.http import access, replies, shapes
from cogdx_service.privacy import erasure

blueprint = Blueprint("Persons", __name__, url_prefix="/v1/persons", description="Forget a person.")


class ErasureQuery(Strict):
    id_column = fields.List(
        fields.String(),
        metadata=about("A column that holds persons' ids: `DATASET:NUMBER`, or a name in every dataset. It is kept."),
    )
    other_column = fields.List(
        fields.String(),
        metadata=about("A column that holds no ids, written in the same ways, or `DATASET:*` for all of a dataset's."),
    )


class PersonQuery(ErasureQuery):
    person = fields.String(required=True, metadata=about("The person's id."))


@blueprint.route("/<person:person>", methods=["DELETE"])
@blueprint.arguments(ErasureQuery, location="query")
@blueprint.response(200, shapes.schema_of(erasure.Erased))
def erase_person(query: Json, person: str) -> Response:
    """Erase a person from all responses, datasets, requests and profiles

    Parameters stay. It is safe to repeat, and a person who is nowhere is no error. If a dataset whose column of ids is
    not settled holds the id anywhere, the rest is erased and the reply is a 409 that names the columns.
    """
    return replies.json(erasure.erase(access.tenant(), person, **query))


@blueprint.route("", methods=["DELETE"])
@blueprint.arguments(PersonQuery, location="query")
@blueprint.response(200, shapes.schema_of(erasure.Erased))
def erase_person_by_query(query: Json) -> Response:
    """Erase a person whose id cannot stand in a path

    Clients and proxies rewrite a path that holds an id such as `..`.
    """
    return replies.json(erasure.erase(access.tenant(), **query))
