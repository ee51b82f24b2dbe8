"""Recording what became of each of a backfill's intervals, and ending the backfill."""

from datetime import datetime

from tidewheel.model.states import BackfillResult, BackfillState
from tidewheel.planner.live import Lane, LiveDag, LiveRun
from tidewheel.planner.state import State


def record(state: State, lane: Lane, date: datetime, result: BackfillResult, run: int) -> None:
    """The first result stands, whatever is done to the run afterwards."""
    if lane.backfill and lane.progress.is_pending(date):
        lane.progress.results[date] = result
        state.changes.backfill_results[lane.backfill.id, date] = result, run


def drop(state: State, lane: Lane, date: datetime) -> None:
    """The backfill's request has been repeated, and asks it to run this interval again."""
    if lane.backfill and lane.progress.results and lane.progress.results.pop(date, None):
        state.changes.backfill_results[lane.backfill.id, date] = None


def run_started(state: State, run: LiveRun) -> None:
    """A backfill has started a run that was waiting with a `Redo`."""
    assert run.lane
    drop(state, run.lane, run.record.sort_date)
    _tell_other_backfills(state, run, BackfillResult.TAKEN_OVER)


def run_ended(state: State, run: LiveRun, result: BackfillResult) -> None:
    if run.lane and run.lane.backfill:
        record(state, run.lane, run.record.sort_date, result, run.record.id)
        is_deleted = result is BackfillResult.DELETED
        _tell_other_backfills(state, run, result if is_deleted else BackfillResult.TAKEN_OVER)


def _tell_other_backfills(state: State, run: LiveRun, result: BackfillResult) -> None:
    date = run.record.sort_date
    for lane in run.dag.backfills.values():
        backfill, progress = lane.backfill, lane.progress
        assert backfill
        if lane is not run.lane and not backfill.completed_at and progress.is_pending(date):
            record(state, lane, date, result, run.record.id)
            if result is BackfillResult.TAKEN_OVER and not (progress.pending or lane.runs):
                backfill.state, backfill.completed_at = BackfillState.SUPERSEDED, state.now
                state.changes.backfills.add(backfill)
            state.advance(run.dag)


def end_backfills(state: State, dag: LiveDag) -> None:
    for lane in [lane for lane in dag.backfills.values() if not lane.runs]:
        backfill = lane.backfill
        assert backfill
        if not backfill.completed_at:
            if lane.progress.pending:
                continue
            backfill.state, backfill.completed_at = BackfillState.COMPLETED, state.now
        del dag.backfills[backfill.id]
        state.changes.backfills.add(backfill)
        state.save_dag(dag)
