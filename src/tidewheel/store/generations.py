"""The generations that are on record: each DAG's, and that of the project's import."""

from contextlib import suppress

from sqlalchemy import URL, Connection, NullPool, create_engine, exc, exists, func, select

from tidewheel.model.spec import Generation
from tidewheel.settings import Settings
from tidewheel.settings.generation import import_record, record_import
from tidewheel.store.database import FILE_NAME, postgresql_url
from tidewheel.store.tables import dag, run

_HAS_RUNS = exists().where(run.c.dag_id == dag.c.dag_id)


def pins(db: Connection) -> dict[str, Generation]:
    is_settled = dag.c.generation_pin.is_not(None) | _HAS_RUNS
    found = db.execute(select(dag.c.dag_id, dag.c.generation).where(is_settled))
    return {row.dag_id: row.generation for row in found}


def recall_import(db: Connection, settings: Settings) -> None:
    """The store may have been filled on another machine, or restored from a backup."""
    if import_record(settings.home).exists():
        return
    imported = select(dag.c.generation).where(dag.c.generation_pin == "imported")
    commonest = imported.group_by(dag.c.generation).order_by(func.count().desc(), dag.c.generation)
    if generation := db.scalar(commonest):
        record_import(settings, generation)


def peek(settings: Settings) -> dict[str, Generation]:
    """`pins`, without upgrading the store. Empty if it is out of reach or has no tables."""
    url = postgresql_url(settings.database_url)
    if not (url or (settings.home / FILE_NAME).exists()):
        return {}
    if url:
        query = {"connect_timeout": "3", **url.query}
        url = url.set(drivername="postgresql+psycopg", query=query)
    with suppress(exc.DBAPIError, ImportError):
        local = URL.create("sqlite", database=str(settings.home / FILE_NAME))
        with create_engine(url or local, poolclass=NullPool).connect() as db:
            recall_import(db, settings)
            return pins(db)
    return {}
