import random
from datetime import UTC, datetime, timedelta

import pytest
import time_machine

from tests.service.history import DAY, HOUR, cron, may
from tidewheel.model.records import Backfill, BackfillRequest
from tidewheel.model.spec import Interval
from tidewheel.model.states import BackfillState
from tidewheel.planner.backfill_plan import Action
from tidewheel.schedule.timetables import describe_timetable, timetable_for
from tidewheel.service import gaps, schedules
from tidewheel.service.diagnosis import why
from tidewheel.store import rows, tables


@pytest.fixture(autouse=True)
def noon_on_the_sixth():
    with time_machine.travel(may(6, 12), tick=False):
        yield


def timetable(schedule, intervals):
    made = timetable_for(schedule, UTC, cron_intervals=intervals, delta_intervals=intervals)
    return describe_timetable(made)


def found(store, **bounds):
    return [
        f"{gap.interval.start:%d.%H}-{gap.interval.end:%d.%H} {gap.kind}"
        for gap in gaps.find_gaps(store, "etl", **bounds)
    ]


def test_missing_failed_and_partial_intervals(store, history):
    history.dag("etl")
    history.run("etl", may(1), kind="manual")
    history.run("etl", may(2), state="failed", tasks={"a": "failed"})
    history.run("etl", may(3), kind="backfill", only_tasks=["a"])
    history.run("etl", may(4), state="running")

    assert found(store) == [
        "01.00-02.00 missing",
        "02.00-03.00 failed",
        "03.00-04.00 partial",
        "05.00-06.00 missing",
    ]
    assert found(store, since=may(2), until=may(3)) == ["02.00-03.00 failed", "03.00-04.00 partial"]
    plan = gaps.plan_fill(store, "etl", list(gaps.find_gaps(store, "etl"))).plan
    actions = [Action.CREATE, Action.RERUN_FAILED, Action.RESUME, Action.CREATE]
    assert [step.action for step in plan.steps] == actions


def test_a_change_from_hourly_to_daily_leaves_the_rest_of_that_day(store, history):
    history.dag("etl", start_date=may(4))
    history.run("etl", may(4), HOUR)
    history.run("etl", may(5))
    assert found(store) == ["04.01-05.00 missing"]


def test_daily_runs_cover_the_hours_of_a_later_schedule(store, history):
    history.dag("etl", cron("0 * * * *"), start_date=may(5))
    history.run("etl", may(5))
    for hour in range(10):
        history.run("etl", may(6, hour), HOUR)
    assert found(store) == ["06.10-06.11 missing", "06.11-06.12 missing"]


def test_a_step_that_does_not_line_up_with_later_runs_is_cut_short(store, history):
    history.dag("etl", timetable(DAY, True), start_date=may(3, 5), catchup=False)
    history.run("etl", may(5))
    assert found(store) == ["03.05-04.05 missing", "04.05-05.00 missing"]


@pytest.mark.parametrize("intervals", [True, False])
def test_cleaned_runs_are_no_gaps(store, history, intervals):
    history.dag("etl", timetable("@daily", intervals), end_date=may(4))
    with store.write() as db:
        rows.save_tuples(db, tables.cleaned_span, [("etl", may(1), may(3), may(4))])
    assert [gap[:5] for gap in found(store)] == ["04.00"]


def test_a_tick_is_covered_by_a_run_later_that_day(store, history):
    history.dag("etl", timetable("@daily", False), start_date=may(4))
    history.run("etl", may(4, 3), timedelta())
    history.run("etl", may(6), timedelta())
    assert found(store) == ["05.00-05.00 missing"]


def test_runs_of_a_paused_backfill_are_gaps(store, history):
    history.dag("etl", start_date=may(5))
    request = BackfillRequest("etl", may(5), may(5))
    history.save(tables.backfill, Backfill(7, "etl", request, BackfillState.PAUSED, may(6)))
    history.run("etl", may(5), state="queued", kind="backfill", backfill_id=7)
    assert found(store) == ["05.00-06.00 partial"]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("schedule", ["@hourly", HOUR])
@pytest.mark.parametrize("intervals", [True, False])
def test_gaps_are_exactly_the_dates_with_no_run(store, history, seed, schedule, intervals):
    chance, dates = random.Random(seed), [may(5, hour) for hour in range(24)]
    history.dag("etl", timetable(schedule, intervals), start_date=dates[0], end_date=dates[-1])
    done = chance.sample(dates, chance.choice([3, 12, 21]))
    for date in done:
        history.run("etl", date, HOUR * intervals)
    for _ in range(10):
        since, until = sorted(may(5) + chance.randint(-4, 52) * HOUR / 2 for _ in "ab")
        expected = [date for date in dates if date not in done and since <= date <= until]
        listed = gaps.find_gaps(store, "etl", since, until)
        assert [gap.interval.start for gap in listed] == expected


def test_a_run_once_is_a_gap_only_at_its_own_date(store, history):
    history.dag("etl", timetable("@once", True))
    assert found(store) == ["01.00-01.00 missing"]
    assert found(store, since=may(2)) == []


def test_no_schedule_has_no_gaps(store, history):
    history.dag("etl", timetable(None, True))
    assert found(store) == []
    assert "runs when it is triggered" in schedules.preview(store, "etl").summary


def test_runs_owed_leave_out_what_a_backfill_did_in_full(store, history):
    history.dag("etl", record={"position": Interval(may(1), may(2), may(2))})
    history.run("etl", may(1))
    history.run("etl", may(3), kind="backfill")
    history.run("etl", may(4), kind="backfill", only_tasks=["a"])

    assert schedules.runs_owed(store, "etl") == 3
    preview = schedules.preview(store, "etl", 4)
    days = [(run.interval.start.day, run.is_due) for run in preview.runs]
    assert days == [(2, True), (4, True), (5, True), (6, False)]
    assert "unpausing starts 3 runs" in preview.summary


def test_preview_marks_a_change_of_the_clocks(store, history):
    start = datetime(2024, 3, 29, tzinfo=UTC)
    history.dag("etl", cron("0 6 * * *", "Europe/Paris"), start_date=start)
    changes = [run.clock_change for run in schedules.preview(store, "etl", 3).runs]
    assert changes == [None, "DST change: clocks go forward 1 h", None]


@pytest.mark.parametrize(
    ("date", "words"),
    [
        (may(1) - DAY, "before the DAG's start_date"),
        (may(2, 5), "no run with the logical date"),
        (may(2), "catchup=False"),
        (may(5), "paused"),
        (may(6), "its interval is not over"),
    ],
)
def test_why_a_date_has_no_run(store, history, date, words):
    history.dag("etl", catchup=False)
    assert words in why.explain_missing_run(store, "etl", date).summary
