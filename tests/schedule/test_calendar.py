"""Cases that a person can check against a calendar."""

from datetime import timedelta

import pytest
from dateutil.relativedelta import relativedelta

from tests.schedule.helpers import at, covering, schedule_of, spec_of
from tidewheel.model.states import RunType
from tidewheel.schedule import run_id_for
from tidewheel.schedule.changes import describe_change
from tidewheel.schedule.timetables import CronTriggerTimetable, MultipleCronTriggerTimetable

LONG_AGO = at("2020-01-01")


def test_unpausing_without_catchup_runs_only_the_latest_interval():
    schedule = schedule_of("* * * * *", catchup=False, start_date=LONG_AGO)
    last, now = covering("2026-05-01T11:30", "2026-05-01T11:31"), at("2026-05-01T11:35:30")
    assert schedule.next_interval(last, now) == covering("2026-05-01T11:34", "2026-05-01T11:35")
    assert schedule.count_owed(last, now) == 1


@pytest.mark.parametrize(
    ("now", "tick"), [("2026-06-03T00:00:07", "2026-06-03"), ("2026-06-04", "2026-06-04")]
)
def test_a_late_tick_is_dropped_only_once_the_next_is_due(now, tick):
    schedule = schedule_of("@daily", generation=3, catchup=False)
    last = covering("2026-06-02", "2026-06-02")
    assert schedule.next_interval(last, at(now)) == covering(tick, tick)


def test_going_from_hourly_to_daily_carries_on_and_names_the_gap():
    hourly, daily = (spec_of(each, start_date=at("2026-05-04")) for each in ("@hourly", "@daily"))
    last, now = covering("2026-05-04T00:00", "2026-05-04T01:00"), at("2026-05-12")
    following = schedule_of("@daily", start_date=at("2026-05-04")).next_interval(last, now)
    assert following == covering("2026-05-05", "2026-05-06")
    assert describe_change(hourly, daily, last, now) == (
        "The schedule changed from '0 * * * *' to '0 0 * * *': no scheduled run covers"
        " the 23 hours from 2026-05-04 01:00 UTC to 2026-05-05 00:00 UTC."
    )


@pytest.mark.parametrize(
    ("new", "said"),
    [
        (spec_of("30 5 * * *"), "covers again the 30 minutes from 2026-05-04 05:30 UTC"),
        (spec_of("@hourly", generation=3), "empty data interval"),
        (spec_of("@hourly"), None),
        (spec_of("*/30 * * * *"), None),
        (spec_of("*/30 * * * *", catchup=False), None),
        (spec_of(None), None),
    ],
)
def test_what_other_edits_do_to_an_hourly_schedule(new, said):
    last = covering("2026-05-04T05:00", "2026-05-04T06:00")
    change = describe_change(spec_of("@hourly"), new, last, at("2026-05-12"))
    assert change is None if said is None else said in change


@pytest.mark.parametrize(
    ("cron", "zone", "start", "ticks"),
    [
        ("0 7,8 * * *", "America/Los_Angeles", "2020-03-08T00:00", "14:00 15:00"),
        ("20 */4 * * *", "America/Los_Angeles", "2023-03-12T08:00", "08:20 11:20 15:20"),
        ("*/15 6-22 * * *", "Europe/Brussels", "2023-10-28T20:40", "20:45 05:00 05:15"),
        ("30 2 * * *", "Europe/Brussels", "2026-03-29T00:00", "01:30 00:30"),
        ("30 2 * * *", "Europe/Brussels", "2026-10-24T12:00", "01:30 01:30"),
        ("30 * * * *", "Europe/Brussels", "2026-10-25T00:00", "00:30 01:30 02:30"),
        ("30 * * * *", "Europe/Brussels", "2026-03-29T00:00", "00:30 01:30 02:30"),
        ("20,35 * * * *", "Australia/Lord_Howe", "2026-04-04T14:30", "14:35 15:05 15:50"),
    ],
)
def test_clock_changes(cron, zone, start, ticks):
    schedule = schedule_of(cron, zone, start_date=at(start))
    found = schedule.upcoming(None, at(start), limit=len(ticks.split()))
    assert " ".join(f"{interval.start:%H:%M}" for interval in found) == ticks


