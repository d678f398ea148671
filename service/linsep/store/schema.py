"""The tables as they are today. A change here needs a file in migrations/versions."""

from sqlalchemy import BigInteger, Column, Double, ForeignKey, Integer, LargeBinary, MetaData, Table, Text

from linsep.store.sqlite import ErasableBinary

metadata = MetaData()

# Documents are JSON, kept as the bytes that are served. Times are seconds since the epoch.
models = Table(
    "models",
    metadata,
    Column("number", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    Column("summary", LargeBinary, nullable=False),
    Column("document", LargeBinary, nullable=False),
)

# `models.document` is a document's first chunk, and these are the rest, so that none is ever in memory whole.
model_chunks = Table(
    "model_chunks",
    metadata,
    Column("model_id", Text, ForeignKey("models.id", ondelete="CASCADE"), primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("data", LargeBinary, nullable=False),
)

# The views of large documents, each rendered when it is first requested. `release` is the version that rendered it.
view_chunks = Table(
    "view_chunks",
    metadata,
    Column("model_id", Text, ForeignKey("models.id", ondelete="CASCADE"), primary_key=True),
    Column("view", Text, primary_key=True),
    Column("release", Text, primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("data", LargeBinary, nullable=False),
)

aliases = Table(
    "aliases",
    metadata,
    Column("name", Text, primary_key=True),
    Column("model_id", Text, ForeignKey("models.id"), nullable=False, index=True),
)

# `model_id` has no foreign key, since a model that an alias has left may be deleted.
alias_history = Table(
    "alias_history",
    metadata,
    Column("name", Text, ForeignKey("aliases.name", ondelete="CASCADE"), primary_key=True),
    Column("number", BigInteger, primary_key=True, autoincrement=False),
    Column("model_id", Text, nullable=False),
    Column("created_at", Double, nullable=False),
)

# One row, which counts deletions and alias changes. Every cache watches it.
revision = Table("revision", metadata, Column("number", BigInteger, nullable=False))

receipts = Table(
    "receipts",
    metadata,
    Column("key", Text, primary_key=True),
    Column("fingerprint", Text, nullable=False),
    Column("result_id", Text, nullable=False),
    Column("created_at", Double, nullable=False, index=True),
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("state", Text, nullable=False, index=True),
    Column("progress", Double, nullable=False),
    Column("envelope", ErasableBinary, nullable=False),
    Column("size", BigInteger, nullable=False),
    Column("model_id", Text),
    Column("error", LargeBinary),
    Column("ended_at", Double, index=True),
)

job_chunks = Table(
    "job_chunks",
    metadata,
    Column("job_id", Text, primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("created_at", Double, nullable=False),
    Column("data", ErasableBinary, nullable=False),
)

heartbeats = Table(
    "heartbeats",
    metadata,
    Column("runner_id", Text, primary_key=True),
    Column("beat_at", Double, nullable=False),
)
