"""Answering another Python's questions about Variables and Connections, while a task waits for it.

The task's process asks in its place, so the other needs no credentials, and secrets are masked.
"""

import json
import os
import socket
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from tidewheel.model import records
from tidewheel.sdk.exceptions import AirflowNotFoundException
from tidewheel.sdk.runtime.connections import Connection
from tidewheel.sdk.runtime.secrets import CONN_ENV_PREFIX, VAR_ENV_PREFIX
from tidewheel.sdk.runtime.variables import Variable

_LONGEST_FOLDER = 70  # a socket's path has room for about 100 bytes


def _is_its_own(value: str | None, variable: str) -> bool:
    """Whether the other Python has a value that it did not inherit, such as from `env_vars`."""
    return value is not None and value != os.environ.get(variable.upper())


def _get(key: str, own: str | None) -> Any:
    return own if _is_its_own(own, VAR_ENV_PREFIX + key) else Variable.get(key, None)


def _connection(conn_id: str, own: str | None) -> dict[str, Any] | None:
    try:
        if own and _is_its_own(own, CONN_ENV_PREFIX + conn_id):
            found = Connection.from_text(own, conn_id)
        else:
            found = Connection.get(conn_id)
    except AirflowNotFoundException:
        return None
    return {name: getattr(found, name) for name in records.Connection.__struct_fields__}


_ANSWERS: dict[str, Callable[..., Any]] = {
    "get": _get,
    "set": Variable.set,
    "delete": Variable.delete,
    "keys": Variable.keys,
    "connection": _connection,
}


def _reply(line: bytes) -> str:
    try:
        question, *arguments = json.loads(line)
        return json.dumps([_ANSWERS[question](*arguments), None])
    except Exception as error:
        return json.dumps([None, f"{type(error).__name__}: {error}"])


def _serve(listener: socket.socket, is_over: threading.Event) -> None:
    with listener:
        while (link := listener.accept()[0]) and not is_over.is_set():
            with suppress(OSError), link, link.makefile("rb") as file:
                link.sendall(_reply(file.readline()).encode())
        link.close()


@contextmanager
def serving() -> Iterator[str]:
    """Gives the address of a socket that only this user can reach."""
    parent = None if len(os.fsencode(tempfile.gettempdir())) < _LONGEST_FOLDER else "/tmp"
    with tempfile.TemporaryDirectory(prefix="store", dir=parent) as folder:
        listener, is_over = socket.socket(socket.AF_UNIX), threading.Event()
        listener.settimeout(None)
        listener.bind(address := os.path.join(folder, "socket"))
        listener.listen(128)
        threading.Thread(target=_serve, args=(listener, is_over), daemon=True).start()
        try:
            yield address
        finally:
            is_over.set()
            with suppress(OSError), socket.socket(socket.AF_UNIX) as waking:
                waking.connect(address)
