"""Sentinels, constants and the rule for ids."""

import re
from enum import StrEnum
from typing import Any

from tidewheel.model.limits import MAX_ID_LENGTH
from tidewheel.sdk.exceptions import InvalidArguments, InvalidValue

XCOM_RETURN_KEY = "return_value"

_is_key = re.compile(r"[\w.-]+").fullmatch


class ArgNotSet:
    """Stands for an omitted argument where None has a meaning of its own."""

    def __repr__(self) -> str:
        return "NOTSET"

    def __deepcopy__(self, memo: object) -> "ArgNotSet":
        return self


class SetDuringExecution(ArgNotSet):
    def __repr__(self) -> str:
        return "DYNAMIC (set during execution)"


NOTSET: Any = ArgNotSet()
SET_DURING_EXECUTION: Any = SetDuringExecution()


def is_arg_set(value: object) -> bool:
    return not isinstance(value, ArgNotSet)


class WeightRule(StrEnum):
    DOWNSTREAM = "downstream"
    UPSTREAM = "upstream"
    ABSOLUTE = "absolute"


def validate_key(k: object, max_length: int = MAX_ID_LENGTH) -> None:
    if not isinstance(k, str):
        raise InvalidArguments(f"An id must be a string, but {k!r} is a {type(k).__name__}.")
    if len(k) > max_length:
        raise InvalidValue(f"The id {k[:40]!r}... has {len(k)} characters; at most {max_length}.")
    if not _is_key(k):
        raise InvalidValue(f"The id {k!r} may hold only letters, digits, '-', '.' and '_'.")


def validate_group_key(k: object, max_length: int = 200) -> None:
    validate_key(k, max_length)
    if "." in str(k):
        raise InvalidValue(f"The group id {k!r} has a dot, which separates nested groups.")
