"""The API's answers on a large store, beside the cheapest answer that needs a login.

Run from the checkout: `python -m benchmarks.api`. The store has 1,000 DAGs with 20 runs each, and
one DAG of 50 tasks by 10,000 runs. Prints one JSON line per request, then the idle server's cost.
"""

import json
import os
import statistics
import tempfile
import time
from datetime import UTC, datetime, timedelta
from itertools import count
from unittest import mock

import psutil

from tests.api.server import PASSWORD, Server
from tests.support.project import Project
from tidewheel import settings
from tidewheel.model.records import Dag, Run, TaskInstance
from tidewheel.model.spec import DagSpec, Interval, TaskSpec
from tidewheel.model.states import RunState, RunType, TaskState
from tidewheel.schedule.timetables import describe_timetable, timetable_for
from tidewheel.store import rows, tables
from tidewheel.store.database import Store

REPEATS = 10
HOUR = timedelta(hours=1)
RUN = "/api/v2/dags/wide/dagRuns/run_5000"
REFERENCE = "/api/v2/backfills"
PATHS = [
    "/api/v2/dags?limit=100",
    "/api/v2/dags?tags=team_3&order_by=-last_run_start_date",
    "/api/v2/dags/wide/details",
    "/api/v2/dags/wide/tasks",
    "/api/v2/dags/wide/why",
    "/api/v2/dags/wide/gaps",
    "/api/v2/dags/wide/preview",
    "/api/v2/dagTags",
    "/api/v2/dagStats",
    "/api/v2/dagWarnings",
    "/api/v2/dags/~/dagVersions",
    "/api/v2/dags/wide/dagRuns?limit=100",
    "/api/v2/dags/wide/dagRuns?order_by=-logical_date&offset=9000",
    "/api/v2/dags/~/dagRuns?order_by=-start_date",
    "/api/v2/dags/~/dagRuns?state=failed",
    f"{RUN}/taskInstances",
    f"{RUN}/taskInstances/task_7",
    "/api/v2/dags/wide/dagRuns/~/taskInstances?limit=100",
    "/api/v2/dags/wide/dagRuns/~/taskInstances?task_id=task_7",
    "/api/v2/dags/wide/dagRuns/~/taskInstances?order_by=-logical_date",
    "/api/v2/dags/~/dagRuns/~/taskInstances?limit=100",
    "/api/v2/dags/~/dagRuns/~/taskInstances?state=failed",
    "/api/v2/dags/~/dagRuns/~/taskInstances?order_by=-start_date",
    "/api/v2/assets",
    "/api/v2/pools",
    "/metrics",
]


def fill(store: Store) -> None:
    timetable = describe_timetable(
        timetable_for("@hourly", UTC, cron_intervals=True, delta_intervals=True)
    )
    now, ids = datetime.now(UTC).replace(minute=0, second=0, microsecond=0), count(1)
    shapes = {f"dag_{number}": (3, 20) for number in range(1000)} | {"wide": (50, 10_000)}
    with store.write() as db:
        for place, (dag_id, (width, length)) in enumerate(shapes.items()):
            tasks = tuple(TaskSpec(f"task_{number}") for number in range(width))
            first = now - length * HOUR
            spec = DagSpec(dag_id, "dags.py", 2, "", timetable, tasks, start_date=first)
            dag = Dag(dag_id, "dags.py", "v", 2, tags=[f"team_{place % 9}"])
            dag.position = Interval(now - HOUR, now, now)
            rows.save(db, tables.dag, [dag])
            rows.save_tuples(db, tables.dag_version, [(dag_id, "v", now, spec)])
            runs = [_run(next(ids), dag_id, number, first) for number in range(length)]
            rows.save(db, tables.run, runs)
            rows.save(db, tables.task_instance, (_task(r, t) for r in runs for t in tasks))


def _run(run: int, dag_id: str, number: int, first: datetime) -> Run:
    start, end = first + number * HOUR, first + (number + 1) * HOUR
    state = RunState.SUCCESS if run % 100 else RunState.FAILED
    dates = (end, start, start, start, end, end, end, end + HOUR / 60)
    return Run(run, dag_id, f"run_{number}", RunType.SCHEDULED, state, "v", *dates)


def _task(run: Run, task: TaskSpec) -> TaskInstance:
    times = {"start_date": run.start_date, "end_date": run.end_date}
    return TaskInstance(run.id, task.task_id, state=TaskState(run.state), try_number=1, **times)


def cpu_seconds(process: psutil.Process) -> float:
    return sum(process.cpu_times()[:2])


def cost(client, process: psutil.Process, path: str) -> dict[str, float]:
    """The median wait, and the server's mean CPU time, which other work does not disturb."""
    client.get(path)
    times, before = [], cpu_seconds(process)
    for _ in range(REPEATS):
        began = time.perf_counter()
        client.get(path).raise_for_status()
        times.append(1000 * (time.perf_counter() - began))
    cpu = 1000 * (cpu_seconds(process) - before) / REPEATS
    return {"ms": round(statistics.median(times), 1), "cpu_ms": round(cpu, 1)}


def idle_cost(process: psutil.Process) -> dict[str, float]:
    before = cpu_seconds(process)
    time.sleep(5)
    share = (cpu_seconds(process) - before) / 5
    return {"cpu_percent": round(100 * share, 2), "mib": process.memory_full_info().pss >> 20}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        project = Project(folder, TIDEWHEEL_ADMIN_PASSWORD=PASSWORD)
        with mock.patch.dict(os.environ, project.env, clear=True):
            fill(Store(settings.reload(), durable=False))
        try:
            server = Server(project, "api-server")
            process = psutil.Process(server.process.pid)
            print(json.dumps({"idle": "before any visit"} | idle_cost(process)))
            client = server.client(server.token("admin"))
            reference = cost(client, process, REFERENCE)["ms"]
            for path in (REFERENCE, *PATHS):
                taken = cost(client, process, path)
                figures = taken | {"ratio": round(taken["ms"] / reference, 1)}
                print(json.dumps(figures | {"path": path}), flush=True)
            print(json.dumps({"idle": "after the requests"} | idle_cost(process)))
        finally:
            project.close()


if __name__ == "__main__":
    main()
