"""The times that operators compare with."""

from datetime import datetime
from typing import Any

from tidewheel.sdk.dates import as_utc
from tidewheel.sdk.runtime import timezone


def run_date(context: Any) -> Any:
    """The run's logical date or, if it has none, when it was due."""
    return context.get("logical_date") or context["dag_run"].run_after


def read_moment(name: str, given: object) -> datetime:
    """An argument that is a datetime or, usually from a template, text."""
    if isinstance(given, str):
        try:
            given = timezone.parse(given.strip())
        except ValueError:
            raise ValueError(f"{name} is {given!r}, which is not an ISO 8601 date.") from None
    if not isinstance(given, datetime):
        raise TypeError(f"{name} is {given!r}; give a datetime or ISO 8601 text.")
    return as_utc(given)
