"""Operators that choose which of their downstream tasks run."""

from collections.abc import Iterable
from datetime import datetime, time, timedelta
from typing import Any

from tidewheel.model.states import RunType
from tidewheel.sdk import dates
from tidewheel.sdk.exceptions import InvalidArguments
from tidewheel.sdk.standard.moments import run_date
from tidewheel.sdk.standard.weekday import WeekDay
from tidewheel.sdk.tasks.python import PythonOperator
from tidewheel.sdk.tasks.skipping import BaseBranchOperator, SkipMixin


def skip_downstream(task: Any, context: Any, ignore_trigger_rules: bool) -> None:
    """Skip all that follows `task`, or only its children, leaving the rest to their rules."""
    relatives = task.get_flat_relatives if ignore_trigger_rules else task.get_direct_relatives
    task.skip(ti=context["ti"], tasks=relatives(upstream=False))


class BranchPythonOperator(BaseBranchOperator, PythonOperator):
    """Follows the task or group ids that a function returns, and skips its other children."""

    def choose_branch(self, context: Any) -> Any:
        return PythonOperator.execute(self, context)


class ShortCircuitOperator(PythonOperator, SkipMixin):
    """Skips what follows it unless a function returns something true."""

    def __init__(self, *, ignore_downstream_trigger_rules: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.ignore_downstream_trigger_rules = ignore_downstream_trigger_rules

    def execute(self, context: Any) -> Any:
        condition = super().execute(context)
        if not condition and self.downstream_task_ids:
            skip_downstream(self, context, self.ignore_downstream_trigger_rules)
        return condition


class LatestOnlyOperator(BaseBranchOperator):
    """Skips its children in any scheduled run but the most recent one."""

    ui_color = "#e9ffdb"

    def choose_branch(self, context: Any) -> Any:
        if self._is_latest(context["dag_run"]):
            return sorted(self.downstream_task_ids)
        self.log.info("This is not the latest run.")
        return []

    def _is_latest(self, run: Any) -> bool:
        from tidewheel.schedule.timetables import DataInterval, TimeRestriction

        is_2 = self.dag.tidewheel.generation == 2
        # Airflow 2 does not count the run of a test as one that somebody triggered.
        is_triggered = run.run_type == RunType.MANUAL and (not is_2 or run.external_trigger)
        if is_triggered or run.data_interval_end is None:
            return True
        covered = DataInterval(
            *map(dates.as_pendulum, (run.data_interval_start, run.data_interval_end))
        )
        following = self.dag.timetable.next_dagrun_info(
            last_automated_data_interval=covered,
            restriction=TimeRestriction(earliest=covered.start, latest=None, catchup=True),
        )
        interval = following.data_interval if following else None
        if interval is None:
            return True
        now = dates.now()
        return now <= interval.end and not (is_2 and now <= interval.start)


class _TwoWayBranch(BaseBranchOperator):
    def __init__(
        self,
        *,
        follow_task_ids_if_true: str | Iterable[str],
        follow_task_ids_if_false: str | Iterable[str],
        use_task_logical_date: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.follow_task_ids_if_true = follow_task_ids_if_true
        self.follow_task_ids_if_false = follow_task_ids_if_false
        self.use_task_logical_date = use_task_logical_date

    def _holds_at(self, moment: datetime) -> bool:
        raise NotImplementedError

    def choose_branch(self, context: Any) -> Any:
        moment = run_date(context) if self.use_task_logical_date else dates.now()
        holds = self._holds_at(moment)
        return self.follow_task_ids_if_true if holds else self.follow_task_ids_if_false


class BranchDateTimeOperator(_TwoWayBranch):
    """Branches on whether the time lies between two bounds, both included."""

    def __init__(
        self,
        *,
        target_lower: datetime | time | None,
        target_upper: datetime | time | None,
        use_task_execution_date: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if target_lower is None and target_upper is None:
            raise InvalidArguments("Give target_lower, target_upper or both.")
        self.target_lower = target_lower
        self.target_upper = target_upper
        self.use_task_logical_date |= use_task_execution_date

    def _holds_at(self, moment: datetime) -> bool:
        def on_the_day(bound: datetime | time | None) -> datetime | None:
            dated = datetime.combine(moment, bound) if isinstance(bound, time) else bound
            return dated and dates.make_aware(dated, self.dag.timezone)

        lower, upper = on_the_day(self.target_lower), on_the_day(self.target_upper)
        has_time_of_day = any(isinstance(b, time) for b in (self.target_lower, self.target_upper))
        if lower and upper and upper < lower and has_time_of_day:
            upper += timedelta(days=1)
        return (lower or moment) <= moment <= (upper or moment)


class BranchDayOfWeekOperator(_TwoWayBranch):
    """Branches on the day of the week: today's in the DAG's zone, or the logical date's in UTC."""

    def __init__(
        self, *, week_day: Any, use_task_execution_day: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.week_day = week_day
        self._days = WeekDay.validate_week_day(week_day)
        self.use_task_logical_date |= use_task_execution_day

    def _holds_at(self, moment: datetime) -> bool:
        if not self.use_task_logical_date:
            moment = moment.astimezone(self.dag.timezone)
        return moment.isoweekday() in self._days
