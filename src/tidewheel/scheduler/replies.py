"""Replying to a worker's questions."""

from collections.abc import Callable

from msgspec import Raw, msgpack

from tidewheel.model.errors import ERRORS_BY_NAME, UserError
from tidewheel.model.messages import Reply


def named(error: UserError) -> tuple[str, str]:
    kind = next(each for each in type(error).__mro__ if each.__name__ in ERRORS_BY_NAME)
    return kind.__name__, str(error)


def reply(token: int, work_out: Callable[[], object], *passing: type[Exception]) -> Reply:
    """A bad request fails whoever made it, and nobody else. Errors in `passing` are raised."""
    try:
        return Reply(token, Raw(msgpack.encode(work_out())))
    except passing:
        raise
    except UserError as error:
        return Reply(token, error=named(error))
    except Exception as error:
        cause = getattr(error, "orig", error)  # a statement's own text would hold its values
        return Reply(
            token, error=named(UserError(f"The request cannot be answered: {cause!r:.300}"))
        )
