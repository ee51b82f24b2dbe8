"""Timetables with no regular rhythm."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime
from typing import Any

import pendulum

from tidewheel.schedule.errors import AirflowTimetableInvalid
from tidewheel.schedule.timetables.base import BuiltInTimetable, Timetable


class _Aperiodic(BuiltInTimetable):
    periodic = False
    run_ordering = ("logical_date",)


class NullTimetable(_Aperiodic):
    _kind = "NullTimetable"
    can_be_scheduled = False
    description = "Only when triggered"

    @property
    def summary(self) -> str:
        return "None"


class OnceTimetable(_Aperiodic):
    _kind = "OnceTimetable"
    description = "Once"

    @property
    def summary(self) -> str:
        return "@once"


class ContinuousTimetable(_Aperiodic):
    _kind = "ContinuousTimetable"
    active_runs_limit = 1
    description = "Again as soon as each run ends"

    @property
    def summary(self) -> str:
        return "@continuous"


class EventsTimetable(BuiltInTimetable):
    """A run at each listed moment. With `restrict_to_events`, a manual run takes the latest one."""

    _kind = "EventsTimetable"

    def __init__(
        self,
        event_dates: Iterable[datetime],
        restrict_to_events: bool = False,
        presorted: bool = False,
        description: str | None = None,
    ) -> None:
        events = list(event_dates)
        for event in events:
            if not isinstance(event, datetime):
                raise AirflowTimetableInvalid(f"An event is a datetime, not {event!r}.")
        self.event_dates = sorted(map(pendulum.instance, events), key=datetime.timestamp)
        self.restrict_to_events = restrict_to_events
        self._summary = description or f"{len(events)} events"
        self.description = description or self._span_in_words()

    @classmethod
    def deserialize(cls, data: dict[str, Any]) -> Timetable:
        events = map(datetime.fromisoformat, data["event_dates"])
        timetable = cls(events, data["restrict_to_events"], description=data.get("description"))
        timetable._summary = data.get("_summary", timetable._summary)
        return timetable

    @property
    def summary(self) -> str:
        return self._summary

    def __repr__(self) -> str:
        return self._summary

    def _span_in_words(self) -> str:
        if not self.event_dates:
            return "Never: no event is listed"
        first, last = self.event_dates[0], self.event_dates[-1]
        if first == last:
            return f"Once, on {first.date()}"
        return f"At {len(self.event_dates)} listed times, from {first.date()} to {last.date()}"

    def _arguments(self) -> dict[str, Any]:
        return {
            "event_dates": [event.isoformat() for event in self.event_dates],
            "restrict_to_events": self.restrict_to_events,
            "description": self.description,
            "_summary": self._summary,
        }
