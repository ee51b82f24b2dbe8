"""Timetables that repeat by a cron expression or a length of time."""

from __future__ import annotations

from datetime import timedelta
from functools import cached_property
from typing import Any

from tidewheel.schedule.cron import PRESETS, read_cron
from tidewheel.schedule.deltas import (
    Delta,
    decode_delta,
    decode_leeway,
    encode_delta,
    encode_leeway,
)
from tidewheel.schedule.rules import IntervalRule, Rule, TickRule
from tidewheel.schedule.timetables.base import BuiltInTimetable, Timetable
from tidewheel.schedule.timetables.mixins import (
    CronMixin,
    DeltaMixin,
    OverridableTicks,
    Zone,
    checked_delta,
    cron_description,
    encode_zone,
    to_pendulum_zone,
)


class CronDataIntervalTimetable(CronMixin, BuiltInTimetable):
    """Each run covers the time between two cron times, and starts at the second."""

    _kind = "CronDataIntervalTimetable"

    @classmethod
    def deserialize(cls, data: dict[str, Any]) -> Timetable:
        return cls(data["expression"], data["timezone"])

    def _rule(self) -> Rule:
        return IntervalRule(OverridableTicks(self))


class DeltaDataIntervalTimetable(DeltaMixin, BuiltInTimetable):
    """Each run covers one `delta`, and starts when that has passed."""

    _kind = "DeltaDataIntervalTimetable"

    @classmethod
    def deserialize(cls, data: dict[str, Any]) -> Timetable:
        return cls(decode_delta(data["delta"]))

    def _rule(self) -> Rule:
        return IntervalRule(OverridableTicks(self))


class _TriggerOptions:
    """Public in Airflow 3, and free for a subclass's own use in Airflow 2."""

    interval: Any = cached_property(lambda self: self._interval)
    run_immediately: Any = cached_property(lambda self: getattr(self, "_run_immediately", False))


class CronTriggerTimetable(CronMixin, _TriggerOptions, BuiltInTimetable):
    """A run starts at each cron time, and covers the `interval` that leads up to it."""

    _kind = "CronTriggerTimetable"

    def __init__(
        self,
        cron: str,
        *,
        timezone: Zone,
        interval: Delta = timedelta(),
        run_immediately: bool | timedelta = False,
    ) -> None:
        super().__init__(cron, timezone)
        self._interval = checked_delta(interval, "interval")
        self._run_immediately = run_immediately

    @classmethod
    def deserialize(cls, data: dict[str, Any]) -> Timetable:
        return cls(data["expression"], timezone=data["timezone"], **_decode_options(data))

    def _arguments(self) -> dict[str, Any]:
        return super()._arguments() | _encode_options(self._interval, self._run_immediately)

    def _rule(self) -> Rule:
        return TickRule(OverridableTicks(self), self._interval, self._run_immediately)


class DeltaTriggerTimetable(DeltaMixin, _TriggerOptions, BuiltInTimetable):
    """A run starts every `delta`, and covers the `interval` that leads up to it."""

    _kind = "DeltaTriggerTimetable"

    def __init__(self, delta: Delta, *, interval: Delta = timedelta()) -> None:
        super().__init__(delta)
        self._interval = checked_delta(interval, "interval")

    @classmethod
    def deserialize(cls, data: dict[str, Any]) -> Timetable:
        return cls(decode_delta(data["delta"]), interval=decode_delta(data["interval"]))

    def _arguments(self) -> dict[str, Any]:
        return super()._arguments() | {"interval": encode_delta(self._interval)}

    def _rule(self) -> Rule:
        return TickRule(OverridableTicks(self), self._interval, leeway=True)


class MultipleCronTriggerTimetable(_TriggerOptions, BuiltInTimetable):
    """A run starts at each time that any of the expressions names."""

    _kind = "MultipleCronTriggerTimetable"

    def __init__(
        self,
        *crons: str,
        timezone: Zone,
        interval: Delta = timedelta(),
        run_immediately: bool | timedelta = False,
    ) -> None:
        if not crons or not all(isinstance(cron, str) for cron in crons):
            raise ValueError(
                f"{self._kind} takes one or more cron expressions as separate strings, not {crons}."
            )
        self._expressions = [PRESETS.get(cron, cron) for cron in crons]
        self._timezone = to_pendulum_zone(timezone)
        self._interval = checked_delta(interval, "interval")
        self._run_immediately = run_immediately
        first, *others = map(cron_description, self._expressions)
        self.description = "; ".join([first, *(text[:1].lower() + text[1:] for text in others)])

    @classmethod
    def deserialize(cls, data: dict[str, Any]) -> Timetable:
        return cls(*data["expressions"], timezone=data["timezone"], **_decode_options(data))

    @property
    def summary(self) -> str:
        return ", ".join(self._expressions)

    def validate(self) -> None:
        for expression in self._expressions:
            read_cron(expression)

    def _arguments(self) -> dict[str, Any]:
        return {
            "expressions": list(self._expressions),
            "timezone": encode_zone(self._timezone),
            **_encode_options(self._interval, self._run_immediately),
        }


def _encode_options(interval: Delta, run_immediately: bool | timedelta) -> dict[str, Any]:
    return {"interval": encode_delta(interval), "run_immediately": encode_leeway(run_immediately)}


def _decode_options(data: dict[str, Any]) -> dict[str, Any]:
    return {
        "interval": decode_delta(data["interval"]),
        "run_immediately": decode_leeway(data.get("run_immediately", False)),
    }
