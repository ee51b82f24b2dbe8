"""A backfill's list of intervals, which is fixed when it is created."""

from datetime import datetime

from msgspec import Struct

from tidewheel.model.spec import Interval
from tidewheel.model.states import BackfillResult


class BackfillProgress(Struct):
    """Both are by logical date."""

    intervals: dict[datetime, Interval] = {}  # in the order in which they start
    results: dict[datetime, BackfillResult] = {}

    @property
    def pending(self) -> int:
        return len(self.intervals) - len(self.results)

    def is_pending(self, date: datetime) -> bool:
        return date in self.intervals and date not in self.results

    def pending_intervals(self) -> list[Interval]:
        return [each for date, each in self.intervals.items() if date not in self.results]
