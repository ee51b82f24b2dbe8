"""Dynamic task mapping: how many instances a task has."""

from math import prod

from tidewheel.model.limits import MAX_MAP_LENGTH
from tidewheel.model.reasons import Reason
from tidewheel.model.records import UNMAPPED
from tidewheel.model.spec import MapLength
from tidewheel.model.states import TaskState
from tidewheel.planner.live import LiveRun, Node
from tidewheel.planner.state import State
from tidewheel.planner.tasks import transitions

_COMBINE = {"product": prod, "concat": sum, "zip": min, "zip_longest": max}


class _Pending(Exception):
    """A task whose output is mapped over has not finished."""


class _Unmappable(Exception):
    def __init__(self, state: TaskState, cause: str, reason: Reason = Reason.NO_MAP_INPUT) -> None:
        self.state, self.cause, self.reason = state, cause, reason


def _output_length(source: Node) -> int:
    name = source.spec.task_id
    if source.own[None]:
        if source.is_selected:
            raise _Pending
        raise _Unmappable(TaskState.UPSTREAM_FAILED, f"{name} was left out of this run")
    single = source.instances.get(UNMAPPED)
    if single is None:  # itself mapped: its output is the list of what its instances returned
        if source.outputs is None:
            tasks = source.instances.values()
            source.outputs = sum(bool(task.record.output_length) for task in tasks)
        return source.outputs
    if single.record.state is TaskState.SKIPPED:
        raise _Unmappable(TaskState.SKIPPED, f"{name} was skipped")
    if single.record.output_length is None:
        raise _Unmappable(TaskState.UPSTREAM_FAILED, f"{name} returned no list or dict")
    return single.record.output_length


def _length(run: LiveRun, length: MapLength) -> int:
    if length.kind == "literal":
        return length.count
    if length.kind == "output":
        return _output_length(run.nodes[length.task_id])
    return int(_COMBINE[length.kind]([_length(run, part) for part in length.parts]))  # type: ignore[operator]


def _checked_length(node: Node) -> int:
    assert node.spec.map_length
    count = _length(node.run, node.spec.map_length)
    if count == 0 and UNMAPPED in node.instances:
        raise _Unmappable(TaskState.SKIPPED, "", Reason.EMPTY_MAP)
    if count > MAX_MAP_LENGTH:
        too_many = f"it has {count:,} items, and the limit is {MAX_MAP_LENGTH:,}; map over batches"
        raise _Unmappable(TaskState.UPSTREAM_FAILED, too_many)
    return count


def expand(state: State, node: Node) -> bool:
    """Give the task as many instances as its input has items. False if none of them may run."""
    try:
        count = _checked_length(node)
    except _Pending:
        return False
    except _Unmappable as problem:
        for task in list(node.undecided.values()):
            transitions.conclude(state, task, problem.state, problem.reason, problem.cause or None)
        return False
    if UNMAPPED in node.instances or node.size != count:
        _resize(state, node, count)
    return count > 0


def _resize(state: State, node: Node, count: int) -> None:
    for index in range(count):
        if index not in node.instances:
            transitions.create_instance(state, node, index)
    for index, task in list(node.instances.items()):
        is_removed = task.record.state is TaskState.REMOVED
        if index == UNMAPPED:
            transitions.delete_instance(state, task)
        elif index >= count and not is_removed:
            transitions.conclude(state, task, TaskState.REMOVED)
        elif index < count and is_removed:
            transitions.reset(state, task)
    state.nodes_to_decide.append((node, None))
    transitions.notify_dependants(state, node)
