"""Methods of Airflow's classes that only its scheduler, executors and web server have use for.

Here they exist and fail, so code that tests for one before calling it does not go on in silence.
"""

from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

Kind = TypeVar("Kind", bound=type)


def refuse(what: str) -> NoReturn:
    raise RuntimeError(
        f"{what} is part of Airflow's own machinery, which tidewheel does not have. "
        "The `tidewheel` command and the REST API act on DAGs, runs and tasks."
    )


def _refusal(what: str) -> Callable[..., NoReturn]:
    def refused(*args: Any, **kwargs: Any) -> NoReturn:
        refuse(what)

    return refused


def refusing(owner: str, methods: str) -> Callable[[Kind], Kind]:
    def decorate(kind: Kind) -> Kind:
        for name in methods.split():
            setattr(kind, name, _refusal(f"{owner}.{name}()"))
        return kind

    return decorate
