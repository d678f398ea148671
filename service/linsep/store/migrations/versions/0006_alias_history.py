"""Keep the history of each alias. That of an existing alias starts now."""

import time

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    history = op.create_table(
        "alias_history",
        sa.Column("name", sa.Text, sa.ForeignKey("aliases.name", ondelete="CASCADE"), primary_key=True),
        sa.Column("number", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("model_id", sa.Text, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
    )
    aliases = sa.table("aliases", sa.column("name"), sa.column("model_id"))
    rows = sa.select(aliases.c.name, sa.literal(1), aliases.c.model_id, sa.literal(time.time()))
    op.execute(history.insert().from_select(["name", "number", "model_id", "created_at"], rows))
