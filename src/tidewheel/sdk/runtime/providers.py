"""What provider packages add to the core: hooks, `@task.*` decorators and file systems."""

from collections.abc import Mapping
from typing import Any

from tidewheel.sdk.exceptions import AirflowException
from tidewheel.sdk.imports import import_string

_STANDARD = "tidewheel.sdk.standard"


def hooks() -> Mapping[str, str]:
    """The dotted path of the hook class for each connection type."""
    return {
        "fs": f"{_STANDARD}.files.FSHook",
        "package_index": f"{_STANDARD}.package_index.PackageIndexHook",
    }


def task_decorators() -> Mapping[str, str]:
    """The dotted path of each `@task.<name>` that is imported only when it is used."""
    names = ("virtualenv", "external_python", "branch_virtualenv", "branch_external_python")
    return {name: f"{_STANDARD}.isolated.{name}_task" for name in names}


def hook_class(conn_type: str | None) -> Any:
    path = hooks().get(conn_type or "")
    if path is None:
        raise AirflowException(f"No installed provider has a hook for the type {conn_type!r}.")
    return import_string(path)


def filesystem(protocol: str, conn_id: str | None, options: Mapping[str, Any]) -> Any:
    """The fsspec file system behind an ObjectStoragePath."""
    import fsspec

    if conn_id and protocol != "file":
        raise AirflowException(f"No installed provider can open {protocol}:// with a connection.")
    return fsspec.filesystem(protocol, **options)
