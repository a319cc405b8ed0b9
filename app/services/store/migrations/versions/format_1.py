"""The first schema."""

from alembic import op
from sqlalchemy import JSON, Column, Float, Integer, String, Text, UniqueConstraint

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "models",
        Column("name", String(64), primary_key=True),
        Column("blob", String(32), nullable=False),
        Column("revision", String(32), nullable=False),
        Column("card", JSON, nullable=False),
    )
    op.create_table(
        "examples",
        Column("position", Integer, primary_key=True),
        Column("owner", String(32), nullable=False),
        Column("id", Text, nullable=False),
        Column("label", Text, nullable=False),
        Column("metadata", JSON),
        Column("blob", String(32), nullable=False),
        UniqueConstraint("owner", "id", name="examples_owner_id"),
    )
    op.create_table(
        "jobs",
        Column("id", String(32), primary_key=True),
        Column("created", Float, nullable=False),
        Column("order", JSON, nullable=False),
        Column("status", String(16), nullable=False, index=True),
        Column("attempts", Integer, nullable=False),
        Column("progress", Float, nullable=False),
        Column("message", Text, nullable=False),
        Column("error", Text),
        Column("result", JSON),
        Column("picture", String(32)),
    )
    op.create_table(
        "executors",
        Column("id", String(32), primary_key=True),
        Column("heartbeat", Integer, nullable=False),
    )
