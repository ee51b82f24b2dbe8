"""Replying to a worker's questions."""

from collections.abc import Callable

from msgspec import Raw, msgpack

from tidewheel.model.errors import ERRORS_BY_NAME, UserError
from tidewheel.model.messages import Reply


def named(error: UserError) -> tuple[str, str]:
    kind = next(each for each in type(error).__mro__ if each.__name__ in ERRORS_BY_NAME)
    return kind.__name__, str(error)


def reply(token: int, work_out: Callable[[], object]) -> Reply:
    try:
        return Reply(token, Raw(msgpack.encode(work_out())))
    except UserError as error:
        return Reply(token, error=named(error))
