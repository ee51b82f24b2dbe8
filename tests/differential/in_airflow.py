"""Runs in Airflow's interpreter: reads a case from each line, and answers each with a line.

The decisions, the tries and the edits are all Airflow's own code. Only its daemons' loops are
replaced: the scheduler makes passes until nothing changes, then the first task by priority runs.
"""

import asyncio
import gc
import json
import os
import runpy
import shutil
import sqlite3
import sys
import traceback
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path

from airflow.jobs.job import Job
from airflow.jobs.scheduler_job_runner import SchedulerJobRunner
from airflow.models import DagRun, Pool, TaskInstance
from airflow.models.trigger import Trigger
from airflow.utils.session import create_session
from sqlalchemy import event, select
from sqlalchemy.engine import Engine

from tests.differential import history

MOST_PASSES = 400


class _KeptConnection(sqlite3.Connection):
    """Airflow 2 opens a connection for each session, which would take a third of the time."""

    idle = []  # noqa: RUF012

    def close(self):
        self.idle.append(self)


@event.listens_for(Engine, "do_connect")
def _connect(dialect, record, args, options):
    if _KeptConnection.idle:
        return _KeptConnection.idle.pop()
    options = options | {"factory": _KeptConnection, "check_same_thread": False}
    connection = sqlite3.connect(*args, **options)
    connection.execute("PRAGMA synchronous=OFF")
    return connection


notes = defaultdict(set)  # of the step under way: the tasks whose state was left to chance


def _taking_notes(failed_statuses):
    """Note a task that two conditions give a state each, or that gets one once it is scheduled."""

    def checked(ti, *args, **options):
        before, states = ti.state, set()
        for status in failed_statuses(ti, *args, **options):
            states.add(ti.state)
            if before in ("scheduled", "running") and ti.state != before:
                notes["overruled"].add(ti.task_id)
            yield status
        if states >= {"skipped", "upstream_failed"}:
            notes["contested"].add(ti.task_id)

    return checked


TaskInstance.get_failed_dep_statuses = _taking_notes(TaskInstance.get_failed_dep_statuses)


class AirflowPlayer(history.Player):
    """Each version adds: parse, execute, stored, and the verbs."""

    def __init__(self, *args):
        super().__init__(*args)
        self.scheduler = SchedulerJobRunner(Job())
        with create_session() as session:
            session.add(Pool(pool=self.dag_id, slots=1, include_deferred=True))

    def edit(self, dag):
        # Python takes a file for unchanged if it has the same size within the same second.
        shutil.rmtree(self.file.with_name("__pycache__"), ignore_errors=True)
        return super().edit(dag)

    def take(self, step):
        notes.clear()
        return super().take(step) | {kind: sorted(task_ids) for kind, task_ids in notes.items()}

    def fresh_task(self, task_id):
        """As each try executes the file anew."""
        return runpy.run_path(str(self.file))["dag"].get_task(task_id)

    def dag_run(self, session, run_id):
        return session.scalars(select(DagRun).filter_by(dag_id=self.dag_id, run_id=run_id)).one()

    def instances(self, session, run_id):
        query = select(TaskInstance).filter_by(dag_id=self.dag_id, run_id=run_id)
        return session.scalars(query).all()

    def states(self, session, run_id):
        names = "task_id", self.index_column, "state", "priority_weight"
        columns = [getattr(TaskInstance, name) for name in names]
        query = select(*columns).filter_by(dag_id=self.dag_id, run_id=run_id)
        return {tuple(row) for row in session.execute(query)}

    def schedule(self, run_id):
        """The scheduler's passes. Returns what is ready, best first, until the run is over."""

        def settled(states):
            waiting = (None, "up_for_retry", "up_for_reschedule", "scheduled")
            return {(*key, state in waiting or state) for *key, state, _ in states}

        with create_session() as session:
            after = self.states(session, run_id)
            for _ in range(MOST_PASSES):
                run = self.dag_run(session, run_id)
                if run.state == "queued":
                    run.state = "running"
                if run.state != "running":
                    return None
                self.scheduler._schedule_dag_run(run, session)
                session.commit()
                session.expunge_all()
                before, after = after, self.states(session, run_id)
                ready = [row for row in after if row[2] == "scheduled"]
                is_busy = any(row[2] == "running" for row in after)
                if (ready or is_busy) and settled(before) == settled(after):
                    return [row[:2] for row in sorted(ready, key=lambda row: (-row[3], row[1]))]
        raise Stopped("the run never ends")

    def finish(self, run_id, interrupt):
        def interrupt_and_schedule():
            interrupt()
            self.schedule(run_id)

        def in_another_session(_):
            with ThreadPoolExecutor(1) as thread:
                interruptions.append(thread.submit(interrupt_and_schedule))

        interruptions = []
        import_module("probe").wait_for_driver = in_another_session
        try:
            for _ in range(MOST_PASSES):
                if not (ready := self.schedule(run_id)):
                    return None
                if trigger_id := self.execute(run_id, *ready[0]):
                    self.fire(trigger_id)
                while interruptions:
                    interruptions.pop().result()
            return "the run never ends"
        except Stopped as reason:
            return str(reason)
        except Exception as error:
            traceback.print_exc()
            return f"Airflow raised {type(error).__name__}"

    def fire(self, trigger_id):
        async def first_event(trigger):
            return await anext(trigger.run())

        with create_session() as session:
            trigger = import_module("probe").Trigger(**session.get(Trigger, trigger_id).kwargs)
        try:
            fired = asyncio.run(first_event(trigger))
        except RuntimeError as error:
            Trigger.submit_failure(trigger_id, error)
        else:
            Trigger.submit_event(trigger_id, fired)

    def observe(self, run_id):
        with create_session() as session:
            seen = {
                "run": self.dag_run(session, run_id).state,
                "states": {},
                "xcoms": {},
                "rendered": {},
            }
            for ti in self.instances(session, run_id):
                name = history.instance_name(ti.task_id, getattr(ti, self.index_column))
                xcoms, fields = self.stored(session, ti)
                seen["states"][name] = ti.state
                seen["xcoms"] |= {f"{name} {key}": value for key, value in xcoms}
                if (text := history.rendered_text(fields)) is not None:
                    seen["rendered"][name] = text
            return seen


class Stopped(Exception):
    """Airflow cannot go on with this case."""


def serve(player):
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    home = Path(os.environ["AIRFLOW_HOME"])
    sys.path.append(str(home / "dags"))
    for line in sys.stdin:
        dag_id, case = json.loads(line)
        print(json.dumps(player(home, player.version, dag_id).play(case)), file=answers, flush=True)
        gc.collect()
        gc.freeze()
