# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.runtime.safe_yaml import *
from typing import Any
def __getattr__(name: str) -> Any: ...
