"""Schedules in plain words."""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from itertools import groupby, pairwise

from tidewheel.schedule.cron import LAST, SATURDAY, SUNDAY, Cron
from tidewheel.schedule.deltas import Delta, day_part, encode_delta

_WEEKDAYS = ("Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday")
_MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July"),
    *("August", "September", "October", "November", "December"),
)
_NTH = {1: "first", 2: "second", 3: "third", 4: "fourth", 5: "fifth", LAST: "last"}
_UNITS = (("day", 86_400), ("hour", 3600), ("minute", 60))
_MOST_TIMES_LISTED = 4


def cron_in_words(cron: Cron) -> str:
    """For example "At 04:00 on weekdays"."""
    if cron.after(datetime(1969, 12, 31)) is None:
        return "Never: no date matches"
    times, dates = _times(cron), _dates(cron)
    if not dates and times.startswith("at ") and "every" not in times:
        dates = "every day"
    sentence = f"{times} {dates}".strip()
    return sentence[0].upper() + sentence[1:]


def delta_in_words(delta: Delta) -> str:
    """For example "Every 6 hours"."""
    parts = []
    pinned = []
    if isinstance(fields := encode_delta(delta), dict):
        parts = [_count(fields[f"{u}s"], u) for u in ("year", "month") if f"{u}s" in fields]
        pinned = [f"{u} {fields[u]}" for u in ("month", "day", "hour", "minute") if u in fields]
        if "weekday" in fields:
            pinned.append(_WEEKDAYS[(fields["weekday"][0] + 1) % 7])
    if day_part(delta) or not parts:
        parts += _length_parts(day_part(delta))
    length = parts[0].removeprefix("1 ") if len(parts) == 1 else _and(parts)
    return f"Every {length}" + (f", moved to {_and(pinned)}" if pinned else "")


def length_in_words(length: timedelta) -> str:
    """For example "1 day and 30 minutes"."""
    return _and(_length_parts(length))


def _length_parts(length: timedelta) -> list[str]:
    parts = []
    seconds = length.total_seconds()
    for unit, size in _UNITS:
        count, seconds = divmod(seconds, size)
        if count:
            parts.append(_count(count, unit))
    return [*parts, _count(seconds, "second")] if seconds or not parts else parts


def _times(cron: Cron) -> str:
    minutes, hours, seconds = cron.minutes, cron.hours, cron.seconds
    if len(hours) * len(minutes) * len(seconds) <= _MOST_TIMES_LISTED and not _is_cycle(hours):
        return "at " + _and([_clock(time) for time in cron.times])
    if seconds == [0]:
        return _minutes_and_hours(minutes, hours)
    if step := _step(seconds, 60):
        lead = _every(step, "second")
        if len(minutes) == 60:
            return f"{lead} {_hour_spans(hours, 0, 59)}".strip()
    else:
        lead = f"at second {_spans(seconds, str)}"
    return f"{lead}, {_minutes_and_hours(minutes, hours)}"


def _minutes_and_hours(minutes: list[int], hours: list[int]) -> str:
    if step := _step(minutes, 60):
        return f"{_every(step, 'minute')} {_hour_spans(hours, 0, minutes[-1])}".strip()
    past = f"minute{'s' if len(minutes) > 1 else ''} {_spans(minutes, str)}"
    if step := _step(hours, 24):
        return _every(step, "hour") + ("" if minutes == [0] else f" at {past}")
    if len(minutes) > 1:
        return f"every hour at {past}, {_hour_spans(hours, minutes[0], minutes[-1])}"
    if len(_runs(hours)) == len(hours):
        return "at " + _and([f"{hour:02}:{minutes[0]:02}" for hour in hours])
    return f"every hour {_hour_spans(hours, minutes[0], minutes[0])}"


def _hour_spans(hours: list[int], first_minute: int, last_minute: int) -> str:
    if len(hours) == 24:
        return ""
    spans = [(f"{r[0]:02}:{first_minute:02}", f"{r[-1]:02}:{last_minute:02}") for r in _runs(hours)]
    return _and(
        [f"at {start}" if start == end else f"from {start} to {end}" for start, end in spans]
    )


def _dates(cron: Cron) -> str:
    months = _spans(cron.months, lambda month: _MONTHS[month - 1]) if len(cron.months) < 12 else ""
    days, weekdays = _days_of_month(cron), _weekdays(cron)
    if days and not weekdays:
        text = f"on {days} of {months or 'every month'}"
    elif cron.nth_weekdays and not days:
        text = f"on {weekdays} of {months or 'every month'}"
    else:
        joint = " and on " if cron.takes_either_day else ", if that is one of "
        chosen = f"{days} of the month{joint}{weekdays}" if days else weekdays
        text = " ".join(filter(None, [chosen and f"on {chosen}", months and f"in {months}"]))
    return f"{text} in {_spans(cron.years, str)}".strip() if cron.years else text


def _days_of_month(cron: Cron) -> str:
    if cron.nearest_workdays:
        return f"the weekday nearest the {_spans(cron.nearest_workdays, _ordinal)}"
    numbered = [day for day in cron.days if day != LAST]
    parts = [f"the {_spans(numbered, _ordinal)}"] if numbered else []
    return " and ".join([*parts, "the last day"] if LAST in cron.days else parts)


def _weekdays(cron: Cron) -> str:
    if cron.nth_weekdays:
        return _and([f"the {_NTH[nth]} {_WEEKDAYS[day]}" for day, nth in cron.nth_weekdays])
    if cron.weekdays == [1, 2, 3, 4, 5]:
        return "weekdays"
    if cron.weekdays == [SUNDAY, SATURDAY]:
        return "weekends"
    return _and([f"{_WEEKDAYS[day]}s" for day in sorted(cron.weekdays, key=lambda day: day or 7)])


def _is_cycle(hours: list[int]) -> bool:
    return len(hours) > 2 and bool(_step(hours, 24))


def _step(values: list[int], cycle: int) -> int:
    """The even spacing of values that start at zero and go right round the dial; else zero."""
    steps = {following - value for value, following in pairwise([*values, cycle])}
    return steps.pop() if len(steps) == 1 and len(values) > 1 and values[0] == 0 else 0


def _runs(values: Sequence[int]) -> list[list[int]]:
    """Split sorted numbers into runs of consecutive ones."""
    groups = groupby(enumerate(values), key=lambda pair: pair[1] - pair[0])
    return [[value for _, value in group] for _, group in groups]


def _spans(values: Sequence[int], name: Callable[[int], str]) -> str:
    parts: list[str] = []
    for run in _runs(values):
        parts += [f"{name(run[0])} to {name(run[-1])}"] if len(run) > 2 else map(name, run)
    return _and(parts)


def _clock(seconds: int) -> str:
    text = f"{seconds // 3600:02}:{seconds // 60 % 60:02}"
    return f"{text}:{seconds % 60:02}" if seconds % 60 else text


def _ordinal(day: int) -> str:
    ending = "th" if 11 <= day <= 13 else {1: "st", 2: "nd", 3: "rd"}.get(day % 10, "th")
    return f"{day}{ending}"


def _every(step: int, unit: str) -> str:
    return f"every {unit}" if step == 1 else f"every {step} {unit}s"


def _count(number: float, unit: str) -> str:
    return f"{number:g} {unit}{'' if number == 1 else 's'}"


def _and(parts: Sequence[str]) -> str:
    return f"{', '.join(parts[:-1])} and {parts[-1]}" if len(parts) > 1 else "".join(parts)
