"""The schema of jobs, keys and webhooks. Times are seconds since 1970.

A change to any table needs a revision in migrations/versions, and one that holds persons a step in `privacy.erasure`.
"""

from typing import Any

import msgspec
from sqlalchemy import (
    BigInteger,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
)

from cogdx_service.common.encoding import encode

metadata = MetaData()


class JsonText(TypeDecorator[Any]):
    """JSON kept as text, which holds the order of keys and every digit on both databases."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: Any, _: Any) -> str | None:
        return None if value is None else encode(value).decode()

    def process_result_value(self, value: str | None, _: Any) -> Any:
        return None if value is None else msgspec.json.decode(value)


jobs = Table(
    "jobs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("tenant", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("status", Text, nullable=False),
    # A part of a job is a row too, claimed and leased like one.
    Column("parent_id", Text, ForeignKey("jobs.id", ondelete="CASCADE")),
    Column("position", Integer),
    Column("parts", Integer),
    Column("parts_done", Integer, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("started_at", Double),
    Column("split_at", Double),
    Column("finished_at", Double),
    # `ready_at` is set only while the row can be claimed, and `lease_until` only while a worker holds it.
    Column("ready_at", Double),
    Column("lease_until", Double),
    Column("worker", Text),
    Column("attempt", Integer, nullable=False),
    Column("losses", Integer, nullable=False),
    Column("progress", JsonText, nullable=False),
    Column("error", JsonText),
    Column("outputs", JsonText),
    Column("context", JsonText, nullable=False),
    # The large columns come last, where SQLite need not read past them.
    Column("result", Text),
    Column("request", JsonText),
    Column("state", JsonText),
    Index("jobs_of_tenant", "tenant", "parent_id", "id"),
    Index("jobs_by_status", "status", "parent_id", "tenant"),
    Index("jobs_of_parent", "parent_id", "position"),
    Index("jobs_ready", "ready_at"),
    Index("jobs_leased", "lease_until"),
    Index("jobs_finished", "finished_at"),
)

# When each tenant last had a job or part claimed, so that tenants take turns.
turns = Table(
    "turns",
    metadata,
    Column("tenant", Text, primary_key=True),
    Column("served_at", Double, nullable=False),
)

chunks = Table(
    "chunks",
    metadata,
    Column("job_id", Text, ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    Column("role", Text, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("tenant", Text, nullable=False),
    Column("size", Integer, nullable=False),
    Column("persons", Text, nullable=False),
    Column("data", LargeBinary, nullable=False),
    Index("chunks_of_tenant", "tenant"),
)

files = Table(
    "files",
    metadata,
    Column("job_id", Text, ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    Column("name", Text, primary_key=True),
    Column("tenant", Text, nullable=False),
    Column("data", LargeBinary, nullable=False),
)

calibrations = Table(
    "calibrations",
    metadata,
    Column("id", Text, primary_key=True),
    Column("tenant", Text, nullable=False),
    # No foreign key: a calibration outlives the expiry of its job.
    Column("job_id", Text),
    Column("created_at", Double, nullable=False),
    Column("document", JsonText, nullable=False),
    Index("calibrations_of_job", "job_id"),
)

keys = Table(
    "api_keys",
    metadata,
    Column("id", Text, primary_key=True),
    Column("tenant", Text, nullable=False),
    Column("scope", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("digest", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("revoked_at", Double),
)

# Counts for the metrics, which must not fall when a job is deleted.
tallies = Table(
    "tallies",
    metadata,
    Column("kind", Text, primary_key=True),
    Column("event", Text, primary_key=True),
    Column("bucket", Integer, primary_key=True),
    Column("times", BigInteger, nullable=False),
    Column("seconds", Double, nullable=False),
)

webhooks = Table(
    "webhooks",
    metadata,
    Column("id", Text, primary_key=True),
    Column("tenant", Text, nullable=False),
    Column("url", Text, nullable=False),
    Column("events", JsonText, nullable=False),
    Column("secret", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    # Set when the receiver answers with Retry-After, and with 410.
    Column("paused_until", Double),
    Column("disabled_at", Double),
    Index("webhooks_of_tenant", "tenant", "id"),
)

outbox = Table(
    "outbox",
    metadata,
    Column("id", Text, primary_key=True),
    Column("webhook_id", Text, ForeignKey("webhooks.id", ondelete="CASCADE"), nullable=False),
    Column("created_at", Double, nullable=False),
    # Null once it is delivered, or given up.
    Column("due_at", Double),
    Column("attempts", Integer, nullable=False),
    Column("delivered_at", Double),
    Column("error", Text),
    Column("body", Text, nullable=False),
    Index("outbox_due", "due_at"),
    Index("outbox_of_webhook", "webhook_id", "id"),
)
