"""What a page of runs or tasks shows about their DAGs, looked up once for the whole page."""

from collections.abc import Callable, Iterable

from tidewheel.model.records import Dag, Run
from tidewheel.store.database import Store
from tidewheel.store.queries import versions as queries
from tidewheel.store.queries.versions import Version

__all__ = ["Version", "display_namer", "list_versions", "versions_of"]


def list_versions(store: Store, dag_ids: tuple[str, ...]) -> list[Version]:
    """Of every DAG, if none is named."""
    with store.read() as db:
        return queries.numbered(db, dag_ids)


def versions_of(store: Store, records: Iterable[Run | Dag]) -> dict[tuple[str, str], Version]:
    """By DAG id and hash."""
    pairs = {(record.dag_id, record.version) for record in records}
    if not pairs:
        return {}
    with store.read() as db:
        found = queries.numbered(db, {pair[0] for pair in pairs}, {pair[1] for pair in pairs})
    return {(version.dag_id, version.hash): version for version in found}


def display_namer(store: Store) -> Callable[[str], str]:
    """Gives a DAG's display name from its id."""
    with store.read() as db:
        names = queries.display_names(db)
    return lambda dag_id: names.get(dag_id, dag_id)
