# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.runtime.python_names import Literal as Literal
from tidewheel.sdk.runtime.python_names import ParamSpec as ParamSpec
from tidewheel.sdk.runtime.python_names import Protocol as Protocol
from tidewheel.sdk.runtime.python_names import Self as Self
from tidewheel.sdk.runtime.python_names import TypedDict as TypedDict
from tidewheel.sdk.runtime.python_names import TypeGuard as TypeGuard
from tidewheel.sdk.runtime.python_names import runtime_checkable as runtime_checkable
