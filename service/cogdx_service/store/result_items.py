"""The `items` of a result. Where they would be megabytes, the result holds the first page and files hold all pages."""

from collections.abc import Sequence
from typing import Any

import msgspec
from sqlalchemy import Row

from cogdx.common.records import Record
from cogdx.common.types import Json
from cogdx_service.common.encoding import encode
from cogdx_service.store import job_files

MOST_WHOLE = 5_000
"""A result with up to this many items holds them all."""
PAGE = 1_000


def split(result: Any) -> tuple[Any, dict[str, bytes], int | None]:
    """The result to store, the files of its pages by name, and its number of items if it is paged."""
    items: Sequence[Any] = getattr(result, "items", ()) if isinstance(result, Record) else ()
    if len(items) <= MOST_WHOLE:
        return result, {}, None
    pages = {_name(first): encode(items[first : first + PAGE]) for first in range(0, len(items), PAGE)}
    return msgspec.structs.replace(result, items=items[:PAGE]), pages, len(items)


def total(job: Row) -> int | None:
    """The number of a job's items, if its result holds only the first page."""
    return (job.outputs or {}).get("paged_items")


def page(job: Row, offset: int, limit: int) -> tuple[list[Json], int]:
    """Up to `limit` items from `offset` on, and how many there are in all."""
    if (size := total(job)) is None:
        items = msgspec.json.decode(job.result).get("items")
        items = items if isinstance(items, list) else []
        return items[offset : offset + limit], len(items)
    firsts = range(offset - offset % PAGE, min(offset + limit, size), PAGE)
    items = [item for first in firsts for item in msgspec.json.decode(job_files.read(job.id, _name(first)))]
    return items[offset % PAGE :][:limit], size


def whole_result(job: Row) -> Json:
    """The result of a job that has succeeded, with all of its items."""
    result = msgspec.json.decode(job.result)
    return result | {"items": page(job, 0, size)[0]} if (size := total(job)) else result


def _name(first: int) -> str:
    return f"items/{first}"
