"""A command, as the audit log words it."""

from tidewheel.model import commands as c
from tidewheel.model.changes import AuditEntry, Facts
from tidewheel.model.reasons import some
from tidewheel.planner.state import State


def entry_for(
    command: c.Command, facts: Facts, result: int | None, state: State, actor: str
) -> AuditEntry | None:
    runs = [run for run, _ in facts.runs.values()]
    dag_id: str | None = getattr(command, "dag_id", runs[0].dag_id if runs else None)
    subject = some([run.run_id for run in runs])
    if isinstance(command, c.Clear | c.MarkTasks):
        tasks = {task_id for each in command.selections for task_id, _ in each.tasks or ()}
        subject = f"{some(sorted(tasks)) or 'every task'} in {subject}"

    match command:
        case c.SetPaused():
            event = "pause" if command.paused else "unpause"
        case c.SetGeneration():
            event, subject = "set_generation", str(command.generation or "as its file implies")
        case c.DeleteDag():
            event = "delete_dag"
        case c.TriggerRun():
            event, subject = "trigger", state.runs[result or 0].record.run_id
        case c.Clear():
            event = "clear"
        case c.MarkTasks() | c.MarkRuns():
            event = f"mark_{command.state}"
        case c.DeleteRuns():
            event = "delete_runs"
        case c.SetNote():
            event = "set_note"
        case c.Respond():
            event = "respond"
            subject = f"{some(command.chosen_options)} to {command.task[0]} in {subject}"
        case c.StartBackfill():
            request = command.request
            event, dag_id = "backfill", request.dag_id
            subject = f"{result}: {request.from_date.isoformat()} to {request.to_date.isoformat()}"
        case c.SetBackfillState():
            event, subject = f"backfill_{command.state}", str(command.backfill_id)
            dag_id = next(
                key for key, d in state.dags.items() if command.backfill_id in d.backfills
            )
        case c.SetPools():
            event, subject = "set_pools", some([f"{p.name}={p.slots}" for p in command.pools])
        case c.DeletePool():
            event, subject = "delete_pool", command.name
        case c.EmitAsset():
            event, subject = "asset_event", command.asset.name
        case _:
            return None
    return AuditEntry(actor, event, dag_id, subject)
