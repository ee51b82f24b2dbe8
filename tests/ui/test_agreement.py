"""A run's interval, a DAG's zone, its next run and its latest failure are the same everywhere."""

import html
import random
import re
from collections import Counter
from datetime import UTC, datetime, timedelta
from urllib.parse import quote
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from tests.api.server import trigger, wait_for_state
from tests.support.project import wait_until
from tests.ui.screens import add_dag, link, panel, row, run_states, runs

ZONES = ("America/Los_Angeles", "Asia/Kolkata", "Pacific/Auckland", "Europe/Berlin")
IMPORTS = {
    2: "from airflow import DAG\nfrom airflow.datasets import Dataset as Asset\n"
    "from airflow.decorators import task",
    3: "from airflow.sdk import DAG, Asset, task",
}
SOURCE = """
import pendulum
from airflow.timetables.interval import CronDataIntervalTimetable
from airflow.timetables.trigger import CronTriggerTimetable

def tasks(**last):
    @task
    def risky(run_id=None):
        assert run_id != "bad"

    risky() >> task(lambda: None, task_id="tidy", trigger_rule="all_done", **last)()

begin = pendulum.parse({begin!r}).in_timezone({start_zone!r})
common = dict(start_date=begin, is_paused_upon_creation=False)
with DAG({dag_id!r}, schedule={schedule}, catchup=True, **common):
    tasks(outlets=[Asset({dag_id!r})])
with DAG({dag_id!r} + "_fed", schedule=[Asset({dag_id!r})], **common):
    tasks()
"""


def moment(text):
    return datetime.fromisoformat(text) if text else None


def look_from(page, site, zone):
    page.context.add_cookies([{"name": "tidewheel_zone", "value": zone, "url": site.url}])
    return lambda at: f"{at.astimezone(ZoneInfo(zone)):%Y-%m-%d %H:%M}"


def text_of(page, path):
    """Without drawing it."""
    response = page.request.get(path)
    assert response.ok
    return html.unescape(response.text())


def make_history(site, rng, dag_id, generation, kind, zone):
    now = datetime.now(UTC)
    due = (now + timedelta(minutes=rng.randint(120, 1320))).astimezone(ZoneInfo(zone))
    cron = repr(f"{due.minute} {due.hour} * * *")
    source = SOURCE.format(
        dag_id=dag_id,
        begin=(now - timedelta(days=2, hours=1)).isoformat(),
        start_zone="UTC" if kind else zone,
        schedule=f"{kind}({cron}, timezone={zone!r})" if kind else cron,
    )
    site.project.write(f"{dag_id}.py", IMPORTS[generation] + source)
    wait_until(lambda: site.api.get(f"/dags/{dag_id}").is_success, dag_id)
    first = now - timedelta(days=rng.randint(5, 9))
    dates = {"from_date": first.isoformat(), "to_date": (first + timedelta(hours=25)).isoformat()}
    site.api.post("/backfills", json={"dag_id": dag_id} | dates).raise_for_status()
    trigger(site.api, dag_id, "bad")
    earlier = now - timedelta(minutes=rng.randint(1, 5000))
    trigger(site.api, dag_id, "dated", logical_date=earlier.isoformat())
    for each in (dag_id, f"{dag_id}_fed"):
        wait_until(lambda each=each: set(run_states(site, each)) == {"success"}, each)
    site.api.patch(f"/dags/{dag_id}_fed", json={"is_paused": True}).raise_for_status()


def check_intervals(page, site, dag_id, local):
    """Returns the run types that it saw."""
    found = site.api.get(f"/dags/{dag_id}/dagRuns").json()["dag_runs"]
    by_cli = {each["run_id"]: each for each in site.project.json("dags", "list-runs", dag_id)}
    window = page.request.get(f"/dags/{dag_id}/grid/columns").json()
    columns = {each["run_id"]: each for each in window["runs"]}
    listed, days = text_of(page, f"/dag_runs?dag_id={dag_id}"), Counter()
    for run in found:
        run_id, bounds = run["dag_run_id"], ("data_interval_start", "data_interval_end")
        given = [moment(run[name]) for name in bounds]
        assert [moment(by_cli[run_id][name]) for name in bounds] == given
        start, end = (each or moment(run["logical_date"] or run["run_after"]) for each in given)
        assert start <= end
        assert (moment(columns[run_id]["first"]), moment(columns[run_id]["end"])) == (start, end)
        (its_row,) = (each for each in listed.split("<tr") if f">{run_id}<" in each)
        assert re.search(f'<td title="[^"]*">{local(start)}', its_row)
        if start < end:
            words = f"covers {local(start)}[^,]* to {local(end)}"
            assert re.search(words, its_row)
            assert re.search(
                words, text_of(page, f"/dags/{dag_id}/grid?dag_run_id={quote(run_id)}")
            )
        days[local(start)[:10]] += 1
    calendar = text_of(page, f"/dags/{dag_id}/calendar?month={max(days)}")
    counted = Counter()
    for day, label in re.findall(r'aria-label="(\d{4}-\d\d-\d\d): ([^"]*)"', calendar):
        counted[day] += sum(map(int, re.findall(r"(\d+) (?:succeeded|running|queued)", label)))
    assert +counted == days
    return {run["run_type"] for run in found}


