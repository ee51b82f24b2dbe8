"""Time zones, and the moments at which their clocks change."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from tidewheel.schedule.errors import AirflowTimetableInvalid

_PROBE_SECONDS = 4 * 86_400  # no zone has changed its clocks and changed them back sooner


class ClockChange(NamedTuple):
    at: datetime
    shift: timedelta  # positive when the clocks go forward


def zone_named(name: str | int) -> tzinfo:
    """Take a name such as "Europe/Paris", an offset such as "+05:30", or seconds east of UTC."""
    try:
        if isinstance(name, int):
            return timezone(timedelta(seconds=name))
        if name.upper() == "UTC":
            return UTC
        if name.startswith(("+", "-")):
            return datetime.strptime(name, "%z").tzinfo or UTC
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise AirflowTimetableInvalid(
            f"Unknown time zone {name!r}: use a name such as 'Europe/Paris' or 'UTC'."
        ) from None


def wall_time(moment: datetime, zone: tzinfo) -> datetime:
    """What a clock in the zone shows at this moment."""
    return moment.astimezone(zone).replace(tzinfo=None)


def readings(wall: datetime, zone: tzinfo) -> tuple[datetime, datetime]:
    """The moments that `wall` means by the offsets before and after any clock change near it.

    They are equal on an ordinary day, ascend for a time that the clocks show twice, and descend
    for a time that the clocks skip.
    """
    as_utc = wall.replace(tzinfo=UTC, fold=0)
    before, after = zone.utcoffset(wall.replace(fold=0)), zone.utcoffset(wall.replace(fold=1))
    return as_utc - (before or timedelta()), as_utc - (after or timedelta())


def clock_changes(zone: tzinfo, start: datetime, end: datetime) -> Iterator[ClockChange]:
    """The changes after `start`, up to and including `end`."""
    if isinstance(zone, timezone):
        return
    for year in range(start.astimezone(UTC).year, end.astimezone(UTC).year + 1):
        yield from (change for change in _changes_in(zone, year) if start < change.at <= end)


@lru_cache(maxsize=4096)
def _changes_in(zone: tzinfo, year: int) -> tuple[ClockChange, ...]:
    def offset(timestamp: int) -> timedelta:
        return datetime.fromtimestamp(timestamp, zone).utcoffset() or timedelta()

    first, last = (int(datetime(y, 1, 1, tzinfo=UTC).timestamp()) - 1 for y in (year, year + 1))
    changes = []
    for low in range(first, last, _PROBE_SECONDS):
        high = min(low + _PROBE_SECONDS, last)
        old = offset(low)
        if offset(high) == old:
            continue
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if offset(middle) == old else (low, middle)
        changes.append(ClockChange(datetime.fromtimestamp(high, UTC), offset(high) - old))
    return tuple(changes)
