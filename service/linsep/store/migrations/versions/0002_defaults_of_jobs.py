"""A job keeps the defaults that held when it was accepted."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_AS_IN_FORMAT_1 = {
    "categorical": "none",
    "missing": "error",
    "spelling": "exact",
    "identifiers": "keep",
    "label_guess": "last",
}


def upgrade() -> None:
    # The column's own default also covers jobs that 0.1.0 accepts while it still runs beside this version.
    op.add_column("jobs", sa.Column("defaults", sa.Text, nullable=False, server_default=json.dumps(_AS_IN_FORMAT_1)))
