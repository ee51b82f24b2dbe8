"""Creating the schema, and bringing an older one up to date."""

from typing import TYPE_CHECKING

from sqlalchemy import Column, Connection, MetaData, String, Table, inspect, select

from tidewheel.model.errors import UserError
from tidewheel.store import tables

if TYPE_CHECKING:
    from tidewheel.store.database import Store

HEAD = "0001"
_ADVISORY_LOCK = 0x7469646577686C

# Alembic's table, under a name of our own. It is read without Alembic, which is slow to import.
version_table = Table(
    "tidewheel_version", MetaData(), Column("version_num", String(32), primary_key=True)
)


def stored_version(db: Connection) -> str | None:
    if not inspect(db).has_table(version_table.name):
        return None
    return db.scalar(select(version_table.c.version_num))


def bring_up_to_date(store: "Store") -> None:
    with store.read() as db:
        if stored_version(db) == HEAD:
            return
    with store.setup_lock():
        if store.is_sqlite:
            with store.engine.connect() as db:
                db.exec_driver_sql("PRAGMA journal_mode=WAL")
        with store.write() as db:
            if not store.is_sqlite:
                db.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_ADVISORY_LOCK})")
            version = stored_version(db)
            if version is None:
                _create(db)
            elif version != HEAD:
                raise UserError(f"The store has format {version}; upgrade tidewheel to open it.")


def _create(db: Connection) -> None:
    if taken := sorted(set(inspect(db).get_table_names()) & tables.metadata.tables.keys()):
        raise UserError(
            f"The database already has tables that are not tidewheel's ({', '.join(taken)}). "
            "Give tidewheel an empty database; to bring Airflow's history, use `import-airflow`."
        )
    tables.metadata.create_all(db, checkfirst=False)
    version_table.create(db)
    db.execute(version_table.insert().values(version_num=HEAD))
    db.execute(tables.lease.insert().values(id=1, epoch=0, is_scheduler=False))
