"""Operators that involve other runs or people, under one real scheduler."""

import json

import pytest

from tests.support.project import Project, wait_until

DAGS = """
import os
from datetime import datetime, timedelta, timezone

from airflow import DAG, sdk
from airflow.decorators import task
from airflow.operators.bash import BashOperator
from airflow.operators.empty import EmptyOperator
from airflow.operators.latest_only import LatestOnlyOperator
from airflow.operators.subdag import SubDagOperator
from airflow.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.providers.standard.operators import hitl
from airflow.sensors.external_task import ExternalTaskMarker, ExternalTaskSensor
from airflow.utils.task_group import TaskGroup

MAY = datetime(2026, 5, 1)
ONCE = {"schedule": "@once", "start_date": MAY}
BLINK = timedelta(seconds=0.1)


def record(name, value):
    with open(f"{name}.txt", "a") as file:
        print(value, file=file)


with DAG("child", schedule=None):
    @task
    def work(dag_run, ds):
        record(dag_run.conf["name"], ds)
        assert not dag_run.conf.get("fail")
    work()

with DAG("parent", default_args={"trigger_dag_id": "child", "wait_for_completion": True}, **ONCE):
    dated = {"logical_date": "{{ ds }}", "conf": {"name": "dated"}}
    (
        TriggerDagRunOperator(task_id="first", **dated)
        >> TriggerDagRunOperator(task_id="reset", reset_dag_run=True, deferrable=True, **dated)
        >> [
            TriggerDagRunOperator(task_id="repeat", **dated),
            TriggerDagRunOperator(task_id="skip", skip_when_already_exists=True, **dated),
        ]
    )
    TriggerDagRunOperator(task_id="bad_child", conf='{"name": "bad", "fail": true}')
    TriggerDagRunOperator(task_id="no_such_dag", trigger_dag_id="absent")

class OfItsOwnMaking(TriggerDagRunOperator):
    def __init__(self, **kwargs):
        self.python_callable = lambda: datetime(2026, 4, 1)
        super().__init__(**kwargs)

    def execute(self, context):
        self.execution_date = self.python_callable()
        self._trigger(context)

    def _trigger(self, context):
        super().execute(context)

with DAG("subclassed", **ONCE):
    OfItsOwnMaking(task_id="t", trigger_dag_id="child", conf={"name": "own"}, wait_for_completion=1)

with DAG("source", **ONCE):
    with TaskGroup("outer"), TaskGroup("inner"):
        BashOperator.partial(task_id="each").expand(bash_command=["true", "sleep 0.3"])
    BashOperator(task_id="broken", bash_command="false")
    BashOperator(task_id="left_out", bash_command="exit 99")
    ExternalTaskMarker(task_id="marker", external_dag_id="watcher", external_task_id="task")

watching = {"external_dag_id": "source", "poke_interval": 0.05}
with DAG("watcher", default_args=watching, **ONCE):
    ExternalTaskSensor(task_id="task", external_task_id="outer.inner.each", mode="reschedule")
    ExternalTaskSensor(task_id="group", external_task_group_id="outer", deferrable=True)
    ExternalTaskSensor(task_id="run", allowed_states=["failed"], execution_date_fn=lambda d: [d])
    both = ["broken", "left_out"]
    ExternalTaskSensor(task_id="failed", external_task_ids=both, failed_states=["failed"])
    ExternalTaskSensor(task_id="skipped", external_task_id="left_out", skipped_states=["skipped"])
    ExternalTaskSensor(task_id="other_day", execution_delta=timedelta(1), timeout=0.2)
    ExternalTaskSensor(task_id="absent", external_task_id="absent", check_existence=True)

with DAG("onlooker", **ONCE):
    @task
    def look(ti):
        (states,) = ti.get_task_states("source", task_group_id="outer").values()
        record("members", " ".join(sorted(states)))
    ExternalTaskSensor(task_id="wait", external_task_group_id="outer", **watching) >> look()

three_days_ago = datetime.now(timezone.utc) - timedelta(days=3)
for dag_id in ("latest_2", "latest_3"):
    with DAG(dag_id, schedule="@daily", start_date=three_days_ago, catchup=True):
        LatestOnlyOperator(task_id="gate") >> EmptyOperator(task_id="after")

with DAG("outer", **ONCE):
    with DAG("outer.part", **ONCE) as part:
        @task
        def steady(ds):
            record("steady", ds)

        @task
        def flaky():
            if not os.path.exists("flaky.txt"):
                record("flaky", "failed")
                raise ConnectionError

        steady() >> flaky()
    SubDagOperator(task_id="part", subdag=part, retries=1, retry_delay=BLINK)

with DAG("asking", params={"unrelated": 1}, **ONCE):
    count = sdk.Param(1, type="integer")
    form = hitl.HITLEntryOperator(task_id="form", subject="How many?", params={"count": count})
    hitl.ApprovalOperator(task_id="approve", subject="?") >> EmptyOperator(task_id="deploy")
    hitl.HITLBranchOperator(
        task_id="silence", subject="?", options=["Left", "right"], defaults="Left",
        options_mapping={"Left": "left"}, response_timeout=BLINK,
    ) >> [EmptyOperator(task_id="left"), EmptyOperator(task_id="right")]
    hitl.ApprovalOperator(task_id="no_default", subject="?", execution_timeout=BLINK)

    @task
    def inside(answer):
        first = hitl.request_input(subject="Colour?", options=["red", "blue"])
        second = hitl.request_input(subject="Size?", options=["big"], defaults="big", timeout=BLINK)
        record("answers", [answer["params_input"], first["chosen_options"], second["timedout"]])
    inside(form.output)
"""


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    made = Project(tmp_path_factory.mktemp("live"), TIDEWHEEL_DAGS_ARE_PAUSED_AT_CREATION="false")
    made.env["TIDEWHEEL_GENERATION"] = "2,latest_3=3"
    made.write("all.py", DAGS)
    made.start("scheduler")
    yield made
    made.close()


