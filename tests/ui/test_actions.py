"""Changing things from the pages."""

import json

from playwright.sync_api import expect

from tests.api.server import PASSWORD
from tests.support.project import wait_until
from tests.ui.screens import (
    add_dag,
    button,
    cells,
    daily,
    dialog,
    link,
    log,
    panel,
    row,
    run_states,
    runs,
    told,
)


def exported(site, kind):
    path = site.project.folder / f"{kind}.json"
    site.project.run(kind, "export", path)
    return json.loads(path.read_text())


def test_clearing_shows_what_it_will_run_again(page, site):
    tasks = dict.fromkeys("abc", "echo try {{ ti.try_number }}")
    add_dag(site, "cleared", daily(1, 3), tasks, paused=False)
    page.goto("/dags/cleared/grid")
    expect(runs(page, "success")).to_have_count(3)
    cells(page, "b", "success", "2020-02-02").click()
    button(panel(page), "Clear").click()
    expect(dialog(page)).to_contain_text("2 task instances will run again")
    page.get_by_label("Future").check()
    page.get_by_label("Upstream").check()
    expect(dialog(page)).to_contain_text("6 task instances")
    page.get_by_label("Upstream").uncheck()
    expect(dialog(page)).to_contain_text("4 task instances")
    button(dialog(page), "Clear").click()

    expect(log(page)).to_contain_text("try 2")
    expect(runs(page, "success")).to_have_count(3)
    found = site.api.get("/dags/cleared/dagRuns/~/taskInstances").json()["task_instances"]
    again = {(each["logical_date"][9], each["task_id"]) for each in found if each["try_number"] > 1}
    assert again == {("2", "b"), ("2", "c"), ("3", "b"), ("3", "c")}


def test_marking_a_task_success_lets_its_downstream_run_and_a_note_stays(page, site):
    add_dag(site, "marked", daily(1, 1), {"a": "false", "b": "true"}, paused=False)
    page.goto("/dags/marked/grid")
    cells(page, "b", "upstream_failed").click()
    expect(panel(page)).to_contain_text("trigger rule, all_success, is not met by: a")
    cells(page, "a", "failed").click()
    expect(panel(page).get_by_role("heading", name="a", exact=True)).to_be_visible()
    button(panel(page), "Mark success").click()
    button(dialog(page), "Mark success").click()
    expect(cells(page, "b", "success")).to_be_visible()
    button(panel(page), "Note").click()
    dialog(page).get_by_label("Note").fill("Checked by hand")
    button(page, "Save").click()
    expect(panel(page)).to_contain_text("Checked by hand")


def test_bulk_actions_touch_only_the_ticked_rows(page, site):
    add_dag(site, "bulk", daily(1, 3), {"work": "true"}, paused=False)
    page.goto("/dag_runs?dag_id=bulk")
    expect(row(page, "success")).to_have_count(3)
    row(page, "__2020-02-01").get_by_role("checkbox").check()
    button(page, "Delete").click()
    button(dialog(page), "Cancel").click()
    button(page, "Mark failed").click()
    button(dialog(page), "Mark failed").click()
    expect(dialog(page)).to_be_hidden()  # it names the run in a row too
    expect(row(page, "__2020-02-01")).to_contain_text("failed")
    assert run_states(site, "bulk") == ["failed", "success", "success"]

    page.goto("/task_instances?dag_id=bulk")
    page.get_by_label("Select all").check()
    button(page, "Clear").click()
    button(dialog(page), "Clear").click()
    told(page, "Cleared 3 task instances")
    wait_until(lambda: run_states(site, "bulk") == ["success"] * 3)


def test_a_deleted_run_leaves_a_gap_that_can_be_filled(page, site):
    add_dag(site, "gappy", daily(1, 3), {"work": "true"}, paused=False)
    page.goto("/dags/gappy/grid")
    expect(runs(page, "success")).to_have_count(3)
    runs(page, "__2020-02-02").click()
    button(panel(page), "Delete").click()
    button(dialog(page), "Delete").click()
    told(page, "Deleted 1 run")
    link(page, "Calendar").click()
    page.get_by_label("2020-02-02: 1 never run").click()
    expect(page.get_by_label("Never run: covers 2020-02-02 00:00 to 2020-02-03")).to_be_visible()
    button(page, "Fill the gap").click()
    expect(dialog(page)).to_contain_text("1 interval: 1 new.")
    button(page, "Start backfill").click()
    expect(runs(page, "backfill__2020-02-02.*success")).to_be_visible()
    expect(page.get_by_label("Never run:")).to_have_count(0)


def test_a_backfill_is_paused_resumed_and_cancelled(page, site):
    add_dag(site, "steered", f"{daily(1, 9)}, max_active_runs=1", {"work": "sleep 600"})
    page.goto("/dags/steered/backfill?from=2020-02-05T00:00&to=2020-02-01T00:00")
    expect(page.get_by_text("start date is after its end date")).to_be_visible()
    page.get_by_label("End date").fill("2020-02-07T00:00")
    button(page, "Start backfill").click()
    expect(page.get_by_text("0 of 3 runs")).to_be_visible()
    button(page, "Pause").click()
    button(page, "Resume").click()
    expect(button(page, "Pause")).to_be_visible()
    button(page, "Cancel backfill").click()
    button(dialog(page), "Cancel backfill").click()
    told(page, "is cancelled")
    link(page, "Backfills").click()
    expect(row(page, "2020-02-05 00:00 to 2020-02-07 00:00")).to_contain_text("cancelled")


