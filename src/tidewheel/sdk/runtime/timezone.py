"""`airflow.utils.timezone`. A zone that is left out is the `default_timezone` setting."""

import datetime as dt
from typing import Any

import pendulum

from tidewheel.sdk.dates import default_zone

utc = pendulum.UTC
parse_timezone = pendulum.timezone
local_timezone = pendulum.local_timezone


def utcnow() -> dt.datetime:
    return dt.datetime.now(utc)


def utc_epoch() -> dt.datetime:
    return dt.datetime(1970, 1, 1, tzinfo=utc)


def datetime(*args: Any, **kwargs: Any) -> dt.datetime:
    return dt.datetime(*args, **{"tzinfo": default_zone(), **kwargs})


def is_naive(value: dt.datetime) -> bool:
    return value.utcoffset() is None


def is_localized(value: dt.datetime) -> bool:
    return not is_naive(value)


def make_aware(value: dt.datetime | None, timezone: Any = None) -> Any:
    """Give a naive time a zone. A time that occurs twice is read as the later one."""
    if value is None:
        return None
    if is_localized(value):
        raise ValueError(f"{value} already has a time zone; convert it with astimezone().")
    zone, later = timezone or default_zone(), value.replace(fold=1)
    attach = getattr(zone, "convert", None) or getattr(zone, "localize", None)  # pendulum, pytz
    return attach(later) if attach else later.replace(tzinfo=zone)


def make_naive(value: dt.datetime, timezone: dt.tzinfo | None = None) -> dt.datetime:
    if is_naive(value):
        raise ValueError(f"{value} has no time zone to remove.")
    local = value.astimezone(timezone or default_zone())
    return dt.datetime.combine(local.date(), local.time())


def coerce_datetime(v: dt.datetime | None, tz: dt.tzinfo | None = None) -> Any:
    """The same time as an aware pendulum DateTime."""
    if v is None:
        return None
    return pendulum.instance(make_aware(v, tz) if is_naive(v) else v)


def convert_to_utc(value: dt.datetime | None) -> Any:
    return value and coerce_datetime(value).in_timezone(utc)


def parse(string: str, timezone: Any = None, *, strict: bool = False) -> Any:
    return pendulum.parse(string, tz=timezone or default_zone(), strict=strict)


def from_timestamp(timestamp: float, tz: Any = utc) -> pendulum.DateTime:
    return pendulum.from_timestamp(timestamp, tz)
