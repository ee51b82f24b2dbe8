"""Executed in another Python, so that its Airflow's Variables and Connections are the task's own.

That Airflow may be Apache's 2 or 3, or tidewheel. This file uses only Python 3.7's own library.
"""

from __future__ import annotations

import json
import os
import socket
import sys
from importlib import import_module
from importlib.util import find_spec
from typing import Any


class Store:
    """Asks the task's process. Each question has a connection, so forks and threads may ask."""

    def __init__(self, address: str) -> None:
        self._address = address

    def ask(self, question: str, *arguments: Any) -> Any:
        with socket.socket(socket.AF_UNIX) as link:
            link.connect(self._address)
            link.sendall(json.dumps([question, *arguments]).encode() + b"\n")
            with link.makefile("rb") as file:
                answer, problem = json.load(file)
        if problem:
            raise RuntimeError(problem)
        return answer

    def get(self, key: str, *_: Any, **__: Any) -> Any:
        return self.ask("get", key, os.environ.get("AIRFLOW_VAR_" + key.upper()))

    def set(
        self, key: str, value: Any, description: Any = None, serialize_json: Any = False, **_: Any
    ) -> None:
        text = json.dumps(value, indent=2) if serialize_json else str(value)
        self.ask("set", key, text, description)

    def update(self, key: str, value: Any, serialize_json: Any = False, **_: Any) -> None:
        if self.get(key) is None:
            raise KeyError(f"Variable {key} does not exist.")
        self.set(key, value, None, serialize_json)

    def setdefault(
        self, key: str, default: Any, description: Any = None, deserialize_json: Any = False
    ) -> Any:
        text = self.get(key)
        if text is not None:
            return json.loads(text) if deserialize_json else text
        if default is None:
            raise ValueError(f"Variable {key} does not exist, and None cannot be its default.")
        self.set(key, default, description, deserialize_json)
        return default

    def delete(self, key: str, **_: Any) -> None:
        self.ask("delete", key)

    def keys(self, prefix: str | None = None) -> Any:
        return self.ask("keys", prefix)

    def connection(self, kind: Any, exceptions: str, conn_id: str) -> Any:
        own = os.environ.get("AIRFLOW_CONN_" + str(conn_id).upper())
        fields = self.ask("connection", conn_id, own)
        if fields is None:
            missing = import_module(exceptions).AirflowNotFoundException
            raise missing(f"No connection has the id `{conn_id}`.")
        return kind(**fields)


def _serve_variables(module: Any, store: Store) -> None:
    module.Variable.get_variable_from_secrets = store.get
    for name in ("set", "update", "setdefault", "delete", "keys"):
        if hasattr(module.Variable, name):
            setattr(module.Variable, name, getattr(store, name))


def _serve_connections(module: Any, store: Store) -> None:
    def get(kind: Any, conn_id: str, *_: Any, **__: Any) -> Any:
        return store.connection(kind, "airflow.exceptions", conn_id)

    module.Connection.get_connection_from_secrets = classmethod(get)


def _serve_task_sdk(module: Any, store: Store) -> None:
    def get_variable(key: str, deserialize_json: Any = False) -> Any:
        text = store.get(key)
        if text is None:
            errors = import_module("airflow.sdk.exceptions")
            response = import_module("airflow.sdk.execution_time.comms").ErrorResponse
            detail = {"message": f"Variable {key} does not exist."}
            kind = errors.ErrorType.VARIABLE_NOT_FOUND
            raise errors.AirflowRuntimeError(response(error=kind, detail=detail))
        return json.loads(text) if deserialize_json else text

    def get_connection(conn_id: str) -> Any:
        has_own = hasattr(import_module("airflow.sdk.exceptions"), "AirflowNotFoundException")
        exceptions = "airflow.sdk.exceptions" if has_own else "airflow.exceptions"
        return store.connection(import_module("airflow.sdk").Connection, exceptions, conn_id)

    functions: dict[str, Any] = {
        "get_variable": get_variable,
        "set_variable": store.set,
        "delete_variable": store.delete,
        "get_variable_keys": store.keys,
        "get_connection": get_connection,
    }
    for name, function in functions.items():
        setattr(module, "_" + name, function)
        setattr(module, "_async_" + name, _awaitable(function))


def _awaitable(function: Any) -> Any:
    async def call(*args: Any, **kwargs: Any) -> Any:
        return function(*args, **kwargs)

    return call


_SERVED = {
    "airflow.models.variable": _serve_variables,
    "airflow.models.connection": _serve_connections,
    "airflow.sdk.execution_time.context": _serve_task_sdk,
    "tidewheel.sdk.runtime.variables": _serve_variables,
    "tidewheel.sdk.runtime.connections": _serve_connections,
}


class Finder:
    """Changes those modules as they are imported, so a function that uses none pays nothing."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._waiting = set(_SERVED)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in self._waiting:
            return None
        self._waiting.remove(name)
        try:
            spec = find_spec(name)
        finally:
            self._waiting.add(name)
        loader: Any = spec and spec.loader
        if hasattr(loader, "get_code"):  # tidewheel's own `airflow.*` modules have no code
            execute = loader.exec_module

            def execute_and_serve(module: Any) -> None:
                execute(module)
                if module.__name__ == name:
                    _SERVED[name](module, self._store)

            loader.exec_module = execute_and_serve
        return spec


def install(address: str) -> None:
    sys.meta_path.insert(0, Finder(Store(address)))
