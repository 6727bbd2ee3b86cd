"""The console keeps sign-ins, drafts and the names of jobs."""

import secrets

from alembic import op
from sqlalchemy import Column, Double, ForeignKey, Index, LargeBinary, Text

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    secret = op.create_table("cookie_secret", Column("secret", LargeBinary, primary_key=True))
    op.bulk_insert(secret, [{"secret": secrets.token_bytes(32)}])
    op.create_table(
        "sign_ins",
        Column("digest", Text, primary_key=True),
        Column("key_digest", Text, nullable=False),
        Column("expires_at", Double, nullable=False),
    )
    op.create_table(
        "drafts",
        Column("id", Text, primary_key=True),
        Column("tenant", Text, nullable=False),
        Column("dataset_id", Text, ForeignKey("datasets.id", ondelete="CASCADE"), nullable=False),
        Column("created_at", Double, nullable=False),
        Column("name", Text, nullable=False),
        Column("held_on", Text),
        Column("request", Text, nullable=False),
        Index("drafts_of_tenant", "tenant", "id"),
        Index("drafts_of_dataset", "dataset_id"),
    )
    op.create_table(
        "job_labels",
        Column("job_id", Text, ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
        Column("tenant", Text, nullable=False),
        Column("name", Text, nullable=False),
        Column("folded_name", Text, nullable=False),
        Column("held_on", Text),
        Column("origin_id", Text),
        Column("request", Text, nullable=False),
        Index("job_labels_of_tenant", "tenant", "origin_id"),
    )
