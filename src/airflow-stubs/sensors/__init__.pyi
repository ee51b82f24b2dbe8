# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.standard.sensor import BaseSensorOperator as BaseSensorOperator
from tidewheel.sdk.standard.external_task import ExternalTaskSensor as ExternalTaskSensor
from tidewheel.sdk.standard.time_sensors import TimeSensor as TimeSensor
from tidewheel.sdk.standard.time_sensors import TimeDeltaSensor as TimeDeltaSensor
