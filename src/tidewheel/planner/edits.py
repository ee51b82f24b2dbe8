"""Changes that people make to runs and tasks: clearing, marking, noting and answering."""

from collections.abc import Iterable

import msgspec

from tidewheel.model.changes import Facts
from tidewheel.model.commands import Respond, Selection, SetNote
from tidewheel.model.errors import Conflict, NotFound, UserError
from tidewheel.model.reasons import Reason
from tidewheel.model.records import UNMAPPED, TaskKey
from tidewheel.model.states import (
    FINISHED_RUN_STATES,
    FINISHED_TASK_STATES,
    BackfillState,
    RunState,
    TaskState,
)
from tidewheel.planner import lanes, manual, runs, structure, transitions, waiting
from tidewheel.planner.live import LiveRun, LiveTask
from tidewheel.planner.state import State

_MARKS = (TaskState.SUCCESS, TaskState.FAILED, TaskState.SKIPPED)


def _open(state: State, facts: Facts, run_id: int) -> LiveRun:
    """The run with its tasks, in memory and in a lane, whether or not it had finished."""
    record, stored = facts.runs[run_id]
    run = runs.reopen(state, state.dag(record.dag_id), record)
    if not run.is_loaded:
        structure.load(state, run, stored)
    if not run.lane:
        manual.enter(state, run)
    return run


def _selected(run: LiveRun, keys: Iterable[TaskKey]) -> list[LiveTask]:
    found: list[LiveTask] = []
    for task_id, index in keys:
        if index == UNMAPPED and task_id in run.nodes:
            found += run.nodes[task_id].instances.values()
        elif task := run.find(task_id, index):
            found.append(task)
    return found


def clear(state: State, facts: Facts, selection: Selection) -> None:
    run = _open(state, facts, selection.run)
    record, backfill = run.record, run.lane.backfill if run.lane else None
    if backfill and backfill.state is not BackfillState.RUNNING:  # it would never get its turn
        runs.disown(state, run)
        lanes.join(state, run)
    if selection.tasks is None:
        runs.select_tasks(state, run, None)
        runs.reset_tasks(state, run, failed_only=False)
        return
    if record.only_tasks is not None:
        named = {task_id for task_id, _ in selection.tasks}
        runs.select_tasks(state, run, sorted(named.union(record.only_tasks)))
    for task in _selected(run, selection.tasks):
        transitions.reset(state, task)
    runs.mark_cleared(state, run)


def mark_tasks(
    state: State, facts: Facts, selection: Selection, new: TaskState, actor: str
) -> None:
    if new not in _MARKS:
        raise UserError(f"A task can be marked success, failed or skipped, not {new}.")
    run = _open(state, facts, selection.run)
    tasks = list(run.tasks()) if selection.tasks is None else _selected(run, selection.tasks)
    for task in tasks:
        transitions.conclude(state, task, new, Reason.MARKED, actor)
    marked = {task.record.task_id for task in tasks}
    below = run.dag.graph.relatives(marked, downstream=True) - marked
    for task_id in sorted(below) if new is not TaskState.FAILED else ():
        for task in list(run.nodes[task_id].instances.values()):
            if task.record.state is TaskState.UPSTREAM_FAILED:
                transitions.reset(state, task)
    run.record.fails_anyway = False


def mark_run(state: State, facts: Facts, run_id: int, new: RunState, actor: str) -> None:
    if new not in FINISHED_RUN_STATES:
        clear(state, facts, Selection(run_id, ()))  # queued again, with its tasks as they are
        return
    run = _open(state, facts, run_id)
    has_started = run.record.state is RunState.RUNNING
    runs.select_tasks(state, run, None)
    run.record.redo = None
    if new is RunState.FAILED:
        runs.cut_short(state, run, Reason.MARKED, actor, teardowns=not has_started)
    else:
        for task in run.tasks():
            current = task.record.state
            is_due = has_started and task.node.spec.is_teardown
            is_spared = is_due and current not in FINISHED_TASK_STATES
            if current not in (TaskState.SUCCESS, TaskState.REMOVED) and not is_spared:
                transitions.conclude(state, task, TaskState.SUCCESS, Reason.MARKED, actor)
    if not run.unfinished:
        runs.close(state, run, new, Reason.MARKED, actor)


def set_note(state: State, facts: Facts, command: SetNote) -> None:
    record, tasks = facts.runs[command.run]
    if run := state.runs.get(command.run):
        record = run.record
        if run.is_loaded:
            tasks = [*(task.record for task in run.tasks()), *run.retired]
    if command.task is None:
        record.note = command.note
    else:
        task = next(
            (each for each in tasks if (each.task_id, each.map_index) == command.task), None
        )
        if task is None:
            raise NotFound(f"{record.run_id} has no task {command.task[0]!r} with that map index.")
        task.note = command.note
        state.changes.tasks.add(task)
    state.save_run(state.dag(record.dag_id), record)


def respond(state: State, command: Respond, actor: str) -> None:
    run = state.runs.get(command.run)
    task = run.find(*command.task) if run else None
    deferral = task.record.deferral if task and task.record.state is TaskState.DEFERRED else None
    if not (task and deferral and deferral.question is not None):
        raise Conflict(f"{command.task[0]} is not waiting for an answer; it may have had one.")
    options, chosen = deferral.question.get("options", []), command.chosen_options
    most = len(options) if deferral.question.get("multiple") else 1
    if not 1 <= len(chosen) <= most or not set(chosen) <= set(options):
        how_many = "one" if most == 1 else "one or more"
        raise UserError(f"Choose {how_many} of: {', '.join(options)}.")
    event = {
        "chosen_options": chosen,
        "params_input": command.params_input,
        "responded_by_user": {"id": actor, "name": actor},
        "responded_at": state.now,
    }
    waiting.resume(state, task, event=msgspec.json.encode(event).decode())
