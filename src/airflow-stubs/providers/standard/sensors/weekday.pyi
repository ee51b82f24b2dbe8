# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.standard.time_sensors import DayOfWeekSensor as DayOfWeekSensor
