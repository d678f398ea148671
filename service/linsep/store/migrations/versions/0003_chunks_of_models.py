"""A large model is kept in chunks."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_CHUNK_BYTES = 2**18
# PostgreSQL cannot send back the largest documents whole, and unpacks a document from its start for each slice.
_SLICE_BYTES = 2**26


def upgrade() -> None:
    chunks = op.create_table(
        "model_chunks",
        sa.Column("model_id", sa.Text, sa.ForeignKey("models.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )
    connection = op.get_bind()
    models = sa.table("models", sa.column("id"), sa.column("document", sa.LargeBinary))
    length = sa.func.length(models.c.document)
    for model_id, size in connection.execute(sa.select(models.c.id, length).where(length > _CHUNK_BYTES)).all():
        is_this_model = models.c.id == model_id
        for start in range(_CHUNK_BYTES, size, _SLICE_BYTES):
            query = sa.select(sa.func.substr(models.c.document, start + 1, _SLICE_BYTES)).where(is_this_model)
            part = connection.execute(query).scalar_one()
            for offset in range(0, len(part), _CHUNK_BYTES):
                number = (start + offset) // _CHUNK_BYTES
                data = part[offset : offset + _CHUNK_BYTES]
                connection.execute(chunks.insert(), {"model_id": model_id, "number": number, "data": data})
        first = sa.func.substr(models.c.document, 1, _CHUNK_BYTES)
        connection.execute(models.update().where(is_this_model).values(document=first))
