import json

DAG_FILE = """
    from datetime import datetime
    from airflow import DAG
    from airflow.operators.bash import BashOperator

    with DAG("login", schedule="@daily", start_date=datetime(2026, 1, 1)):
        BashOperator(
            task_id="login",
            bash_command="echo {{ dag_run.conf.user }} {{ dag_run.conf.db.password }} | tee got",
            cwd=".",
            on_success_callback=lambda context: print(context["params"]["db"]["password"].encode()),
        )
"""


def test_a_secret_in_a_runs_conf_is_masked_where_a_task_shows_it(project):
    project.write("login.py", DAG_FILE)
    conf = json.dumps({"user": "loader", "token": "a", "db": {"password": "hunteré22"}})
    project.run("dags", "backfill", "login", "-s", "2026-01-01", "-e", "2026-01-01", "--conf", conf)
    assert (project.folder / "got").read_text() == "loader hunteré22\n"
    (log,) = (path.read_text() for path in project.folder.glob(".tidewheel/logs/*/*.log"))
    assert "echo loader ***" in log
    assert "b'***'" in log
    assert "hunter" not in log
