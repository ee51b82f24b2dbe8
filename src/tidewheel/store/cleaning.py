"""Finding the history that is old enough to go, and recording what must be remembered of it."""

from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, Table, exists, func, select, text, tuple_

from tidewheel.model.cleaned import CleanedSpan
from tidewheel.model.records import Dag
from tidewheel.model.states import FINISHED_RUN_STATES, INTERVAL_RUN_TYPES, RunState, RunType
from tidewheel.store import cleaned, rows, state, tables
from tidewheel.store.database import take_turn
from tidewheel.store.tables import asset_event, attempt, backfill, dag, dag_version, run

Key = tuple[object, ...]
_COVERS_INTERVAL = text(tables.COVERS_INTERVAL)


class OldRun(NamedTuple):
    id: int
    run_type: RunType
    state: RunState
    date: datetime
    end: datetime
    run_after: datetime
    is_partial: bool
    tasks: int


def _is_old(before: datetime) -> ColumnElement[bool]:
    """A backfill counts its runs until it ends, and resumes by them."""
    unended = select(backfill.c.id).where(backfill.c.completed_at.is_(None))
    return (
        run.c.state.in_(FINISHED_RUN_STATES)
        & (func.coalesce(run.c.end_date, run.c.run_after) < before)
        & func.coalesce(run.c.backfill_id, 0).not_in(unended)
    )


def old_runs(
    db: Connection, dag_id: str, before: datetime, after: OldRun | None, limit: int
) -> list[OldRun]:
    """The next page, by date."""
    tasks = select(func.count()).where(tables.task_instance.c.run == run.c.id)
    query = select(
        run.c.id,
        run.c.run_type,
        run.c.state,
        run.c.sort_date,
        func.coalesce(run.c.data_interval_end, run.c.sort_date),
        run.c.run_after,
        run.c.only_tasks.is_not(None),
        tasks.scalar_subquery(),
    ).where(run.c.dag_id == dag_id, _is_old(before))
    if after:
        query = query.where(tuple_(run.c.sort_date, run.c.id) > (after.date, after.id))
    query = query.order_by(run.c.sort_date, run.c.id).limit(limit)
    return [OldRun(*row) for row in db.execute(query)]


def needed_runs(db: Connection, of: Dag, before: datetime, uses_past: bool) -> set[int]:
    """Runs that later ones look back to, or that the schedule has yet to complete."""
    own = select(run.c.id).where(run.c.dag_id == of.dag_id)
    latest = own.order_by(run.c.sort_date.desc(), run.c.id.desc()).limit(1)
    ahead = own.where(_COVERS_INTERVAL)
    if of.position:
        ahead = ahead.where(run.c.sort_date > of.position.start)
    queries = [
        latest,
        latest.where(_COVERS_INTERVAL),
        latest.where(run.c.state == RunState.SUCCESS),  # `prev_data_interval_end_success`
        ahead if uses_past else ahead.where(run.c.only_tasks.is_not(None)),
    ]
    if uses_past:
        staying = select(run.c.sort_date).where(run.c.dag_id == of.dag_id, ~_is_old(before))
        later = staying.subquery()
        for kind in (latest, latest.where(_COVERS_INTERVAL)):
            previous = kind.where(run.c.sort_date < later.c.sort_date).scalar_subquery()
            queries.append(select(previous).select_from(later))
            if of.position:
                queries.append(kind.where(run.c.sort_date <= of.position.start))
    return {found for query in queries for found in db.scalars(query)}


def remember(
    db: Connection,
    dag_id: str,
    runs: Iterable[OldRun],
    adjoin: Callable[[CleanedSpan, CleanedSpan], bool],
) -> None:
    """Call this before the runs are deleted. While a run exists, it overrules what is said here."""
    covering = [each for each in runs if each.run_type in INTERVAL_RUN_TYPES]
    if not covering:
        return
    take_turn(db, "cleaning")
    added = [CleanedSpan(each.date, each.date, each.end) for each in covering]
    _add_spans(db, dag_id, added, adjoin)
    failure = tables.cleaned_failure
    dates = failure.c.logical_date.in_([each.date for each in covering])
    db.execute(failure.delete().where(failure.c.dag_id == dag_id, dates))
    spoilt = [
        (dag_id, each.date, each.end, each.run_after, each.state is RunState.SUCCESS)
        for each in covering
        if each.state is RunState.FAILED or each.is_partial
    ]
    rows.save_tuples(db, failure, spoilt)


