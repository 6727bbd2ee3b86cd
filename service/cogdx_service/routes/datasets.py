"""Files that are stored for reuse."""

from flask import Response, request, url_for
from flask_smorest import Blueprint
from marshmallow import RAISE, Schema, fields
from sqlalchemy import Row

from cogdx.common.errors import InputError
from cogdx.common.types import Json
from cogdx.io.reading import QMatrixField, ReadSchema, ResponsesField, Table, Upload, preview, read_table
from cogdx.io.result_fields import many, one, text
from cogdx.io.schemas import Strict, about
from cogdx_service.common.encoding import encode, timestamp
from cogdx_service.common.problems import not_found
from cogdx_service.http import access, bodies, idempotency, replies, shapes
from cogdx_service.store import chunks, database, datasets, formats, jobs
from cogdx_service.store.sources import StoredSources

blueprint = Blueprint(
    "Datasets", __name__, url_prefix="/v1", description='Store a file once, and use it as `{"dataset": id}`.'
)

_FILES = ("file", "responses", "q_matrix")


class PreviewRequestSchema(Strict):
    q_matrix = QMatrixField()
    read = fields.Nested(ReadSchema)


class DatasetRequestSchema(PreviewRequestSchema):
    file = fields.Raw(metadata=about("What to store: responses or a Q-matrix.", type=["object", "array"]))
    responses = ResponsesField("Another name for `file`.")
    name = fields.String(metadata=about("A label. The file's name by default."))


class DatasetSummarySchema(Schema):
    id = text('Use it as `{"dataset": id}`.')
    name = text("A label.")
    created_at = shapes.moment("When it was stored.")


class PreviewSchema(Schema):
    format = fields.String(metadata=about("Such as `csv` or `xlsx`."))
    layout = text("Such as `wide`, `long` or a platform's name.")
    rows = fields.Integer(required=True)
    id = text("The column of ids, or null if they are made up.", null=True)
    columns = many(fields.Dict(), "Each one's name, blanks and values.")
    items = fields.List(fields.Dict(), metadata=about("With a Q-matrix, each item's counts of scores."))
    warnings = fields.List(fields.String())


class DatasetSchema(DatasetSummarySchema):
    preview = one(PreviewSchema, "How the file was read.")


class DatasetListSchema(Schema):
    datasets = many(DatasetSummarySchema, "The newest first.")
    next = shapes.next_page()


def _summary(row: Row) -> Json:
    return {"id": row.id, "name": row.name, "created_at": timestamp(row.created_at)}


def _preview(table: Table, body: Json) -> Json:
    return preview(table, body.get("q_matrix"), body.get("read"), StoredSources(access.tenant()))


def _store(table: Table, name: str, body: Json, claim: idempotency.Claim, is_q_matrix: bool = False) -> Response:
    id, shown, data = database.new_id(), _preview(table, body), table.to_bytes()
    uses = []
    if is_q_matrix:
        uses.append(datasets.AS_ITEMS)
    elif "id" in body.get("read", {}):
        uses.append(datasets.as_responses(shown["id"]))
    with database.write() as connection:
        if not (earlier := claim.take(connection, id)):
            row = datasets.create(connection, access.tenant(), id, name, data, uses)
    if earlier:
        row = _use(earlier)[0]
    return replies.json({**_summary(row), "preview": shown}, 201, {"Location": url_for(".get_dataset", id=row.id)})


def _use(id: str) -> tuple[Row, Table]:
    if found := datasets.use(access.tenant(), id):
        return found
    raise not_found("dataset", id)


def _show(id: str, body: Json) -> Response:
    row, table = _use(id)
    return replies.json({**_summary(row), "preview": _preview(table, body)})


_EXAMPLE = {"responses": {"items": ["i1", "i2"], "persons": ["p1", "p2"], "scores": [[1, 0], [None, 1]]}}


@blueprint.route("/datasets", methods=["POST"])
@blueprint.doc(requestBody=bodies.describe(DatasetRequestSchema, _FILES, _EXAMPLE), parameters=[idempotency.HEADER])
@blueprint.response(201, DatasetSchema, headers=shapes.LOCATION)
def create_dataset() -> Response:
    """Store a file, and see how it was read

    With `q_matrix` or `read` beside the file, the preview is of what a fit with them would use. A `q_matrix` alone is
    itself stored. The body may also be the bare file, under its own content type, such as `text/csv`.
    """
    claim = idempotency.claim()
    if not (bodies.is_form() or request.is_json):
        return _store(read_table(Upload("upload", bodies.raw())), "upload", {}, claim)
    body = bodies.load(DatasetRequestSchema, _FILES)
    given = [name for name in _FILES if name in body]
    if not given or given[:2] == ["file", "responses"]:
        raise InputError("Send one thing to store, as `file`: responses or a Q-matrix.", "file")
    source = body.pop(given[0])
    upload = source if isinstance(source, Upload) else Upload(f"{given[0]}.json", encode(source))
    read = body.get("read", {})
    table = read_table(upload, read.get("sheet"), read.get("encoding"))
    return _store(table, body.get("name", upload.name), body, claim, given[0] == "q_matrix")


@blueprint.route("/datasets")
@blueprint.arguments(shapes.ListQuery, location="query", unknown=RAISE)
@blueprint.response(200, DatasetListSchema)
def list_datasets(query: Json) -> Response:
    """List datasets, newest first"""
    return replies.listing("datasets", datasets.of_tenant(access.tenant()), _summary, query)


@blueprint.route("/datasets/<id:id>")
@blueprint.response(200, DatasetSchema)
def get_dataset(id: str) -> Response:
    """See how a dataset is read"""
    return _show(id, {})


@blueprint.route("/datasets/<id:id>/preview", methods=["POST"])
@blueprint.doc(requestBody=bodies.describe(PreviewRequestSchema, ("q_matrix",), {"read": {"missing": [9]}}))
@blueprint.response(200, DatasetSchema)
def preview_dataset(id: str) -> Response:
    """See how a dataset is read with a Q-matrix or other settings"""
    return _show(id, bodies.load(PreviewRequestSchema, ("q_matrix",)))


@blueprint.route("/datasets/<id:id>", methods=["DELETE"])
@blueprint.response(204)
def delete_dataset(id: str) -> Response:
    """Delete a dataset

    Jobs that were made from it are not affected.
    """
    if not datasets.remove(access.tenant(), id):
        raise not_found("dataset", id)
    return replies.nothing()


@blueprint.route("/jobs/<id:id>/dataset", methods=["POST"])
@blueprint.doc(parameters=[idempotency.HEADER])
@blueprint.response(201, DatasetSchema, headers=shapes.LOCATION)
def keep_dataset(id: str) -> Response:
    """Keep the responses that a job generated as a dataset"""
    jobs.holding("sample", access.tenant(), id)
    table = Table.from_sample(formats.to_sample(chunks.whole(id, "sample")))
    return _store(table, f"Generated by job {id}", {}, idempotency.claim())
