"""`>>`, `<<` and the helpers that wire tasks together."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Self, TypeVar

from tidewheel.sdk.exceptions import InvalidArguments, InvalidValue

if TYPE_CHECKING:
    from tidewheel.sdk.tasks.abstract_operator import AbstractOperator

Other = TypeVar("Other")


class DependencyMixin:
    """Anything that may stand beside `>>`: it has tasks that edges enter by and leave by."""

    _is_task = False  # two tasks are linked directly, which matters in a dense DAG

    @property
    def roots(self) -> Sequence[AbstractOperator]:
        raise NotImplementedError

    @property
    def leaves(self) -> Sequence[AbstractOperator]:
        raise NotImplementedError

    def set_downstream(self, task_or_task_list: Any, edge_modifier: Any = None) -> None:
        for other in linkables(task_or_task_list):
            link = _add_edge if self._is_task and other._is_task else _link
            link(self, other, edge_modifier)

    def set_upstream(self, task_or_task_list: Any, edge_modifier: Any = None) -> None:
        for other in linkables(task_or_task_list):
            link = _add_edge if self._is_task and other._is_task else _link
            link(other, self, edge_modifier)

    def as_setup(self) -> Self:
        raise NotImplementedError(f"A {type(self).__name__} cannot be a setup; mark its tasks.")

    def as_teardown(self, *, setups: Any = None, on_failure_fail_dagrun: Any = None) -> Self:
        raise NotImplementedError(f"A {type(self).__name__} cannot be a teardown; mark its tasks.")

    def update_relative(self, other: Any, upstream: bool = True, edge_modifier: Any = None) -> None:
        """Called on both ends of each new link, for those that remember their neighbours."""

    def __rshift__(self, other: Other) -> Other:
        self.set_downstream(other)
        return other

    def __lshift__(self, other: Other) -> Other:
        self.set_upstream(other)
        return other

    def __rrshift__(self, other: Any) -> Self:
        self.set_upstream(other)
        return self

    def __rlshift__(self, other: Any) -> Self:
        self.set_downstream(other)
        return self


DAGNode = TaskMixin = DependencyMixin


def linkables(given: Any) -> Sequence[DependencyMixin]:
    if isinstance(given, DependencyMixin):
        return (given,)
    several = given if isinstance(given, Sequence) and not isinstance(given, str) else [given]
    for one in several:
        if not isinstance(one, DependencyMixin):
            hint = " Call a @task function to make its task." if callable(one) else ""
            raise InvalidArguments(
                "Only tasks, task groups and flat lists of them can depend on each other, "
                f"but this is a {type(one).__name__}: {one!r}.{hint}"
            )
    return several


def _link(before: DependencyMixin, after: DependencyMixin, label: EdgeModifier | None) -> None:
    if isinstance(after, EdgeModifier):
        after.set_upstream(before)
    elif isinstance(before, EdgeModifier):
        before.set_downstream(after)
    else:
        firsts, seconds = before.leaves, after.roots
        before.update_relative(after, upstream=False)
        after.update_relative(before, upstream=True)
        for first in firsts:
            for second in seconds:
                _add_edge(first, second, label)


def _add_edge(first: Any, second: Any, label: EdgeModifier | None) -> None:
    dag = first._dag or second._dag
    if dag is None:
        raise InvalidValue(
            f"Neither {first.task_id!r} nor {second.task_id!r} belongs to a DAG yet. "
            "Create them inside `with DAG(...)`, or pass dag=."
        )
    if first._dag is not second._dag:
        first.dag = second.dag = dag
    first.downstream_task_ids.add(second.task_id)
    second.upstream_task_ids.add(first.task_id)
    if label is not None:
        dag.set_edge_info(first.task_id, second.task_id, {"label": label.label})


class EdgeModifier(DependencyMixin):
    """A label on the edges that pass through it: `a >> Label("if new") >> b`."""

    def __init__(self, label: str | None = None) -> None:
        self.label = label
        self._before: list[DependencyMixin] = []
        self._after: list[DependencyMixin] = []

    @property
    def roots(self) -> list[AbstractOperator]:
        return [task for node in self._after for task in node.roots]

    @property
    def leaves(self) -> list[AbstractOperator]:
        return [task for node in self._before for task in node.leaves]

    def set_upstream(self, task_or_task_list: Any, edge_modifier: Any = None) -> None:
        added = linkables(task_or_task_list)
        self._before += added
        for node in self._widened(self._after):
            node.set_upstream(added, self)

    def set_downstream(self, task_or_task_list: Any, edge_modifier: Any = None) -> None:
        added = linkables(task_or_task_list)
        self._after += added
        for node in self._widened(self._before):
            node.set_downstream(added, self)

    def _widened(self, side: list[DependencyMixin]) -> list[DependencyMixin]:
        """As in Airflow, a label that leaves a task's group stands for that whole group."""
        homes = {id(_home(node)) for node in (*self._before, *self._after)}
        if len(homes) == 1:
            return side
        enclosing = [(node, getattr(node, "task_group", None)) for node in side]
        return [node if group is None or group.is_root else group for node, group in enclosing]


def _home(node: Any) -> Any:
    return getattr(getattr(node, "operator", node), "task_group", None)


def Label(label: str) -> EdgeModifier:
    return EdgeModifier(label)


def chain(*tasks: Any) -> None:
    """Link each argument to the next. Two lists in a row are linked pair by pair."""
    for before, after in pairwise(tasks):
        if isinstance(before, DependencyMixin):
            before.set_downstream(after)
        elif isinstance(after, DependencyMixin):
            after.set_upstream(before)
        elif len(before) != len(after):
            raise InvalidValue(
                f"chain() pairs up neighbouring lists, but they hold {len(before)} and "
                f"{len(after)} tasks. To link each to all, use chain_linear()."
            )
        else:
            for first, second in zip(before, after, strict=True):
                cross_downstream(linkables(first), second)


def cross_downstream(from_tasks: Iterable[Any], to_tasks: Any) -> None:
    for task in linkables(list(from_tasks)):
        task.set_downstream(to_tasks)


def chain_linear(*elements: Any) -> None:
    """Link every task of each argument to every task of the next."""
    steps = [linkables(element) for element in elements]
    if any(isinstance(one, EdgeModifier) for step in steps for one in step):
        raise InvalidValue("chain_linear() takes no labels; use chain() or >>.")
    if len(steps) < 2:
        raise InvalidValue("chain_linear() had nothing to link. Unpack a list of steps with *.")
    for before, after in pairwise(steps):
        cross_downstream(before, after)