def _add_spans(
    db: Connection,
    dag_id: str,
    added: list[CleanedSpan],
    adjoin: Callable[[CleanedSpan, CleanedSpan], bool],
) -> None:
    span, since = tables.cleaned_span, min(added).first
    own = span.c.dag_id == dag_id
    since = db.scalar(select(func.max(span.c.last)).where(own, span.c.last < since)) or since
    known = cleaned.spans(db, dag_id, since)
    merged: list[CleanedSpan] = []
    for each in sorted(known + added):
        if merged and (each.first <= merged[-1].last or adjoin(merged[-1], each)):
            first, last, end = merged.pop()
            each = CleanedSpan(first, max(last, each.last), max(end, each.end))
        merged.append(each)
    absorbed = [each.first for each in set(known) - set(merged)]
    db.execute(span.delete().where(own, span.c.first.in_(absorbed)))
    rows.save_tuples(db, span, [(dag_id, *each) for each in set(merged) - set(known)])


class Leftovers:
    """Finds the old rows that no run refers to, as if the `doomed` runs were gone already."""

    def __init__(
        self,
        before: datetime,
        of_chosen_dags: Callable[[ColumnElement[str]], list[ColumnElement[bool]]],
        doomed: Collection[int] = (),
    ) -> None:
        self._before, self._chosen, self._doomed = before, of_chosen_dags, doomed

    def condition(self, table: Table) -> list[ColumnElement[bool]]:
        """What makes a row old. Deleting checks it again."""
        if table is tables.login:
            return [table.c.expires_at < self._before]
        dated, owner = {
            tables.audit: ("timestamp", "dag_id"),
            asset_event: ("timestamp", "source_dag_id"),
            backfill: ("completed_at", "dag_id"),
            dag_version: ("created_at", "dag_id"),
        }[table]
        found = [table.c[dated] < self._before, *self._chosen(table.c[owner])]
        if table is dag_version:
            is_current = (dag.c.dag_id == table.c.dag_id, dag.c.version == table.c.version)
            found.append(~exists().where(*is_current))
        return found

    def find(self, db: Connection, table: Table) -> list[Key]:
        old = list(map(tuple, db.execute(select(*table.primary_key).where(*self.condition(table)))))
        in_use = self._in_use(db, table) if old else set()
        return [key for key in old if key not in in_use]

    def _in_use(self, db: Connection, table: Table) -> set[Key]:
        if table is dag_version:
            return self._named_by_runs(db, run.c.dag_id, run.c.version)
        if table is backfill:
            return self._named_by_runs(db, run.c.backfill_id)
        if table is not asset_event:
            return set()
        latest = select(func.max(table.c.id)).group_by(table.c.uri, table.c.name)
        events = set(db.scalars(latest))
        for queue in db.scalars(select(dag.c.asset_queue)):
            events.update(*queue.values())
        consumers = select(run.c.id, run.c.asset_events).where(run.c.asset_events.is_not(None))
        events.update(*(row[1] for row in db.execute(consumers) if row.id not in self._doomed))
        return {(event,) for event in events}

    def _named_by_runs(self, db: Connection, *columns: ColumnElement[object]) -> set[Key]:
        query = select(*columns).where(columns[0].is_not(None))
        if not self._doomed:
            return set(map(tuple, db.execute(query.distinct())))
        found = db.execute(query.add_columns(run.c.id))
        return {tuple(row[:-1]) for row in found if row.id not in self._doomed}

    def delete(self, db: Connection, table: Table, keys: Sequence[Key]) -> int:
        if table is backfill:  # so that its number is not given out again
            rows.save_tuples(db, tables.counter, [(table.name, state.last_ids(db)[table.name])])
        named = tuple_(*table.primary_key).in_(keys)
        return db.execute(table.delete().where(named, *self.condition(table))).rowcount


def attempts_between(db: Connection, first: int, last: int) -> set[int]:
    return set(db.scalars(select(attempt.c.id).where(attempt.c.id.between(first, last))))


def dag_ids(db: Connection, conditions: Iterable[ColumnElement[bool]]) -> Sequence[str]:
    return db.scalars(select(dag.c.dag_id).where(*conditions).order_by(dag.c.dag_id)).all()
