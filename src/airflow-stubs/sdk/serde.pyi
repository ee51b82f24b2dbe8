# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.serde import serialize as serialize
from tidewheel.sdk.serde import deserialize as deserialize
from tidewheel.sdk.runtime.helpers import iter_pydantic_models as iter_pydantic_models
from tidewheel.sdk.runtime.constants import YES as _SUPPORTS_OPERATOR_DESERIALIZATION_WALKER
SUPPORTS_OPERATOR_DESERIALIZATION_WALKER = _SUPPORTS_OPERATOR_DESERIALIZATION_WALKER
