"""The one place where a task instance changes state, keeping every counter in step."""

from tidewheel.model.messages import StopTry
from tidewheel.model.reasons import Reason
from tidewheel.model.records import TASK_STATE_SUFFIX, UNMAPPED, TaskInstance
from tidewheel.model.requests import DeleteXCom
from tidewheel.model.states import FINISHED_TASK_STATES, TaskState
from tidewheel.planner.live import LiveTask, LiveTry, Node
from tidewheel.planner.state import State
from tidewheel.planner.tasks import past, triggers
from tidewheel.planner.tasks.rules import bucket


def share_mapped_group(one: Node, other: Node) -> bool:
    """If so, their instances pair up by index."""
    return one.spec.mapped_group is not None and one.spec.mapped_group == other.spec.mapped_group


def _count(task: LiveTask, as_state: TaskState | None, change: int) -> None:
    """Add or remove one instance in its own tally and in those of its children."""
    node, run = task.node, task.node.run
    node.own[as_state] += change
    node.outputs = None
    if not node.is_selected:
        return
    if as_state is None:
        run.unfinished += change
    for child_id in run.dag.graph.downstream[node.spec.task_id]:
        child = run.nodes[child_id]
        if not share_mapped_group(node, child):
            child.upstream[as_state] += change


def notify_dependants(state: State, node: Node, index: int | None = None) -> None:
    """Have those that wait on `node` decided again; `index` is the one instance that finished."""
    run, task_id = node.run, node.spec.task_id
    graph = run.dag.graph
    # Rules ask only whether any or all instances are in a state, so most of 10,000 change nothing.
    is_news = (
        index is None or not node.own[None] or node.own[node.instances[index].record.state] == 1
    )
    for other_id in (*graph.downstream[task_id], *graph.watchers.get(task_id, ())):
        other = run.nodes[other_id]
        if not other.undecided:
            continue
        if index is not None and index in other.instances and share_mapped_group(node, other):
            state.nodes_to_decide.append((other, None if index == UNMAPPED else index))
        elif is_news:
            state.nodes_to_decide.append((other, None))
    if is_news and graph.uses_past:
        past.pass_on(state, node)
        if run.waiting_on_past:
            state.advance(run.dag)


def add_instance(node: Node, record: TaskInstance) -> LiveTask:
    task = node.instances[record.map_index] = LiveTask(record, node)
    if record.state is None:
        node.undecided[record.map_index] = task
    _count(task, bucket(record.state), +1)
    _index_skips(task)
    return task


def create_instance(state: State, node: Node, map_index: int = UNMAPPED) -> LiveTask:
    record = TaskInstance(
        node.run.record.id,
        node.spec.task_id,
        map_index,
        max_tries=node.spec.retries,
        reason=Reason.UPSTREAM if node.is_selected else Reason.NOT_SELECTED,
    )
    state.save_task(node.run, record)
    return add_instance(node, record)


def delete_instance(state: State, task: LiveTask) -> None:
    node, record = task.node, task.record
    triggers.stop(state, record, "killed")
    stop_waiting(state, task)
    _count(task, bucket(record.state), -1)
    del node.instances[record.map_index]
    node.undecided.pop(record.map_index, None)
    state.changes.tasks.discard(record)
    state.changes.deleted_tasks.append(record)


def _skip_keys(task: LiveTask) -> list[tuple[str, int]]:
    nodes = task.node.run.nodes
    return [
        (each, task.record.map_index if share_mapped_group(task.node, nodes[each]) else UNMAPPED)
        for each in task.record.skips or ()
        if each in nodes
    ]


def _index_skips(task: LiveTask) -> None:
    if task.record.skips:
        task.node.run.skipped_by |= dict.fromkeys(_skip_keys(task), task.record.task_id)


