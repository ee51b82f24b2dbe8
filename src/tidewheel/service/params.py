"""Checking values given at trigger time against a DAG's params."""

from collections.abc import Mapping
from typing import Any

from tidewheel.masking import MASK
from tidewheel.model.conf import check_storable
from tidewheel.model.errors import UserError


def check_conf(params: Mapping[str, Mapping[str, Any]], conf: Mapping[str, Any]) -> None:
    """`params` is as in `DagSpec.params`."""
    check_storable(conf)
    for name, param in params.items():
        if name not in conf and "value" not in param:
            raise UserError(f"Param {name!r} has no default. Give it a value in the conf.")
        # A masked default was checked when its file was parsed.
        if (schema := param.get("schema")) and (name in conf or not param.get("is_masked")):
            _check_value(name, conf.get(name, param.get("value")), schema)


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


def _check_value(name: str, value: Any, schema: Mapping[str, Any]) -> None:
    import jsonschema  # slow to import
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    try:
        # An empty registry keeps a `$ref` from making this process fetch a URL.
        jsonschema.validate(
            value, schema, format_checker=jsonschema.FormatChecker(), registry=Registry()
        )
    except jsonschema.ValidationError as error:
        raise UserError(f"Invalid value for param {name!r}: {error.message[:300]}.") from None
    except (jsonschema.SchemaError, Unresolvable) as error:
        problem = str(error).splitlines()[0]
        raise UserError(f"Param {name!r} has a bad schema: {problem}. Correct the DAG.") from None