def test_params_get_a_form_that_refuses_bad_values_and_loses_nothing(page, site):
    page.goto("/")
    button(page, "Trigger with_params").click()
    page.get_by_label("region").select_option("us")
    page.get_by_label("limit").fill("0")
    page.get_by_label("dry_run").uncheck()
    page.get_by_label("Conf", exact=True).fill('{"extra": ')
    for problem, label, value in (
        ("Conf is not valid JSON", "Conf", '{"extra": 1}'),
        ("limit: 0 is less than the minimum", "limit", "5"),
    ):
        button(dialog(page), "Trigger").click()
        expect(page.get_by_role("alert")).to_contain_text(problem)
        page.get_by_label(label, exact=True).fill(value)
    button(dialog(page), "Trigger").click()

    cells(page, "show", "success").click()
    expect(log(page)).to_contain_text("us-5")
    (run,) = site.api.get("/dags/with_params/dagRuns").json()["dag_runs"]
    assert run["conf"] == {
        "region": "us",
        "limit": 5,
        "dry_run": False,
        "pattern": "*.csv",
        "extra": 1,
    }


def test_an_approval_is_answered(page, site):
    page.goto("/")
    link(page, "1 approval waiting").click()
    expect(page.get_by_role("heading", name="Ship it?")).to_be_visible()
    button(page, "Approve").click()
    expect(page.get_by_text("Nothing to answer")).to_be_visible()
    wait_until(lambda: run_states(site, "approval") == ["success"])


def test_variables_are_edited_and_imported_with_secrets_hidden(page, site):
    page.goto("/variables")
    button(page, "Add variable").click()
    page.get_by_label("Key").fill("db_password")
    page.get_by_label("Value").fill("\nhunter2\nline")
    button(page, "Save").click()
    button(page, "Edit db_password").click()
    page.get_by_label("Description").fill("Rotated monthly")
    assert "hunter2" not in page.content()
    button(page, "Save").click()
    expect(row(page, "db_password")).to_contain_text("Rotated monthly")

    button(page, "Import").click()
    file = {"name": "variables.json", "mimeType": "application/json"}
    page.get_by_label("File").set_input_files(file | {"buffer": b'{"a": 1, '})
    button(dialog(page), "Import").click()
    expect(page.get_by_role("alert")).to_contain_text("not valid JSON")
    page.get_by_label("File").set_input_files(file | {"buffer": '\ufeff{"a": 1, "b": 2}'.encode()})
    button(dialog(page), "Import").click()
    button(page, "Delete b").click()
    button(dialog(page), "Delete").click()
    told(page, "Deleted b")
    assert exported(site, "variables") == {
        "a": 1,
        "db_password": {"value": "\nhunter2\nline", "description": "Rotated monthly"},
    }


def test_a_connection_keeps_its_password_when_edited(page, site):
    page.goto("/connections")
    button(page, "Add connection").click()
    for label, value in {
        "Connection id": "shop",
        "Type": "postgres",
        "Password": "hunter2",
    }.items():
        page.get_by_label(label, exact=True).fill(value)
    button(page, "Save").click()
    button(page, "Edit shop").click()
    page.get_by_label("Port", exact=True).fill("5433")
    assert "hunter2" not in page.content()
    button(page, "Save").click()
    expect(row(page, "shop")).to_contain_text(":5433")
    assert exported(site, "connections")["shop"]["password"] == "hunter2"


def test_a_task_says_which_pool_it_lacks_and_runs_once_that_is_added(page, site):
    arguments = f"{daily(1, 1)}, default_args={{'pool': 'scarce'}}"
    add_dag(site, "pooled", arguments, {"work": "true"}, paused=False)
    page.goto("/dags/pooled/grid")
    cells(page, "work", "scheduled").click()
    expect(panel(page)).to_contain_text("pool, scarce, does not exist")
    page.goto("/pools")
    button(page, "Add pool").click()
    page.get_by_label("Name").fill("scarce")
    page.get_by_label("Slots", exact=True).fill("2")
    button(page, "Save").click()
    expect(row(page, "scarce")).to_contain_text("of 2")
    wait_until(lambda: run_states(site, "pooled") == ["success"])
    with page.expect_download() as download:
        link(page, "Export").click()
    assert json.loads(download.value.path().read_text())["scarce"]["slots"] == 2


def test_a_viewer_logs_in_sees_no_controls_and_logs_out(stranger, site):
    site.add_user("watcher", "viewer")
    page = stranger
    page.goto("/dags/pipeline/graph")
    page.get_by_label("Username").fill("watcher")
    page.get_by_label("Password").fill("not the password")
    button(page, "Log in").click()
    expect(page.get_by_role("alert")).to_be_visible()
    page.get_by_label("Password").fill(PASSWORD)
    button(page, "Log in").click()

    expect(page.get_by_role("switch")).to_be_disabled()
    page.get_by_label("check: failed").click()  # on the page that was asked for
    expect(log(page)).to_be_visible()
    for name in ("Trigger", "Backfill", "Clear"):
        expect(button(page, name)).to_have_count(0)
    page.goto("/variables")
    expect(page.get_by_role("heading", name="Not allowed")).to_be_visible()
    link(page, "Go to the DAGs").click()
    other_tab = page.context.new_page()
    other_tab.goto("/dags/pipeline/grid")
    button(page, "Account").click()
    button(page, "Log out").click()
    expect(button(page, "Log in")).to_be_visible()
    expect(button(other_tab, "Log in")).to_be_visible()
