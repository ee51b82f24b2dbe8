"""Dates as people type them, and the intervals that come of them."""

import re

import pytest

DAG = """
    import pendulum
    from airflow import DAG
    from airflow.operators.empty import EmptyOperator

    start = pendulum.datetime(2024, 2, 1, tz={zone!r})
    with DAG("d", schedule={schedule!r}, start_date=start, catchup=False):
        EmptyOperator(task_id="work")
"""


def intervals(cli):
    return [
        (run["data_interval_start"][11:16], run["data_interval_end"][11:16])
        for run in cli.runs("d")
    ]


def test_a_trigger_shows_its_interval_and_the_way_to_run_the_missing_one(cli, project):
    project.write("d.py", DAG.format(zone="UTC", schedule="20 */3 * * *"))
    said = cli("dags trigger d -e 2024-02-02T06:20 --dry-run").out
    assert "covers 2024-02-02 03:20 UTC to 2024-02-02 06:20 UTC" in said
    assert cli.runs("d") == []

    cli(re.search(r"`tidewheel (.+)`", said)[1])
    assert intervals(cli) == [("06:20", "09:20")]
    assert cli("dags trigger d -e 2024-02-02T06:20").err.startswith(said)
    assert sorted(intervals(cli)) == [("03:20", "06:20"), ("06:20", "09:20")]


def test_clearing_by_bare_dates_says_how_it_read_them(cli, project):
    project.write("d.py", DAG.format(zone="Asia/Taipei", schedule="@daily"))
    cli("dags backfill d -s 2024-02-18T00:00+08:00 -e 2024-02-20T00:00+08:00")
    clear = "tasks clear d -s 2024-02-19 -e 2024-02-19 -y"

    said = cli(clear).out
    assert "2024-02-19 00:00 UTC to 2024-02-19 00:00 UTC" in said
    assert "Nothing to clear" in said
    project.env["AIRFLOW__CORE__DEFAULT_TIMEZONE"] = "Asia/Taipei"
    assert re.search(r"2024-02-19 00:00 (CST|Asia/Taipei)", cli(clear).out)
    assert [run["state"] for run in cli.runs("d")] == ["success", "queued", "success"]


@pytest.mark.parametrize("date", ["05/03/2026", "5.3.26", "05-03-2026 10:00"])
def test_a_date_that_reads_two_ways_is_refused(cli, date):
    assert "day or its month first" in cli.error(f"dags backfill d -s '{date}'", code=2)


@pytest.mark.parametrize("date", ["2024-13-05", "05/03/2024"])
def test_a_task_is_not_tried_on_today_for_a_mistyped_date(cli, project, date):
    project.write("d.py", DAG.format(zone="UTC", schedule="@daily"))
    assert "Write it like" in cli.error(f"tasks test d work {date}")
