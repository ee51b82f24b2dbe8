# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.schedule.timetables import Timetable as Timetable
from tidewheel.schedule.timetables import Timetable as _BaseTimetable
BaseTimetable = _BaseTimetable
from tidewheel.schedule.timetables import DataInterval as DataInterval
from tidewheel.schedule.timetables import DagRunInfo as DagRunInfo
from tidewheel.schedule.timetables import TimeRestriction as TimeRestriction
