"""Deploys and rewritten inputs during a run, with real processes."""

import shutil
import subprocess
import time
from contextlib import closing

import pytest
from sqlalchemy import select

from tests.support.project import wait_until
from tidewheel.model.records import Attempt, Run, TaskInstance
from tidewheel.settings import Settings
from tidewheel.store import tables
from tidewheel.store.database import Store

HEADER = """
import time
from datetime import datetime, timedelta
from pathlib import Path
from airflow import DAG
from airflow.decorators import task
from airflow.operators.bash import BashOperator

def note(ti):
    with open("ledger", "a") as ledger:
        ledger.write(ti.task_id + "\\n")

def hold(name):
    while not Path(name).exists():
        time.sleep(0.02)
"""

TABLES = """
TABLES = Path(__file__).with_name("tables.txt")
with DAG("d", schedule=None, is_paused_upon_creation=False):
    @task
    def extract(ti):
        with TABLES.open("w") as file:
            hold("go")
            file.write("orders\\ncustomers\\n")
        note(ti)

    first, last = extract(), task(note, task_id="publish")()
    for table in TABLES.read_text().split():
        first >> task(note, task_id=table)() >> last
"""

STEPS = """
from steps import NAMES
with DAG("d", schedule=None, is_paused_upon_creation=False):
    first = task(lambda: hold("go"), task_id="first")()
    @task
    def items():
        return [1, 2]

    listed = items()
    first >> listed
    each = task(lambda item, ti: note(ti), task_id="each").expand(item=listed)
    script = BashOperator(task_id="script", bash_command="script.sh")
    each >> script >> [task(note, task_id=name)() for name in NAMES]
"""

CHAIN = """
from steps import COUNT
with DAG("d", schedule=None, is_paused_upon_creation=False):
    last = None
    for number in range(COUNT):
        step = BashOperator(task_id=f"step{number:03}", bash_command="script.sh")
        last = last >> step if last else step
"""


def rows(project, table, record):
    url = project.env.get("TIDEWHEEL_DATABASE_URL", "")
    settings = Settings(project.folder, project.folder / ".tidewheel", database_url=url)
    with closing(Store(settings)) as store, store.read() as db:
        return [record(*row) for row in db.execute(select(table))]


def tasks(project):
    return {each.task_id: each for each in rows(project, tables.task_instance, TaskInstance)}


def ledger(project):
    return (project.folder / "ledger").read_text().split()


def ending(project):
    return wait_until(lambda: (run := rows(project, tables.run, Run)[0]).end_date and run).state


def finish_cleanly(project):
    assert ending(project) == "success"
    attempts = rows(project, tables.attempt, Attempt)
    assert {(each.try_number, each.state) for each in attempts} == {(1, "success")}


def held_in_first_task(project, program="scheduler"):
    project.write("d.py", HEADER + STEPS)
    project.write("steps.py", "NAMES = ['last']")
    project.write("script.sh", "echo script >> $AIRFLOW_HOME/ledger")
    project.run("dags", "trigger", "d", "-r", "r")
    project.start(program)
    wait_until(lambda: tasks(project)["first"].state == "running")


def notices(project):
    """Wait until a task or its run is held up by the gap."""

    def reason():
        records = *tasks(project).values(), *rows(project, tables.run, Run)
        return {each.reason for each in records} & {"not_loaded", "import_error", "file_gone"}

    return wait_until(reason, "the gap to be noticed")


def test_a_task_that_rewrites_its_dags_list_does_not_reorder_the_run(project):
    project.write("tables.txt", "orders\ncustomers\n")
    project.write("d.py", HEADER + TABLES)
    project.run("dags", "trigger", "d")
    project.start("scheduler")
    wait_until(lambda: len(project.run("tasks", "list", "d").stdout.split()) == 2, "the gap")
    (project.folder / "go").touch()
    finish_cleanly(project)
    assert (ledger(project)[0], ledger(project)[3:]) == ("extract", ["publish"])


def cut_off(dags):
    source = (dags / "d.py").read_text()
    (dags / "d.py").write_text(source[: source.index("    each = ")])


GAPS = {
    "no folder": shutil.rmtree,
    "a file cut off": cut_off,
    "an empty helper": lambda dags: (dags / "steps.py").write_text(""),
    "no file": lambda dags: (dags / "d.py").unlink(),
    "an empty file": lambda dags: (dags / "d.py").write_text(""),
    "no helper": lambda dags: (dags / "steps.py").unlink(),
    "an empty list": lambda dags: (dags / "steps.py").write_text("NAMES = []"),
    "no template": lambda dags: ((dags / "script.sh").unlink(), (dags / "d.py").touch()),
}


