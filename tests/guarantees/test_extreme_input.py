"""Values at the edge of what can be stored fail whoever gave them, never the scheduler."""

from tests.support.project import wait_until

EXTREMES = """
import sys
from datetime import datetime, timedelta
from airflow import DAG
from airflow.operators.python import PythonOperator

def ask_too_much(ti):
    try:
        ti.xcom_pull(task_ids="ask", map_indexes=2**63)
    except Exception as error:
        print("refused:", error)

with DAG(
    "extremes",
    schedule="@once",
    start_date=datetime(2020, 1, 1),
    dagrun_timeout=timedelta.max,
    is_paused_upon_creation=False,
):
    PythonOperator(
        task_id="ask", python_callable=ask_too_much, retries=sys.maxsize, sla=timedelta.max
    )
"""


def test_the_scheduler_survives_them(project):
    project.write("extremes.py", EXTREMES)
    refused = project.run("dags", "trigger", "extremes", "-c", f'{{"n": {10**20}}}', code=1)
    assert "more than 64 bits" in refused.stderr

    scheduler = project.start("scheduler")
    wait_until(lambda: ": success" in scheduler.output.read_text(), "the run")
    assert "refused: The request cannot" in project.run("tasks", "logs", "extremes", "ask").stdout
    assert scheduler.poll() is None
