"""What the Trigger form gives a run."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.support.project import wait_until
from tests.ui.screens import add_dag, button

DEFAULTS = {
    "n": 5,
    "ratio": 0.5,
    "flag": True,
    "maybe": None,
    "comment": None,
    "suffix": "",
    "level": 2,
    "day": "2024-05-01",
    "at": "2024-05-01T10:00:00Z",
    "clock": "06:30:00",
    "tables": ["orders", "007"],
    "ids": [1, 2],
    "regions": ["us", "eu"],
    "options": {"a": [1, None]},
    "either": "5",
    "version": "v1",
    "command": "echo one; echo two",
}


@pytest.fixture
def form(page, site):
    wait_until(lambda: site.api.get("/dags/typed_params").is_success, "the DAG")
    page.context.add_cookies([{"name": "tidewheel_zone", "value": "Asia/Tokyo", "url": site.url}])
    page.goto("/dags/typed_params/trigger")
    return lambda label: page.get_by_label(label, exact=True)


def trigger(page, site, run_id, dag_id="typed_params"):
    page.get_by_label("Run id").fill(run_id)
    button(page, "Trigger").click()
    page.wait_for_url(re.compile(f"dag_run_id={run_id}"))
    return site.api.get(f"/dags/{dag_id}/dagRuns/{run_id}").json()


def exactly(value):
    return json.dumps(value, sort_keys=True)  # `==` takes 5.0 for 5


def test_an_untouched_form_gives_the_run_all_that_it_showed(page, site, form):
    assert "hunter2" not in page.content()
    run = trigger(page, site, "untouched")
    assert exactly(run["conf"]) == exactly(DEFAULTS)
    assert run["logical_date"] == run["run_after"]

    path = "/dags/typed_params/dagRuns/untouched"
    wait_until(lambda: site.api.get(path).json()["end_date"], "the run")
    assert site.api.get(path).json()["state"] == "success"
    seen = site.api.get(f"{path}/taskInstances/look/xcomEntries/return_value").text
    assert seen.count('["tluafed-2retnuh",true]') == 2


def test_each_field_gives_a_value_of_its_type(page, site, form):
    expect(form("at")).to_have_value("2024-05-01T19:00")
    for label, kind in (("day", "date"), ("at", "datetime-local"), ("clock", "time")):
        expect(form(label)).to_have_attribute("type", kind)
    typed = {
        "Row limit": "7.0",
        "ratio": ".25",
        "comment": "007",
        "day": "2024-06-02",
        "at": "2024-06-02T08:15",
        "clock": "07:00",
        "tables": "a, b\n 12 \n\n",
        "ids": "3\n9007199254740993",
        "options": '{"b": 1.0}',
        "either": "6",
        "api_key": "another",
    }
    for label, text in typed.items():
        form(label).fill(text)
    form("maybe").select_option(label="false")
    form("level").select_option(label="Low")
    for label in ("flag", "us", "asia", "Run without a date, and so with no ds or data interval"):
        form(label).click()
    run = trigger(page, site, "edited")
    assert run["logical_date"] is None
    changed = {
        "n": 7,
        "ratio": 0.25,
        "flag": False,
        "maybe": False,
        "comment": "007",
        "level": 1,
        "day": "2024-06-02",
        "at": "2024-06-02T08:15:00+09:00",
        "clock": "07:00:00",
        "tables": ["a, b", "12"],
        "ids": [3, 9007199254740993],
        "regions": ["eu", "asia"],
        "options": {"b": 1.0},
        "either": 6,
        "api_key": "another",
    }
    assert exactly(run["conf"]) == exactly(DEFAULTS | changed)


def test_an_error_names_the_field_by_its_label(page, form):
    for label, text, problem in (
        ("Row limit", "0", "Row limit: 0 is less than the minimum of 1"),
        ("Row limit", "1.5", "Row limit: 1.5 is not of type 'integer'"),
        ("Row limit", "", "Row limit: it needs a value"),
        ("ids", "1\nx", "ids: 'x' is not a number"),
        ("options", "{", "options: it is not valid JSON"),
        ("api_key", "***x", "api_key: it has ***"),
        ("Conf", '{"db": {"password": "***"}}', "no secret is stored there"),
    ):
        before = form(label).input_value()
        form(label).fill(text)
        button(page, "Trigger").click()
        expect(page.get_by_role("alert")).to_contain_text(problem)
        form(label).fill(before)


def test_a_default_that_changes_under_an_open_form_does_not_reach_the_run(page, site):
    add_dag(
        site, "redefined", "schedule=None, params={'n': 1, 'on': None, 'ids': [1]}", {"a": "true"}
    )
    page.goto("/dags/redefined/trigger")
    add_dag(site, "redefined", "schedule=None, params={'n': 'two', 'on': True}", {"a": "true"})
    details = "/dags/redefined/details"
    wait_until(lambda: "ids" not in site.api.get(details).json()["params"], "the new file")
    assert trigger(page, site, "stale", "redefined")["conf"] == {"n": 1, "on": None, "ids": [1]}
