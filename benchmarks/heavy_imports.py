"""How soon a task starts when its file imports a heavy library, and whether other DAGs pay.

Run from the checkout: `python -m benchmarks.heavy_imports`. It uses the provider tests'
environment, which it builds if need be. Prints one JSON line per file.
"""

import json
import os
import statistics
import subprocess
import tempfile
from contextlib import closing
from itertools import pairwise

from tests.providers import environment
from tests.providers.network import loopback_only
from tests.support import project as project_support

TASKS = 40
IMPORTS = {
    "plain": "",
    "pandas": "import pandas",
    "google": "import airflow.providers.google.cloud.operators.bigquery",
}
DAG = """
import sys, time
from airflow import DAG
from airflow.models.baseoperator import chain
from airflow.operators.python import PythonOperator
{imports}

def record():
    began = time.time_ns()
    with open("{name}.log", "a") as log:
        print(began, len(sys.modules), time.time_ns(), file=log)

with DAG("{name}", schedule=None, is_paused_upon_creation=False):
    chain(*(PythonOperator(task_id=f"t{{n}}", python_callable=record) for n in range({tasks})))
"""
TIME_IMPORT = "import time, airflow\nat = time.perf_counter()\n{}\nprint(time.perf_counter() - at)"


def measure(project: project_support.Project, name: str) -> dict[str, object]:
    """A start is timed from the end of the task before, so it includes the scheduler's commit."""
    log = project.folder / f"{name}.log"
    log.write_text("")
    project.run("dags", "trigger", name)
    project_support.wait_until(lambda: log.read_text().count("\n") == TASKS, name, timeout=600)
    rows = [list(map(int, line.split())) for line in log.read_text().splitlines()]
    starts = [(after[0] - before[2]) / 1e6 for before, after in pairwise(rows)]
    return {
        "file": name,
        "median_start_ms": round(statistics.median(starts), 1),
        "slowest_start_ms": round(max(starts), 1),
        "modules": rows[-1][1],
    }


def import_ms(project: project_support.Project, name: str) -> int:
    """What each try would pay in a fresh interpreter."""
    command = [project_support.BIN / "python", "-c", TIME_IMPORT.format(IMPORTS[name])]
    runs = [subprocess.check_output(command, env=project.env) for _ in range(2)]
    return round(1000 * float(runs[-1].split()[-1]))


def main() -> None:
    project_support.BIN = environment.with_providers()
    with (
        tempfile.TemporaryDirectory() as folder,
        loopback_only(),
        closing(project_support.Project(folder, **environment.QUIET)) as project,
    ):
        alone = {name: import_ms(project, name) for name in IMPORTS}
        for name, imports in IMPORTS.items():
            project.write(f"{name}_dag.py", DAG.format(name=name, imports=imports, tasks=TASKS))
        project.run("dags", "reserialize")
        project.start("scheduler")
        for name in (*IMPORTS, "plain"):
            result = measure(project, name) | {"import_ms": alone[name]}
            print(json.dumps(result | {"load": round(os.getloadavg()[0], 1)}), flush=True)


if __name__ == "__main__":
    main()
