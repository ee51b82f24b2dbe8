import re
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from alembic.script import ScriptDirectory
from sqlalchemy import create_engine, inspect

from tests.ops.contents import contents
from tests.support.project import wait_until
from tidewheel.model.errors import Conflict, UserError
from tidewheel.scheduler.lease import lease_for
from tidewheel.store import migrations, tables
from tidewheel.store.database import Store
from tidewheel.store.migrations import revisions

HERE = Path(__file__).parent
REVISIONS = [each.revision for each in ScriptDirectory(str(revisions.FOLDER)).walk_revisions()]
HINT = "The schema has changed: see Changing the schema in docs/upkeep.md."
NEXT = """
import sqlalchemy as sa
from alembic import op

revision, down_revision = "9999", "{head}"

def upgrade():
    op.add_column("pool", sa.Column("colour", sa.Text()))
    op.execute("UPDATE pool SET colour = 'blue'")
    {last_step}
"""


def schema(db):
    """As the database itself reports it."""
    inspector, found = inspect(db), {}
    for name in set(inspector.get_table_names()) - {migrations.version_table.name}:
        columns = [each | {"type": repr(each["type"])} for each in inspector.get_columns(name)]
        found[name] = (columns, inspector.get_pk_constraint(name))
    if db.dialect.name == "postgresql":
        query = "SELECT indexdef FROM pg_indexes WHERE schemaname = 'public'"
    else:
        query = "SELECT sql FROM sqlite_master WHERE type = 'index' AND sql IS NOT NULL"
        for name, sql in db.exec_driver_sql(
            "SELECT name, sql FROM sqlite_master WHERE type = 'table'"
        ):
            if name in found:
                found[f"options of {name}"] = re.findall("WITHOUT ROWID|AUTOINCREMENT", sql)
    indexes = db.exec_driver_sql(query).scalars()
    return found, sorted(each for each in indexes if migrations.version_table.name not in each)


def test_the_revisions_arrive_at_the_fresh_schema(either_database):
    assert REVISIONS[0] == migrations.HEAD
    url = either_database.database_url.replace("postgresql:", "postgresql+psycopg:") or "sqlite://"
    built = []
    for build in (migrations.create, lambda db, head: revisions.apply(db, None, head)):
        engine = create_engine(url)
        with engine.connect() as db:  # never committed
            build(db, migrations.HEAD)
            built.append(schema(db))
        engine.dispose()
    assert len(built[0][0]) >= len(tables.metadata.tables)
    assert built[0] == built[1], HINT


@pytest.mark.parametrize("saved", REVISIONS, indirect=True)
def test_a_saved_store_of_every_format_opens_whole(cli, project, either_database, saved):
    cli(f"db restore {saved}")
    held = contents(either_database)  # which decodes every value
    assert len(held["run"]) == 6 and len(held["xcom"]) == 17 and len(held["backfill"]) == 3
    assert cli("variables get greeting").out == "hello\n"
    assert cli.json("connections get warehouse")[0]["host"] == "warehouse"
    assert [user["username"] for user in cli.json("users list")] == ["ada"]
    (gap,) = cli.json("dags gaps daily -e 2024-05-06", code=None)
    assert (gap["logical_date"][:10], gap["state"]) == ("2024-05-02", "failed")

    # Work carries on from it: a task reads the XCom that was saved, and a queued run starts.
    project.write(
        "sales.py",
        (HERE / "dags" / "sales.py").read_text().replace("catchup=True", "catchup=False"),
    )
    cli("tasks clear daily -t publish -s 2024-05-03 -e 2024-05-03 -y")
    cli("dags unpause daily")
    cli.start_scheduler()
    assert {run["state"] for run in cli.finished_runs("daily", 6)} == {"success"}
    assert "20" in cli("tasks logs daily publish 2024-05-03").out


