"""What a DAG can say about its tasks and the edges between them."""

from __future__ import annotations

from collections.abc import Iterable
from graphlib import CycleError, TopologicalSorter
from typing import TYPE_CHECKING, Any

from tidewheel.sdk import notices
from tidewheel.sdk.attributes import overridable
from tidewheel.sdk.exceptions import AirflowDagCycleException, TaskNotFound

if TYPE_CHECKING:
    from tidewheel.sdk.tasks.abstract_operator import AbstractOperator
    from tidewheel.sdk.tasks.task_group import TaskGroup


class DagGraph:
    dag_id: str
    task_dict: dict[str, AbstractOperator]
    task_group_dict: dict[str, TaskGroup]
    edge_info: dict[str, dict[str, dict[str, Any]]]

    def get_task(self, task_id: str, include_subdags: bool = False) -> AbstractOperator:
        if task_id not in self.task_dict:
            hint = notices.suggestion(str(task_id), self.task_dict)
            raise TaskNotFound(f"DAG {self.dag_id!r} has no task {task_id!r}.{hint}")
        return self.task_dict[task_id]

    def has_task(self, task_id: str) -> bool:
        return task_id in self.task_dict

    def has_task_group(self, task_group_id: str) -> bool:
        return task_group_id in self.task_group_dict

    def set_dependency(self, upstream_task_id: str, downstream_task_id: str) -> None:
        self.get_task(upstream_task_id).set_downstream(self.get_task(downstream_task_id))

    def get_edge_info(self, upstream_task_id: str, downstream_task_id: str) -> dict[str, Any]:
        return self.edge_info.get(upstream_task_id, {}).get(downstream_task_id, {})

    def set_edge_info(self, upstream_task_id: str, downstream_task_id: str, info: Any) -> None:
        self.edge_info.setdefault(upstream_task_id, {})[downstream_task_id] = info

    @property
    def tasks(self) -> list[AbstractOperator]:
        return list(self.task_dict.values())

    @property
    def task_ids(self) -> list[str]:
        return list(self.task_dict)

    @overridable
    def task_count(self) -> int:
        return len(self.task_dict)

    @property
    def roots(self) -> list[AbstractOperator]:
        return [task for task in self.tasks if not task.upstream_task_ids]

    @property
    def leaves(self) -> list[AbstractOperator]:
        return [task for task in self.tasks if not task.downstream_task_ids]

    @property
    def teardowns(self) -> list[AbstractOperator]:
        return [task for task in self.tasks if task.is_teardown]

    @overridable
    def tasks_upstream_of_teardowns(self) -> list[AbstractOperator]:
        before = (task for teardown in self.teardowns for task in teardown.upstream_list)
        return [task for task in before if not task.is_teardown]

    @property
    def owner(self) -> str:
        return ", ".join(sorted({str(task.owner) for task in self.tasks}))

    def topological_sort(self, include_subdag_tasks: bool = False) -> tuple[AbstractOperator, ...]:
        """Every task after its upstream tasks."""
        sorter: TopologicalSorter[str] = TopologicalSorter(dict.fromkeys(self.task_dict, ()))
        for task in self.tasks:
            sorter.add(task.task_id, *sorted(task.upstream_task_ids))
        try:
            return tuple(self.task_dict[task_id] for task_id in sorter.static_order())
        except CycleError as error:
            raise AirflowDagCycleException(
                f"DAG {self.dag_id!r} has a cycle: {' >> '.join(error.args[1])}. Remove one link."
            ) from None

    check_cycle = topological_sort

    def get_tree_view(self) -> str:
        def lines(tasks: list[AbstractOperator], depth: int) -> Iterable[str]:
            for task in sorted(tasks, key=lambda one: one.task_id):
                yield f"{'    ' * depth}{task}\n"
                yield from lines(task.downstream_list, depth + 1)

        return "".join(lines(self.roots, 0))

    def tree_view(self) -> None:
        print(self.get_tree_view(), end="")
