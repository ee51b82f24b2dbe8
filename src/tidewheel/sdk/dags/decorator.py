"""`@dag`: a function that builds a DAG each time that it is called."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any

from tidewheel.sdk.dags.dag import DAG
from tidewheel.sdk.tasks.callables import parameters_of


def _decorator(first: Any, args: Any, dag_kwargs: dict[str, Any]) -> Any:
    def decorate(function: Callable[..., Any]) -> Callable[..., DAG]:
        @wraps(function)
        def build(*call_args: Any, **call_kwargs: Any) -> DAG:
            options = dict(dag_kwargs)
            named = options.pop("dag_id", None) or (None if callable(first) else first)
            options["doc_md"] = options.get("doc_md") or function.__doc__
            with DAG(named or function.__name__, *args, **options) as made:
                if code := getattr(function, "__code__", None):
                    made.tidewheel.place = code.co_filename, code.co_firstlineno
                values = _bound(function, call_args, call_kwargs)
                function(**{name: made.param(name, value) for name, value in values.items()})
            return made

        return build

    return decorate(first) if callable(first) else decorate


def _bound(function: Callable[..., Any], args: Any, kwargs: Any) -> dict[str, Any]:
    """The function's arguments by name. Each becomes a param of the DAG."""
    if not (args or kwargs or parameters_of(function).names):
        return {}
    signature = inspect.signature(function)
    bound = signature.bind(*args, **kwargs)
    bound.apply_defaults()
    values = {}
    for name, value in bound.arguments.items():
        kind = signature.parameters[name].kind
        if kind is inspect.Parameter.VAR_KEYWORD:
            values.update(value)
        elif kind is not inspect.Parameter.VAR_POSITIONAL:
            values[name] = value
    return values


def dag(dag_id_or_func: Any = None, *args: Any, **kwargs: Any) -> Any:
    """Takes the arguments of `DAG`. The DAG's id is the function's name unless given."""
    return _decorator(dag_id_or_func, args, kwargs)
