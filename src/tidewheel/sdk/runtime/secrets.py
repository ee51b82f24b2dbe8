"""Where Variables and Connections are looked for: a backend, the environment, then the store."""

import json
import os
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, TypeVar

from tidewheel import settings
from tidewheel.model.requests import GetConnection, GetVariable
from tidewheel.sdk import channel
from tidewheel.sdk.exceptions import AirflowConfigException, AirflowSecretsBackendAccessDenied
from tidewheel.sdk.imports import import_string
from tidewheel.sdk.logs import get_logger

if TYPE_CHECKING:
    from tidewheel.sdk.runtime.connections import Connection

Found = TypeVar("Found")

CONN_ENV_PREFIX = "AIRFLOW_CONN_"
VAR_ENV_PREFIX = "AIRFLOW_VAR_"


class BaseSecretsBackend:
    """Subclasses override what they can answer. None passes the question to the next backend."""

    @staticmethod
    def build_path(path_prefix: str, secret_id: str, sep: str = "/") -> str:
        return f"{path_prefix}{sep}{secret_id}"

    def get_variable(self, key: str) -> str | None:
        return None

    def get_config(self, key: str) -> str | None:
        return None

    def get_conn_uri(self, conn_id: str) -> str | None:
        """What backends written before Airflow 2.3 override."""
        return None

    def get_conn_value(self, conn_id: str) -> str | None:
        """The Connection as a URI or as JSON."""
        return self.get_conn_uri(conn_id)

    def deserialize_connection(self, conn_id: str, value: str) -> "Connection":
        from tidewheel.sdk.runtime.connections import Connection

        return Connection.from_text(value, conn_id)

    def get_connection(self, conn_id: str) -> "Connection | None":
        value = self.get_conn_value(conn_id)
        return self.deserialize_connection(conn_id, value) if value else None


class EnvironmentVariablesBackend(BaseSecretsBackend):
    def get_variable(self, key: str) -> str | None:
        return os.environ.get(VAR_ENV_PREFIX + key.upper())

    def get_conn_value(self, conn_id: str) -> str | None:
        return os.environ.get(CONN_ENV_PREFIX + conn_id.upper())


class MetastoreBackend(BaseSecretsBackend):
    """tidewheel's store. It is empty for a file that is loaded in plain Python."""

    def get_variable(self, key: str) -> str | None:
        return channel.ask(GetVariable(key)) if channel.is_connected() else None

    def get_connection(self, conn_id: str) -> "Connection | None":
        from tidewheel.sdk.runtime.connections import Connection

        record = channel.ask(GetConnection(conn_id)) if channel.is_connected() else None
        return Connection.from_record(record) if record else None


@cache
def _backends(class_path: str, arguments: str) -> tuple[BaseSecretsBackend, ...]:
    built_in = (EnvironmentVariablesBackend(), MetastoreBackend())
    if not class_path:
        return built_in
    try:
        return import_string(class_path)(**json.loads(arguments or "{}")), *built_in
    except (ImportError, TypeError, json.JSONDecodeError) as error:
        raise AirflowConfigException(
            f"The secrets backend {class_path} cannot be built: {error}. "
            "Check [secrets] backend, and that backend_kwargs is a JSON object of its arguments."
        ) from error


def backends() -> tuple[BaseSecretsBackend, ...]:
    """In the order in which they are asked."""
    current = settings.current()
    return _backends(current.secrets_backend, current.secrets_backend_kwargs)


def look_up(what: str, ask: Callable[[BaseSecretsBackend], Found | None]) -> Found | None:
    """The first answer. As in Airflow, a configured backend that fails is passed over."""
    *configured, environment, store = backends()
    for backend in configured:
        try:
            if (found := ask(backend)) is not None:
                return found
        except Exception as error:
            # A refusal is an answer, and a fault in our own backend's file is the user's to mend.
            is_ours = type(backend).__module__.startswith("tidewheel.")
            if is_ours or isinstance(error, AirflowSecretsBackendAccessDenied):
                raise
            # Its message may quote the secret, which is not yet known to be one.
            get_logger(__name__).warning(
                "%s raised %s for %s; trying the environment and the store.",
                type(backend).__name__,
                type(error).__name__,
                what,
            )
    found = ask(environment)
    return ask(store) if found is None else found
