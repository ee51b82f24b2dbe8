"""Triggers and resumable jobs under a real scheduler.

The steps are those that Airflow 2.11 and 3.4 took for the same operators.
"""

import signal

import pytest

from tests.support.project import kill_tree, wait_until

PARTS = """
import asyncio, os
from airflow.sdk.execution_time.task_runner import RuntimeTaskInstance
from airflow.triggers import base

def note(ti, *words):
    with open(f"{ti.dag_id}.{ti.task_id}.txt", "a") as file:
        print(*words, file=file)

class Scripted(base.BaseTrigger):
    def __init__(self, how, word):
        super().__init__()
        self.how, self.word = how, word

    def serialize(self):
        return "parts.Scripted", {"how": self.how, "word": self.word}

    async def run(self):
        ti = self.task_instance
        note(ti, "run", self.word)
        try:
            await asyncio.sleep(600 if self.how == "wait" else 0)
        except asyncio.CancelledError as error:
            states = await asyncio.to_thread(
                RuntimeTaskInstance.get_task_states, ti.dag_id, ti.map_index, [ti.task_id]
            )
            note(ti, "cancelled", *error.args, states[ti.run_id][ti.task_id] == "deferred")
            raise
        if self.how == "fire":
            yield base.TriggerEvent(1)
        else:
            yield getattr(base, f"Task{self.how}Event")(xcoms={"said": self.how})

    async def on_kill(self):
        note(self.task_instance, "on_kill")
        while os.path.exists("hold"):
            await asyncio.sleep(0.01)

    async def cleanup(self):
        note(self.task_instance, "cleanup")
"""
DAGS = """
from datetime import datetime, timedelta
from airflow import DAG
from airflow.models import BaseOperator
from airflow.triggers.base import StartTriggerArgs
from parts import Scripted, note

class Waits(BaseOperator):
    template_fields = ("word",)

    def __init__(self, how, limit=None, start_from_trigger=False, **kwargs):
        super().__init__(**kwargs)
        self.how, self.limit, self.word = how, limit, "{{ ds }}"
        self.start_from_trigger = start_from_trigger
        arguments = {"how": how, "word": self.word}
        self.start_trigger_args = StartTriggerArgs("parts.Scripted", "done", arguments)

    def pre_execute(self, context):
        note(context["ti"], "pre")

    def execute(self, context):
        self.defer(trigger=Scripted(self.how, self.word), method_name="done", timeout=self.limit)

    def done(self, context, event):
        note(context["ti"], "done", event)

    def post_execute(self, context, result=None):
        note(context["ti"], "post")

def callback(kind):
    return lambda context: note(context["ti"], kind, context["ti"].xcom_pull(key="said",
        task_ids=context["ti"].task_id))

kinds = ("success", "failure", "retry", "skipped")
shared = {f"on_{kind}_callback": callback(kind) for kind in kinds} | {"retry_delay": 0}
ONCE = {"schedule": "@once", "start_date": datetime(2026, 5, 1), "default_args": shared}
"""
RUN, ABANDONED = "run 2026-05-01", "cancelled __airflow_user_action__ False"


@pytest.fixture
def steps(project):
    project.env["TIDEWHEEL_DAGS_ARE_PAUSED_AT_CREATION"] = "false"
    project.write("parts.py", PARTS)

    def read(task_id, at_least=0, dag_id="d"):
        file = project.folder / f"{dag_id}.{task_id}.txt"
        wait_until(lambda: file.exists() and file.read_text().count("\n") >= at_least, task_id)
        return file.read_text().splitlines()

    return read


def finished_run(project, dag_id):
    def run_id():
        listed = project.run("dags", "list-runs", dag_id, "-o", "plain", code=None).stdout
        return "success" in listed or "failed" in listed

    wait_until(run_id, f"a run of {dag_id} to end")


def test_triggers_that_start_or_end_their_tasks(project, steps):
    project.env["TIDEWHEEL_GENERATION"] = "2,three=3"
    tasks = """
for name in ("two", "three"):
    with DAG(name, **ONCE):
        for how in ("Success", "Failed", "Skipped"):
            Waits(task_id=how, how=how, retries=1)
        Waits(task_id="start", how="fire", start_from_trigger=True)
"""
    project.write("d.py", DAGS + tasks)
    project.start("scheduler")
    ended = ["pre", RUN, "cleanup"]
    resumed = ["cleanup", "pre", "done 1", "post", "success None"]
    expected = {
        ("two", "Failed"): [*ended, "failure Failed"],
        ("three", "Failed"): [*ended, "retry None", *ended, "failure Failed"],
        ("two", "start"): ["run {{ ds }}", *resumed],
        ("three", "start"): [RUN, *resumed],
        **{(name, "Success"): [*ended, "success Success"] for name in ("two", "three")},
        **{(name, "Skipped"): ended for name in ("two", "three")},
    }
    for name in ("two", "three"):
        finished_run(project, name)
    found = {key: steps(key[1], len(lines), key[0]) for key, lines in expected.items()}
    assert found == expected


def test_clearing_kills_the_job_before_the_next_try_but_stopping_does_not(project, steps):
    project.write("d.py", DAGS + 'with DAG("d", **ONCE): Waits(task_id="t", how="wait")')
    scheduler = project.start("scheduler")
    steps("t", 2)
    (project.folder / "hold").touch()
    project.run("tasks", "clear", "d", "--yes")
    steps("t", 4)
    run_id = project.json("dags", "list-runs", "d")[0]["run_id"]
    assert "still being stopped" in project.run("why", "d", run_id, "t").stdout
    (project.folder / "hold").unlink()
    history = ["pre", RUN, ABANDONED, "on_kill", "cleanup", "pre", RUN]
    assert steps("t", 7) == history

    scheduler.send_signal(signal.SIGTERM)
    scheduler.wait()
    history += ["cancelled True", "cleanup"]
    assert steps("t") == history
    scheduler = project.start("scheduler")
    steps("t", 10)
    kill_tree(scheduler.pid)
    scheduler.wait()
    scheduler = project.start("scheduler")
    history += [RUN, RUN]
    assert steps("t", 11) == history

    kill_tree(scheduler.pid)
    scheduler.wait()
    project.run("tasks", "clear", "d", "--yes")
    project.start("scheduler")
    assert steps("t", 15) == [*history, "on_kill", "cleanup", "pre", RUN]


def test_a_durable_trigger_operator_reconnects_to_its_run(project, steps):
    project.write(
        "d.py",
        """
        import os, time
        from datetime import datetime
        from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
        from airflow.sdk import DAG, task
        from parts import note

        @task
        def work(ti):
            note(ti, ti.run_id)
            while not os.path.exists("go"):
                time.sleep(0.01)

        with DAG("child"):
            work()
        with DAG("d", schedule="@once", start_date=datetime(2026, 5, 1)):
            TriggerDagRunOperator(
                task_id="t",
                trigger_dag_id="child",
                wait_for_completion=True,
                pre_execute=lambda context: note(context["ti"], "began"),
            )
        """,
    )
    scheduler = project.start("scheduler")
    steps("work", 1, "child")
    kill_tree(scheduler.pid)
    scheduler.wait()
    project.start("scheduler")
    steps("t", 2)
    (project.folder / "go").touch()
    finished_run(project, "d")
    assert [run["state"] for run in project.json("dags", "list-runs", "child")] == ["success"]
