from datetime import datetime

from tidewheel.model.spec import DagSpec, Interval
from tidewheel.schedule import Schedule
from tidewheel.schedule.timetables import describe_timetable, timetable_for


def at(text):
    """A time in UTC, unless the text has an offset."""
    moment = datetime.fromisoformat(text)
    return moment if moment.tzinfo else datetime.fromisoformat(f"{moment.isoformat()}+00:00")


def covering(start, end):
    return Interval(at(start), at(end), at(end))


def spec_of(schedule, zone="UTC", *, generation=2, catchup=True, **dates):
    covers = generation == 2
    timetable = timetable_for(schedule, zone, cron_intervals=covers, delta_intervals=covers)
    timetable.validate()
    described = describe_timetable(timetable)
    return DagSpec("d", "d.py", generation, "", described, timezone=zone, catchup=catchup, **dates)


def schedule_of(*args, **kwargs):
    return Schedule(spec_of(*args, **kwargs))
