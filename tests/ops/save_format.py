"""Write the files that pin the store's format: `python -m tests.ops.save_format`.

It saves a small store, made by the real engine, as `formats/<HEAD>.sql`. While the format is still
the first one, it also writes that revision from the schema. A released format's files never change.
"""

import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

from alembic.autogenerate import produce_migrations, render_python_code
from alembic.runtime.migration import MigrationContext
from sqlalchemy import TypeDecorator, create_engine

from tests.support.project import BIN, Project
from tidewheel.store import columns, migrations, tables
from tidewheel.store.migrations import revisions

HERE = Path(__file__).parent
BASE = '''"""The first format."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
'''
STEPS = """
variables set greeting hello
connections add warehouse --conn-uri postgres://etl:sesame@warehouse/sales
pools set heavy 2 Heavy
users create -u ada -r Admin -p a-long-password
dags backfill daily -s 2024-05-01 -e 2024-05-03
db clean --clean-before-timestamp 2100-01-01 --tables dag_run -y
dags backfill daily -s 2024-05-04 -e 2024-05-05
dags unpause report
dags backfill daily -s 2024-05-06 -e 2024-05-06
dags trigger daily --run-id waiting --conf {"reason":"saved"}
"""


def _render_type(kind, item, _):
    if kind != "type":
        return False
    if isinstance(item, TypeDecorator):
        return f"sa.{item.impl!r}"
    return {id(columns.Id): "ID", id(columns.Name): "NAME"}.get(id(item), False)


def write_base_revision():
    tables.add_postgresql_options()
    with create_engine("sqlite://").connect() as db:
        steps = produce_migrations(MigrationContext.configure(db), tables.metadata).upgrade_ops
    lines = render_python_code(steps, render_item=_render_type).splitlines()
    path = revisions.FOLDER / "versions" / "0001_first.py"
    path.write_text(BASE + "\n".join(line for line in lines if "###" not in line))
    subprocess.run([BIN / "ruff", "format", "--quiet", path], check=True)


def make_history(project):
    """The run of May 2 fails. It and May 1's are cleaned away."""
    (project.folder / ".tidewheel").mkdir()
    (project.folder / ".tidewheel" / "fernet.key").write_text(f"{'A' * 43}=")  # plainly no secret
    shutil.copy(HERE / "dags" / "sales.py", project.dags)
    for step in STEPS.strip().splitlines():
        project.run(*step.split(), code=1 if "2024-05-01" in step else 0)


def write_saved_store():
    with tempfile.TemporaryDirectory() as folder:
        project = Project(folder, LOGNAME="ada")
        make_history(project)
        project.run("db", "backup", "saved.db")
        with closing(sqlite3.connect(f"{folder}/saved.db")) as db:
            # These hold paths of the machine that made the store.
            db.executescript("DELETE FROM command; UPDATE dag_file SET fingerprint = x''")
            dump = "\n".join(db.iterdump()).replace(folder, "/project")
    (HERE / "formats" / f"{migrations.HEAD}.sql").write_text(f"{dump}\n")


if __name__ == "__main__":
    if migrations.HEAD == "0001":
        write_base_revision()
    write_saved_store()
