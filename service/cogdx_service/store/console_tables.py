"""The schema of what the console keeps: who is signed in, uploads that await a fit, and the names of jobs."""

from sqlalchemy import Column, Double, ForeignKey, Index, LargeBinary, Table, Text

from cogdx_service.store.tables import JsonText, metadata

# One row, made by the migration. It signs the console's cookies and forms in every process.
cookie_secret = Table("cookie_secret", metadata, Column("secret", LargeBinary, primary_key=True))

sign_ins = Table(
    "sign_ins",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("key_digest", Text, nullable=False),
    Column("expires_at", Double, nullable=False),
)

drafts = Table(
    "drafts",
    metadata,
    Column("id", Text, primary_key=True),
    Column("tenant", Text, nullable=False),
    # A draft expires with its responses.
    Column("dataset_id", Text, ForeignKey("datasets.id", ondelete="CASCADE"), nullable=False),
    Column("created_at", Double, nullable=False),
    Column("name", Text, nullable=False),
    Column("held_on", Text),
    Column("request", JsonText, nullable=False),
    Index("drafts_of_tenant", "tenant", "id"),
    Index("drafts_of_dataset", "dataset_id"),
)

job_labels = Table(
    "job_labels",
    metadata,
    Column("job_id", Text, ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    Column("tenant", Text, nullable=False),
    Column("name", Text, nullable=False),
    # The name without case or accents, to search by. SQLite folds only ASCII.
    Column("folded_name", Text, nullable=False),
    Column("held_on", Text),
    # No foreign key: a job outlives the expiry of the one that it was made from.
    Column("origin_id", Text),
    Column("request", JsonText, nullable=False),
    Index("job_labels_of_tenant", "tenant", "origin_id"),
)
