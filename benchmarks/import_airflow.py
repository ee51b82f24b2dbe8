"""Time `tidewheel import-airflow`, and show that its memory does not grow with the history.

Run from the repository's root: python -m benchmarks.import_airflow [--tasks 1000000]
"""

import argparse
import os
import sqlite3
import subprocess
import time
from contextlib import closing
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.airflow_database import LAYOUTS, MOMENT, AirflowDatabase
from tests.support.project import BIN, Project

DAGS = 20
TASKS_PER_RUN = 10
TASKS_PER_XCOM = 2


def build(path: Path, layout: str, tasks: int) -> None:
    airflow = AirflowDatabase(f"sqlite:///{path}", layout)
    for number in range(DAGS):
        airflow.dag(f"dag_{number}")
    for number in range(tasks // TASKS_PER_RUN):
        run = airflow.run(f"dag_{number % DAGS}", MOMENT + timedelta(days=number // DAGS))
        for index in range(TASKS_PER_RUN):
            xcoms = {} if index % TASKS_PER_XCOM else {"return_value": {"rows": number}}
            airflow.task(run, f"task_{index}", **xcoms)
        if number % 500 == 0:
            airflow.commit()
    airflow.commit()


def measure(layout: str, tasks: int) -> None:
    with TemporaryDirectory() as folder:
        source = Path(folder, "airflow.db")
        build(source, layout, tasks)
        project = Project(Path(folder, "project"))
        command = [BIN / "tidewheel", "import-airflow", f"sqlite:///{source}"]

        began = time.monotonic()
        process = subprocess.Popen(command, env=project.env, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.monotonic() - began

        with closing(sqlite3.connect(project.folder / ".tidewheel" / "tidewheel.db")) as db:
            (copied,) = db.execute("SELECT count(*) FROM task_instance").fetchone()
        if status or copied != tasks:
            raise SystemExit(f"The import copied {copied:,} of {tasks:,} task instances.")
        print(
            f"{tasks:>9,} task instances: {seconds:5.1f} s, "
            f"{usage.ru_utime + usage.ru_stime:5.1f} s of CPU, "
            f"{usage.ru_maxrss / 1024:.0f} MiB at peak"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=1_000_000)
    parser.add_argument("--layout", choices=LAYOUTS, default="2.11")
    options = parser.parse_args()
    for tasks in (options.tasks // 10, options.tasks):
        measure(options.layout, tasks)


if __name__ == "__main__":
    main()
