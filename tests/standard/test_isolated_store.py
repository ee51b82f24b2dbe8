"""Variables and Connections in another Python. TEST_AIRFLOW_PYTHONS may name some with Apache's."""

import json
import os
import sys

import pytest

PYTHONS = [sys.executable, *filter(None, os.environ.get("TEST_AIRFLOW_PYTHONS", "").split(":"))]
DAG_FILE = """
    import json, os
    from datetime import datetime
    from airflow import DAG
    from airflow.decorators import task

    def use_the_store(dag, task, macros, conf):
        import os
        from airflow.exceptions import AirflowNotFoundException
        from airflow.hooks.base import BaseHook
        from airflow.models import Connection, Variable as Old
        try:
            from airflow.sdk import Variable
        except ImportError:
            Variable = Old

        found = BaseHook.get_connection("db")
        print("the password is", found.password)
        try:
            BaseHook.get_connection("absent")
        except AirflowNotFoundException:
            Variable.set("written", {"a": 1}, serialize_json=True)
        Variable.delete("stale")
        Old.setdefault("first", "made")
        return [
            [Old.get("colour", "missing"), Variable.get("colour"), Variable.get("absent", "-")],
            [Variable.get("written", deserialize_json=True), Variable.get("own")],
            [found.host, found.port, found.extra_dejson, len(found.password)],
            Connection.get_connection_from_secrets("db").login,
            [dag.dag_id, task.task_id, macros.ds_add("2026-01-31", 1), conf.get("my", "key")],
            [name for name in os.environ if "FERNET" in name and os.environ[name]],
        ]

    with DAG("outside", schedule="@daily", start_date=datetime(2026, 1, 1)):
        @task
        def keep(found):
            json.dump(found, open("found.json", "w"))

        options = {"env_vars": {"AIRFLOW_VAR_OWN": "given"}}
        if python := os.environ["PYTHON"]:
            keep(task.external_python(python=python, **options)(use_the_store)())
        else:
            keep(task.virtualenv(**options)(use_the_store)())
"""


@pytest.mark.parametrize("python", [*PYTHONS, pytest.param("", id="virtualenv")])
def test_the_function_reads_and_writes_the_store(project, python):
    project.env |= {"PYTHON": python, "AIRFLOW__CORE__FERNET_KEY": "a" * 43 + "="}
    (project.folder / "airflow.cfg").write_text("[my]\nkey = value\n")
    project.write("outside.py", DAG_FILE)
    (project.folder / "v.json").write_text('{"colour": "teal", "stale": "x", "own": "stored"}')
    project.run("variables", "import", "v.json")
    project.run("connections", "add", "db", "--conn-uri", "postgres://ann:hunter22@db:5/s?a=b")

    said = project.run("dags", "backfill", "outside", "-s", "2026-01-01", "-e", "2026-01-01")
    assert json.loads((project.folder / "found.json").read_text()) == [
        ["teal", "teal", "-"],
        [{"a": 1}, "given"],
        ["db", 5, {"a": "b"}, 8],
        "ann",
        ["outside", "use_the_store", "2026-02-01", "value"],
        [],
    ], said.stdout
    stored = {row["key"] for row in project.json("variables", "list")}
    assert stored == {"colour", "own", "written", "first"}
    logs = "".join(path.read_text() for path in project.folder.glob(".tidewheel/logs/*/*.log"))
    assert "the password is ***" in logs
