"""What an edit to a schedule does to the time its runs cover."""

from datetime import datetime

from msgspec.structs import replace

from tidewheel.model.spec import DagSpec, Interval
from tidewheel.schedule.schedule import Schedule
from tidewheel.schedule.words import length_in_words


def describe_change(
    old_spec: DagSpec, new_spec: DagSpec, position: Interval | None, now: datetime
) -> str | None:
    """The gap or overlap between the last scheduled run and the next, if the edit makes one."""
    old, new = old_spec.timetable, new_spec.timetable
    if position is None or (old.kind, old.args) == (new.kind, new.args):
        return None
    if position.start == position.end:
        return None  # the old runs covered no time, so there is no coverage to break

    # Time dropped because catchup is off is not the doing of the edit.
    seamless = Schedule(replace(new_spec, catchup=True)).next_interval(position, now)
    following = Schedule(new_spec).next_interval(position, now)
    if seamless is None or following is None:
        return None

    edit = f"The schedule changed from '{old.summary}' to '{new.summary}'"
    if old.summary == new.summary:
        edit = f"The time zone or the kind of the schedule '{new.summary}' changed"
    if following.start == following.end:
        return (
            f"{edit}: runs used to cover the time up to {_text(position.end)}, and from"
            f" {_text(following.start)} each has an empty data interval."
        )
    if following.start < position.end:
        overlap = _span(following.start, min(position.end, following.end))
        return f"{edit}: the next run covers again {overlap}."
    if seamless.start > position.end:
        return f"{edit}: no scheduled run covers {_span(position.end, following.start)}."
    return None


def _span(start: datetime, end: datetime) -> str:
    return f"the {length_in_words(end - start)} from {_text(start)} to {_text(end)}"


def _text(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M}{f':{moment:%S}' if moment.second else ''} UTC"
