"""Work done once in the parent process, so that no try has to do it."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from importlib import import_module
from typing import Any

from jinja2 import TemplateError

from tidewheel.model.records import Run, TaskInstance
from tidewheel.model.states import RunState, RunType
from tidewheel.sdk import environments, standard, task_instance
from tidewheel.sdk.dag import DAG
from tidewheel.sdk.dag_run import DagRun
from tidewheel.sdk.python import PythonOperator
from tidewheel.sdk.templating import has_markers

_MODULES = (
    "croniter",
    "tidewheel.sdk.asset_decorator",
    "tidewheel.sdk.dag_decorator",
    "tidewheel.sdk.deadlines",
    "tidewheel.sdk.describe",
    "tidewheel.sdk.execution",
    "tidewheel.sdk.group_decorator",
    "tidewheel.sdk.links",
    "tidewheel.sdk.shell_safety",
)
_LONGEST_TEMPLATE = 2**16
_MOST_TEMPLATES_PER_FILE = 512


def warm_up() -> None:
    for name in (*_MODULES, *standard.WARM_MODULES):
        import_module(name)
    # Python specializes code as it runs, by writing to it. Done here, those pages stay shared.
    for _ in range(12):
        _rehearse()


def _rehearse() -> None:
    at = datetime(2020, 1, 1, tzinfo=UTC)
    with DAG("rehearsal", schedule="@daily", start_date=at.replace(tzinfo=None)) as dag:
        first = PythonOperator(task_id="first", python_callable=lambda ti, ds: ds)
        first >> PythonOperator(task_id="second", python_callable=print)
    run = Run(0, dag.dag_id, "run", RunType.SCHEDULED, RunState.RUNNING, "", at, at, at, at, at)
    ti = task_instance.TaskInstance.of(TaskInstance(0, "first"), DagRun(run, dag))
    context = ti.get_template_context()
    task = first.prepare_for_execution()
    task.render_template_fields(context)
    task.render_template("{{ dag.dag_id }} {{ ts }} {{ next_ds }} {{ params }}", context)
    task.determine_kwargs(context.copy())


def template_sources(dags: Iterable[DAG]) -> list[str]:
    """The templates of these DAGs that `precompile` can share among tries."""
    found: dict[str, None] = {}
    for dag in dags:
        for task in dag.tasks:
            given = getattr(task, "partial_kwargs", None) or vars(task)
            for text in _strings([given.get(field) for field in task.template_fields], depth=5):
                is_template = len(text) <= _LONGEST_TEMPLATE and has_markers(text)
                if is_template and task.uses_shared_templates(text):
                    found[text] = None
    return list(found)[:_MOST_TEMPLATES_PER_FILE]


def _strings(value: Any, depth: int) -> Iterator[str]:
    if type(value) is str:
        yield value
    elif depth and isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item, depth - 1)


def precompile(sources: Iterable[str]) -> None:
    for source in sources:
        with suppress(TemplateError, RecursionError):  # the try that renders it will report it
            environments.ordinary_template(source)
