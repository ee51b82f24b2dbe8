import json
import os
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import partial

import airflow_client.client as airflow
import pytest
from airflow_client.client.exceptions import BadRequestException, ConflictException

from tests.api.server import PASSWORD, Server, trigger, wait_for_state
from tests.support.project import wait_until

MARCH = datetime(2024, 3, 1, tzinfo=UTC)
ONE_TASK = """
    from airflow.sdk import DAG, task

    with DAG("one"):
        task(task_id="say")(print)()
"""


def names(page):
    return [(each.task_id, each.map_index) for each in page.task_instances]


def test_trigger_mark_and_delete(client, api):
    runs = airflow.DagRunApi(client)
    body = airflow.TriggerDAGRunPostBody(
        dag_run_id="by_client", logical_date=None, conf={"rows": 1}, note="hello"
    )
    run = runs.trigger_dag_run("etl", body)
    assert (run.run_type, run.conf, run.note) == ("manual", {"rows": 1}, "hello")
    assert (run.triggered_by, run.triggering_user_name) == ("rest_api", "admin")
    with pytest.raises(ConflictException):
        runs.trigger_dag_run("etl", body)

    lines = api.get("/dags/etl/dagRuns/by_client/wait?interval=0.1&result=load").text.splitlines()
    assert json.loads(lines[-1]) == {"state": "success", "results": {"load": {"sum": 0}}}

    patch = airflow.DAGRunPatchBody(state="failed", note="ignored")
    run = runs.patch_dag_run("etl", "by_client", patch, update_mask=["state"])
    assert (run.state, run.note) == ("failed", "hello")
    runs.delete_dag_run("etl", "by_client")
    assert api.get("/dags/etl/dagRuns/by_client").status_code == 404


def test_waiting_ends_when_the_run_is_deleted(api):
    path = trigger(api, "daily", "never_starts")
    with api.stream("GET", f"{path}/wait?interval=0.1") as response:
        lines = response.iter_lines()
        assert json.loads(next(lines)) == {"state": "queued"}
        api.delete(path).raise_for_status()
        assert all(json.loads(line) == {"state": "queued"} for line in lines)


def test_conf_is_checked_against_params(client):
    body = airflow.TriggerDAGRunPostBody(logical_date=None, conf={"rows": "many"})
    with pytest.raises(BadRequestException, match="rows"):
        airflow.DagRunApi(client).trigger_dag_run("etl", body)


@pytest.mark.parametrize(
    ("format", "bad", "good"),
    [("date-time", "yesterday", "2026-01-02T03:04"), ("duration", "x", "PT5M")],
)
def test_formats_are_checked_in_the_api_and_the_command(api, server, format, bad, good):
    name = f"wants_{format}"
    server.project.write(
        f"{name}.py",
        f"""
        from airflow.sdk import DAG, Param
        dag = DAG({name!r}, params={{"p": Param(type="string", format={format!r})}})
        """,
    )
    refused = server.project.run("dags", "trigger", name, "-c", json.dumps({"p": bad}), code=1)
    assert f"is not a '{format}'" in refused.stderr
    bodies = ({"logical_date": None, "conf": {"p": value}} for value in (bad, good))
    assert [api.post(f"/dags/{name}/dagRuns", json=body).status_code for body in bodies] == [
        400,
        200,
    ]
    (server.project.dags / f"{name}.py").unlink()
    api.delete(f"/dags/{name}").raise_for_status()


def test_listing_runs(client, finished):
    runs = airflow.DagRunApi(client)
    (run,) = runs.get_dag_runs("~", logical_date_gte=MARCH, logical_date_lte=MARCH).dag_runs
    assert (run.dag_id, run.dag_run_id, run.dag_versions[0].version_number) == (*finished, 1)
    assert run.duration == (run.end_date - run.start_date).total_seconds()
    assert not runs.get_dag_runs("etl", run_id_pattern="finished", state=["failed"]).dag_runs
    assert not runs.get_dag_runs("etl", logical_date_gt=MARCH, run_id_pattern="finished").dag_runs

    batch = airflow.DAGRunsBatchBody(dag_ids=["etl"], states=["success"], logical_date_lte=MARCH)
    assert runs.get_list_dag_runs_batch("~", batch).dag_runs == [run]


def test_bulk_changes_to_runs(api):
    for run_id in ("one", "two"):
        trigger(api, "daily", run_id)
    actions = [
        {"action": "update", "entities": [{"dag_run_id": "one", "state": "failed"}]},
        {"action": "delete", "entities": ["two", "none"]},
        {"action": "delete", "entities": ["two", "none"], "action_on_non_existence": "skip"},
    ]
    outcome = api.patch("/dags/daily/dagRuns", json={"actions": actions}).json()
    assert (outcome["update"]["success"], outcome["delete"]["success"]) == (["one"], ["two"])
    assert [error["status_code"] for error in outcome["delete"]["errors"]] == [404]
    assert api.get("/dags/daily/dagRuns/one").json()["state"] == "failed"