def finished_runs(live, dag_id):
    def find():
        listed = live.run("dags", "list-runs", dag_id, "-o", "json", code=None)
        runs = json.loads(listed.stdout) if listed.returncode == 0 else []
        return all(run["state"] in ("success", "failed") for run in runs) and runs

    return sorted(wait_until(find, f"the runs of {dag_id}"), key=lambda run: run["run_id"])


def task_states(live, dag_id, run=None):
    run_id = (run or finished_runs(live, dag_id)[0])["run_id"]
    listed = live.json("tasks", "states-for-dag-run", dag_id, run_id)
    return {task["task_id"]: task["state"] for task in listed}


def lines(live, name):
    return (live.folder / f"{name}.txt").read_text().splitlines()


def test_triggering_runs(live):
    assert task_states(live, "parent") == {
        "first": "success",
        "reset": "success",
        "repeat": "failed",
        "skip": "skipped",
        "bad_child": "failed",
        "no_such_dag": "failed",
    }
    assert lines(live, "dated") == ["2026-05-01", "2026-05-01"]
    assert len(lines(live, "bad")) == 1


def test_a_subclass_keeps_its_own_names_and_sets_the_date_by_the_old_one(live):
    assert task_states(live, "subclassed") == {"t": "success"}
    assert lines(live, "own") == ["2026-04-01"]


def test_waiting_for_another_dag_and_being_cleared_with_it(live):
    assert task_states(live, "watcher") == {
        "task": "success",
        "group": "success",
        "run": "success",
        "failed": "failed",
        "skipped": "skipped",
        "other_day": "failed",
        "absent": "failed",
    }
    assert "watcher" in live.run("tasks", "clear", "source", "-t", "marker", "-y").stdout


@pytest.mark.parametrize("dag_id", ["latest_2", "latest_3"])
def test_only_the_latest_run_gets_past_latest_only(live, dag_id):
    *_, before, latest = finished_runs(live, dag_id)
    assert task_states(live, dag_id, before)["after"] == "skipped"
    assert task_states(live, dag_id, latest)["after"] == "success"


def test_a_sub_dag_runs_once_and_a_retry_repeats_only_what_failed(live):
    assert task_states(live, "outer") == {"part": "success"}
    assert len(finished_runs(live, "outer.part")) == 1
    assert lines(live, "steady") == ["2026-05-01"]
    assert lines(live, "flaky") == ["failed"]


def test_people_answer_questions(live):
    def answer(task_id, *how):
        command = ("tasks", "respond", "asking", task_id, *how)
        wait_until(lambda: live.run(*command, code=None).returncode == 0, f"{task_id} to ask")

    answer("form", "--option", "OK", "--params", '{"count": 4}')
    answer("approve", "--option", "Reject")
    answer("inside", "--option", "blue")

    ended = task_states(live, "asking")
    assert {name: state for name, state in ended.items() if state != "success"} == {
        "deploy": "skipped",
        "right": "skipped",
        "no_default": "failed",
    }
    assert lines(live, "answers") == ["[{'count': 4}, ['blue'], True]"]


def test_a_task_reads_the_states_of_a_group_and_the_groups_inside_it(live):
    assert task_states(live, "onlooker") == {"wait": "success", "look": "success"}
    assert lines(live, "members") == ["outer.inner.each_0 outer.inner.each_1"]
