"""Files that are stored for reuse."""

from functools import partial
from typing import Annotated

from flask import Response, request, url_for
from flask_smorest import Blueprint
from marshmallow import fields

from cogdx.common.errors import InputError
from cogdx.common.records import Record, doc
from cogdx.common.types import Json
from cogdx.io.reading import Preview, QMatrixField, ReadSchema, ResponsesField, Table, Upload, preview, read_table
from cogdx.io.request_fields import Strict, about
from cogdx_service.common import slots
from cogdx_service.common.encoding import Moment, encode, timestamp
from cogdx_service.common.problems import not_found
from cogdx_service.http import access, bodies, idempotency, replies, shapes
from cogdx_service.store import chunks, datasets, formats, id_columns, jobs
from cogdx_service.store.id_columns import HEADER, IdColumns
from cogdx_service.store.stored_sources import StoredSources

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
    name = fields.String(metadata=about("A label, which is the file's name by default."))


class DatasetSummary(Record):
    """A stored file."""

    id: Annotated[str, doc('The id by which requests refer to it, as `{"dataset": id}`.')]
    name: Annotated[str, doc("Its label, which is the file's name by default.")]
    created_at: Annotated[Moment, doc("When it was stored.")]


class DatasetIds(Record):
    """Where a dataset holds persons' ids. Erasure goes by this."""

    settled: Annotated[bool, doc("Whether that is known. If not, erasing an id that may be there gets a 409.")]
    columns: Annotated[tuple[str, ...], doc("The columns of ids. A settled dataset with no ids has none.")]
    in_header: Annotated[bool, doc("Whether the columns' names are the ids, because the rows are items.")]


class Dataset(DatasetSummary):
    """A stored file, and how it is read."""

    ids: Annotated[DatasetIds, doc("Where it holds persons' ids.")]
    preview: Annotated[Preview, doc("How the file is read.")]


class DatasetList(Record):
    """A page of datasets."""

    datasets: Annotated[tuple[DatasetSummary, ...], doc("The datasets, the newest first.")]
    next: shapes.NextPage


def _summary(row: datasets.Dataset) -> DatasetSummary:
    return DatasetSummary(row.id, row.name, timestamp(row.created_at))


def _preview(table: Table, body: Json) -> Preview:
    return preview(table, body.get("q_matrix"), body.get("read"), StoredSources(access.tenant()))


def _dataset(row: datasets.Dataset, table: Table, shown: Preview) -> Dataset:
    ids, open = datasets.id_columns_of(row).settle(table)
    where = DatasetIds(not open, tuple(table.names[j] for j in ids if j != HEADER), HEADER in ids)
    return Dataset(row.id, row.name, timestamp(row.created_at), where, shown)


def _store(table: Table, name: str, body: Json, claim: idempotency.Claim, is_q_matrix: bool = False) -> Response:
    shown = _preview(table, body)
    ids = IdColumns(found=()) if is_q_matrix else id_columns.of_upload(table, shown, "id" in body.get("read", {}))
    create = partial(datasets.create, tenant=access.tenant(), name=name, data=table.to_bytes(), ids=ids)
    row = claim.once(create, lambda id: _use(id)[0])
    return replies.json(_dataset(row, table, shown), 201, {"Location": url_for(".get_dataset", id=row.id)})


def _use(id: str) -> tuple[datasets.Dataset, Table]:
    if found := datasets.use(access.tenant(), id):
        return found
    raise not_found("dataset", id)


def _show(id: str, body: Json) -> Response:
    with slots.heavy_work(access.tenant()):
        row, table = _use(id)
        return replies.json(_dataset(row, table, _preview(table, body)))


_EXAMPLE = {"responses": {"items": ["i1", "i2"], "persons": ["p1", "p2"], "scores": [[1, 0], [None, 1]]}}


@blueprint.route("/datasets", methods=["POST"])
@blueprint.doc(requestBody=bodies.describe(DatasetRequestSchema, _FILES, _EXAMPLE), parameters=[idempotency.HEADER])
@blueprint.response(201, shapes.schema_of(Dataset), headers=shapes.LOCATION)
def create_dataset() -> Response:
    """Store a file, and see how it was read

    With `q_matrix` or `read` beside the file, the preview is of what a fit with them would use. A `q_matrix` alone is
    itself stored. The body may also be the bare file, under its own content type, such as `text/csv`.
    """
    claim = idempotency.claim()
    if not (bodies.is_form() or request.is_json):
        data = bodies.raw()
        with slots.heavy_work(access.tenant()):
            return _store(read_table(Upload("upload", data)), "upload", {}, claim)
    body = bodies.load(DatasetRequestSchema, _FILES)
    given = [name for name in _FILES if name in body]
    if not given or given[:2] == ["file", "responses"]:
        raise InputError("Send one thing to store, as `file`: responses or a Q-matrix.", "file")
    source = body.pop(given[0])
    upload = source if isinstance(source, Upload) else Upload(f"{given[0]}.json", encode(source))
    read = body.get("read", {})
    with slots.heavy_work(access.tenant()):
        table = read_table(upload, read.get("sheet"), read.get("encoding"))
        return _store(table, body.get("name", upload.name), body, claim, given[0] == "q_matrix")


@blueprint.route("/datasets")
@blueprint.arguments(shapes.ListQuery, location="query")
@blueprint.response(200, shapes.schema_of(DatasetList))
def list_datasets(query: Json) -> Response:
    """List datasets, newest first"""
    return replies.listing("datasets", datasets.of_tenant(access.tenant()), _summary, query)


@blueprint.route("/datasets/<id:id>")
@blueprint.response(200, shapes.schema_of(Dataset))
def get_dataset(id: str) -> Response:
    """See how a dataset is read"""
    return _show(id, {})


@blueprint.route("/datasets/<id:id>/preview", methods=["POST"])
@blueprint.doc(requestBody=bodies.describe(PreviewRequestSchema, ("q_matrix",), {"read": {"missing": [9]}}))
@blueprint.response(200, shapes.schema_of(Dataset))
def preview_dataset(id: str) -> Response:
    """See how a dataset is read with a Q-matrix or other settings"""
    return _show(id, bodies.load(PreviewRequestSchema, ("q_matrix",)))


@blueprint.route("/datasets/<id:id>", methods=["DELETE"])
@blueprint.response(204)
def delete_dataset(id: str) -> Response:
    """Delete a dataset

    Jobs that were made from it are not affected.
    """
    datasets.remove(access.tenant(), id)
    return replies.nothing()


@blueprint.route("/jobs/<id:id>/dataset", methods=["POST"])
@blueprint.doc(parameters=[idempotency.HEADER])
@blueprint.response(201, shapes.schema_of(Dataset), headers=shapes.LOCATION)
def keep_dataset(id: str) -> Response:
    """Keep the responses that a job generated as a dataset"""
    jobs.holding("sample", access.tenant(), id)
    table = Table.from_sample(formats.to_sample(chunks.whole(id, "sample")))
    return _store(table, f"Generated by job {id}", {}, idempotency.claim())
