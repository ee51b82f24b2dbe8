"""Stand-ins for Airflow's internals: a file that imports one loads, and using one fails."""

from functools import cache
from typing import Any, NoReturn

from tidewheel.sdk.runtime.orm import Queryable


@cache
def __getattr__(name: str) -> type:
    """A class, so that it also serves as a base class or an annotation."""
    if name.startswith("_"):
        raise AttributeError(name)

    def refuse(*args: Any, **kwargs: Any) -> NoReturn:
        raise RuntimeError(
            f"{name} is part of Airflow's own machinery, which tidewheel does not have. "
            "The `tidewheel` command and the REST API act on DAGs, runs and tasks."
        )

    return Queryable(name, (), {"__new__": refuse})
