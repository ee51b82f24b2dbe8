"""`airflow.utils.yaml`: PyYAML itself, imported on first use."""

from typing import Any


def __getattr__(name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    import yaml

    return getattr(yaml, name)