@pytest.mark.parametrize(
    "gap", [*list(GAPS)[:2], *(pytest.param(gap, marks=pytest.mark.slow) for gap in list(GAPS)[2:])]
)
def test_a_run_waits_out_a_gap(project, gap):
    held_in_first_task(project)
    kept = shutil.copytree(project.dags, project.folder / "kept")
    GAPS[gap](project.dags)
    (project.folder / "go").touch()
    notices(project)
    shutil.copytree(kept, project.dags, dirs_exist_ok=True, copy_function=shutil.copy)
    finish_cleanly(project)
    assert ledger(project) == ["each", "each", "script", "last"]


@pytest.mark.slow
def test_a_task_that_is_really_replaced_is_followed_and_why_explains_the_wait(project):
    project.env["TIDEWHEEL_REPARSE_INTERVAL"] = "8"
    held_in_first_task(project)
    project.write("steps.py", "NAMES = ['renamed']")
    (project.folder / "go").touch()
    wait_until(lambda: "no longer has the task" in project.run("why", "d", "r", "last").stdout)
    finish_cleanly(project)
    assert (ledger(project)[-1], tasks(project)["last"].state) == ("renamed", "removed")


def test_a_file_that_never_loads_in_a_try_fails_it_in_the_end(project):
    project.env["TIDEWHEEL_MISSING_DAG_TIMEOUT"] = "0.5"
    source = """
from airflow.utils.dag_parsing_context import get_parsing_context
assert not get_parsing_context().task_id, "only in a try"
with DAG("d", schedule="@daily", start_date=datetime(2026, 5, 1)) as dag:
    task(note)()
"""
    project.write("d.py", HEADER + source)
    project.run("dags", "backfill", "d", "-s", "2026-05-01", "-e", "2026-05-01", code=1)
    (attempt,) = rows(project, tables.attempt, Attempt)
    assert (attempt.try_number, attempt.state) == (1, "failed") and "only in a try" in attempt.error