@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 12))]
)
def test_every_screen_agrees(page, site, seed):
    rng, dag_id = random.Random(seed), f"agreed{seed:02}"
    kind = ("", "CronTriggerTimetable", "CronDataIntervalTimetable")[seed % 3]
    zone, viewed_in = rng.sample(ZONES, 2)
    make_history(site, rng, dag_id, 2 + seed % 2, kind, zone)
    local = look_from(page, site, viewed_in)
    kinds = [check_intervals(page, site, each, local) for each in (dag_id, f"{dag_id}_fed")]
    assert kinds == [{"scheduled", "backfill", "manual"}, {"asset_triggered"}]

    api = site.api.get(f"/dags/{dag_id}/details").json()
    (cli,) = site.project.json("dags", "details", dag_id)
    assert api["generation"] == 2 + seed % 2
    for said in (api, cli):
        assert said["timezone"] == zone
        assert (said["latest_failure_run_id"], said["latest_failure_task_id"]) == ("bad", "risky")
    due = moment(api["next_dagrun_run_after"])
    assert moment(cli["next_dagrun_run_after"]) == due
    previewed = site.api.get(f"/dags/{dag_id}/preview").json()
    assert moment(previewed["runs"][0]["run_after"]) == due
    assert f"({zone})" in previewed["summary"]

    page.goto(f"/dags/{dag_id}/details")
    expect(page.get_by_role("definition").filter(has_text=zone)).to_be_visible()
    expect(page.get_by_text(re.compile(f"Next run in .*due {local(due)}"))).to_be_visible()
    page.goto(f"/?search={dag_id}")
    own = page.locator(f"#dag-{dag_id}")
    expect(own).to_contain_text(zone)
    expect(own).to_contain_text(local(due))
    link(own, "risky failed").click()
    expect(panel(page)).to_contain_text("AssertionError")
    dated = site.api.get(f"/dags/{dag_id}/dagRuns/dated").json()
    expect(
        runs(page, f"dated: success, .* {local(moment(dated['data_interval_start']))}")
    ).to_be_visible()


def test_dags_sort_by_when_they_are_due_and_are_found_by_either_name(page, site):
    now, ahead = datetime.now(UTC), datetime.now(UTC).year + 2
    start = f"start_date=datetime({ahead}, 1, %d)"
    for dag_id, arguments, paused in (
        ("till_monthly", f"schedule='@monthly', {start % 1}", False),
        ("till_daily", f"schedule='@daily', {start % 5}", False),
        ("tillxdaily", f"schedule='@daily', start_date=datetime({now.year - 1}, 1, 1)", True),
        ("takings", f"schedule='@daily', {start % 9}, dag_display_name='Till 100%'", False),
    ):
        add_dag(site, dag_id, arguments, {"work": "true"}, paused=paused)
    wait_until(
        lambda: site.api.get("/dags/takings").json()["next_dagrun_run_after"], "its next run"
    )
    names = page.locator("table.dags a.name")
    page.goto("/?search=till")
    link(page, "Next run").click()
    expect(names).to_have_text(["till_daily", "Till 100%", "till_monthly", "tillxdaily"])
    for text, found in (("till_daily", ["till_daily"]), ("0%", ["Till 100%"]), ("l%y", [])):
        page.get_by_placeholder("Search DAGs").fill(text)
        expect(names).to_have_text(found)
    trigger(site.api, "takings", "counted")
    page.goto("/dag_runs?search=till+100")
    expect(row(page, "counted")).to_be_visible()


def test_a_runs_panel_says_what_its_tasks_wait_for(page, site):
    source = """
        from datetime import datetime, timedelta
        from airflow import DAG
        from airflow.operators.bash import BashOperator

        with DAG("held", schedule="@daily", start_date=datetime(2020, 2, 1), catchup=True,
                 end_date=datetime(2020, 2, 2), is_paused_upon_creation=False):
            BashOperator(task_id="sum", bash_command="false", depends_on_past=True)
            BashOperator(task_id="again", bash_command="false", retries=1,
                         retry_delay=timedelta(hours=5))
            for name in ("load_a", "load_b"):
                BashOperator(task_id=name, bash_command="true", pool="shut")
    """
    site.api.post("/pools", json={"name": "shut", "slots": 0}).raise_for_status()
    site.project.write("held.py", source)
    first, second = (f"scheduled__2020-02-0{day}T00:00:00+00:00" for day in (1, 2))
    wait_for_state(site.api, f"/dags/held/dagRuns/{first}/taskInstances/sum", "failed")
    look_from(page, site, "Asia/Tokyo")
    page.goto("/?search=held")
    expect(link(page, "sum failed")).to_be_visible()  # though its run goes on

    page.goto(f"/dags/held/grid?dag_run_id={quote(second)}")
    expect(panel(page)).to_contain_text(re.compile(r"load_a and 1 more:\s+.* the pool shut"))
    expect(panel(page)).to_contain_text(re.compile(r"retry_delay until [-\d :]+ JST"))
    link(panel(page), "See the previous run").click()
    expect(panel(page).get_by_role("heading", name=first)).to_be_visible()
    link(panel(page), "See the pool").click()
    expect(row(page, "shut")).to_be_visible()
    site.api.patch("/dags/held", json={"is_paused": True}).raise_for_status()
