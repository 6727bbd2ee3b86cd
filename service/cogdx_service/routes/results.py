"""A finished job's report, tables and files."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any

from flask import Response, url_for
from flask_smorest import Blueprint

from cogdx import reports
from cogdx.common.records import Record, doc
from cogdx.common.types import Tables
from cogdx.io.export import responses_to_csv, to_csv
from cogdx.jobs.kind import Kind
from cogdx_service.common import slots
from cogdx_service.common.problems import Problem
from cogdx_service.completion import registry
from cogdx_service.http import access, replies, shapes
from cogdx_service.store import chunks, formats, jobs, outputs

blueprint = Blueprint("Results", __name__, url_prefix="/v1/jobs/<id:id>", description="Download what a job made.")


class TableList(Record):
    """The tables of a job's result."""

    tables: Annotated[Mapping[str, str], doc("The address of each table as CSV, by the table's name.")]


def _result(id: str) -> tuple[Kind[Any], Any]:
    return registry.result_of(jobs.succeeded(access.tenant(), id))


@blueprint.route("/report")
@blueprint.response(200, shapes.TEXT, content_type="text/html")
def get_report(id: str) -> Response:
    """Read the report, as one self-contained page"""
    with slots.heavy_work(access.tenant()):
        return replies.html(reports.render(*_result(id)))


def _tables(id: str) -> Tables:
    with slots.heavy_work(access.tenant()):
        kind, result = _result(id)
        return kind.tables(result)


@blueprint.route("/tables")
@blueprint.response(200, shapes.schema_of(TableList))
def list_tables(id: str) -> Response:
    """List the result's tables"""
    return replies.json(TableList({name: url_for(".download_table", id=id, name=name) for name in _tables(id)}))


@blueprint.route("/tables/<name>.csv")
@blueprint.response(200, shapes.TEXT, content_type="text/csv")
def download_table(id: str, name: str) -> Response:
    """Download one table as CSV"""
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

    def lines() -> Iterator[bytes]:
        for position, chunk in enumerate(chunks.each(id, "sample")):
            yield responses_to_csv(formats.to_sample(chunk).responses, header=position == 0)

    return replies.download("responses.csv", lines())
