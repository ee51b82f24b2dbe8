"""An hourly pipeline with the shape of the hourly lab's. Marker files make its tasks misbehave."""

import os
import textwrap
from pathlib import Path

from tests.support.project import wait_until

DAG = """
from datetime import datetime
from airflow import DAG
from airflow.operators.python import PythonOperator

def hour_of(context):
    return context["data_interval_start"].strftime("%Y-%m-%d-%-H")

def extract(**context):
    from steps import fetch
    fetch(hour_of(context))

def transform(**context):
    from steps import count
    count(hour_of(context))

with DAG("hourly", start_date=datetime(2026, 5, 1), schedule={schedule!r}, catchup=True,
         max_active_runs=2):
    first = PythonOperator(task_id="extract", python_callable=extract)
    first >> PythonOperator(task_id="transform", python_callable=transform)
"""

STEPS = """
import logging, os, time
from pathlib import Path

log = logging.getLogger(__name__)

def obey_markers(step, hour):
    if Path(f"fail-{step}-{hour}").exists():
        raise ConnectionError("the archive is down")
    hold = Path(f"hold-{step}-{hour}")
    if hold.exists():
        Path(f"held-{step}-{hour}").symlink_to(str(os.getpid()))
    while hold.exists():
        time.sleep(0.01)

def fetch(hour):
    log.info("fetching hour=%s", hour)
    with open("fetched", "a") as file:
        print(hour, file=file)
    obey_markers("extract", hour)

def count(hour):
    Path("data/out").mkdir(parents=True, exist_ok=True)
    with open(f"data/out/{hour}.csv", "w") as file:
        for row in range(12):
            if row == 6:
                file.flush()
                obey_markers("transform", hour)
            print(f"type{row},{os.getpid()}", file=file)
"""


class Lab:
    def __init__(self, project, schedule="@hourly"):
        self.project, self.folder = project, project.folder
        (project.folder / "lib").mkdir()
        (project.folder / "lib" / "steps.py").write_text(textwrap.dedent(STEPS))
        paths = [str(project.folder / "lib"), project.env.get("PYTHONPATH")]
        project.env["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
        self.save(schedule)

    def save(self, schedule):
        self.project.write("hourly.py", DAG.format(schedule=schedule))

    def marker(self, name):
        path = self.folder / name
        path.touch()
        return path

    def held(self, step, hour):
        """The id of the task's process, once it is waiting on its marker."""
        link = self.folder / f"held-{step}-{hour}"
        wait_until(link.is_symlink, f"{step} of {hour}")
        return int(os.readlink(link))

    def fetched(self):
        return (self.folder / "fetched").read_text().split()

    def outputs(self):
        return {path.stem for path in Path(self.folder, "data/out").glob("*.csv")}
