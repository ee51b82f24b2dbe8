"""A pipeline whose tasks keep their own ledger, against which the store's account is checked."""

from collections import Counter
from contextlib import closing
from pathlib import Path

from sqlalchemy import select

from tests.support.project import wait_until
from tidewheel.model.records import Attempt, Run
from tidewheel.settings import Settings
from tidewheel.store import tables
from tidewheel.store.database import Store

# A task holds a lock, which its child process shares, for as long as either lives. So a second
# try that starts while anything of the first is left writes "overlap".
SOURCE = """
import fcntl, os, subprocess
from datetime import datetime, timedelta
from airflow import DAG
from airflow.operators.python import PythonOperator

def note(*words):
    with open({ledger!r}, "a") as ledger:
        ledger.write(" ".join(map(str, words)) + "\\n")

def work(ti, run_id):
    name = run_id, ti.task_id, ti.try_number
    with open(f"{folder}/{{run_id}}-{{ti.task_id}}.lock", "a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            note("overlap", *name, os.getpid())
        note("start", *name, os.getpid())
        print("working on", run_id)
        wait = "sleep {seconds}; while [ -e {folder}/hold ]; do sleep 0.05; done"
        subprocess.run(["sh", "-c", wait], pass_fds=[lock.fileno()], check=True)
        if ti.task_id == "load":
            assert ti.xcom_pull(task_ids="extract") == run_id
        note("end", *name, os.getpid())
    return run_id

start = datetime(2020, 1, 1)
with DAG(
    "ledger",
    schedule="@hourly",
    start_date=start,
    end_date=start + timedelta(hours={runs} - 1),
    max_active_runs={width},
    is_paused_upon_creation=False,
    default_args={{"retries": {retries}, "retry_delay": timedelta(0), "queue": {queue!r}}},
):
    extract = PythonOperator(task_id="extract", python_callable=work)
    extract >> PythonOperator(task_id="load", python_callable=work)
"""


class Ledger:
    def __init__(
        self, project, runs, *, seconds=0, retries=0, width=4, queue="default", hold=False
    ):
        self.project, self.expected_runs = project, runs
        self.folder = project.folder / "ledger"
        self.folder.mkdir()
        self.path = self.folder / "lines"
        self.path.touch()
        if hold:
            self.hold()
        values = {"seconds": seconds, "retries": retries, "width": width, "queue": queue}
        source = SOURCE.format(ledger=str(self.path), folder=self.folder, runs=runs, **values)
        project.write("ledger.py", source)

    def hold(self):
        """Keep tasks from ending until `release`."""
        (self.folder / "hold").touch()

    def release(self):
        (self.folder / "hold").unlink()

    def lines(self, kind):
        """Run id, task id, try number and process id of each line of this kind."""
        rows = (line.split() for line in self.path.read_text().split("\n")[:-1])
        return [(run, task, int(n), int(pid)) for word, run, task, n, pid in rows if word == kind]

    def wait_for(self, kind, count):
        wait_until(lambda: len(self.lines(kind)) >= count, f"{count} tasks to {kind}")
        return self.lines(kind)

    def stored(self):
        env, folder = self.project.env, self.project.folder
        home = Path(env.get("TIDEWHEEL_HOME", folder / ".tidewheel"))
        settings = Settings(folder, home, database_url=env.get("TIDEWHEEL_DATABASE_URL", ""))
        with closing(Store(settings)) as store, store.read() as db:
            runs = [Run(*row) for row in db.execute(select(tables.run))]
            return runs, [Attempt(*row) for row in db.execute(select(tables.attempt))]

    def finish(self, manual_runs=(), timeout=120):
        """Wait for every run, check the guarantees, and return the tries."""
        total = self.expected_runs + len(manual_runs)
        wait_until(
            lambda: len({line[:2] for line in self.lines("end")}) >= 2 * total, "tasks", timeout
        )
        wait_until(lambda: all(run.end_date for run in self.stored()[0]), "the runs to end")
        runs, attempts = self.stored()

        assert {run.state for run in runs} == {"success"}
        dates = [run.logical_date for run in runs if run.run_type != "manual"]
        assert len(dates) == len(set(dates)) == self.expected_runs, "one run per interval"
        assert {run.run_id for run in runs if run.run_type == "manual"} == set(manual_runs)
        assert self.lines("overlap") == [], "two live tries of one task"

        run_ids = {run.id: run.run_id for run in runs}
        recorded = {(run_ids[a.run], a.task_id, a.try_number): a.state for a in attempts}
        started = Counter(line[:3] for line in self.lines("start"))
        assert set(started.values()) == {1}, "a try ran twice"
        assert started.keys() <= recorded.keys(), "a try ran before it was committed"
        ended = {line[:3] for line in self.lines("end")}
        for (run_id, task_id, number), state in recorded.items():
            is_last = (run_id, task_id, number + 1) not in recorded
            assert (state == "success") == is_last, "a recorded success was repeated"
            assert state != "success" or (run_id, task_id, number) in ended
        return attempts
