"""Which names mark a value as secret. They are those of Airflow 2 and Airflow 3 together."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from tidewheel import settings

MASK = "***"

_ANYWHERE_IN_NAME = (
    *("access_key", "api_key", "apikey", "auth_header", "authorization", "bearer"),
    *("connection_string", "dsn", "keyfile_dict", "passphrase", "passwd", "password"),
    *("private_key", "proxies", "proxy", "secret", "service_account", "service_key", "token"),
    "webhook_url",
)
_WHOLE_NAMES = {"app_key", "certificate", "credential", "keytab", "kube_config", "oauth"}
_WHOLE_NAMES |= {"routing_key", "thumbprint", "write_key"}
_CAMEL_BREAK = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_SEPARATOR = re.compile(r"\W+")
_SCALARS = frozenset({str, int, float, bool, type(None)})
_COLLECTIONS = (dict, list, tuple, set, frozenset)


def is_sensitive(name: object) -> bool:
    current = settings.current()
    if not (isinstance(name, str) and current.hide_sensitive_fields):
        return False
    return _matches(name, current.sensitive_names)


@lru_cache(4096)
def _matches(name: str, more: str) -> bool:
    words = [*_ANYWHERE_IN_NAME, *filter(None, map(_plain, more.split(",")))]
    return any(
        spelt.rpartition("__")[2] in _WHOLE_NAMES or any(word in spelt for word in words)
        for spelt in (_plain(name), _plain(_CAMEL_BREAK.sub("_", name)))
    )


def _plain(name: str) -> str:
    return _SEPARATOR.sub("_", name.strip().lower())


def mask_by_name(
    value: Any, name: str | None = None, *, numbers: bool = False, mask: str = MASK
) -> Any:
    """`value` without the text under sensitive names. If it has none, the very same object."""

    def masked(item: Any, is_secret: bool) -> Any:
        if isinstance(item, dict):
            # As in Kubernetes and ECS: {"name": "DB_PASSWORD", "value": ...}
            names_secret = is_sensitive(item.get("name", item.get("Name")))
            secret_keys = ("value", "Value") if names_secret else ()
            copy = {
                key: masked(one, is_secret or is_sensitive(key) or key in secret_keys)
                for key, one in item.items()
            }
            return item if all(copy[key] is one for key, one in item.items()) else copy
        if isinstance(item, _COLLECTIONS):
            if not is_secret and _SCALARS.issuperset(map(type, item)):
                return item
            items = [masked(one, is_secret) for one in item]
            if all(new is old for new, old in zip(items, item, strict=True)):
                return item
            return items if isinstance(item, list) else tuple(items)
        is_hidden = isinstance(item, str | bytes) or (numbers and type(item) in (int, float))
        return mask if is_secret and is_hidden and item else item

    try:
        return masked(value, is_sensitive(name))
    except Exception:  # it contains itself, or another thread is changing it
        return mask


def secrets_in(value: Any, is_secret: bool = False) -> Iterator[str]:
    """The texts under sensitive names, those in JSON text included."""
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from secrets_in(item, is_secret or is_sensitive(key))
    elif isinstance(value, _COLLECTIONS):
        for item in value:
            yield from secrets_in(item, is_secret)
    elif isinstance(value, str) and value:
        if is_secret:
            yield value
        if value.lstrip().startswith(("{", "[", '"')):
            with suppress(ValueError, RecursionError):
                decoded = json.loads(value)
                # A JSON object names its own secrets: its host and port are none.
                yield from secrets_in(decoded, is_secret and not isinstance(decoded, dict))
