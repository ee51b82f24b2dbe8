"""What is remembered of scheduled and backfill runs once they have been cleaned away."""

from bisect import bisect_right
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple


class CleanedSpan(NamedTuple):
    """Every interval with a logical date from `first` to `last` had a run that finished."""

    first: datetime
    last: datetime
    end: datetime  # of the last run's data interval


def was_cleaned(
    spans: Sequence[CleanedSpan], first: datetime, last: datetime | None = None
) -> bool:
    """Whether a date, or any date up to `last`, is in one of `spans`, which are in order."""
    place = bisect_right(spans, last or first, key=lambda span: span.first)
    return place > 0 and spans[place - 1].last >= first
