"""`airflow.utils.dates`."""

from datetime import datetime, timedelta
from itertools import islice, takewhile
from typing import Any

from croniter import croniter
from dateutil.relativedelta import relativedelta

from tidewheel.schedule.cron import PRESETS as cron_presets
from tidewheel.sdk.runtime import timezone

__all__ = [
    "cron_presets",
    "date_range",
    "datetime",
    "days_ago",
    "parse_execution_date",
    "relativedelta",
    "timedelta",
    "timezone",
]


def days_ago(
    n: float, hour: int = 0, minute: int = 0, second: int = 0, microsecond: int = 0
) -> datetime:
    """Midnight UTC, or the given time of day, `n` days before today."""
    day = timezone.utcnow().replace(hour=hour, minute=minute, second=second)
    return day.replace(microsecond=microsecond) - timedelta(days=n)


def parse_execution_date(execution_date_str: str) -> Any:
    return timezone.parse(execution_date_str)


def date_range(
    start_date: datetime,
    end_date: datetime | None = None,
    num: int | None = None,
    delta: Any = None,
) -> list[datetime]:
    """Dates `delta` (a duration or a cron line) apart: up to `end_date`, or `num` of them."""
    if not delta:
        return []
    if end_date and (num or start_date > end_date):
        raise ValueError("date_range takes either `num`, or an `end_date` after `start_date`.")
    direction = -1 if num and num < 0 else 1

    def dates() -> Any:
        date = timezone.make_aware(start_date) if timezone.is_naive(start_date) else start_date
        while True:
            yield date
            if isinstance(delta, str):
                cron = croniter(cron_presets.get(delta, delta), date)
                date = cron.get_next(datetime) if direction > 0 else cron.get_prev(datetime)
            else:
                date += abs(delta) * direction

    if num:
        return sorted(islice(dates(), abs(num)))
    last = timezone.coerce_datetime(end_date or timezone.utcnow())
    return list(takewhile(lambda date: date <= last, dates()))
