# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.standard.triggers import DateTimeTrigger as DateTimeTrigger
from tidewheel.sdk.standard.triggers import TimeDeltaTrigger as TimeDeltaTrigger
