# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.serde import serialize as serialize
from tidewheel.sdk.serde import deserialize as deserialize
