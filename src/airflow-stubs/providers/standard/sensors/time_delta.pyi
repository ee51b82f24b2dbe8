# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.standard.time_sensors import TimeDeltaSensor as TimeDeltaSensor
from tidewheel.sdk.standard.time_sensors import TimeDeltaSensorAsync as TimeDeltaSensorAsync
from tidewheel.sdk.standard.time_sensors import WaitSensor as WaitSensor