def test_listing_task_instances(client, finished):
    tasks = airflow.TaskInstanceApi(client)
    assert tasks.get_task_instances(*finished).total_entries == 6
    mapped = tasks.get_mapped_task_instances(*finished, "double", order_by=["-map_index"])
    assert names(mapped) == [("double", 2), ("double", 1), ("double", 0)]
    assert tasks.get_mapped_task_instance(*finished, "double", 1).state == "success"
    assert tasks.get_mapped_task_instance_tries(*finished, "double", 1).total_entries == 1
    grouped = tasks.get_task_instances(*finished, task_group_id="finish")
    assert names(grouped) == [("finish.tidy", -1)]
    assert not tasks.get_task_instances("~", "finished", state=["none", "failed"]).task_instances

    batch = airflow.TaskInstancesBatchBody(dag_run_ids=["finished"], task_ids=["load"])
    assert names(tasks.get_task_instances_batch("~", "~", batch)) == [("load", -1)]
    assert tasks.get_extra_links(*finished, "load").total_entries == 0


def test_a_cursor_visits_everything_once(client, finished):
    tasks, cursor, seen = airflow.TaskInstanceApi(client), "", []
    while cursor is not None:
        page = tasks.get_task_instances(*finished, cursor=cursor, limit=4)
        seen, cursor = seen + names(page), page.next_cursor
    assert seen == names(tasks.get_task_instances(*finished))


def test_logs_in_each_format(client, api, finished):
    log = airflow.TaskInstanceApi(client).get_log(*finished, "extract", 1)
    by_event = {line.event: line for line in log.content.actual_instance}
    assert by_event["logged"].timestamp is not None
    assert by_event["<b>printed</b>"].timestamp is None
    assert log.continuation_token is None

    path = "/dags/etl/dagRuns/finished/taskInstances/extract/logs/"
    lines = api.get(path + "1", headers={"Accept": "application/x-ndjson"}).text.splitlines()
    assert {"event": "<b>printed</b>"} in map(json.loads, lines)
    assert "WARNING - logged\n" in api.get(path + "1", headers={"Accept": "text/plain"}).text
    assert api.get(path + "2").status_code == 404


def test_following_a_running_log(api, tmp_path):
    os.mkfifo(fifo := tmp_path / "fifo")
    run = trigger(api, "chatty", "followed", conf={"path": str(fifo)})
    path = f"{run}/taskInstances/talk/logs/1"
    wait_until(lambda: {"event": "first"} in api.get(path).json().get("content", ()), "the log")
    token = api.get(path).json()["continuation_token"]

    clear = {"dry_run": False, "only_failed": False, "prevent_running_task": True}
    assert api.post("/dags/chatty/clearTaskInstances", json=clear).status_code == 409
    fifo.write_text("second")
    wait_for_state(api, run, "success")
    rest = api.get(path, params={"token": token}).json()
    assert {"event": "second"} in rest["content"]
    assert {"event": "first"} not in rest["content"]


def test_xcom(client, api, finished):
    xcoms = airflow.XComApi(client)
    assert xcoms.get_xcom_entries(*finished, "double").total_entries == 3
    path = "/dags/etl/dagRuns/finished/taskInstances"
    assert api.get(f"{path}/double/xcomEntries/return_value?map_index=2").json()["value"] == 4
    text = api.get(f"{path}/load/xcomEntries/return_value?stringify=true").json()["value"]
    assert json.loads(text) == {"sum": 6}

    dag_id, run_id = finished
    at = {"dag_id": dag_id, "dag_run_id": run_id, "task_id": "load"}
    body = airflow.XComCreateBody(key="a/b", value=[1])
    assert xcoms.create_xcom_entry(**at, x_com_create_body=body).value == [1]
    with pytest.raises(ConflictException):
        xcoms.create_xcom_entry(**at, x_com_create_body=body)
    xcoms.update_xcom_entry(
        **at, xcom_key="a/b", x_com_update_body=airflow.XComUpdateBody(value="new")
    )
    assert xcoms.get_xcom_entry(**at, xcom_key="a/b").actual_instance.value == "new"
    xcoms.delete_xcom_entry(**at, xcom_key="a/b")
    assert api.get(f"{path}/load/xcomEntries/a/b").status_code == 404


