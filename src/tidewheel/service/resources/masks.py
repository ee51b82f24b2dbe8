"""Hiding secrets in what is shown, and keeping them when an edited copy comes back."""

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any, Protocol

from tidewheel.masking import (
    MASK,
    Masker,
    configured_secrets,
    is_distinctive,
    is_sensitive,
    mask_by_name,
    secrets_in,
)
from tidewheel.model.errors import UserError
from tidewheel.store import secrets
from tidewheel.store.database import Store


class Mask(Protocol):
    def __call__(self, value: Any, name: str | None = None) -> Any:
        """`value` without its secrets. If it has none, the very same object."""


def for_data(store: Store, *, numbers: bool = False) -> Mask:
    """Masks what tasks compute with, and so is stored whole: conf, XComs and extras.

    It goes by name, and by the secrets that the store holds when it is first needed.
    """

    @cache
    def masker() -> Masker:
        with store.read() as db:
            sealed = secrets.all_sealed(db)
        return _masker_of(store, sealed)

    def mask(value: Any, name: str | None = None) -> Any:
        return value and masker().value(mask_by_name(value, name, numbers=numbers))

    return mask


@lru_cache(1)
def _masker_of(store: Store, sealed: tuple[tuple[str, str], ...]) -> Masker:
    return Masker({*configured_secrets(), *filter(is_distinctive, _opened(store, sealed))})


def _opened(store: Store, sealed: tuple[tuple[str, str], ...]) -> Iterator[str]:
    for name, token in sealed:
        with suppress(UserError):  # under a lost key, no task can have read it either
            text = store.cipher.decrypt(token, name)
            yield from secrets_in(text, name == "password" or is_sensitive(name))


def mask_text(text: str, *, otherwise: str) -> str:
    """JSON text without what is under sensitive names. Text that is not JSON gives `otherwise`."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return otherwise
    masked = mask_by_name(value, numbers=True)
    return text if masked is value else json.dumps(masked)


def unmask_text(edited: str, stored: str) -> str:
    """`edited`, with what is stored put back wherever it still has the mask."""
    if edited == MASK:
        return stored
    if MASK not in edited:
        return edited
    try:
        return json.dumps(_unmask(json.loads(edited), json.loads(stored)))
    except (ValueError, RecursionError):
        return edited


def _unmask(edited: Any, stored: Any) -> Any:
    if isinstance(edited, dict) and isinstance(stored, dict):
        return {name: _unmask(item, stored.get(name, item)) for name, item in edited.items()}
    if isinstance(edited, list) and isinstance(stored, list):
        return [*map(_unmask, edited, stored), *edited[len(stored) :]]
    return stored if edited == MASK else edited
