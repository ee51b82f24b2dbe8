"""The intervals that backfills own, and their results."""

from collections.abc import Collection
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, Select, func, select

from tidewheel.model.backfills import BackfillProgress
from tidewheel.model.spec import Interval
from tidewheel.model.states import BackfillResult, RunState
from tidewheel.store.tables import backfill_plan, backfill_result, run

_RESULT = backfill_result.c


def intervals(db: Connection, backfill_id: int) -> list[Interval]:
    stored = select(backfill_plan.c.intervals).where(backfill_plan.c.backfill_id == backfill_id)
    return db.scalar(stored) or []


def results(
    db: Connection, backfill_id: int, dates: Collection[datetime] | None = None
) -> dict[datetime, BackfillResult]:
    query = select(_RESULT.logical_date, _RESULT.result).where(_RESULT.backfill_id == backfill_id)
    if dates is not None:
        query = query.where(_RESULT.logical_date.in_(dates))
    return {row.logical_date: row.result for row in db.execute(query)}


def progress(db: Connection, backfill_id: int) -> BackfillProgress:
    by_date = {each.start: each for each in intervals(db, backfill_id)}
    return BackfillProgress(by_date, results(db, backfill_id))


def count_results(db: Connection, backfill_id: int) -> dict[BackfillResult, int]:
    query = select(_RESULT.result, func.count()).where(_RESULT.backfill_id == backfill_id)
    return dict(db.execute(query.group_by(_RESULT.result)).all())


def count_running(db: Connection, backfill_id: int) -> int:
    own = run.c.backfill_id == backfill_id, run.c.state == RunState.RUNNING
    return db.execute(select(func.count()).where(*own)).scalar_one()


def is_run_of(backfill_id: int) -> ColumnElement[bool]:
    """It has the run now, or recorded a result for it."""
    other = run.alias()
    held = select(other.c.id).where(other.c.backfill_id == backfill_id)
    recorded = select(_RESULT.run).where(_RESULT.backfill_id == backfill_id)
    return run.c.id.in_(held.union_all(recorded))


def delete_details(db: Connection, backfill_ids: Select[int]) -> None:
    """Call this before the backfills themselves are deleted."""
    for table in (backfill_plan, backfill_result):
        db.execute(table.delete().where(table.c.backfill_id.in_(backfill_ids)))
