"""Datasets record their columns of ids, erasures leave tombstones, and no answer is dated far ahead."""

import json
import secrets
import time

import numpy as np
from alembic import op
from sqlalchemy import Column, Double, LargeBinary, Text, text

revision = "0003"
down_revision = "0002"

_ANSWER = np.dtype([("item", "<u4"), ("score", "i1"), ("blank", "?"), ("at", "<f8"), ("revision", "<i8")])


def upgrade() -> None:
    _record_id_columns()
    op.create_table(
        "tombstones",
        Column("tenant", Text, primary_key=True),
        Column("digest", Text, primary_key=True),
        Column("erased_at", Double, nullable=False),
    )
    key = op.create_table("tombstone_key", Column("key", LargeBinary, primary_key=True))
    op.bulk_insert(key, [{"key": secrets.token_bytes(32)}])
    _redate_future_answers()


def _record_id_columns() -> None:
    """A dataset stays settled by how it was read, unless an erasure has had to overrule that."""
    connection = op.get_bind()
    op.execute("ALTER TABLE datasets RENAME COLUMN uses TO id_columns")
    for id, stored in connection.execute(text("SELECT id, id_columns FROM datasets")).all():
        uses = json.loads(stored)
        read_by = [use.get("id") for use in uses if use.get("id") not in ("", "Unnamed: 0")]
        known = {"read_by": read_by} if read_by and {"as": "overruled"} not in uses else {}
        written = json.dumps(known, ensure_ascii=False, separators=(",", ":"))
        connection.execute(text("UPDATE datasets SET id_columns = :known WHERE id = :id"), {"known": written, "id": id})


def _redate_future_answers() -> None:
    """An answer that is dated more than a day ahead would beat every later one. It is dated now."""
    connection, now = op.get_bind(), time.time()
    ahead = text("SELECT assessment_id, person, attempt, answers FROM attempts WHERE answered_at > :limit")
    redating = text(
        "UPDATE attempts SET answers = :answers, answered_at = :latest "
        "WHERE assessment_id = :assessment_id AND person = :person AND attempt = :attempt"
    )
    for row in connection.execute(ahead, {"limit": now + 86_400}).mappings().all():
        answers = np.frombuffer(row["answers"], _ANSWER).copy()
        answers["at"][answers["at"] > now + 86_400] = now
        connection.execute(redating, {**row, "answers": answers.tobytes(), "latest": float(answers["at"].max())})
