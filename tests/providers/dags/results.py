import json
from pathlib import Path

from airflow.decorators import task


def save_results(dag):
    """End a DAG with a task that saves what the others returned."""
    others = list(dag.tasks)

    @task(dag=dag)
    def results(ti):
        returned = {each.task_id: ti.xcom_pull(task_ids=each.task_id) for each in others}
        Path("results.json").write_text(json.dumps(returned, default=list))

    others >> results()
