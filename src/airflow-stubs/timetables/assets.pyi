# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.asset_timetables import AssetOrTimeSchedule as AssetOrTimeSchedule
from tidewheel.sdk.asset_timetables import DatasetOrTimeSchedule as DatasetOrTimeSchedule
from tidewheel.sdk.asset_timetables import AssetTriggeredTimetable as AssetTriggeredTimetable
