"""Airflow's timetable classes, as DAG authors use and subclass them."""

from tidewheel.schedule.errors import AirflowTimetableInvalid
from tidewheel.schedule.timetables.base import DagRunInfo, DataInterval, TimeRestriction, Timetable
from tidewheel.schedule.timetables.bridge import ask_timetable, describe_timetable, timetable_for
from tidewheel.schedule.timetables.mixins import CronMixin, DeltaMixin
from tidewheel.schedule.timetables.periodic import (
    CronDataIntervalTimetable,
    CronTriggerTimetable,
    DeltaDataIntervalTimetable,
    DeltaTriggerTimetable,
    MultipleCronTriggerTimetable,
)
from tidewheel.schedule.timetables.simple import (
    ContinuousTimetable,
    EventsTimetable,
    NullTimetable,
    OnceTimetable,
)

__all__ = [
    "AirflowTimetableInvalid",
    "ContinuousTimetable",
    "CronDataIntervalTimetable",
    "CronMixin",
    "CronTriggerTimetable",
    "DagRunInfo",
    "DataInterval",
    "DeltaDataIntervalTimetable",
    "DeltaMixin",
    "DeltaTriggerTimetable",
    "EventsTimetable",
    "MultipleCronTriggerTimetable",
    "NullTimetable",
    "OnceTimetable",
    "TimeRestriction",
    "Timetable",
    "ask_timetable",
    "describe_timetable",
    "timetable_for",
]