@pytest.mark.parametrize(
    ("day", "hours"), [("2026-03-29", 1), ("2026-10-25", -1), ("2026-06-01", 0)]
)
def test_an_interval_knows_of_a_clock_change_inside_it(day, hours):
    schedule = schedule_of("@daily", "Europe/Brussels")
    interval = schedule.manual_interval(at(day) + timedelta(days=1))
    assert schedule.clock_shift(interval.start, interval.end) == timedelta(hours=hours)
    assert interval.end - interval.start == timedelta(hours=24 - hours)


def test_a_backfill_keeps_to_the_schedule_and_to_its_range():
    schedule = schedule_of("0 4 * * *", start_date=at("2026-05-01"))
    assert list(schedule.between(at("2015-08-06"), at("2015-08-07"))) == [
        covering("2015-08-06T04:00", "2015-08-07T04:00")
    ]


def test_ten_years_of_minutes_are_counted_and_paged_without_listing_them():
    start, now = at("2016-01-01"), at("2026-01-01")
    schedule = schedule_of("* * * * *", "America/New_York", start_date=start)
    owed = schedule.count_owed(None, now)
    assert owed == (now - start) // timedelta(minutes=1)
    assert schedule.upcoming(None, now, offset=owed - 1, limit=1)[0].end == now


@pytest.mark.parametrize("generation", [2, 3])
@pytest.mark.parametrize("catchup", [True, False])
def test_a_date_that_never_comes_gives_no_run(generation, catchup):
    schedule = schedule_of(
        "0 0 30 2 *", generation=generation, catchup=catchup, start_date=LONG_AGO
    )
    now = at("2026-05-01")
    assert schedule.next_interval(None, now) is None
    assert schedule.manual_interval(now) == covering("2026-05-01", "2026-05-01")


def test_a_cron_with_a_year_runs_from_its_first_time_to_its_last():
    schedule = schedule_of("0 0 1 1,7 * 0 2030", generation=3, start_date=LONG_AGO)
    found = schedule.upcoming(None, LONG_AGO, limit=5)
    assert [interval.start for interval in found] == [at("2030-01-01"), at("2030-07-01")]


def test_several_crons_with_a_window_skip_no_tick():
    timetable = MultipleCronTriggerTimetable(
        "0 12 * * *", "0 * * * *", timezone="UTC", interval=timedelta(days=7)
    )
    schedule = schedule_of(timetable, catchup=False, start_date=LONG_AGO)
    found = schedule.upcoming(None, at("2026-06-08T04:00"), limit=3)
    assert [interval.run_after.hour for interval in found] == [4, 5, 6]


def test_a_window_of_a_month_never_repeats_a_logical_date():
    timetable = CronTriggerTimetable("@daily", timezone="UTC", interval=relativedelta(months=1))
    found = schedule_of(timetable).between(at("2026-10-30"), at("2026-11-01"))
    assert [interval.start for interval in found] == [at("2026-09-30"), at("2026-10-01")]


def test_continuous_runs_never_share_a_logical_date():
    schedule = schedule_of("@continuous", generation=3)
    first = schedule.next_interval(None, at("2026-05-01"))
    second = schedule.next_interval(first, at("2026-05-02"))
    third = schedule.next_interval(second, at("2026-05-03"))
    assert first.start < second.start
    assert third == covering("2026-05-02", "2026-05-03")
    assert schedule.count_owed(third, at("2026-06-01")) == 1


def test_dateless_runs_due_together_get_different_ids():
    first, second = (run_id_for(RunType.MANUAL, 3, None, LONG_AGO) for _ in range(2))
    assert first != second
    assert first.startswith("manual__2020-01-01T00:00:00+00:00_")
