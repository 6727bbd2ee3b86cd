"""Assessments keep raw choices, corrected keys, xAPI statements and rosters.

No stored answer is rewritten. The attempts that exist have no choices, and are in the order of their stored times.
"""

from alembic import op
from sqlalchemy import Boolean, Column, Double, ForeignKey, ForeignKeyConstraint, LargeBinary, Text, true

revision = "0004"
down_revision = "0003"


def _assessment() -> Column[str]:
    return Column("assessment_id", Text, ForeignKey("assessments.id", ondelete="CASCADE"), primary_key=True)


def upgrade() -> None:
    op.add_column("assessments", Column("corrections", Text))
    op.add_column("attempts", Column("choices", Text))
    op.add_column("attempts", Column("is_dated", Boolean, nullable=False, server_default=true()))
    op.create_table(
        "statements",
        _assessment(),
        Column("id", Text, primary_key=True),
        Column("person", Text),
        Column("attempt", Text),
        Column("answer", LargeBinary),
        Column("choice", Text),
    )
    op.create_index("statements_of_person", "statements", ["assessment_id", "person"])
    op.create_table(
        "rosters", _assessment(), Column("name", Text, primary_key=True), Column("updated_at", Double, nullable=False)
    )
    op.create_table(
        "roster_members",
        Column("assessment_id", Text, primary_key=True),
        Column("roster", Text, primary_key=True),
        Column("person", Text, primary_key=True),
        ForeignKeyConstraint(
            ["assessment_id", "roster"], ["rosters.assessment_id", "rosters.name"], ondelete="CASCADE"
        ),
    )
    op.create_index("rosters_of_person", "roster_members", ["assessment_id", "person"])
