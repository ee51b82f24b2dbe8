"""What the pages say of a backfill that is paused, cancelled or taken over."""

from playwright.sync_api import expect

from tests.api.server import wait_for_state
from tests.support.project import wait_until
from tests.ui.screens import add_dag, button, daily, dialog, row, run_states, told

GATED = "while [ -e hold-{{ dag.dag_id }}-{{ ds }} ]; do sleep 0.1; done; "
GATED += "[ ! -e fail-{{ dag.dag_id }}-{{ ds }} ]"


def add_gated_dag(site, dag_id, days):
    command = f"cd {site.project.folder}; {GATED}"
    add_dag(site, dag_id, f"{daily(1, days)}, max_active_runs=2", {"work": command})


def marker(site, name):
    path = site.project.folder / name
    path.touch()
    return path


def start(site, dag_id, last, **options):
    dates = {"from_date": "2020-02-01T00:00:00Z", "to_date": f"2020-02-{last:02}T00:00:00Z"}
    body = {"dag_id": dag_id, "max_active_runs": 1} | dates | options
    return site.api.post("/backfills", json=body).raise_for_status().json()["id"]


def wait_for_runs(site, dag_id, states):
    wait_until(lambda: run_states(site, dag_id) == states.split(), states)


def switch(site, dag_id, *, paused):
    site.api.patch(f"/dags/{dag_id}", json={"is_paused": paused}).raise_for_status()


def test_a_paused_backfill_keeps_the_runs_of_a_paused_catchup(page, site):
    add_gated_dag(site, "kept", 4)
    holds = [marker(site, f"hold-kept-2020-02-0{day}") for day in (1, 2)]
    switch(site, "kept", paused=False)
    wait_for_runs(site, "kept", "running running")
    switch(site, "kept", paused=True)
    number = start(site, "kept", 3)
    page.goto("/dags/kept/backfills")
    listed = row(page, f"Backfill {number}")
    button(listed, "Pause").click()
    expect(listed).to_contain_text("paused")
    expect(listed).to_contain_text("0 of 3 runs")

    switch(site, "kept", paused=False)
    wait_for_runs(site, "kept", "running running queued success")
    for hold in holds:
        hold.unlink()
    button(listed, "Resume").click()
    expect(listed).to_contain_text("completed")
    expect(listed).to_contain_text("3 of 3 runs")


def test_cancelling_and_taking_over_change_no_total_result_or_unstarted_run(page, site):
    add_gated_dag(site, "counted", 4)
    failure, hold = (
        marker(site, f"{n}-counted-2020-02-0{d}") for n, d in (("fail", 1), ("hold", 2))
    )
    first = start(site, "counted", 4, dag_run_conf={"by": "first"})
    wait_for_runs(site, "counted", "failed running queued queued")
    site.api.put(f"/backfills/{first}/pause").raise_for_status()
    failure.unlink()
    hold.unlink()
    wait_for_runs(site, "counted", "failed success queued queued")
    second = start(site, "counted", 4, reprocess_behavior="failed")
    wait_for_state(site.api, f"/backfills/{second}", "completed")

    hold.touch()
    third = start(site, "counted", 4, reprocess_behavior="completed", dag_run_conf={"by": "third"})
    wait_for_runs(site, "counted", "success running queued queued")
    page.goto("/dags/counted/backfills")
    button(row(page, f"Backfill {third}"), "Cancel backfill").click()
    button(dialog(page), "Cancel backfill").click()
    told(page, "is cancelled")
    hold.unlink()
    expect(row(page, f"Backfill {third}")).to_contain_text("2 of 4 runs")
    expect(row(page, f"Backfill {first}")).to_contain_text("superseded")
    expect(row(page, f"Backfill {first}")).to_contain_text("2 of 4 runs, 1 failed, 2 taken over")
    found = site.api.get("/dags/counted/dagRuns", params={"order_by": "logical_date"}).json()
    assert [run["conf"]["by"] for run in found["dag_runs"]] == ["third"] * 2 + ["first"] * 2
    owned = site.api.get(f"/backfills/{first}/dag_runs").json()["backfill_dag_runs"]
    assert [each["result"] for each in owned] == ["failed", "success", "taken_over", "taken_over"]
    page.get_by_role("link", name=f"Backfill {first}", exact=True).click()
    expect(row(page, "backfill__")).to_have_count(4)
