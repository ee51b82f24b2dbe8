# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.standard.asset_sensor import AssetEventSensor as AssetEventSensor
from tidewheel.sdk.standard.asset_sensor import RunStart as RunStart
from tidewheel.sdk.standard.asset_sensor import RunAfter as RunAfter
from tidewheel.sdk.standard.asset_sensor import LogicalDate as LogicalDate
from tidewheel.sdk.standard.asset_sensor import DataIntervalStart as DataIntervalStart
from tidewheel.sdk.standard.asset_sensor import DataIntervalEnd as DataIntervalEnd
