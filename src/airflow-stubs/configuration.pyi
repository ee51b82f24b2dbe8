# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.runtime.configuration import *
from typing import Any
def __getattr__(name: str) -> Any: ...