def set_skips(state: State, task: LiveTask, skips: list[str] | None) -> None:
    """Record whom a branch skips. The choice stands until the branch itself is cleared."""
    run = task.node.run
    for key in _skip_keys(task):
        if run.skipped_by.get(key) == task.record.task_id:
            del run.skipped_by[key]
    task.record.skips = skips
    _index_skips(task)
    for task_id, index in _skip_keys(task):
        state.nodes_to_decide.append((run.nodes[task_id], None if index == UNMAPPED else index))


def stop_waiting(state: State, task: LiveTask) -> None:
    """Drop the task's place in the queue, its timer and its interest in its trigger."""
    task.ticket = None
    state.timers.cancel(task)
    if task.claims:
        state.slots.release(task.claims)
        task.claims = ()
    if task.record.attempt in state.deferred:
        del state.deferred[task.record.attempt]


def move(
    state: State,
    task: LiveTask,
    new: TaskState | None,
    reason: Reason | None = None,
    cause: str | None = None,
) -> None:
    node, record, run = task.node, task.record, task.node.run
    before, after = bucket(record.state), bucket(new)
    stop_waiting(state, task)
    record.state, record.reason, record.cause = new, reason, cause
    state.save_task(run, record)

    if new is None:
        node.undecided[record.map_index] = task
        state.nodes_to_decide.append((node, record.map_index))
    else:
        node.undecided.pop(record.map_index, None)
    if before is not after:
        _count(task, before, -1)
        _count(task, after, +1)
    if new is TaskState.SUCCESS and state.config.success_drops_task_state:
        drop_task_state(state, record)
    if new in FINISHED_TASK_STATES:
        record.wake_at = record.deferral = None
        notify_dependants(state, node, record.map_index)
        if not run.unfinished:
            state.runs_to_finish[run] = None


def conclude(
    state: State,
    task: LiveTask,
    final: TaskState,
    reason: Reason | None = None,
    cause: str | None = None,
) -> None:
    """Finish a task without a result of its own, ending any try that it has under way."""
    record = task.record
    abandon_try(state, record, final, f"its task was set to {final}")
    if record.state not in FINISHED_TASK_STATES:
        record.start_date = record.start_date or state.now
        record.end_date = state.now
    move(state, task, final, reason, cause)


def stop_try(state: State, live: LiveTry, as_state: TaskState, why: str) -> None:
    if not live.is_stopping:
        live.is_stopping = True
        live.record.state = as_state
        state.save_try(live)
        state.effects.append(StopTry(live.record.id, why))


def abandon_try(state: State, record: TaskInstance, as_state: TaskState, why: str) -> bool:
    """Give up on the task's try. True if it has a process that has yet to end."""
    if record.attempt is None:
        return False
    if live := state.tries.get(record.attempt):
        stop_try(state, live, as_state, why)
        return True
    triggers.stop(state, record, "killed")
    if record.deferral or (record.reschedules and record.state not in FINISHED_TASK_STATES):
        state.changes.attempt_states[record.attempt] = as_state
    return False


def drop_task_state(state: State, record: TaskInstance) -> None:
    if record.try_number:
        owner = record.task_id + TASK_STATE_SUFFIX
        state.changes.xcom_edits.append(DeleteXCom(record.run, owner, record.map_index))


def reset(state: State, task: LiveTask) -> None:
    """Clear a task: it gets its retries anew, and keeps counting its tries."""
    record = task.record
    is_stopping = abandon_try(state, record, TaskState.FAILED, "its task was cleared")
    set_skips(state, task, None)
    if task.node.run.dag.spec.generation == 2:  # there, a cleared task always starts over
        drop_task_state(state, record)
    record.max_tries = record.try_number + task.node.spec.retries
    record.crashes = record.reschedules = 0
    record.start_date = record.end_date = record.first_start_date = record.wake_at = None
    record.deferral = record.output_length = None
    if is_stopping:
        move(state, task, TaskState.RESTARTING, Reason.STOPPING)
    else:
        move(state, task, None, Reason.UPSTREAM)
