"""Cluster policies: the functions in `airflow_local_settings` that vet or change every DAG."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from tidewheel.sdk import notices

if TYPE_CHECKING:
    from tidewheel.sdk.dag import DAG

_MODULE = "airflow_local_settings"
_found: dict[str, Callable[..., Any]] = {}


def hookimpl(function: Any = None, **options: Any) -> Any:
    return hookimpl if function is None else function


@cache
def is_installed() -> bool:
    return find_spec(_MODULE) is not None


def load(folders: Iterable[str]) -> None:
    """`folders` are those added to the path since `is_installed` may have looked."""
    _found.clear()
    if [one for one in folders if os.access(f"{one}/{_MODULE}.py", os.F_OK)] or is_installed():
        sys.modules.pop(_MODULE, None)
        _found.update(vars(import_module(_MODULE)))


def apply(dag: DAG) -> None:
    if dag_policy := _found.get("dag_policy"):
        dag_policy(dag)
    if task_policy := _found.get("task_policy") or _found.get("policy"):
        for task in dag.tasks:
            task_policy(task)
    if "task_instance_mutation_hook" in _found:
        code = _found["task_instance_mutation_hook"].__code__
        message = (
            "task_instance_mutation_hook is not run. Set a task's queue or pool in task_policy."
        )
        notices.note(message, dag=dag, place=(code.co_filename, code.co_firstlineno))


def extra_context_variables(context: Any) -> dict[str, str]:
    hook = _found.get("get_airflow_context_vars")
    return hook(context) if hook else {}
