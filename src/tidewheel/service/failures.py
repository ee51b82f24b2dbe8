"""A DAG's latest failure, wherever that is shown."""

from tidewheel.store.database import Store
from tidewheel.store.queries import screens


def latest_failure(store: Store, dag_id: str) -> screens.Failure | None:
    with store.read() as db:
        return screens.latest_failure(db, dag_id)
