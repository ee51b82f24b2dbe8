# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.serde import XComEncoder as XComEncoder
from tidewheel.sdk.serde import XComDecoder as XComDecoder
