"""Tenants take turns in the queue, and a webhook's receiver can ask for a pause or a stop."""

from alembic import op
from sqlalchemy import Column, Double, Text

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table("turns", Column("tenant", Text, primary_key=True), Column("served_at", Double, nullable=False))
    op.add_column("webhooks", Column("paused_until", Double))
    op.add_column("webhooks", Column("disabled_at", Double))
