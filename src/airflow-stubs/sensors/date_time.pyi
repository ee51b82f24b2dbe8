# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.standard.time_sensors import DateTimeSensor as DateTimeSensor
from tidewheel.sdk.standard.time_sensors import DateTimeSensorAsync as DateTimeSensorAsync
