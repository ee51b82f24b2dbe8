"""The second format."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.add_column("audit", sa.Column("run_ids", sa.Text(), nullable=True))
    op.add_column("audit", sa.Column("task_ids", sa.Text(), nullable=True))
    op.create_table(
        "sent_form",
        sa.Column("key", NAME, autoincrement=False, nullable=False),
        sa.Column("sent_at", sa.BigInteger(), nullable=False),
        sa.Column("answer", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_index("sent_form_by_age", "sent_form", ["sent_at"], unique=False)
