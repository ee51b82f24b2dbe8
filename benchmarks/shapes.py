"""DAG shapes other than the race's, each on a fresh scheduler, beside plain catchup in one run.

    python -m benchmarks.shapes [SHAPE ...]

A rate counts from the first try's start to the last one's end, as the store has them.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import func, select

from benchmarks.race.processes import cpu_seconds, pss_mib, tree
from tests.support.project import Project, wait_until
from tidewheel.settings import Settings
from tidewheel.store.database import Store
from tidewheel.store.tables import attempt, run, task_instance

PREAMBLE = """
from datetime import datetime, timedelta, timezone
from airflow import DAG
from airflow.decorators import task
from airflow.operators.python import PythonOperator
from airflow.sensors.date_time import DateTimeSensorAsync

START = datetime(2020, 1, 1)

def once(name="shape"):
    return DAG(name, schedule="@once", start_date=START)

def step(name, work=lambda: None):
    return PythonOperator(task_id=name, python_callable=work)
"""

# By name: how many runs there are to wait for, and the file
SHAPES = {
    "catchup": (
        1000,
        """
with DAG("shape", schedule="@hourly", start_date=START, end_date=START + timedelta(hours=999)):
    step("a") >> step("b")""",
    ),
    "mapped_10000": (
        1,
        """
with once():
    items = task(lambda: [*range(10_000)], task_id="list")()
    task(lambda item: item, task_id="each").expand(item=items)""",
    ),
    "tasks_5000": (
        1,
        """
with once():
    step("first") >> [step(f"part_{i}") for i in range(4999)]""",
    ),
    "dags_500": (
        500,
        """
for number in range(500):
    with once(f"shape_{number}"):
        step("a") >> step("b")""",
    ),
    "dense_edges": (
        1,
        """
with once():
    layers = [[step(f"t_{depth}_{i}") for i in range(200)] for depth in range(5)]
    for above, below in zip(layers, layers[1:]):
        for each in above:
            each >> below""",
    ),
    "due_together_100": (
        100,
        """
for number in range(100):
    with DAG(f"shape_{number}", schedule="@once", start_date=datetime.fromisoformat("{soon}")):
        step("only")""",
    ),
    "xcom_10mb": (
        1,
        """
with once():
    for i in range(10):
        task(lambda text: len(text), task_id=f"read_{i}")(
            task(lambda: "x" * 10**7, task_id=f"write_{i}", show_return_value_in_logs=False)()
        )""",
    ),
    "logs_100mb": (
        1,
        """
def chatter():
    for _ in range(100_000):
        print("x" * 99)

with once():
    [step(f"noisy_{i}", chatter) for i in range(10)]""",
    ),
}

DEFERRED = """
with once():
    DateTimeSensorAsync.partial(task_id="wait").expand(target_time=["2099-01-01"] * 10_000)
"""

DAG_TEST = """
import time
with once() as dag:
    step("a") >> step("b") >> step("c")
for _ in range(6):
    assert dag.test().state == "success"
    print("ended", time.time())
"""


@contextmanager
def new_project():
    settings = {"DAGS_ARE_PAUSED_AT_CREATION": "False", "PARALLELISM": "16"}
    env = {f"AIRFLOW__CORE__{name}": value for name, value in settings.items()}
    with tempfile.TemporaryDirectory() as folder, closing(Project(folder, **env)) as project:
        yield project


@contextmanager
def running(source):
    """A scheduler that is up before the file is saved, and a way to query its store."""
    with new_project() as project:
        scheduler = project.start("scheduler")
        wait_until(lambda: "is running" in scheduler.output.read_text())
        with closing(Store(Settings(project.folder, project.folder / ".tidewheel"))) as store:

            def ask(query):
                with store.read() as db:
                    return db.scalar(query)

            soon = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(time.time() + 3))
            project.write("shape.py", PREAMBLE + source.replace("{soon}", soon))
            yield scheduler, ask


def count(table, state):
    return select(func.count()).select_from(table).where(table.c.state == state)


def measure_shape(name):
    runs, source = SHAPES[name]
    with running(source) as (_, ask):
        saved = time.time()
        wait_until(lambda: ask(count(run, "success")) == runs, name, timeout=600)
        first, last = (
            ask(select(each))
            for each in (func.min(attempt.c.start_date), func.max(attempt.c.end_date))
        )
        seconds, tries = (last - first).total_seconds(), ask(count(attempt, "success"))
        return {
            "tries": tries,
            "save_to_first_s": round(first.timestamp() - saved, 2),
            "seconds": round(seconds, 2),
            "tasks_per_s": round(tries / seconds),
        }


def measure_deferred():
    with running(DEFERRED) as (scheduler, ask):
        wait_until(lambda: ask(count(task_instance, "deferred")) == 10_000, timeout=600)
        time.sleep(8)  # until idle parents and spares have gone
        before = cpu_seconds(tree(scheduler.pid))
        time.sleep(20)
        busy = cpu_seconds(tree(scheduler.pid)) - before
        return {"pss_mib": round(pss_mib(tree(scheduler.pid))), "cpu_pct": round(5 * busy, 1)}


def measure_dag_test():
    with new_project() as project:
        path = project.write("shape.py", PREAMBLE + DAG_TEST)
        began = time.time()
        output = subprocess.check_output([sys.executable, path], env=project.env, text=True)
    ends = [float(line.split()[1]) for line in output.splitlines() if line.startswith("ended")]
    return {"cold_s": round(ends[0] - began, 2), "warm_s": round((ends[-1] - ends[0]) / 5, 3)}


def measure_check():
    dags = Path(__file__).parent / "race/dags"
    with new_project() as project:
        project.write("race_log.py", (dags / "race_log.py").read_text())
        for number in range(500):
            project.write(f"idle_{number}.py", (dags / "idle.py").read_text())
        began = time.monotonic()
        project.run("check")
        return {"seconds": round(time.monotonic() - began, 2)}


OTHERS = {
    "deferred_10000": measure_deferred,
    "dag_test": measure_dag_test,
    "check_500": measure_check,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("shapes", nargs="*", help=", ".join([*SHAPES, *OTHERS]))
    for name in parser.parse_args().shapes or [*SHAPES, *OTHERS]:
        figures = OTHERS[name]() if name in OTHERS else measure_shape(name)
        print(name, json.dumps(figures), flush=True)


if __name__ == "__main__":
    main()
