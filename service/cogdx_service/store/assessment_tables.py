"""The schema of datasets, assessments and their records, tombstones and idempotency keys."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
    true,
)

from cogdx_service.store.tables import JsonText, metadata


def _assessment(**settings: Any) -> Column[Any]:
    return Column("assessment_id", Text, ForeignKey("assessments.id", ondelete="CASCADE"), **settings)


datasets = Table(
    "datasets",
    metadata,
    Column("id", Text, primary_key=True),
    Column("tenant", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("used_at", Double, nullable=False),
    # An `id_columns.IdColumns`, which tells erasure where the persons are.
    Column("id_columns", JsonText, nullable=False),
    Column("data", LargeBinary, nullable=False),
    Index("datasets_of_tenant", "tenant", "id"),
)

assessments = Table(
    "assessments",
    metadata,
    Column("id", Text, primary_key=True),
    Column("tenant", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    # `edition` rises with each new definition, and `revision` with every change to what a run would read.
    Column("edition", Integer, nullable=False),
    Column("revision", BigInteger, nullable=False),
    Column("calibrated_revision", BigInteger, nullable=False),
    Column("live", Integer),
    Column("next_run_at", Double),
    Column("last_run", JsonText),
    Column("definition", JsonText, nullable=False),
    # Every item that it ever had, by name. A stored answer refers to an item by its position here.
    Column("top_scores", JsonText, nullable=False),
    # By item, the `key` that it was last corrected to, and the `revision` at which. Null if there are none.
    Column("corrections", JsonText),
    Index("assessments_by_name", "tenant", "name", unique=True),
    Index("assessments_due", "next_run_at"),
)

attempts = Table(
    "attempts",
    metadata,
    _assessment(primary_key=True),
    Column("person", Text, primary_key=True),
    Column("attempt", Text, primary_key=True),
    # The time of its latest answer.
    Column("answered_at", Double, nullable=False),
    # An array of `answers.ANSWER`.
    Column("answers", LargeBinary, nullable=False),
    # A list with each answer's raw choice or null. It is null if no answer has one.
    Column("choices", JsonText),
    # Whether its client gave a time. If not, its answers are dated as they arrived.
    Column("is_dated", Boolean, nullable=False, server_default=true()),
)

# The answers that came as xAPI statements, by which a repeat is known and a voided one is undone. A voided statement
# has only its id.
statements = Table(
    "statements",
    metadata,
    _assessment(primary_key=True),
    Column("id", Text, primary_key=True),
    Column("person", Text),
    Column("attempt", Text),
    # One `answers.ANSWER`.
    Column("answer", LargeBinary),
    Column("choice", JsonText),
    Index("statements_of_person", "assessment_id", "person"),
)

rosters = Table(
    "rosters",
    metadata,
    _assessment(primary_key=True),
    Column("name", Text, primary_key=True),
    Column("updated_at", Double, nullable=False),
)

members = Table(
    "roster_members",
    metadata,
    Column("assessment_id", Text, primary_key=True),
    Column("roster", Text, primary_key=True),
    Column("person", Text, primary_key=True),
    ForeignKeyConstraint(["assessment_id", "roster"], ["rosters.assessment_id", "rosters.name"], ondelete="CASCADE"),
    Index("rosters_of_person", "assessment_id", "person"),
)

exclusions = Table(
    "exclusions",
    metadata,
    Column("id", Text, primary_key=True),
    _assessment(nullable=False),
    Column("item", Text, nullable=False),
    Column("starts_at", Double),
    Column("ends_at", Double),
    Index("exclusions_of_assessment", "assessment_id"),
)

# An assessment's numbered calibrations. The parameters are in `calibrations`, under the same id.
numbered = Table(
    "numbered_calibrations",
    metadata,
    _assessment(primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("id", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("promoted_at", Double),
    # The assessment's revision that it was made from. Answers of later ones are new to it.
    Column("revision", BigInteger, nullable=False),
    Column("summary", JsonText, nullable=False),
    Column("report", JsonText, nullable=False),
    Column("basis", JsonText, nullable=False),
)

tombstones = Table(
    "tombstones",
    metadata,
    Column("tenant", Text, primary_key=True),
    Column("digest", Text, primary_key=True),
    Column("erased_at", Double, nullable=False),
)

# It has one row.
tombstone_key = Table("tombstone_key", metadata, Column("key", LargeBinary, primary_key=True))

# Only digests are kept, since a client's key may hold a person's id.
idempotency_keys = Table(
    "idempotency_keys",
    metadata,
    Column("tenant", Text, primary_key=True),
    Column("digest", Text, primary_key=True),
    Column("fingerprint", Text, nullable=False),
    Column("made", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Index("idempotency_keys_by_age", "created_at"),
)
