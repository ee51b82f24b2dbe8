"""A DAG's structure, indexed once for every run that follows it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property

from tidewheel.model.spec import DagSpec, MapLength


def map_sources(length: MapLength) -> Iterator[str]:
    """The tasks whose output decides how many instances there are."""
    if length.kind == "output":
        yield length.task_id
    for part in length.parts:
        yield from map_sources(part)


def _reachable(start: Iterable[str], edges: Mapping[str, Sequence[str]]) -> set[str]:
    found: set[str] = set()
    frontier = list(start)
    while frontier:
        for neighbour in edges[frontier.pop()]:
            if neighbour not in found:
                found.add(neighbour)
                frontier.append(neighbour)
    return found


class Graph:
    def __init__(self, spec: DagSpec) -> None:
        self.tasks = {task.task_id: task for task in spec.tasks}
        self.upstream = {task.task_id: task.upstream for task in spec.tasks}
        self.downstream: dict[str, list[str]] = {task_id: [] for task_id in self.tasks}
        for task in spec.tasks:
            for parent in task.upstream:
                self.downstream[parent].append(task.task_id)
        self.uses_past = any(t.depends_on_past or t.wait_for_downstream for t in spec.tasks)
        self.slas = {task.task_id: task.sla for task in spec.tasks if task.sla is not None}

    def relatives(
        self, task_ids: Iterable[str], *, upstream: bool = False, downstream: bool = False
    ) -> set[str]:
        """These tasks, with all their ancestors or descendants as asked."""
        given = set(task_ids)
        above = _reachable(given, self.upstream) if upstream else set()
        below = _reachable(given, self.downstream) if downstream else set()
        return given | above | below

    def with_setups_and_teardowns(self, task_ids: Iterable[str]) -> set[str]:
        """These tasks, with the setups that they need and the teardowns of those setups."""
        given = set(task_ids)
        setups = {task_id for task_id in given if self.tasks[task_id].is_setup}
        setups.update(setup for task_id in given for setup in self._setups.get(task_id, ()))
        return given.union(setups, *map(self._teardowns, setups))

    def _teardowns(self, setup: str) -> list[str]:
        return [child for child in self.downstream[setup] if self.tasks[child].is_teardown]

    @cached_property
    def _scopes(self) -> dict[str, set[str]]:
        """For each setup, the tasks that rely on it: all below it, as far as its teardowns."""
        scopes = {}
        for task in self.tasks.values():
            if task.is_setup:
                scope = _reachable([task.task_id], self.downstream)
                if teardowns := self._teardowns(task.task_id):
                    scope &= _reachable(teardowns, self.upstream)
                scopes[task.task_id] = scope
        return scopes

    @cached_property
    def _setups(self) -> dict[str, list[str]]:
        setups: dict[str, list[str]] = {}
        for setup, scope in self._scopes.items():
            for task_id in scope:
                setups.setdefault(task_id, []).append(setup)
        return setups

    @cached_property
    def gates(self) -> dict[str, list[str]]:
        """What a task waits for besides its parents.

        A teardown waits for the work between it and its setups to end. Any other task waits for
        its indirect setups to succeed.
        """
        gates = {}
        for task_id, task in self.tasks.items() if self._scopes else ():
            if task.is_teardown:
                scopes = (self._scopes.get(parent, ()) for parent in task.upstream)
                wanted = set().union(*scopes) & _reachable([task_id], self.upstream)
            else:
                wanted = set(self._setups.get(task_id, ()))
            if indirect := wanted.difference(task.upstream):
                gates[task_id] = sorted(indirect)
        return gates

    @cached_property
    def watchers(self) -> dict[str, list[str]]:
        """For each task, those that are not its children but wait on it all the same."""
        watchers: dict[str, list[str]] = {}
        for task_id, task in self.tasks.items():
            sources = map_sources(task.map_length) if task.map_length else ()
            for watched in {*self.gates.get(task_id, ()), *sources}.difference(task.upstream):
                watchers.setdefault(watched, []).append(task_id)
        return watchers

    @cached_property
    def priority(self) -> dict[str, int]:
        """Each task's weight, plus that of all its descendants or ancestors, by its rule."""
        priority = {task_id: task.priority_weight for task_id, task in self.tasks.items()}
        order = list(self.tasks)
        for rule, walk, edges in (
            ("downstream", order[::-1], self.downstream),
            ("upstream", order, self.upstream),
        ):
            if any(task.weight_rule == rule for task in self.tasks.values()):
                for task_id, weight in self._weights_reached(walk, edges):
                    if self.tasks[task_id].weight_rule == rule:
                        priority[task_id] = weight
        return priority

    def _weights_reached(
        self, walk: list[str], edges: Mapping[str, Sequence[str]]
    ) -> Iterator[tuple[str, int]]:
        # Sets of tasks are bit masks, which keeps a 5,000-task chain to milliseconds.
        reached: dict[str, int] = {}
        by_weight: dict[int, int] = {}
        for position, task_id in enumerate(walk):
            mask = 1 << position
            weight = self.tasks[task_id].priority_weight
            by_weight[weight] = by_weight.get(weight, 0) | mask
            for neighbour in edges[task_id]:
                mask |= reached[neighbour]
            reached[task_id] = mask
            if not edges[task_id]:
                yield task_id, weight
            else:
                yield task_id, sum(w * (mask & bits).bit_count() for w, bits in by_weight.items())

    def deciding_tasks(self, among: Iterable[str]) -> list[str]:
        """The last of these tasks, whose states make the run's. Teardowns count only if asked."""
        counted = dict.fromkeys(
            task_id
            for task_id in among
            if not (task := self.tasks[task_id]).is_teardown or task.on_failure_fail_dagrun
        )
        return [
            task_id
            for task_id in counted
            if not any(child in counted for child in self.downstream[task_id])
        ]
