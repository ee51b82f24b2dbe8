# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.schedule.timetables import CronDataIntervalTimetable as CronDataIntervalTimetable
from tidewheel.schedule.timetables import DeltaDataIntervalTimetable as DeltaDataIntervalTimetable
from tidewheel.schedule.timetables import DataInterval as DataInterval
from tidewheel.schedule.timetables import DagRunInfo as DagRunInfo
from tidewheel.schedule.timetables import TimeRestriction as TimeRestriction
from tidewheel.schedule.timetables import Timetable as Timetable
