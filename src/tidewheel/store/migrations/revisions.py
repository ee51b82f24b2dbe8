"""Running Alembic's revisions."""

from pathlib import Path

from alembic.operations import Operations
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection

FOLDER = Path(__file__).parent


def apply(db: Connection, old: str | None, new: str) -> None:
    """Change the schema within the caller's transaction, so that it is all or nothing."""
    newest_first = ScriptDirectory(str(FOLDER)).iterate_revisions(new, old or "base")
    with Operations.context(MigrationContext.configure(db)):
        for revision in reversed(list(newest_first)):
            revision.module.upgrade()
