from datetime import datetime

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG, Param, task

PARAMS = {
    "n": Param(5, type="integer", minimum=1, title="Row limit", description="At most this many."),
    "ratio": Param(0.5, type="number"),
    "flag": True,
    "maybe": Param(None, type=["boolean", "null"]),
    "comment": Param(None, type=["string", "null"], examples=["rerun", "repair"]),
    "suffix": "",
    "level": Param(2, enum=[1, 2, None], values_display={"1": "Low", "2": "High"}),
    "day": Param("2024-05-01", type="string", format="date", section="When"),
    "at": Param("2024-05-01T10:00:00Z", type="string", format="date-time", section="When"),
    "clock": Param("06:30:00", type="string", format="time", section="When"),
    "tables": Param(["orders", "007"], type="array", description_md="To **load**.", section="What"),
    "ids": Param([1, 2], type="array", items={"type": "integer"}, section="What"),
    "regions": Param(["us", "eu"], type="array", examples=["eu", "us", "asia"], section="What"),
    "options": Param({"a": [1, None]}, type="object", section="What"),
    "either": Param("5", type=["string", "integer"]),
    "version": Param("v1", const="v1"),
    "command": "echo one; echo two",
    "api_key": "hunter2-default",
    "ceiling": float("inf"),
}

with DAG(
    "typed_params", params=PARAMS, start_date=datetime(2020, 1, 1), is_paused_upon_creation=False
):

    @task
    def look(dag_run=None, params=None):
        seen = (dag_run.conf, params)
        return [(one["api_key"][::-1], one["ceiling"] > 1e300) for one in seen]

    look()
    BashOperator(task_id="shell", bash_command="{{ params.command }}", params={"command": "true"})
