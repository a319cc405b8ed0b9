"""The tables as they are today. A change here needs a migration in `migrations/versions`."""

from sqlalchemy import JSON, Column, Float, Integer, MetaData, String, Table, Text, UniqueConstraint

metadata = MetaData()

models = Table(
    "models",
    metadata,
    Column("name", String(64), primary_key=True),
    Column("blob", String(32), nullable=False),
    Column("revision", String(32), nullable=False),  # new at every change, so a loaded copy can tell that it is stale
    Column("card", JSON, nullable=False),
)

examples = Table(
    "examples",
    metadata,
    Column("position", Integer, primary_key=True),
    Column("owner", String(32), nullable=False),  # the model's blob, so a replaced model shares nothing with the old
    Column("id", Text, nullable=False),
    Column("label", Text, nullable=False),
    Column("metadata", JSON),
    Column("blob", String(32), nullable=False),
    UniqueConstraint("owner", "id", name="examples_owner_id"),
)

jobs = Table(
    "jobs",
    metadata,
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

executors = Table(
    "executors",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("heartbeat", Integer, nullable=False),  # a counter, since machines' clocks differ
)
