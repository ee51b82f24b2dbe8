"""What tasks read after a clear, a skip or a retry, under a real scheduler, beside Airflow."""

import json
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest
from sqlalchemy import select

from tests.support.project import Project, wait_until
from tidewheel.model import commands as c
from tidewheel.model.records import Run, task_name
from tidewheel.model.states import TaskState
from tidewheel.scheduler.client import submit
from tidewheel.settings import Settings
from tidewheel.store import state, tables, xcom_parts
from tidewheel.store.database import Store

VECTORS = Path(__file__).parents[1] / "vectors"
LINES = (VECTORS / "second_runs.jsonl").read_text().splitlines()
CASES = {case["dag"]: case for case in map(json.loads, LINES)}

# Where one Airflow hands on a stale value or overlooks a skip, the other's answer holds.
STALE_IN_2 = [
    "map_shrinks",
    "map_empties",
    "map_input_fails",
    "map_input_is_skipped",
    "group_shrinks",
    "branch_turns",
    "upstream_fails",
    "cleared_gate_is_skipped",
]
UNSKIPPED_IN_2 = ["branch_before_mapped", "mapped_cleared_below_closed_gate"]
UNSKIPPED_IN_3 = ["mapped_gate", "mapped_branch"]


def expected(name, generation):
    case = CASES[name]
    own, other = case[f"af{generation}"], case[f"af{5 - generation}"]
    if name not in (STALE_IN_2 + UNSKIPPED_IN_2 if generation == 2 else UNSKIPPED_IN_3):
        return own
    same = [key for key in ("give", "choose", "gate") if own.get(key, "").startswith("success")]
    if generation == 2:  # there, no values at all are None
        other = {key: value.removesuffix(" []") for key, value in other.items()}
    return other | {key: own[key] for key in same}


class Server:
    def __init__(self, project, store):
        self.project, self.store = project, store

    def do(self, command):
        return submit(self.store, command, "tester")

    def finish(self, run_id):
        """The state of the run, and of each task with the value that it has."""

        def look():
            with self.store.read() as db:
                run = Run(*db.execute(select(tables.run).where(tables.run.c.id == run_id)).one())
                if run.state not in ("success", "failed"):
                    return None
                values, found = xcom_parts.values(db, run_id), {"run": run.state}
                for task in state.tasks_of(db, [run_id])[run_id]:
                    value = values.get((task.task_id, task.map_index, "return_value"))
                    shown = f" {json.dumps(json.loads(value))}" if value else ""
                    found[task_name(task.task_id, task.map_index)] = f"{task.state}{shown}"
                return found

        return wait_until(look, "the run to end")

    def run(self, dag_id, **fields):
        return self.finish(self.do(c.TriggerRun(dag_id, **fields)))


MORE = """
from datetime import timedelta
from airflow.exceptions import AirflowSkipException
from airflow.models.skipmixin import SkipMixin
from airflow.models.taskinstance import clear_task_instances
from airflow.sdk import DAG, task

@task
def make(run_id):
    return run_id

with DAG("other", schedule=None):
    make()
    task(lambda letter, run_id: run_id + letter, task_id="many").expand(letter=["a", "b"])

with DAG("reader", schedule=None):
    @task
    def read(ti):
        def pull(task_ids, **more):
            return ti.xcom_pull(task_ids, dag_id="other", include_prior_dates=True, **more)
        return {
            "one": pull("make"),
            "index": pull("many", map_indexes=1),
            "list": list(pull(["make"])),
            "mapped": list(pull("many")),
            "this run only": ti.xcom_pull("make", dag_id="other"),
        }
    read()

def submit_again(context):
    clear_task_instances([context["dag_run"].get_task_instance("submit")], None)

with DAG("resubmits", schedule=None):
    @task
    def submit(ti):
        return f"job {ti.try_number}"

    @task(retries=1, retry_delay=timedelta(0), on_retry_callback=submit_again)
    def watch(job, ti):
        assert ti.try_number == 2
        return job

    watch(submit())

with DAG("skips_with_its_child", schedule=None):
    @task
    def leave(task, ti):
        SkipMixin().skip(ti=ti, tasks=task.downstream_list)
        raise AirflowSkipException

    leave() >> make.override(trigger_rule="all_done")()
"""


@pytest.fixture(scope="module", params=[2, 3])
def server(request, tmp_path_factory, stores_server):
    generation = request.param
    project = Project(
        tmp_path_factory.mktemp("second_runs"),
        TIDEWHEEL_GENERATION=str(generation),
        TIDEWHEEL_DAGS_ARE_PAUSED_AT_CREATION="false",
    )
    project.write("cases.py", (VECTORS / "second_run_dags.py").read_text())
    project.write("more.py", MORE)
    project.run("dags", "list")
    url = project.env.get("TIDEWHEEL_DATABASE_URL", "")
    settings = Settings(project.folder, project.folder / ".tidewheel", database_url=url)
    with closing(project), closing(Store(settings)) as store:
        project.start("scheduler")
        made = Server(project, store)
        made.generation = generation
        yield made


@pytest.mark.parametrize("name", CASES)
def test_states_and_values_are_airflows(server, name):
    run = server.do(c.TriggerRun(name))
    server.finish(run)
    (server.project.folder / f"again-{name}").touch()
    server.do(c.SetPaused(name, True))
    for verb, *words in map(str.split, CASES[name]["steps"]):
        named = (word.partition(":") for word in words[verb == "mark" :])
        keys = tuple((task_id, int(index or -1)) for task_id, _, index in named)
        chosen = (c.Selection(run, None if words == ["*"] else keys),)
        server.do(c.Clear(chosen) if verb == "clear" else c.MarkTasks(chosen, TaskState(words[0])))
    server.do(c.SetPaused(name, False))
    assert server.finish(run) == expected(name, server.generation)


def test_prior_dates_of_another_dag_end_at_the_askers_date(server):
    for day in (1, 2, 9):
        server.run("other", run_id=f"o{day}", logical_date=datetime(2026, 2, day, tzinfo=UTC))
    ended = server.run("reader", logical_date=datetime(2026, 2, 3, tzinfo=UTC))
    assert json.loads(ended["read"].removeprefix("success ")) == {
        "one": "o2" if server.generation == 2 else ["o1", "o2"],
        "index": "o2b",
        "list": ["o1", "o2"],
        "mapped": ["o1a", "o2a", "o1b", "o2b"],
        "this run only": None,
    }


def test_a_retry_waits_for_the_upstream_task_that_its_callback_cleared(server):
    assert server.run("resubmits")["watch"] == 'success "job 2"'


def test_a_skip_holds_whatever_becomes_of_the_task_that_made_it(server):
    ended = server.run("skips_with_its_child")
    itself = "skipped" if server.generation == 2 else "success"  # `skip` ends the task in 3
    assert (ended["leave"], ended["make"]) == (itself, "skipped")
