"""A DAG's next run, wherever that is shown."""

import time
from datetime import UTC, datetime
from functools import lru_cache

from tidewheel.model.records import Dag
from tidewheel.model.spec import DagSpec, Interval
from tidewheel.service import dags
from tidewheel.store.database import Store

_STALE_SECONDS = 30


def next_run(store: Store, dag: Dag, spec: DagSpec | None = None) -> Interval | None:
    """The interval that the schedule will run next, due or not.

    The scheduler's own answer falls behind while the DAG is paused or held back: a backfill may
    have run that interval since, or without catchup a later one may have replaced it.
    """
    stored, now = dag.next_interval, datetime.now(UTC)
    if stored is None or stored.run_after > now:
        return stored
    from tidewheel.service import schedules  # slow to import

    spec = spec or dags.get_spec(store, dag.dag_id, dag.version)
    if spec.timetable.kind == "custom":  # asking starts a worker, which no list is worth
        return stored
    first = stored if spec.catchup else schedules.first_ahead(dag, spec, now)
    if first is None or dag.horizon is None or dag.horizon < first.start:
        return first
    as_of = (dag.version, first, dag.horizon, time.time() // _STALE_SECONDS)
    return _past_backfills(store, dag.dag_id, as_of)


@lru_cache(maxsize=2048)
def _past_backfills(store: Store, dag_id: str, _as_of: object) -> Interval | None:
    from tidewheel.service import schedules  # slow to import

    return next(iter(schedules.upcoming(store, dag_id, 1)), None)
