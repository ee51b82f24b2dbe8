"""Airflow 3.4's part of the driver."""

from functools import cache

from airflow.api.common import mark_tasks
from airflow.api.common.trigger_dag import trigger_dag
from airflow.api_fastapi.core_api.datamodels.task_instances import ClearTaskInstancesBody
from airflow.api_fastapi.core_api.routes.public.task_instances import post_clear_task_instances
from airflow.dag_processing.bundles.manager import DagBundlesManager
from airflow.dag_processing.dagbag import BundleDagBag, sync_bag_to_db
from airflow.models import TaskInstance
from airflow.models.dagbag import DBDagBag
from airflow.models.renderedtifields import RenderedTaskInstanceFields
from airflow.models.task_coordinates import TaskCoordinateResolver
from airflow.models.xcom import XComModelV2
from airflow.sdk.api.datamodels._generated import TaskInstance as Assignment
from airflow.sdk.execution_time.supervisor import InProcessTestSupervisor, run_task_in_process
from airflow.utils.session import create_session
from airflow.utils.state import TaskInstanceState
from airflow.utils.types import DagRunTriggeredByType
from sqlalchemy import select

from tests.differential.in_airflow import AirflowPlayer, Stopped, serve


@cache
def _bundle():
    DagBundlesManager().sync_bundles_to_db()
    return "dags-folder"


class Airflow3(AirflowPlayer):
    version = 3
    index_column = "region_index"

    def load(self):
        bag = BundleDagBag(self.file, bundle_path=self.file.parent, bundle_name=_bundle())
        if bag.import_errors:
            print(bag.import_errors, flush=True)
            return False
        sync_bag_to_db(bag, _bundle(), None)
        self.scheduler.scheduler_dag_bag.clear_cache()
        return True

    def dag(self, session):
        return DBDagBag().get_latest_version_of_dag(self.dag_id, session=session)

    def trigger(self, run_id, date, conf):
        by = DagRunTriggeredByType.CLI
        trigger_dag(self.dag_id, triggered_by=by, run_id=run_id, conf=conf, logical_date=date)

    def clear(self, run_id, task_id, index, *, upstream, downstream, only_failed):
        body = ClearTaskInstancesBody(
            dry_run=False,
            dag_run_id=run_id,
            task_ids=task_id and [task_id if index is None else (task_id, index)],
            include_upstream=upstream,
            include_downstream=downstream,
            only_failed=only_failed,
        )
        with create_session() as session:
            bag = DBDagBag()
            resolver = TaskCoordinateResolver(bag, session)
            post_clear_task_instances(self.dag_id, bag, body, session, None, resolver)

    def mark(self, run_id, task_id, index, state, **relatives):
        with create_session() as session:
            self.dag(session).set_task_instance_state(
                task_id=task_id,
                map_indexes=None if index is None else [index],
                run_id=run_id,
                state=TaskInstanceState(state),
                session=session,
                **relatives,
            )

    def mark_run(self, run_id, state):
        mark = getattr(mark_tasks, f"set_dag_run_state_to_{state}")
        with create_session() as session:
            mark(dag=self.dag(session), run_id=run_id, commit=True, session=session)

    def execute(self, run_id, task_id, index):
        """A try, through the execution API. Returns the id of the trigger, if the task defers."""
        task = self.fresh_task(task_id)
        key = {"dag_id": self.dag_id, "run_id": run_id, "task_id": task_id, "region_index": index}
        with create_session() as session:
            ti = session.scalars(select(TaskInstance).filter_by(**key)).one()
            ti.state = TaskInstanceState.QUEUED
            fields = ("id", "try_number", "region_id", "dag_version_id")
            assignment = Assignment(
                **key,
                **{name: getattr(ti, name) for name in fields},
                map_index=index if task.get_needs_expansion() else -1,
            )
        run_task_in_process(assignment, task, InProcessTestSupervisor._api_client(None, ti.id))
        with create_session() as session:
            query = select(TaskInstance.state, TaskInstance.trigger_id).filter_by(**key)
            state, trigger_id = session.execute(query).one()
        if state == "running":
            raise Stopped("a try ended without a state")
        return trigger_id

    def stored(self, session, ti):
        query = select(XComModelV2.key, XComModelV2.value).filter_by(task_instance_id=ti.id)
        fields = RenderedTaskInstanceFields.get_templated_fields(ti, session=session)
        return session.execute(query).all(), fields


if __name__ == "__main__":
    serve(Airflow3)
