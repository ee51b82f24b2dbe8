"""A DAG's tasks and edges at one version, and how two versions differ."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from tidewheel.model.spec import DagSpec, MapLength
from tidewheel.planner.graph import Graph


def _literal_counts(length: MapLength | None) -> Iterator[int]:
    if length:
        yield length.count
        for part in length.parts:
            yield from _literal_counts(part)


@dataclass(eq=False)
class Structure:
    version: str
    spec: DagSpec

    @cached_property
    def graph(self) -> Graph:
        return Graph(self.spec)

    @cached_property
    def shape(self) -> frozenset[object]:
        """What decides which tasks run, and in what order; not how each of them is run."""
        return frozenset(
            (
                *(task.task_id, task.upstream, task.trigger_rule, task.map_length),
                *(task.mapped_group, task.is_setup, task.is_teardown, task.is_empty),
            )
            for task in self.spec.tasks
        )

    def first_loss(self, before: "Structure") -> str | None:
        """A task, an edge or mapped instances that it no longer has, in words."""
        tasks = self.graph.tasks
        if gone := next((each for each in before.graph.tasks if each not in tasks), None):
            return f"the task {gone}"
        for old in before.spec.tasks:
            new = tasks[old.task_id]
            if sum(_literal_counts(new.map_length)) < sum(_literal_counts(old.map_length)):
                return f"instances of {old.task_id}"
            # A task that is put between two others takes their edge, and keeps their order.
            if (cut := set(old.upstream).difference(new.upstream)) and (
                cut := cut - self.graph.relatives([old.task_id], upstream=True)
            ):
                return f"the edge from {min(cut)} to {old.task_id}"
        return None
