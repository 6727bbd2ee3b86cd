"""A finished job's report, tables and files."""

from collections.abc import Mapping
from typing import Annotated, Any

from flask import Response, url_for
from flask_smorest import Blueprint
from msgspec import UNSET, UnsetType

from cogdx import reports
from cogdx.common.records import Record, doc
from cogdx.common.types import Json, Tables
from cogdx.io.export import rows_of, to_csv
from cogdx.jobs.kind import Kind
from cogdx_service.common import slots
from cogdx_service.common.problems import Problem
from cogdx_service.completion import registry
from cogdx_service.http import access, replies, shapes
from cogdx_service.store import chunks, formats, jobs, outputs, result_items

blueprint = Blueprint("Results", __name__, url_prefix="/v1/jobs/<id:id>", description="Download what a job made.")


class TableList(Record):
    """The tables of a job's result."""

    tables: Annotated[Mapping[str, str], doc("The address of each table as CSV, by the table's name.")]


class ItemPage(Record):
    """A page of a result's items."""

    items: Annotated[tuple[Json, ...], doc("The items, in the order and the form of the result's `items`.")]
    total: Annotated[int, doc("How many items there are on all the pages.")]
    next: shapes.NextPage


class Prediction(Record):
    """One target's prediction. If the test has graded items, `probability_0` and so on give each score's."""

    person: Annotated[str, doc("The person's id.")]
    item: Annotated[str, doc("The item's name.")]
    expected: Annotated[float | None, doc("The expected score. Null if the item has no parameters.")]
    basis: Annotated[str, doc("`answers` or `population`; or why there is none: `item_unknown` or `item_left_out`.")]
    score: Annotated[int | UnsetType | None, doc("The true score. Absent if no target has one.")] = UNSET


class PredictionPage(Record):
    """A page of a job's predictions."""

    predictions: Annotated[tuple[Prediction, ...], doc("The predictions, in the order of the targets.")]
    total: Annotated[int, doc("How many there are on all the pages.")]
    next: shapes.NextPage


def _result(id: str) -> tuple[Kind[Any], Any]:
    return registry.result_of(jobs.succeeded(access.tenant(), id))


@blueprint.route("/report")
@blueprint.response(200, shapes.TEXT, content_type="text/html")
def get_report(id: str) -> Response:
    """Read the report, as one self-contained page"""
    with slots.heavy_work(access.tenant()):
        return replies.html(reports.render(*_result(id), lambda fit: url_for(".get_report", id=fit)))


@blueprint.route("/items")
@blueprint.arguments(shapes.page_query("items"), location="query")
@blueprint.response(200, shapes.schema_of(ItemPage))
def list_items(query: Json, id: str) -> Response:
    """List the result's items, a page at a time"""
    job = jobs.succeeded(access.tenant(), id)
    with slots.heavy_work(access.tenant()):
        items, total = result_items.page(job, query["offset"], query["limit"])
        return replies.json({"items": items, "total": total, "next": replies.next_page(query, len(items), total)})


@blueprint.route("/predictions")
@blueprint.arguments(shapes.page_query("predictions"), location="query")
@blueprint.response(200, shapes.schema_of(PredictionPage))
def list_predictions(query: Json, id: str) -> Response:
    """List a prediction's expected scores, in the order of its targets"""
    jobs.holding("predictions", access.tenant(), id)
    with slots.heavy_work(access.tenant()):
        found, total = chunks.page(id, "predictions", query["offset"], query["limit"])
        rows = [row for chunk in found for row in rows_of(formats.to_table(chunk))]
        return replies.json({"predictions": rows, "total": total, "next": replies.next_page(query, len(rows), total)})


def _has_predictions(id: str) -> bool:
    return bool(jobs.succeeded(access.tenant(), id, with_result=False).outputs.get("predictions"))


def _tables(id: str) -> Tables:
    with slots.heavy_work(access.tenant()):
        kind, result = _result(id)
        return kind.tables(result)


@blueprint.route("/tables")
@blueprint.response(200, shapes.schema_of(TableList))
def list_tables(id: str) -> Response:
    """List the result's tables"""
    names = [*(["predictions"] if _has_predictions(id) else []), *_tables(id)]
    return replies.json(TableList({name: url_for(".download_table", id=id, name=name) for name in names}))


@blueprint.route("/tables/<name>.csv")
@blueprint.response(200, shapes.TEXT, content_type="text/csv")
def download_table(id: str, name: str) -> Response:
    """Download one table as CSV"""
    if name == "predictions" and _has_predictions(id):
        pieces = enumerate(map(formats.to_table, chunks.each(id, "predictions")))
        return replies.download("predictions.csv", (to_csv(table, header=not place) for place, table in pieces))
    if name not in (tables := _tables(id)):
        raise Problem("not-found", f"Job {id} has no table {name!r}. Its tables are: {', '.join(tables)}.")
    return replies.download(f"{name}.csv", to_csv(tables[name]))


@blueprint.route("/files/<name>")
@blueprint.response(200, {"type": "string", "format": "binary"}, content_type="application/octet-stream")
def download_file(id: str, name: str) -> Response:
    """Download a file that the job lists in `downloads`"""
    data = outputs.file(jobs.succeeded(access.tenant(), id, with_result=False), name)
    return replies.download(name, data, "application/octet-stream")


@blueprint.route("/responses.csv")
@blueprint.response(200, shapes.TEXT, content_type="text/csv")
def download_responses(id: str) -> Response:
    """Download the responses that the job generated"""
    jobs.holding("sample", access.tenant(), id)
    return replies.download("responses.csv", formats.sample_to_csv(chunks.each(id, "sample")))
