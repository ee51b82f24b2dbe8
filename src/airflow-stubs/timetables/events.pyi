# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.schedule.timetables import EventsTimetable as EventsTimetable
from tidewheel.schedule.timetables import DagRunInfo as DagRunInfo
from tidewheel.schedule.timetables import DataInterval as DataInterval
from tidewheel.schedule.timetables import Timetable as Timetable
