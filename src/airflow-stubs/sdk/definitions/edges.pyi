# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.dependencies import EdgeModifier as EdgeModifier
from tidewheel.sdk.dependencies import Label as Label
