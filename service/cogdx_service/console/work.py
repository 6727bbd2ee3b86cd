"""A piece of work is a job with its label. This starts, finds and deletes them."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from threading import Lock
from typing import Any

from cachetools import TTLCache, cached
from sqlalchemy import Row

from cogdx.common.types import Json
from cogdx.io import request_fields
from cogdx.jobs.kind import Kind
from cogdx.jobs.kinds import KINDS
from cogdx_service.common import slots
from cogdx_service.common.encoding import encode
from cogdx_service.common.problems import Problem
from cogdx_service.completion import endings, registry
from cogdx_service.console import wording
from cogdx_service.http import access, idempotency, submission
from cogdx_service.store import database, drafts, job_labels, jobs
from cogdx_service.store.job_labels import Label

CACHE_SECONDS = 600


@dataclass(frozen=True)
class Work:
    job: Row
    label: Label

    @property
    def id(self) -> str:
        return self.job.id

    @property
    def is_ready(self) -> bool:
        return self.job.status == "succeeded"

    @property
    def has_students(self) -> bool:
        return self.is_ready and self.job.outputs["profiles"]

    @property
    def kind(self) -> Kind[Any]:
        return registry.all_kinds()[self.job.kind]

    @cached_property
    def result(self) -> Any:
        """A result that has its persons apart, as profiles, never changes. Another may lose one to an erasure."""
        return (_cached_result if self.has_students else _load_result)(self.job.tenant, self.id)


def _load_result(tenant: str, id: str) -> Any:
    with slots.heavy_work(tenant):
        return registry.result_of(jobs.succeeded(tenant, id))[1]


# A curriculum's result takes a second to decode, and every page of its class needs it.
_results: TTLCache[Any, Any] = TTLCache(64 * 2**20, CACHE_SECONDS, getsizeof=lambda result: len(encode(result)))
_cached_result = cached(_results, lock=Lock())(_load_result)


def get(id: str) -> Work:
    job = jobs.get(access.tenant(), id, with_result=False)
    return Work(job, job_labels.find(job.tenant, id) or _default_label(job))


def _default_label(job: Row) -> Label:
    """For a job that a program made, or a fit that is one of a comparison's."""
    if not job.parent_id:
        return Label(wording.kind(job.kind))
    parent = get(job.parent_id)
    name = candidates(parent).get(job.id, wording.kind(job.kind))
    return Label(f"{parent.label.name}: {name}", parent.label.held_on, parent.id)


def candidates(work: Work) -> dict[str, str]:
    """The names of a comparison's fits by their ids, the best first."""
    return wording.model_names(work.result) if work.is_ready and work.job.kind == "comparison" else {}


def start(verb: str, request: Json, label: Label, then: Callable[[database.Transaction], None] | None = None) -> str:
    """Queue a job of the kind that this command runs, and return its id. `then` runs in the same transaction."""
    kind = KINDS[verb]

    def keep_label(connection: database.Transaction, id: str) -> None:
        job_labels.save(connection, id, access.tenant(), label)
        if then:
            then(connection)

    load = partial(request_fields.load, kind.request, request)
    return submission.create(kind, idempotency.Claim(), load, keep_label).id


def relabel(work: Work, label: Label) -> None:
    with database.write() as connection:
        job_labels.save(connection, work.id, work.job.tenant, label)


def follow_ups(work: Work) -> list[Work]:
    """All the work that was made from this, directly or not."""
    direct = [get(job.id) for job in job_labels.made_from(work.job.tenant, work.id)]
    return [each for child in direct for each in (child, *follow_ups(child))]


def origin(work: Work) -> Work | None:
    with suppress(Problem):  # It may have expired.
        return get(work.label.origin_id) if work.label.origin_id else None
    return None


def delete(work: Work) -> None:
    """Delete it with its follow-ups, and with the uploaded files that nothing else uses."""
    for each in (*follow_ups(work), work):
        endings.remove(each.job.tenant, each.id)
        drafts.release_datasets(each.job.tenant, each.label.request)
