"""Reading what is remembered of the runs that were cleaned away."""

from datetime import datetime

from sqlalchemy import Connection, Select, exists, select, text

from tidewheel.model.cleaned import CleanedSpan
from tidewheel.store import tables


def spans(db: Connection, dag_id: str, since: datetime | None = None) -> list[CleanedSpan]:
    """Oldest first. They include the intervals that failed."""
    span = tables.cleaned_span.c
    query = select(span.first, span.last, span.end).where(span.dag_id == dag_id)
    if since:
        query = query.where(span.last >= since)
    return [CleanedSpan(*row) for row in db.execute(query.order_by(span.first))]


def failures(dag_id: str) -> "Select[datetime, datetime, datetime, bool]":
    """The cleaned intervals that failed or were partial, and that have had no run since."""
    failure, run = tables.cleaned_failure.c, tables.run.c
    has_run = exists().where(
        run.dag_id == dag_id, run.logical_date == failure.logical_date, text(tables.COVERS_INTERVAL)
    )
    query = select(failure.logical_date, failure.end, failure.run_after, failure.is_partial)
    return query.where(failure.dag_id == dag_id, ~has_run)
