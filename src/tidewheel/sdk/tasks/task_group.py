"""Groups of tasks: a prefix for their ids, shared defaults, and one end for `>>`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from graphlib import TopologicalSorter
from typing import TYPE_CHECKING, Any, Self

from tidewheel.sdk import scope
from tidewheel.sdk.attributes import overridable
from tidewheel.sdk.dags.bookkeeping import stem_of
from tidewheel.sdk.exceptions import (
    AirflowException,
    DuplicateTaskIdFound,
    TaskAlreadyInTaskGroup,
)
from tidewheel.sdk.logs import LoggingMixin
from tidewheel.sdk.markers import validate_group_key
from tidewheel.sdk.tasks.dependencies import DependencyMixin
from tidewheel.sdk.tasks.relatives import Relatives
from tidewheel.sdk.tasks.xcom_arg import XComArg

if TYPE_CHECKING:
    from tidewheel.sdk.dags.dag import DAG
    from tidewheel.sdk.tasks.abstract_operator import AbstractOperator
    from tidewheel.sdk.tasks.expansion import ExpandInput


def numbered_id(label: str, parent: TaskGroup) -> str:
    """`label` if it is free in `parent`, or else `label__N` with the next number."""
    if not _is_taken(parent.child_id(label), parent.dag):
        return label
    stem = stem_of(label)
    return f"{stem}__{parent.dag.tidewheel.next_number(parent.child_id(stem))}"


def _is_taken(node_id: str, dag: DAG) -> bool:
    return node_id in dag.task_dict or node_id in dag.task_group_dict


class TaskGroup(DependencyMixin, Relatives, LoggingMixin):
    dag: DAG
    parent_group: TaskGroup | None = None
    group_id: str | None = None

    def __init__(
        self,
        group_id: str | None,
        prefix_group_id: bool = True,
        parent_group: TaskGroup | None = None,
        dag: DAG | None = None,
        default_args: Mapping[str, Any] | None = None,
        tooltip: str = "",
        ui_color: str = "CornflowerBlue",
        ui_fgcolor: str = "#000",
        add_suffix_on_collision: bool = False,
        group_display_name: str = "",
        doc_md: str | None = None,
    ) -> None:
        dag = dag or (parent_group.dag if parent_group else scope.current_dag())
        dag = dag or (scope.groups[-1].dag if scope.groups else None)
        if dag is None:
            raise AirflowException(f"Group {group_id!r} needs a DAG: use `with DAG(...)` or dag=.")
        self.dag = dag
        self.prefix_group_id = prefix_group_id
        self.add_suffix_on_collision = add_suffix_on_collision
        self.default_args = dict(default_args or {})
        self.tooltip = tooltip
        self.ui_color = ui_color
        self.ui_fgcolor = ui_fgcolor
        self.group_display_name = group_display_name
        self.doc_md = doc_md
        self.children: dict[str, Any] = {}
        self.upstream_task_ids: set[str] = set()
        self.downstream_task_ids: set[str] = set()
        self.upstream_group_ids: set[str | None] = set()
        self.downstream_group_ids: set[str | None] = set()
        self._group_id = group_id
        if group_id is not None:
            parent = parent_group or scope.current_group(dag) or dag.task_group
            validate_group_key(group_id)
            label = numbered_id(group_id, parent) if add_suffix_on_collision else group_id
            self.__join(parent, label)

    def __join(self, parent: TaskGroup, label: str) -> None:
        group_id = parent.child_id(label)
        if _is_taken(group_id, self.dag):
            raise DuplicateTaskIdFound(
                f"The id {group_id!r} is used twice in DAG {self.dag.dag_id!r}; rename the group."
            )
        self._group_id, self.group_id, self.parent_group = label, group_id, parent
        self.default_args = parent.default_args | self.default_args
        parent.children[group_id] = self.dag.task_group_dict[group_id] = self
        self.dag.tidewheel.count_id(group_id)

    @classmethod
    def create_root(cls, dag: DAG) -> TaskGroup:
        return cls(None, dag=dag)

    @property
    def is_root(self) -> bool:
        return self.group_id is None

    @property
    def node_id(self) -> str | None:
        return self.group_id

    @property
    def dag_id(self) -> str:
        return self.dag.dag_id

    @overridable
    def task_group(self) -> TaskGroup | None:
        return self.parent_group

    @property
    def label(self) -> str | None:
        return self.group_display_name or self._group_id

    def __repr__(self) -> str:
        return f"<TaskGroup: {self.group_id}>"

    def __enter__(self) -> Self:
        scope.groups.append(self)
        return self

    def __exit__(self, *error: object) -> None:
        scope.groups.pop()

    def __iter__(self) -> Iterator[AbstractOperator]:
        for child in self.children.values():
            if isinstance(child, TaskGroup):
                yield from child
            else:
                yield child

    iter_tasks = __iter__

    def __getitem__(self, label: str) -> Any:
        return self.children[self.child_id(label)]

    get_child_by_label = __getitem__

    def child_id(self, label: str) -> str:
        return f"{self.group_id}.{label}" if self.group_id and self.prefix_group_id else label

    def add(self, task: Any) -> Any:
        if task.task_group not in (None, self):
            raise TaskAlreadyInTaskGroup(
                f"{task.node_id!r} is already in a group. Create it in `with group:` instead."
            )
        if not isinstance(task, TaskGroup):
            task.task_group = self
            self.dag.add_task(task)
        return task

    def has_task(self, task: AbstractOperator) -> bool:
        return any(one.task_id == task.task_id for one in self)

    def get_task_group_dict(self) -> dict[str | None, TaskGroup]:
        found: dict[str | None, TaskGroup] = {self.group_id: self}
        for child in self.children.values():
            if isinstance(child, TaskGroup):
                found |= child.get_task_group_dict()
        return found

    def get_dag(self) -> DAG:
        return self.dag

    def has_dag(self) -> bool:
        return True

    @overridable
    def used_group_ids(self) -> set[str | None]:
        groups = self.dag.task_group_dict.values()
        joins = (name for one in groups for name in (one.upstream_join_id, one.downstream_join_id))
        root = [None] if self.dag.tidewheel.generation == 2 else []
        return {*root, *self.dag.task_dict, *self.dag.task_group_dict, *joins}

    @property
    def upstream_join_id(self) -> str:
        return f"{self.group_id}.upstream_join_id"

    @property
    def downstream_join_id(self) -> str:
        return f"{self.group_id}.downstream_join_id"

    def hierarchical_alphabetical_sort(self) -> list[Any]:
        """Groups first."""
        by_name = (child for _, child in sorted(self.children.items()))
        return sorted(by_name, key=lambda child: not isinstance(child, TaskGroup))

    def topological_sort(
        self, _include_subdag_tasks: bool = False, *, group_dict: Any = None
    ) -> list[Any]:
        """The group's own tasks and groups, each after those that it waits for."""
        holders = {
            task.task_id: name
            for name, child in self.children.items()
            for task in (child if isinstance(child, TaskGroup) else [child])
        }
        sorter: TopologicalSorter[str] = TopologicalSorter(dict.fromkeys(self.children, ()))
        for task in self:
            name = holders[task.task_id]
            before = {holders[one] for one in task.upstream_task_ids if one in holders}
            sorter.add(name, *sorted(before - {name}))
        return [self.children[name] for name in sorter.static_order()]

    def iter_mapped_task_groups(self) -> Iterator[MappedTaskGroup]:
        """Innermost first."""
        group: TaskGroup | None = self
        while group is not None:
            if isinstance(group, MappedTaskGroup):
                yield group
            group = group.parent_group

    def get_roots(self) -> list[AbstractOperator]:
        inside = {task.task_id: task for task in self}
        return [
            task for task in inside.values() if inside.keys().isdisjoint(task.upstream_task_ids)
        ]

    def get_leaves(self) -> list[AbstractOperator]:
        """The last tasks that do work: what follows a group does not wait for its teardowns."""
        inside = {task.task_id: task for task in self}

        def work_before(task: AbstractOperator) -> Iterator[AbstractOperator]:
            if not task.is_teardown:
                after = (inside[one] for one in task.downstream_task_ids & inside.keys())
                if all(one.is_teardown for one in after):
                    yield task
                return
            for task_id in sorted(task.upstream_task_ids & inside.keys()):
                if not inside[task_id].is_setup:
                    yield from work_before(inside[task_id])

        last = [t for t in inside.values() if inside.keys().isdisjoint(t.downstream_task_ids)]
        return list({one.task_id: one for task in last for one in work_before(task)}.values())

    @property
    def roots(self) -> list[AbstractOperator]:
        return self.get_roots()

    @property
    def leaves(self) -> list[AbstractOperator]:
        return self.get_leaves()

    def set_downstream(self, task_or_task_list: Any, edge_modifier: Any = None) -> None:
        super().set_downstream(task_or_task_list, edge_modifier)
        # In Airflow 3, an empty group passes on what came before it.
        if self.dag.tidewheel.generation == 3 and not self.children:
            for task in self.upstream_list:
                task.set_downstream(task_or_task_list)

    def update_relative(self, other: Any, upstream: bool = True, edge_modifier: Any = None) -> None:
        if isinstance(other, TaskGroup):
            (self.upstream_group_ids if upstream else self.downstream_group_ids).add(other.group_id)
            if upstream and not self.children:
                self.upstream_task_ids.update(task.task_id for task in other.leaves)
        else:
            ids = self.upstream_task_ids if upstream else self.downstream_task_ids
            ids.update(task.task_id for task in other.roots)


class MappedTaskGroup(TaskGroup):
    """A group whose tasks all run once for each of its inputs."""

    def __init__(self, *, expand_input: ExpandInput, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.expand_input = expand_input

    def iter_mapped_dependencies(self) -> Iterator[AbstractOperator]:
        return (task for task, _ in XComArg.iter_xcom_references(self.expand_input.value))

    def __exit__(self, *error: object) -> None:
        XComArg.apply_upstream_relationship(self, self.expand_input.value)
        super().__exit__(*error)
