"""Erasure."""

from flask import Response
from flask_smorest import Blueprint
from marshmallow import RAISE, Schema, fields

from cogdx.common.types import Json
from cogdx.io.reading import names
from cogdx.io.result_fields import integer
from cogdx.io.schemas import Strict, about
from cogdx_service.http import access, replies
from cogdx_service.privacy import erasure

blueprint = Blueprint("Persons", __name__, url_prefix="/v1/persons", description="Forget a person.")


class ErasureQuery(Strict):
    id_column = fields.List(
        fields.String(),
        metadata=about("A column in which the id means this person: `dataset:number`, or a name in every dataset."),
    )
    other_column = fields.List(fields.String(), metadata=about("Likewise, one in which it means something else."))


class ErasedSchema(Schema):
    attempts = integer("Of all assessments.")
    datasets = integer("Those that held the person.")
    jobs = integer("Likewise.")


@blueprint.route("/<person:person>", methods=["DELETE"])
@blueprint.arguments(ErasureQuery, location="query", unknown=RAISE)
@blueprint.response(200, ErasedSchema)
def erase_person(query: Json, person: str) -> Response:
    """Erase a person from all responses, datasets, requests and profiles

    Parameters stay. It is safe to repeat, and a person who is nowhere is no error. If a dataset has the id in a
    column where it may or may not mean the person, the rest is erased and the reply is a 409 that names it.
    """
    names.check([person], "id", allow_errors=True)  # a dataset keeps even an id such as #REF!
    columns = query.get("id_column", ()), query.get("other_column", ())
    return replies.json(erasure.erase(access.tenant(), person, *columns))