@pytest.mark.parametrize("comes_back", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_a_backfill_with_no_scheduler_outlasts_a_gap_and_gives_up_on_a_loss(project, comes_back):
    project.env["TIDEWHEEL_REPARSE_INTERVAL"] = "30" if comes_back else "1"
    project.write("d.py", HEADER + STEPS)
    project.write("steps.py", "NAMES = ['last']")
    project.write("script.sh", "true")
    project.run("dags", "list")
    source = (HEADER + STEPS).replace("None,", "'@daily', start_date=datetime(2026, 5, 1),")
    source = source.replace('hold("go")', 'Path("began").touch() or hold("go")')
    path = project.write("d.py", source)
    command = project.start("dags", "backfill", "d", "-s", "2026-05-01", "-e", "2026-05-01")
    wait_until((project.folder / "began").exists)
    path.unlink()
    (project.folder / "go").touch()
    wait_until(lambda: rows(project, tables.run, Run)[0].reason in ("file_gone", "backfill_paused"))
    if comes_back:
        project.write("d.py", source)
    assert command.wait(60) == (0 if comes_back else 1), command.output.read_text()
    assert comes_back or "no longer defines the DAG" in command.output.read_text()


DEFERS = """
from airflow.models import BaseOperator
from airflow.triggers.base import BaseTrigger, TriggerEvent

class Soon(BaseTrigger):
    def serialize(self):
        return f"{__name__}.Soon", {}

    async def run(self):
        yield TriggerEvent("fired")

class Defers(BaseOperator):
    def execute(self, context):
        Path(__file__).rename("away.py")
        self.defer(trigger=Soon(), method_name="go_on")

    def go_on(self, context, event):
        note(context["ti"])

with DAG("d", schedule=None, is_paused_upon_creation=False):
    Defers(task_id="defers")
"""


def test_a_trigger_waits_for_the_file_that_defines_it(project):
    project.write("d.py", HEADER + DEFERS)
    project.run("dags", "trigger", "d", "-r", "r")
    project.start("scheduler")
    notices(project)
    wait_until(lambda: "waits for" in project.run("tasks", "logs", "d", "defers", "r").stdout)
    (project.folder / "away.py").rename(project.dags / "d.py")
    finish_cleanly(project)
    assert ledger(project) == ["defers"]


def prepare_deploys(project, count):
    """A repository with two branches, and a copy of each."""
    script = f"""
        git init -q -b one; git config user.name test; git config user.email test@example.com
        echo "COUNT = {count}" > steps.py
        echo "echo {{{{ ti.task_id }}}} >> \\$AIRFLOW_HOME/ledger" > script.sh
        git add .; git commit -qm one; cp -r . ../one; git checkout -qb two
        for file in d.py steps.py script.sh; do printf '\\n# two\\n' >> $file; done
        git commit -qam two; cp -r . ../two
    """
    project.write("d.py", HEADER + CHAIN)
    subprocess.run(["sh", "-ec", script], cwd=project.dags, check=True)


DEPLOYS = {
    "git checkout": "git -C dags checkout -q $1",
    "rm and cp": "rm -rf dags; cp -r $1 dags",
    "link": "test -L dags || rm -rf dags; ln -sfn $1 dags",
    "in place": "for f in d.py steps.py; do : > dags/$f; sleep 0.02; cat $1/$f > dags/$f; done",
}


def deploy_until_the_run_ends(project, how, count):
    deadline, deploys = time.monotonic() + 300, 0
    wait_until((project.folder / "ledger").exists)
    while not rows(project, tables.run, Run)[0].end_date:
        assert time.monotonic() < deadline, "the run makes no progress"
        branch, done = ("one", "two")[deploys % 2], len(ledger(project))
        subprocess.run(["sh", "-c", DEPLOYS[how], "sh", branch], cwd=project.folder)
        deploys += 1
        wait_until(lambda done=done: len(ledger(project)) > done or done == count, "a step")
    finish_cleanly(project)
    assert ledger(project) == [f"step{number:03}" for number in range(count)]


@pytest.mark.parametrize(
    ("how", "count"),
    [
        ("git checkout", 20),
        ("rm and cp", 20),
        *(pytest.param(how, 200, marks=pytest.mark.slow) for how in DEPLOYS),
    ],
)
def test_deploys_during_a_run_fail_no_task(project, how, count):
    prepare_deploys(project, count)
    project.run("dags", "trigger", "d")
    project.start("scheduler")
    deploy_until_the_run_ends(project, how, count)


NEIGHBOURS = """
from airflow.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.sensors.external_task import ExternalTaskSensor

with DAG("d", schedule=None, is_paused_upon_creation=False):
    task(lambda: hold("go"), task_id="first")() >> [
        TriggerDagRunOperator(
            task_id="start", trigger_dag_id="e", logical_date="{{ logical_date }}"
        ),
        ExternalTaskSensor(
            task_id="see", external_dag_id="e", check_existence=True, poke_interval=0.1
        ),
    ]
"""


@pytest.mark.slow
def test_tasks_that_use_another_dag_outlast_its_absence(project):
    other = HEADER + 'with DAG("e", schedule=None, is_paused_upon_creation=False): task(note)()'
    path = project.write("e.py", other)
    project.write("d.py", HEADER + NEIGHBOURS)
    project.run("dags", "trigger", "d")
    project.start("scheduler")
    wait_until(lambda: tasks(project)["first"].state == "running")
    path.unlink()
    wait_until(lambda: "is gone" in project.run("why", "e").stdout)
    (project.folder / "go").touch()
    wait_until(lambda: tasks(project)["start"].state == "success")
    project.write("e.py", other)
    finish_cleanly(project)


ERRANDS = """
from airflow.timetables.base import DataInterval, Timetable

class ByHand(Timetable):
    def infer_manual_data_interval(self, *, run_after):
        return DataInterval(run_after, run_after)

    def next_dagrun_info(self, **last):
        return None

def fail_once(name):
    if not Path(name).exists():
        Path(name).touch()
        raise SystemExit("caught half written")

context = get_parsing_context()
if context.dag_id and not context.task_id:
    fail_once("timetable")
is_callback = context.task_id and Path("killed").exists()
name = "other" if is_callback and not Path("callback").exists() else "dies"
if is_callback:
    Path("callback").touch()

with DAG("d", schedule=ByHand(), start_date=datetime(2026, 5, 1), is_paused_upon_creation=False):
    @task(task_id=name, on_failure_callback=lambda context: note(context["ti"]))
    def dies():
        Path("killed").touch()
        os._exit(1)

    dies()
"""


@pytest.mark.slow
def test_a_timetable_and_a_callback_are_asked_again_after_a_gap(project):
    imports = "import os\nfrom airflow.utils.dag_parsing_context import get_parsing_context\n"
    project.write("d.py", HEADER + imports + ERRANDS)
    project.run("dags", "list")
    project.start("scheduler")
    wait_until((project.folder / "timetable").exists)
    wait_until(lambda: "schedule has ended" in project.run("why", "d").stdout)
    (project.folder / "timetable").unlink()
    project.run("dags", "trigger", "d")
    wait_until((project.folder / "ledger").exists)
    assert rows(project, tables.run, Run)[0].data_interval_start
    assert (project.folder / "timetable").exists()
