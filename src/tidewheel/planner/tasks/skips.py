"""Whom a branch or a short circuit skips, when it ends and whenever they are cleared later."""

from tidewheel.model.messages import UNCHOSEN
from tidewheel.model.records import UNMAPPED
from tidewheel.model.states import FINISHED_TASK_STATES, TaskState
from tidewheel.planner.live import LiveTask, Node
from tidewheel.planner.state import State

_SPARED_IN_3 = (TaskState.RUNNING, TaskState.SUCCESS, TaskState.FAILED)


def _named(task: LiveTask) -> list[Node]:
    nodes = task.node.run.nodes
    return [nodes[task_id] for task_id in task.record.skips or () if task_id in nodes]


def skipped_at_once(task: LiveTask) -> list[LiveTask]:
    """An unmapped task's choice reaches all that it names.

    Airflow 2 spares none that has run, and there a mapped branch reaches those with its index.
    """
    index, is_3 = task.record.map_index, task.node.run.dag.spec.generation == 3
    if index != UNMAPPED and (is_3 or UNCHOSEN not in (task.record.skips or ())):
        return []
    spared = _SPARED_IN_3 if is_3 else ()
    return [
        each
        for node in _named(task)
        for each in (node.instances.values() if index == UNMAPPED else [node.instances.get(index)])
        if each
        and each is not task
        and each.record.state not in (TaskState.SKIPPED, TaskState.REMOVED, *spared)
    ]


def remember(task: LiveTask) -> list[Node]:
    """The choice stands for its children, and in Airflow 3 for the rest of its mapped group."""
    node, run = task.node, task.node.run
    group = node.spec.mapped_group if run.dag.spec.generation == 3 else None
    bound = [
        other
        for other in _named(task)
        if node.spec.task_id in other.spec.upstream or (group and other.spec.mapped_group == group)
    ]
    for other in bound:
        run.skippers.setdefault(other.spec.task_id, {})[node] = None
    return bound


def skipper_of(task: LiveTask) -> str | None:
    """One instance of a mapped task decides only for the instances that have its index."""
    record = task.record
    for node in task.node.run.skippers.get(record.task_id, ()):
        found = node.instances.get(record.map_index) or node.instances.get(UNMAPPED)
        has_chosen = found and found.record.state in FINISHED_TASK_STATES
        if found and has_chosen and record.task_id in (found.record.skips or ()):
            return node.spec.task_id
    return None


def include_new_child(state: State, child: Node) -> None:
    """A branch did not choose a task that has been added to the file since."""
    for parent in child.spec.upstream:
        for task in child.run.nodes[parent].instances.values():
            if (skips := task.record.skips) and UNCHOSEN in skips:
                task.record.skips = [*skips, child.spec.task_id]
                state.save_task(child.run, task.record)
                remember(task)