@pytest.mark.parametrize("saved", ["0001-backfills"], indirect=True)
def test_the_backfills_of_the_first_format_carry_on(cli, project, either_database, saved):
    """0.1.0 ran May 1-5; paused a rerun of `extract` on May 3-5; and was half through May 6-8."""

    def standing():
        fields = ("state", "runs", "succeeded", "failed")
        listed = reversed(cli.json("backfill list"))
        return [" ".join(str(each[name]) for name in fields) for each in listed]

    cli(f"db restore {saved}")
    assert standing() == ["completed 5 1 1", "paused 3 2 0", "running 3 1 0"]
    shutil.copy(HERE / "dags" / "backfills.py", project.dags)
    cli.start_scheduler()
    cli("backfill unpause 2")
    wait_until(lambda: all("completed" in each for each in standing()), "the backfills")
    assert standing() == ["completed 5 1 1", "completed 3 3 0", "completed 3 3 0"]
    with closing(Store(either_database)) as store, store.read() as db:
        tries = db.exec_driver_sql("SELECT try_number FROM task_instance WHERE run = 5")
        assert sorted(tries.scalars()) == [1, 2]  # only `extract` ran again


@pytest.fixture
def release(tmp_path, monkeypatch):
    """Become a later tidewheel, with one more revision."""

    def install(last_step="pass"):
        folder = shutil.copytree(revisions.FOLDER, tmp_path / "migrations")
        source = NEXT.format(head=migrations.HEAD, last_step=last_step)
        (folder / "versions" / "9999_colours.py").write_text(source)
        monkeypatch.setattr(revisions, "FOLDER", folder)
        monkeypatch.setattr(migrations, "HEAD", "9999")

    return install


def test_an_upgrade_backs_up_first(cli, either_database, saved, release, tmp_path):
    cli(f"db restore {saved}")
    before, old = contents(either_database), migrations.HEAD
    release()
    with closing(Store(either_database)) as store, store.read() as db:
        assert db.exec_driver_sql("SELECT colour FROM pool").all() == [("blue",)]
        assert migrations.stored_version(db) == "9999"
    assert contents(either_database) == before

    (backup,) = (either_database.home / "backups").iterdir()
    migrations.HEAD = old  # going back a release
    assert "newer tidewheel: it has format 9999" in cli.error("dags list")
    earlier = replace(either_database, home=tmp_path / "earlier", database_url="")
    shutil.copy(backup, earlier.make_home() / "tidewheel.db")
    assert contents(earlier) == before


def test_an_upgrade_that_fails_changes_nothing(cli, either_database, saved, release):
    cli(f"db restore {saved}")
    before, old = contents(either_database), migrations.HEAD
    release("raise OSError('cut short')")
    with pytest.raises(OSError, match="cut short"):
        Store(either_database)
    migrations.HEAD = old
    with closing(Store(either_database)) as store, store.read() as db:
        assert "colour" not in [column["name"] for column in inspect(db).get_columns("pool")]
    assert contents(either_database) == before


def test_no_upgrade_is_made_under_a_running_scheduler(either_database, release):
    with closing(Store(either_database)) as store:
        lease = lease_for(store, is_scheduler=True)
        assert lease.acquire()
        release()
        with pytest.raises(Conflict, match="older tidewheel is running"):
            Store(either_database)
        lease.release()
    Store(either_database).close()


def test_a_damaged_store_is_named_without_a_traceback(use_database):
    current = use_database("")
    (current.make_home() / "tidewheel.db").write_text("not SQLite" * 100)
    with pytest.raises(UserError, match=r"tidewheel\.db: file is not a database"):
        Store(current)


def test_another_programs_tables_are_left_alone(use_database):
    current = use_database("")
    with closing(sqlite3.connect(current.make_home() / "tidewheel.db")) as db:
        db.execute("CREATE TABLE dag (dag_id)")
    with pytest.raises(UserError, match=r"not tidewheel's \(dag\)"):
        Store(current)


def test_slow_imports_are_left_out_of_opening_a_sqlite_store(project, use_database):
    use_database("")
    project.env["PYTHONPROFILEIMPORTTIME"] = "1"
    imported = project.run("db", "migrate").stderr
    assert "sqlalchemy" in imported and "alembic" not in imported
    assert "dialects.postgresql" not in imported
