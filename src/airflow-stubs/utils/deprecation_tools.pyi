# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.runtime.helpers import add_deprecated_classes as add_deprecated_classes
