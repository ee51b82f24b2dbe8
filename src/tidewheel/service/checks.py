"""Refusing names and text that the store cannot hold."""

from tidewheel.model.errors import UserError
from tidewheel.model.limits import MAX_ID_LENGTH


def check_name(name: str, what: str) -> None:
    if not name.strip() or not name.isprintable() or len(name) > MAX_ID_LENGTH:
        raise UserError(
            f"{name[:60]!r} cannot be {what}. Give 1 to {MAX_ID_LENGTH} printable characters."
        )


def check_text(subject: str, *texts: str | None) -> None:
    try:
        "".join(filter(None, texts)).encode()
    except UnicodeEncodeError:
        raise UserError(
            f"{subject} has text that is not valid Unicode. Give it as UTF-8."
        ) from None
