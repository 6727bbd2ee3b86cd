"""Builds the responses that routes return: JSON, problems, downloads, pages, lists and jobs."""

import re
from collections.abc import Callable, Iterable, Iterator
from threading import Semaphore
from typing import Any
from urllib.parse import quote

import msgspec
from flask import Response, g, request, url_for
from sqlalchemy import Row, Select

from cogdx.common.types import Json
from cogdx.reports import CONTENT_SECURITY_POLICY
from cogdx_service.common import slots
from cogdx_service.common.encoding import encode, timestamp
from cogdx_service.common.problems import DATABASE_AWAY, Problem
from cogdx_service.http.waiting import wait_if_asked
from cogdx_service.store import database, jobs, result_items


def json(body: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(encode(body), status, headers, content_type="application/json")


def problem(error: Problem) -> Response:
    return Response(encode(error.to_dict()), error.status, error.headers, content_type="application/problem+json")


def nothing() -> Response:
    response = Response(status=204)
    del response.headers["Content-Type"]
    return response


def download(name: str, data: bytes | Iterable[bytes], mimetype: str = "text/csv") -> Response:
    if not isinstance(data, bytes):
        data = _in_turns(slots.heavy_work(g.tenant), iter(data))
    safe_name = re.sub(r"[^A-Za-z0-9._-]", "_", name)
    full_name = "" if name.isascii() else f"; filename*=UTF-8''{quote(name, safe='')}"
    disposition = f'attachment; filename="{safe_name}"{full_name}'
    return Response(data, mimetype=mimetype, headers={"Content-Disposition": disposition})


def _in_turns(turn: Semaphore, pieces: Iterator[bytes]) -> Iterator[bytes]:
    """Make each piece in a turn of its own, so that no turn is held while a slow client reads."""
    while True:
        with turn:
            piece = next(pieces, None)
        if piece is None:
            return
        yield piece


def html(page: str) -> Response:
    return Response(page, mimetype="text/html", headers={"Content-Security-Policy": CONTENT_SECURITY_POLICY})


def listing(name: str, rows: Select, show: Callable[[Row], Any], query: Json, by: str = "id") -> Response:
    """One page of the rows, newest first. `query` has its `limit`, and may have the value of `by` to begin `before`."""
    key, limit = rows.selected_columns[by], query["limit"]
    if "before" in query:
        rows = rows.where(key < query["before"])
    found = database.query(rows.order_by(key.desc()).limit(limit + 1)).all()
    following = None
    if len(found) > limit:
        place = {**(request.view_args or {}), **query, "before": getattr(found[limit - 1], by)}
        following = url_for(str(request.endpoint), **place)
    return json({name: list(map(show, found[:limit])), "next": following})


def wants_csv(query: Json) -> bool:
    """By the query's `format`, or else by the header `Accept`."""
    if "format" in query:
        return query["format"] == "csv"
    return request.accept_mimetypes.best_match(["application/json", "text/csv"]) == "text/csv"


def next_page(query: Json, listed: int, total: int) -> str | None:
    """The address of the next page, for a `shapes.page_query` that gave this many entries."""
    if (end := query["offset"] + listed) >= total:
        return None
    return url_for(str(request.endpoint), **(request.view_args or {}), offset=end, limit=query["limit"])


def job_summary(job: Row) -> Json:
    return {
        "id": job.id,
        "kind": job.kind,
        "status": job.status,
        "progress": job.progress,
        "error": job.error,
        "created_at": timestamp(job.created_at),
        "started_at": timestamp(job.started_at),
        "finished_at": timestamp(job.finished_at),
        "downloads": _downloads(job.id, job.outputs) if job.outputs else {},
    }


def _downloads(id: str, outputs: Json) -> dict[str, str]:
    found = {"report.html": url_for("Results.get_report", id=id)}
    if outputs["model"]:
        found["model.json"] = url_for("Scores.export_model", id=id)
    if outputs["profiles"]:
        found["profiles.csv"] = url_for("Profiles.download_profiles", id=id)
    if outputs["sample"]:
        found["responses.csv"] = url_for("Results.download_responses", id=id)
    if outputs.get("predictions"):
        found["predictions.csv"] = url_for("Results.download_table", id=id, name="predictions")
    return found | {name: url_for("Results.download_file", id=id, name=name) for name in outputs["files"]}


def job(row: Row, status: int = 200) -> Response:
    body = {**job_summary(row), "result": msgspec.Raw(row.result) if row.result else None}
    if total := result_items.total(row):
        body["more_items"] = {
            "total": total,
            "next": url_for("Results.list_items", id=row.id, offset=result_items.PAGE),
        }
    return json(body, status)


def new_job(row: Row, status: int) -> Response:
    reply = job(row, status)
    reply.location = url_for("Jobs.get_job", id=row.id)
    return reply


def accepted(tenant: str, created: Row) -> Response:
    """The reply to a POST that made a job: 202, or 200 if the client waited and the job ended in time."""
    try:
        row = jobs.get(tenant, created.id) if wait_if_asked(tenant, created.id) else created
    except DATABASE_AWAY:
        # The job is stored, and an error would have the client send it again.
        row = created
    return new_job(row, 202 if row.status in jobs.UNFINISHED else 200)