def test_clearing_runs_a_failed_task_again(client, api):
    run = trigger(api, "flaky", "cleared")
    wait_for_state(api, run, "failed")
    tasks, at = airflow.TaskInstanceApi(client), ("flaky", "cleared", "fetch")
    assert "fetch" in api.get(f"{run}/taskInstances/after/why").json()["line"]
    assert "not yet" in api.get(f"{run}/taskInstances/fetch").json()["state_reason"]

    body = airflow.ClearTaskInstancesBody(dag_run_id="cleared")
    assert names(tasks.post_clear_task_instances("flaky", body)) == [("after", -1), ("fetch", -1)]
    assert api.get(run).json()["state"] == "failed"
    body.dry_run = False
    assert tasks.post_clear_task_instances("flaky", body).total_entries == 2
    wait_for_state(api, run, "success")
    tries = tasks.get_task_instance_tries(*at).task_instances
    assert [each.state for each in tries] == ["failed", "failed", "success"]
    assert tasks.get_task_instance_try_details(*at, 2) == tries[1]

    # The client cannot read a dry run's answer: a task instance fits two of its models at once.
    assert api.post(f"{run}/clear", json={}).json()["total_entries"] == 2
    runs = airflow.DagRunApi(client)
    runs.clear_dag_run("flaky", "cleared", airflow.DAGRunClearBody(dry_run=False))
    wait_until(lambda: tasks.get_task_instance(*at).try_number == 4, "a fourth try")


def test_marking(client, api):
    run = trigger(api, "etl", "marked")
    wait_for_state(api, run, "success")
    tasks, at = airflow.TaskInstanceApi(client), ("etl", "marked")
    body = airflow.PatchTaskInstanceBody(new_state="failed", include_downstream=True, note="bad")
    expected = [("double", 1), ("finish.tidy", -1), ("load", -1)]
    assert names(tasks.patch_task_instance_dry_run_by_map_index(*at, "double", 1, body)) == expected
    assert not tasks.get_task_instances(*at, state=["failed"]).task_instances

    assert names(tasks.patch_task_instance_by_map_index(*at, "double", 1, body)) == expected
    wait_for_state(api, run, "failed")  # those below were cleared again
    failed = tasks.get_task_instances(*at, state=["failed", "upstream_failed"])
    assert names(failed) == expected
    assert [each.note for each in failed.task_instances] == ["bad", None, None]

    skip = airflow.PatchTaskInstanceBody(new_state="skipped")
    assert tasks.patch_task_instance(*at, "double", skip).total_entries == 3
    (tidy,) = tasks.patch_task_group_instances(*at, "finish", skip).task_instances
    assert tidy.state == "skipped"


def test_marking_in_bulk(api):
    run = trigger(api, "etl", "bulk_marked")
    wait_for_state(api, run, "success")
    entities = [
        {"task_id": "double", "map_index": 2, "new_state": "skipped"},
        {"task_id": "load", "new_state": "failed"},
    ]
    body = {"actions": [{"action": "update", "entities": entities}]}
    outcome = api.patch(f"{run}/taskInstances", json=body).json()["update"]
    assert outcome["success"] == ["etl.bulk_marked.double[2]", "etl.bulk_marked.load[-1]"]
    changed = api.get(f"{run}/taskInstances?state=failed&state=skipped").json()["task_instances"]
    assert [(each["map_index"], each["state"]) for each in changed] == [
        (2, "skipped"),
        (-1, "failed"),
    ]


def test_answering_a_question(client, api):
    run = trigger(api, "approval", "asked")
    wait_for_state(api, f"{run}/taskInstances/ask", "deferred")
    tasks, at = airflow.TaskInstanceApi(client), ("approval", "asked", "ask", -1)
    (question,) = tasks.get_hitl_details("~", "~").hitl_details
    assert (question.subject, question.options) == ("Ship it?", ["yes", "no"])
    assert tasks.get_hitl_detail(*at).subject == "Ship it?"

    with pytest.raises(BadRequestException, match="yes, no"):
        tasks.update_hitl_detail(*at, airflow.UpdateHITLDetailPayload(chosen_options=["maybe"]))
    answer = airflow.UpdateHITLDetailPayload(chosen_options=["yes"])
    assert tasks.update_hitl_detail(*at, answer).responded_by.name == "admin"
    wait_for_state(api, run, "success")
    with pytest.raises(ConflictException):
        tasks.update_hitl_detail(*at, answer)


def test_changes_are_recorded_with_no_scheduler(project):
    project.write("one.py", ONE_TASK)
    project.run("dags", "list")
    server = Server(project, "api-server", TIDEWHEEL_ADMIN_PASSWORD=PASSWORD)
    api = server.client(server.token("admin"), "/api/v2")
    with ThreadPoolExecutor() as threads:
        paths = list(threads.map(partial(trigger, api, "one"), "abcd"))
    assert [api.get(path).json()["state"] for path in paths] == ["queued"] * 4
    assert "No scheduler is running" in api.get(f"{paths[0]}/why").json()["line"]


def test_a_log_of_many_pieces_arrives_whole(api, tmp_path):
    lines = [f"line {number} é" for number in range(60_000)]
    (text := tmp_path / "text").write_text("\n".join(lines), encoding="utf-8")
    run = trigger(api, "chatty", "long", conf={"path": str(text)})
    wait_for_state(api, run, "success")
    content = api.get(f"{run}/taskInstances/talk/logs/1").json()["content"]
    assert [each["event"] for each in content if each["event"].startswith("line ")] == lines
