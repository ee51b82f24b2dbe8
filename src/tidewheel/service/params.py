"""Params whose defaults are shown masked."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from tidewheel.masking.restoring import refuse_masks, restore
from tidewheel.model.errors import UserError
from tidewheel.model.params import InvalidParam

_REAL_DEFAULT = object()  # only the DAG's file has it


def without_masks(
    params: Mapping[str, Mapping[str, Any]], conf: Mapping[str, Any]
) -> dict[str, Any]:
    """A default that is masked or not JSON, sent back as it was shown, stands for the real one."""
    kept = {}
    for name, value in conf.items():
        param = params.get(name, {})
        if param.get("is_approximate") and value == param.get("value"):
            continue
        try:
            if param.get("is_masked"):
                value = restore(value, _REAL_DEFAULT, partial(_shown, param), "it")
            elif value != param.get("value") and "enum" not in (param.get("schema") or {}):
                refuse_masks(value, "it", name)
        except UserError as error:
            raise InvalidParam(name, str(error)) from None
        if value is not _REAL_DEFAULT:
            kept[name] = value
    return kept


def _shown(param: Mapping[str, Any], value: Any) -> Any:
    return param["value"] if value is _REAL_DEFAULT else value
