"""Whether a backfill can still make progress."""

from sqlalchemy import Connection, and_, literal, or_, select

from tidewheel.model.reasons import Reason
from tidewheel.model.records import Backfill
from tidewheel.model.states import FINISHED_TASK_STATES, RunState
from tidewheel.store.tables import backfill, dag, run, task_instance

_HOPELESS = (Reason.POOL_MISSING, Reason.NEVER_FITS)


def get(db: Connection, backfill_id: int) -> Backfill | None:
    row = db.execute(select(backfill).where(backfill.c.id == backfill_id)).first()
    return Backfill(*row) if row else None


def obstacle(
    db: Connection, subject: Backfill, *, has_scheduler: bool = False
) -> tuple[int, str] | None:
    """What holds it up while nothing of its DAG is under way, and the DAG's revision."""
    record = db.execute(select(dag).where(dag.c.dag_id == subject.dag_id)).one()
    task = task_instance.c
    of_running_runs = (
        select(run.c.run_id, task.task_id, task.reason, task.cause)
        .join_from(run, task_instance, task.run == run.c.id)
        .where(run.c.state == RunState.RUNNING, run.c.dag_id == subject.dag_id)
        .limit(1)
    )
    if record.is_stale or record.has_import_error:
        problem = "no longer defines the DAG" if record.is_stale else "has an import error"
        return record.revision, f"{record.file} {problem}. Mend it"

    has_no_room = select(run.c.id).where(
        run.c.backfill_id == subject.id, run.c.state == RunState.QUEUED, run.c.cause == "0"
    )
    if db.execute(has_no_room.limit(1)).first():
        return record.revision, "the DAG's max_active_runs is 0. Raise it"

    under_way = and_(
        run.c.reason.is_(None),
        task.state.not_in(FINISHED_TASK_STATES),
        or_(task.reason.is_(None), task.reason.not_in(_HOPELESS)),
        or_(literal(has_scheduler), run.c.backfill_id.is_not(None), run.c.started_by_backfill),
    )
    stuck = of_running_runs.where(task.reason.in_((Reason.PAST, *_HOPELESS)))
    found = db.execute(stuck.where(run.c.reason.is_(None)).order_by(run.c.sort_date)).first()
    if not found or db.execute(of_running_runs.where(under_way)).first():
        return None
    waiter = f"{found.task_id} in {found.run_id}"
    if found.reason is Reason.NEVER_FITS:
        return record.revision, f"{waiter} can never start: {found.cause}. Raise that limit"
    if found.reason is Reason.POOL_MISSING:
        return record.revision, f"{waiter} needs the pool {found.cause!r}. Create it"
    return record.revision, (
        f"{waiter} has depends_on_past, and has not succeeded in {found.cause}. "
        "Clear it or mark it successful there"
    )
