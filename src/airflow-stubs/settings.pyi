# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.runtime.legacy_settings import *
from typing import Any
def __getattr__(name: str) -> Any: ...
