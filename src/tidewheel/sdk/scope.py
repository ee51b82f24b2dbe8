"""The `with` blocks that are open while a DAG file, or a task, runs."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tidewheel.model.spec import Generation
    from tidewheel.sdk.dags.dag import DAG
    from tidewheel.sdk.tasks.task_group import TaskGroup

# Innermost last. These lists are changed in place, never rebound.
dags: list[DAG] = []
groups: list[TaskGroup] = []
setup_blocks: list[Any] = []
contexts: list[Any] = []

# The DAGs that registered themselves, while a file is being loaded.
registered: list[DAG] | None = None

# While set, a new operator sees the open DAG but does not join it.
is_detached = False


@contextmanager
def nothing_open(beside: DAG | None = None) -> Iterator[None]:
    """Operators made in here join no open DAG, and blocks left open in here are forgotten.

    They take their defaults from `beside`, as the instance of a task that is mapped there does.
    """
    global is_detached
    was_detached, is_detached = is_detached, beside is not None
    stacks: tuple[list[Any], ...] = (dags, groups, setup_blocks)
    saved = [stack.copy() for stack in stacks]
    for stack in stacks:
        stack.clear()
    if beside is not None:
        dags.append(beside)
    try:
        yield
    finally:
        is_detached = was_detached
        for stack, before in zip(stacks, saved, strict=True):
            stack[:] = before


def current_dag() -> DAG | None:
    return dags[-1] if dags else None


def running_instance() -> Any:
    """The `ti` of the task or callback that is running, if any."""
    return getattr(contexts[-1], "ti", None) if contexts else None


def running_generation() -> Generation:
    dag = getattr(getattr(running_instance(), "dag_run", None), "dag", None)
    return 3 if dag is not None and dag.tidewheel.generation == 3 else 2


def current_group(dag: DAG | None) -> TaskGroup | None:
    if groups and (dag is None or groups[-1].dag is dag):
        return groups[-1]
    return dag.task_group if dag else None


class DagContext:
    get_current = staticmethod(current_dag)

    @staticmethod
    def push(dag: DAG) -> None:
        dags.append(dag)

    @staticmethod
    def pop() -> DAG:
        dag = dags.pop()
        if registered is not None and dag.auto_register:
            registered.append(dag)
        return dag

    get_current_dag = get_current
    push_context_managed_dag = push
    pop_context_managed_dag = pop


class TaskGroupContext:
    @staticmethod
    def get_current(dag: DAG | None = None) -> TaskGroup | None:
        return current_group(dag or current_dag())

    @staticmethod
    def push(task_group: TaskGroup) -> None:
        groups.append(task_group)

    @staticmethod
    def pop() -> TaskGroup:
        return groups.pop()

    get_current_task_group = get_current
    push_context_managed_task_group = push
    pop_context_managed_task_group = pop
