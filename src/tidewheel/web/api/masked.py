"""Masking the fields of a response that may hold a secret."""

from typing import Any

from msgspec import Struct

from tidewheel.service.resources.masks import Mask

_ALWAYS = frozenset({"extra", "rendered_fields"})
# An operator's programs compute with these, and send them back.
_FOR_VIEWERS = _ALWAYS | {"conf", "dag_run_conf"}


def mask_response(response: Any, mask: Mask, *, is_viewer: bool) -> None:
    names = _FOR_VIEWERS if is_viewer else _ALWAYS
    waiting = [response]
    while waiting:
        item = waiting.pop()
        if isinstance(item, list):
            waiting += item
        elif isinstance(item, Struct):
            for name in item.__struct_fields__:
                value = getattr(item, name)
                if name in names and isinstance(value, dict):
                    setattr(item, name, mask(value))
                elif isinstance(value, list | Struct):
                    waiting.append(value)
