import json
from pathlib import Path

import pytest
from airflow import DAG
from airflow.decorators import task
from airflow.exceptions import ParamValidationError
from airflow.models.param import Param
from airflow.operators.trigger_dagrun import TriggerDagRunOperator

from tests.support.held_runs import states
from tests.vectors import params as cases

RECORDED = json.loads(Path(cases.__file__).with_suffix(".json").read_text())


def test_a_value_is_refused_if_either_airflow_refuses_it():
    def accepts(schema, value):
        try:
            Param(schema=schema).resolve(value)
        except ParamValidationError:
            return False
        return True

    for schema, *marks in zip(cases.SCHEMAS, cases.marks(accepts), *RECORDED.values(), strict=True):
        for value, ours, in_2, in_3 in zip(cases.VALUES, *marks, strict=True):
            assert (ours == "+") == (in_2 == in_3 == "+"), (schema, value)


@pytest.mark.parametrize(
    ("module", "format", "loads"),
    [
        ("airflow", "date-time", False),
        ("airflow", "duration", True),
        ("airflow.sdk", "date-time", True),
        ("airflow.sdk", "duration", False),
    ],
)
def test_a_default_is_checked_as_the_dags_own_airflow_checks_it(load, module, format, loads):
    loaded = load(f"""
        from {module} import DAG
        from airflow.models.param import Param
        params = {{"p": Param("x", format={format!r})}}
        d = DAG("d", schedule="@daily", start_date=START, params=params)
    """)
    assert [dag.params.dump() for dag in loaded.dags.values()] == [{"p": "x"}] * loads
    assert ["is not a" in str(error) for error in loaded.errors] == [True] * (not loads)


def test_a_task_that_triggers_a_dag_with_a_bad_value_fails():
    with DAG("wants_a_time", schedule=None, params={"at": Param(format="date-time")}) as target:
        task(lambda: None, task_id="t")()
    with DAG("d", schedule=None) as dag:
        for name, at in (("good", "2026-01-01T00:00:00Z"), ("bad", "yesterday")):
            TriggerDagRunOperator(task_id=name, trigger_dag_id=target.dag_id, conf={"at": at})
    assert states(dag.test()) == {"good": "success", "bad": "failed"}


def test_a_tasks_own_default_is_checked_when_it_runs():
    with DAG("d", schedule=None) as dag:
        for name, default in (("good", 1), ("bad", "x")):
            params = {"n": Param(default, type="integer")}
            task(lambda params: params["n"], task_id=name, params=params)()
    assert states(dag.test()) == {"good": "success", "bad": "failed"}
