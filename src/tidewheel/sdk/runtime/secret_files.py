"""A secrets backend that reads JSON, YAML or `.env` files."""

import json
from pathlib import Path
from typing import Any

import yaml

from tidewheel.model import connection_text
from tidewheel.sdk.exceptions import AirflowException
from tidewheel.sdk.runtime.connections import Connection
from tidewheel.sdk.runtime.secrets import BaseSecretsBackend


def _parse_env(text: str) -> dict[str, str]:
    """Quotes and `#` are part of a value, as Airflow has read them from this same file."""
    entries = {}
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if not line or line.startswith("#"):
            continue
        key, equals, value = line.partition("=")
        if not (key and equals):
            raise ValueError(f"line {number} is not KEY=VALUE")
        entries[key] = value
    return entries


_PARSERS: dict[str, Any] = {
    "env": _parse_env,
    "json": json.loads,
    "yaml": yaml.safe_load,
    "yml": yaml.safe_load,
}


def _read(path: str | None) -> dict[str, Any]:
    if not path:
        return {}
    parse = _PARSERS.get(str(path).rpartition(".")[2].lower())
    if parse is None:
        raise AirflowException(f"The secrets file {path} must end in .env, .json or .yaml.")
    try:
        data = Path(path).read_bytes()
        entries = parse(data.decode(json.detect_encoding(data))) or {}  # by its byte order mark
    except yaml.YAMLError as error:  # its message would quote the secrets around the fault
        mark = getattr(error, "problem_mark", None)
        where = f" near line {mark.line + 1}" if mark else ""
        raise AirflowException(f"The secrets file {path} is not valid YAML{where}.") from None
    except (OSError, ValueError) as error:
        raise AirflowException(f"The secrets file {path} cannot be read: {error}") from None
    if not isinstance(entries, dict):
        raise AirflowException(f"The secrets file {path} must map names to values.")
    return entries


class LocalFilesystemBackend(BaseSecretsBackend):
    """Reads its files on each look-up, so that an edit applies at once."""

    def __init__(
        self,
        variables_file_path: str | None = None,
        connections_file_path: str | None = None,
        configs_file_path: str | None = None,
    ) -> None:
        self.variables_file = variables_file_path
        self.connections_file = connections_file_path
        self.configs_file = configs_file_path

    def check(self) -> None:
        """Raise now if a file cannot be read."""
        for path in (self.variables_file, self.connections_file, self.configs_file):
            _read(path)

    def get_variable(self, key: str) -> Any:
        return _read(self.variables_file).get(key)

    def get_config(self, key: str) -> Any:
        return _read(self.configs_file).get(key)

    def get_connection(self, conn_id: str) -> Connection | None:
        entry = _read(self.connections_file).get(conn_id)
        if isinstance(entry, list) and len(entry) == 1:
            (entry,) = entry
        if entry is None:
            return None
        if isinstance(entry, str):
            return Connection.from_text(entry, conn_id)
        return Connection.from_record(connection_text.from_json(conn_id, entry))
