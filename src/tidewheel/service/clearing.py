"""Choosing task instances, then clearing or marking them. The preview is the choice itself."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby

import msgspec

from tidewheel.model.commands import Clear, MarkTasks, Selection
from tidewheel.model.errors import NotFound, UserError
from tidewheel.model.listing import Page, Range, RunFilter, TaskChoice, TaskFilter, XComFilter
from tidewheel.model.records import UNMAPPED, TaskKey
from tidewheel.model.spec import DagSpec
from tidewheel.model.states import FAILED_TASK_STATES, MARKABLE_TASK_STATES, TaskState
from tidewheel.planner.graph import Graph
from tidewheel.service import dags, runs, tasks, xcoms
from tidewheel.service.commands import submit
from tidewheel.service.tasks import TaskView
from tidewheel.store.database import Store

_MARKER_KEY = "external_clear_target"  # the XCom that an ExternalTaskMarker leaves


@dataclass(frozen=True)
class Chosen:
    tasks: list[TaskView]  # by run, oldest first
    selections: tuple[Selection, ...]


def choose(
    store: Store, choice: TaskChoice, *, to_mark: bool = False, with_tries: bool = True
) -> Chosen:
    """What `choice` covers.

    Clearing takes along the setups and teardowns that its tasks need, and the tasks in other DAGs
    that an ExternalTaskMarker among them points to.
    """
    if to_mark:
        return _in_one_dag(store, choice, with_tries, with_setups=False)
    parts, waiting, seen = [], [choice], {choice}
    while waiting:
        parts.append(part := _in_one_dag(store, waiting.pop(), with_tries, with_setups=True))
        onward = set(_marked_elsewhere(store, part)) - seen
        seen |= onward
        waiting += onward
    return together(parts)


def together(parts: Sequence[Chosen]) -> Chosen:
    if len(parts) == 1:
        return parts[0]
    views = {(view.run.id, view.key): view for part in parts for view in part.tasks}
    return Chosen([*views.values()], tuple(each for part in parts for each in part.selections))


class _Marker(msgspec.Struct):
    dag_id: str
    task_id: str
    logical_date: datetime


def _marked_elsewhere(store: Store, chosen: Chosen) -> Iterator[TaskChoice]:
    if not chosen.tasks:
        return
    first, last = chosen.tasks[0].run, chosen.tasks[-1].run
    in_runs = RunFilter((first.dag_id,), sort_date=Range(first.sort_date, last.sort_date))
    entries = xcoms.list_xcoms(store, XComFilter(in_runs, key=_MARKER_KEY)).items
    keys = {(view.run.id, *view.key) for view in chosen.tasks} if entries else set()
    for entry in entries:
        if (entry.run, entry.task_id, entry.map_index) in keys:
            with suppress(msgspec.MsgspecError, NotFound):  # what it points to may be gone
                to = msgspec.json.decode(xcoms.read_json(store, entry), type=_Marker)
                dags.require_task(dags.get_spec(store, to.dag_id), to.task_id)
                date, named = to.logical_date, ((to.task_id, UNMAPPED),)
                yield TaskChoice(to.dag_id, None, date, date, named, downstream=True)


def _in_one_dag(store: Store, choice: TaskChoice, with_tries: bool, *, with_setups: bool) -> Chosen:
    spec = dags.get_spec(store, choice.dag_id)
    keys = _related_keys(spec, choice, with_setups=with_setups)
    if keys == set():
        return Chosen([], ())
    states = _states(choice)
    wanted = TaskFilter(_runs(store, choice), tuple({key[0] for key in keys or ()}), states=states)
    found = tasks.list_tasks(
        store, wanted, Page(order_by=("sort_date",)), with_tries=with_tries
    ).items
    if keys is not None:
        found = [view for view in found if {view.key, (view.key[0], UNMAPPED)} & keys]
    if states:
        return exactly(found)
    named = None if keys is None else tuple(sorted(keys))
    in_runs = dict.fromkeys(view.run.id for view in found)
    return Chosen(found, tuple(Selection(run, named) for run in in_runs))


def exactly(views: Iterable[TaskView]) -> Chosen:
    """These task instances and no others, of any DAGs."""
    found = sorted(views, key=lambda view: (view.run.sort_date, view.run.id))
    by_run = groupby(found, key=lambda view: view.run.id)
    return Chosen(
        found, tuple(Selection(run, tuple(view.key for view in each)) for run, each in by_run)
    )


def _states(choice: TaskChoice) -> tuple[TaskState, ...]:
    if choice.only_failed and choice.only_running:
        raise UserError("No task is both failed and running. Ask for only one of the two.")
    if choice.only_failed:
        return tuple(FAILED_TASK_STATES)
    return (TaskState.RUNNING,) if choice.only_running else ()


def _runs(store: Store, choice: TaskChoice) -> RunFilter:
    since, until = choice.since, choice.until
    if choice.run_id is not None:
        run = runs.get_run(store, choice.dag_id, choice.run_id)
        if not (choice.past or choice.future):
            return RunFilter(ids=(run.id,))
        since = since if choice.past else run.sort_date
        until = until if choice.future else run.sort_date
    if since and until and since > until:
        raise UserError("The start date is after the end date. Swap them.")
    return RunFilter(dag_ids=(choice.dag_id,), sort_date=Range(since, until))


def _related_keys(spec: DagSpec, choice: TaskChoice, *, with_setups: bool) -> set[TaskKey] | None:
    if choice.tasks is None:
        return None
    graph = Graph(spec)
    by_index: dict[int, set[str]] = {}
    for task_id, map_index in choice.tasks:
        if task_id not in graph.tasks:
            dags.require_task(spec, task_id)
        by_index.setdefault(map_index, set()).add(task_id)
    keys = set(choice.tasks)
    for map_index, named in by_index.items():
        related = named | set(
            graph.relatives(named, upstream=choice.upstream, downstream=choice.downstream)
        )
        if with_setups:
            related |= set(graph.with_setups_and_teardowns(related))
        # Within a mapped group, an instance depends only on those with its own index.
        groups = {graph.tasks[task_id].mapped_group for task_id in named} - {None}
        for task_id in related - named:
            in_group = graph.tasks[task_id].mapped_group in groups
            keys.add((task_id, map_index if in_group else UNMAPPED))
    return keys


def clear(store: Store, chosen: Chosen, actor: str) -> None:
    if chosen.selections:
        submit(store, Clear(chosen.selections), actor)


def mark(store: Store, chosen: Chosen, state: TaskState, actor: str) -> None:
    if state not in MARKABLE_TASK_STATES:
        raise UserError(f"A task can be marked success, failed or skipped, but not {state}.")
    if chosen.selections:
        submit(store, MarkTasks(chosen.selections, state), actor)
