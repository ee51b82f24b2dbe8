"""Dates as DAG authors give and get them."""

from datetime import UTC, date, datetime, timedelta, tzinfo
from functools import cache
from typing import Any, overload

import pendulum

from tidewheel import settings
from tidewheel.sdk.exceptions import InvalidArguments


def now() -> datetime:
    return datetime.now(UTC)


def default_zone() -> Any:
    name = settings.current().default_timezone
    return pendulum.tz.get_local_timezone() if name == "system" else _zone_named(name)


_zone_named = cache(pendulum.timezone)


def zone_of(moment: datetime) -> Any:
    """The pendulum zone of a date, or the default zone if it has none."""
    if moment.tzinfo is None:
        return default_zone()
    if moment.tzinfo is UTC:
        return pendulum.UTC
    return pendulum.instance(moment).timezone


def make_aware(moment: datetime, zone: tzinfo | None = None) -> datetime:
    if moment.tzinfo is not None:
        return moment
    # A wall time that occurs twice means its second occurrence, as in Airflow.
    return moment.replace(tzinfo=zone or default_zone(), fold=1)


@overload
def as_pendulum(moment: datetime) -> pendulum.DateTime: ...
@overload
def as_pendulum(moment: None) -> None: ...
def as_pendulum(moment: datetime | None) -> pendulum.DateTime | None:
    """The same instant in UTC. A date with no zone is read in the default one."""
    if moment is None:
        return None
    if type(moment) is pendulum.DateTime and moment.tzinfo is pendulum.UTC:
        return moment
    is_utc = moment.tzinfo is UTC or moment.tzinfo is pendulum.UTC
    at = moment if is_utc else as_utc(moment)
    return pendulum.DateTime(
        at.year, at.month, at.day, at.hour, at.minute, at.second, at.microsecond, pendulum.UTC
    )


def as_stored(moment: datetime) -> datetime:
    """As Airflow 2 reads it from its database: a plain `datetime`, in pendulum's UTC."""
    return as_utc(moment).replace(tzinfo=pendulum.UTC)


def as_utc(moment: datetime) -> datetime:
    """A plain `datetime` in UTC, which is what messages carry."""
    # Unlike `make_aware`, Airflow takes the first occurrence here, as pendulum does.
    at = moment if moment.tzinfo else pendulum.instance(moment, default_zone())
    plain = datetime(at.year, at.month, at.day, at.hour, at.minute, at.second, at.microsecond, UTC)
    offset = at.utcoffset()
    return plain - timedelta(seconds=offset.total_seconds()) if offset else plain


def as_datetime(name: str, given: object, zone: tzinfo | None = None) -> datetime:
    """Read the argument `name`, which may be ISO 8601 text."""
    if isinstance(given, str):
        try:
            given = pendulum.parse(given, tz=zone or default_zone())
        except ValueError:
            raise InvalidArguments(f"{name} is {given!r}, which is not an ISO 8601 date.") from None
    if isinstance(given, date) and not isinstance(given, datetime):
        given = datetime(given.year, given.month, given.day)
    if not isinstance(given, datetime):
        raise InvalidArguments(f"{name} is {given!r}; give a datetime, as in datetime(2026, 5, 1).")
    return given


def as_timedelta(duration: timedelta | float) -> timedelta:
    return duration if isinstance(duration, timedelta) else timedelta(seconds=duration)
