# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.runtime.helpers import to_boolean as to_boolean
from tidewheel.sdk.runtime.helpers import get_random_string as get_random_string
