"""Params whose defaults are shown masked."""

from collections.abc import Mapping
from typing import Any

from tidewheel.masking import MASK
from tidewheel.model.errors import UserError


def without_masks(
    params: Mapping[str, Mapping[str, Any]], conf: Mapping[str, Any]
) -> dict[str, Any]:
    """A masked default that is sent back as it was shown stands for the real one."""
    kept = dict(conf)
    for name, param in params.items():
        if not (param.get("is_masked") and name in conf):
            continue
        if conf[name] == param["value"]:
            del kept[name]
        elif MASK in str(conf[name]):
            raise UserError(
                f"Param {name!r} was changed, but still has {MASK} in place of a secret. "
                "Give its whole value, or leave it as it was."
            )
    return kept
