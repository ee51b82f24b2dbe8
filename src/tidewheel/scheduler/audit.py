"""A command, as the audit log words it: an entry for each DAG, with every run and task."""

from collections import defaultdict
from collections.abc import Iterable

from tidewheel.model import commands as c
from tidewheel.model.changes import AuditEntry
from tidewheel.model.records import Run, TaskKey, task_name
from tidewheel.planner.state import State

_Touched = dict[Run, tuple[TaskKey, ...]]
_ON_RUNS = c.TriggerRun | c.Clear | c.MarkTasks | c.MarkRuns | c.DeleteRuns | c.SetNote | c.Respond


def entries_for(
    command: c.Command, read: Iterable[Run], result: int | None, state: State, actor: str
) -> list[AuditEntry]:
    """Call it once the command is applied. `read` has the runs that it named or deleted."""
    if not (worded := _words(command, result)):
        return []
    event, subject = worded
    by_dag: dict[str | None, _Touched] = defaultdict(dict)
    if isinstance(command, _ON_RUNS | c.StartBackfill | c.SetBackfillState):
        for run, keys in _touched(command, read, state).items():
            by_dag[run.dag_id][run] = keys
    if not by_dag and not isinstance(command, _ON_RUNS):
        by_dag[_dag_of(command, state)] = {}
    return [
        AuditEntry(
            actor,
            event,
            dag_id,
            ": ".join(filter(None, (subject, _in_words(touched)))),
            tuple(run.run_id for run in touched),
            tuple(sorted({task_id for keys in touched.values() for task_id, _ in keys})),
        )
        for dag_id, touched in by_dag.items()
    ]


def _touched(command: c.Command, read: Iterable[Run], state: State) -> _Touched:
    """What was named, and whatever else changed with it."""
    changes = state.changes
    runs = {run.id: run for run in (*read, *changes.runs)}
    keys: dict[int, set[TaskKey]] = defaultdict(set)
    if not isinstance(command, c.TriggerRun):  # which only creates its tasks
        for task in (*changes.tasks, *changes.deleted_tasks):
            keys[task.run].add((task.task_id, task.map_index))
    if isinstance(command, c.Clear | c.MarkTasks):
        for selection in command.selections:
            changed = {task_id for task_id, _ in keys[selection.run]}
            keys[selection.run].update(k for k in selection.tasks or () if k[0] not in changed)
    in_order = sorted(runs.values(), key=lambda run: (run.sort_date, run.id))
    return {run: tuple(sorted(keys[run.id])) for run in in_order}


def _in_words(touched: _Touched) -> str:
    """Such as "a, b in run_1, run_2; c[0] in run_3"."""
    alike: dict[tuple[TaskKey, ...], list[str]] = defaultdict(list)
    for run, keys in touched.items():
        alike[keys].append(run.run_id)
    return "; ".join(
        " in ".join(filter(None, (", ".join(task_name(*key) for key in keys), ", ".join(run_ids))))
        for keys, run_ids in alike.items()
    )


def _dag_of(command: c.Command, state: State) -> str | None:
    if isinstance(command, c.StartBackfill):
        return command.request.dag_id
    if isinstance(command, c.SetBackfillState):
        return next(b.dag_id for b in state.changes.backfills if b.id == command.backfill_id)
    return getattr(command, "dag_id", None)


def _words(command: c.Command, result: int | None) -> tuple[str, str] | None:
    """The event, and what there is to say before the names of runs and tasks."""
    subject = ""
    match command:
        case c.SetPaused():
            event = "pause" if command.paused else "unpause"
        case c.SetGeneration():
            event, subject = "set_generation", str(command.generation or "as its file implies")
        case c.DeleteDag():
            event = "delete_dag"
        case c.TriggerRun():
            event = "trigger"
        case c.Clear():
            event = "clear"
        case c.MarkTasks() | c.MarkRuns():
            event = f"mark_{command.state}"
        case c.DeleteRuns():
            event = "delete_runs"
        case c.SetNote():
            event = "set_note"
        case c.Respond():
            event, subject = "respond", ", ".join(command.chosen_options)
        case c.StartBackfill():
            first, last = command.request.from_date, command.request.to_date
            event, subject = "backfill", f"{result}: {first.isoformat()} to {last.isoformat()}"
        case c.SetBackfillState():
            event, subject = f"backfill_{command.state}", str(command.backfill_id)
        case c.SetPools():
            event, subject = "set_pools", ", ".join(f"{p.name}={p.slots}" for p in command.pools)
        case c.DeletePool():
            event, subject = "delete_pool", command.name
        case c.EmitAsset():
            event, subject = "asset_event", command.asset.name
        case _:
            return None
    return event, subject
