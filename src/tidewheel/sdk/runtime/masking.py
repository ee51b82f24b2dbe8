"""Keeping secrets out of logs. The worker does the replacing; this tells it what to replace."""

import json
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote, quote_plus

from tidewheel import settings
from tidewheel.model.sensitive import is_sensitive
from tidewheel.sdk import channel

HIDDEN = "***"
_known: set[str] = set()


def should_hide_value_for_key(name: object) -> bool:
    return is_sensitive(name, settings.current().sensitive_names)


def _secrets_in(value: Any, is_secret: bool) -> Iterator[str]:
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _secrets_in(item, is_secret or should_hide_value_for_key(key))
    elif isinstance(value, list | tuple | set | frozenset):
        for item in value:
            yield from _secrets_in(item, is_secret)
    elif isinstance(value, str) and value and is_secret:
        yield value


def mask_secret(secret: Any, name: str | None = None) -> None:
    """Hide a value from now on. If it has a name, or is a mapping, only sensitive names count."""
    is_secret = should_hide_value_for_key(name) if name else not isinstance(secret, Mapping)
    for text in _secrets_in(secret, is_secret):
        # As it is, and as it appears in a URI or in JSON.
        quoted = quote(text, errors="replace"), quote_plus(text, errors="replace")
        for spelling in {text, *quoted, quoted[1].replace("+", "%20"), json.dumps(text)[1:-1]}:
            _known.add(spelling)
            channel.mask(spelling)


def redact(value: Any, name: str | None = None, max_depth: int | None = None) -> Any:
    """A copy of `value` without the secrets that this process has seen."""
    if isinstance(value, Mapping):
        inherited = name if should_hide_value_for_key(name) else None
        return {key: redact(item, inherited or key) for key, item in value.items()}
    if isinstance(value, list | tuple | set):
        items = [redact(item, name) for item in value]
        return items if isinstance(value, list) else tuple(items)
    if not isinstance(value, str):
        return value
    if should_hide_value_for_key(name):
        return HIDDEN
    for secret in sorted(_known, key=len, reverse=True):
        value = value.replace(secret, HIDDEN)
    return value
