# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.standard.time_sensors import TimeSensor as TimeSensor
from tidewheel.sdk.standard.time_sensors import TimeSensorAsync as TimeSensorAsync
