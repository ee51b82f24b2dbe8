"""Airflow 2.11's part of the driver."""

import json
from contextlib import suppress

from airflow.api.common import mark_tasks
from airflow.api.common.trigger_dag import trigger_dag
from airflow.exceptions import AirflowTaskTimeout
from airflow.models import DagBag, TaskInstance, XCom
from airflow.models.renderedtifields import RenderedTaskInstanceFields
from airflow.utils.session import create_session
from airflow.utils.state import TaskInstanceState
from sqlalchemy import LargeBinary, select, type_coerce

from tests.differential.in_airflow import AirflowPlayer, Stopped, serve


class Airflow2(AirflowPlayer):
    version = 2
    index_column = "map_index"

    def load(self):
        bag = DagBag(self.file, include_examples=False)
        if bag.import_errors or bag.sync_to_db():
            print(bag.import_errors, flush=True)
            return False
        self.scheduler.dagbag.dags.clear()
        return True

    def dag(self):
        """As the web server has it."""
        return DagBag(read_dags_from_db=True).get_dag(self.dag_id)

    def trigger(self, run_id, date, conf):
        trigger_dag(self.dag_id, run_id, conf, date)

    def clear(self, run_id, task_id, index, *, upstream, downstream, only_failed):
        """As the Clear button, whose view needs a web server."""
        dag, chosen = self.dag(), None
        if task_id:
            dag = dag.partial_subset(
                [task_id], include_downstream=downstream, include_upstream=upstream
            )
            chosen = [
                task_id if index is None else (task_id, index),
                *set(dag.task_ids) - {task_id},
            ]
        date = dag.get_dagrun(run_id=run_id).logical_date
        dag.clear(task_ids=chosen, start_date=date, end_date=date, only_failed=only_failed)

    def mark(self, run_id, task_id, index, state, **relatives):
        self.dag().set_task_instance_state(
            task_id=task_id,
            map_indexes=None if index is None else [index],
            run_id=run_id,
            state=TaskInstanceState(state),
            **relatives,
        )

    def mark_run(self, run_id, state):
        mark = getattr(mark_tasks, f"set_dag_run_state_to_{state}")
        mark(dag=self.dag(), run_id=run_id, commit=True)

    def execute(self, run_id, task_id, index):
        """What `airflow tasks run` does. Returns the id of the trigger, if the task defers."""
        task = self.fresh_task(task_id)
        with create_session() as session:
            ti = TaskInstance.get_task_instance(
                self.dag_id, run_id, task_id, index, session=session
            )
            ti.state = TaskInstanceState.QUEUED
        ti.refresh_from_task(task)
        if not ti.check_and_change_state_before_execution():
            ti.refresh_from_db()
            if ti.state == "queued":
                raise Stopped("a queued task refused to start")
            return None
        with suppress(Exception, AirflowTaskTimeout):
            ti._run_raw_task()
        ti.refresh_from_db()
        if ti.state == "running":
            raise Stopped("a try ended without a state")
        return ti.trigger_id

    def stored(self, session, ti):
        key = {name: getattr(ti, name) for name in ("dag_id", "run_id", "task_id", "map_index")}
        rows = session.execute(
            select(XCom.key, type_coerce(XCom.value, LargeBinary)).filter_by(**key)
        )
        xcoms = [(name, json.loads(value)) for name, value in rows]
        return xcoms, RenderedTaskInstanceFields.get_templated_fields(ti, session=session)


if __name__ == "__main__":
    serve(Airflow2)
