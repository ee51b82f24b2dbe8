"""How user code reaches the engine. In plain Python nothing is connected, and there is no store."""

import threading
from typing import Protocol, TypeVar

from tidewheel.model.errors import Unavailable
from tidewheel.model.messages import Outcome, Rendered
from tidewheel.model.requests import BaseRequest

Answer = TypeVar("Answer")


class Link(Protocol):
    def ask(self, request: BaseRequest[Answer]) -> Answer: ...
    def mask(self, secret: str) -> None: ...
    def rendered(self, rendered: Rendered) -> None: ...
    def outcome(self, outcome: Outcome) -> None: ...


_link: Link | None = None
one_at_a_time = threading.RLock()


def connect(link: Link | None) -> None:
    global _link
    _link = link


def is_connected() -> bool:
    return _link is not None


def _connected() -> Link:
    if _link is None:
        raise Unavailable(
            "Runs, XComs and stored Variables are available only to code that tidewheel runs. "
            "To try a DAG from plain Python, call dag.test()."
        )
    return _link


def ask(request: BaseRequest[Answer]) -> Answer:
    with one_at_a_time:
        return _connected().ask(request)


def mask(secret: str) -> None:
    """Keep `secret` out of logs and pages from now on."""
    if _link is not None:
        with one_at_a_time:
            _link.mask(secret)


def rendered(shown: Rendered) -> None:
    with one_at_a_time:
        _connected().rendered(shown)


def outcome(ending: Outcome) -> None:
    with one_at_a_time:
        _connected().outcome(ending)
