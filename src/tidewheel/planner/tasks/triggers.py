"""Starting and stopping the triggers of deferred tasks."""

from tidewheel.model.messages import StopTrigger, TriggerStop, WatchTrigger
from tidewheel.model.records import TaskInstance
from tidewheel.model.states import TaskState
from tidewheel.planner.state import Scope, State


def _order(state: State, task: TaskInstance) -> WatchTrigger | None:
    """None unless the task is waiting for a trigger."""
    if task.state is not TaskState.DEFERRED or not (task.deferral and task.deferral.trigger_class):
        return None
    assert task.attempt is not None
    run = state.runs[task.run]
    return WatchTrigger(task.attempt, run.dag.ref, task.deferral, run.record, task)


def watch(state: State, task: TaskInstance) -> None:
    """A trigger that is already running goes on, so a change to its DAG does not disturb it."""
    if state.runs_things and task.attempt not in state.triggers and (order := _order(state, task)):
        state.triggers[order.attempt] = order
        state.effects.append(order)


def stop(state: State, task: TaskInstance, why: TriggerStop) -> None:
    """The task starts no process until the worker says that its trigger has cleaned up."""
    if state.config.scope is not Scope.NOTHING and (order := _order(state, task)):
        state.triggers.pop(order.attempt, None)
        state.stopping_triggers[order.attempt] = task
        state.effects.append(StopTrigger(order, why))


def suspend_all(state: State) -> None:
    for order in list(state.triggers.values()):
        stop(state, order.task, "suspended")
