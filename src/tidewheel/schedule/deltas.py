"""Lengths of time, fixed or by the calendar, and their JSON form."""

from datetime import timedelta
from typing import Any

from dateutil.relativedelta import relativedelta, weekday

Delta = timedelta | relativedelta

_ADDED = ("years", "months", "days", "leapdays", "hours", "minutes", "seconds", "microseconds")
_REPLACED = ("year", "month", "day", "hour", "minute", "second", "microsecond")


def encode_delta(delta: Delta) -> float | dict[str, Any]:
    if isinstance(delta, timedelta):
        return delta.total_seconds()
    fields = vars(delta)
    encoded = {name: fields[name] for name in _ADDED if fields[name]}
    encoded |= {name: fields[name] for name in _REPLACED if fields[name] is not None}
    if delta.weekday is not None:
        nth = [delta.weekday.n] if delta.weekday.n else []
        encoded["weekday"] = [delta.weekday.weekday, *nth]
    return encoded


def decode_delta(encoded: float | dict[str, Any]) -> Delta:
    if not isinstance(encoded, dict):
        return timedelta(seconds=encoded)
    if "weekday" in encoded:
        encoded = {**encoded, "weekday": weekday(*encoded["weekday"])}
    return relativedelta(**encoded)


def encode_leeway(leeway: bool | timedelta) -> bool | float:
    """A leeway is the `run_immediately` argument of a trigger timetable."""
    return leeway.total_seconds() if isinstance(leeway, timedelta) else bool(leeway)


def decode_leeway(encoded: bool | float) -> bool | timedelta:
    return encoded if isinstance(encoded, bool) else timedelta(seconds=encoded)


def day_part(delta: Delta) -> timedelta:
    """The days, hours, minutes and seconds of a delta, without what depends on the calendar."""
    if isinstance(delta, timedelta):
        return delta
    return timedelta(delta.days, delta.seconds, delta.microseconds, 0, delta.minutes, delta.hours)


def is_fixed(delta: Delta) -> bool:
    """Whether it is equally long whatever date it is added to."""
    return isinstance(delta, timedelta) or delta == relativedelta() + day_part(delta)


def has_months(delta: Delta) -> bool:
    return isinstance(delta, relativedelta) and bool(delta.months or delta.years)
