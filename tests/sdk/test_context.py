"""The context and templates, against what Airflow 2.11 and 3.4 gave for the same runs."""

import copy
import json
from datetime import UTC, datetime
from pathlib import Path

import pendulum
import pytest
from jinja2 import UndefinedError

from tidewheel.model import records
from tidewheel.model.states import RunState, RunType, TaskState
from tidewheel.sdk.dags.dag import DAG, SdkDAG
from tidewheel.sdk.runs.context import context_to_airflow_vars, set_current_context
from tidewheel.sdk.runs.local_run import LocalRun
from tidewheel.sdk.runs.task_instance import TaskInstance
from tidewheel.sdk.tasks.python import PythonOperator

RECORDED = json.loads((Path(__file__).parents[1] / "vectors/context.json").read_text())
CASES = [(version, name) for version in RECORDED for name in RECORDED[version]["runs"]]
PLAIN_TYPES = ("str", "NoneType", "bool", "int", "list", "pendulum.datetime.DateTime")
ABSENT = {"templates_dict"}  # set by the operator as it runs


def moment(text):
    return text and datetime.fromisoformat(text).replace(tzinfo=UTC)


def instance(version, name, task_id="dump"):
    case = RECORDED[version]["runs"][name]
    is_zoned = name == "scheduled_new_york"
    with (DAG if version == "af2" else SdkDAG)(
        case["dag_id"],
        schedule="0 22 * * *" if is_zoned else "0 6 * * *",
        start_date=pendulum.datetime(2026, 5, 1, tz="America/New_York" if is_zoned else "UTC"),
        default_args={"owner": "sam", "email": "sam@example.invalid"},
        params={"word": "default", "count": 2},
        user_defined_macros={"double": lambda number: number * 2},
    ) as dag:
        PythonOperator(task_id=task_id, python_callable=print)
    given = case["run"]
    after = case["renders"]["{{ dag_run.run_after }}"].get("value") or given["data_interval_end"]
    run = records.Run(
        1,
        dag.dag_id,
        given["run_id"],
        RunType(given["run_type"]),
        RunState.RUNNING,
        "",
        moment(after),
        moment(after),
        *(moment(given[k]) for k in ("logical_date", "data_interval_start", "data_interval_end")),
        conf={"word": "typed"} if name == "manual" else {},
    )
    task = records.TaskInstance(1, task_id, state=TaskState.RUNNING, try_number=1)
    return case, TaskInstance.of(task, LocalRun(run, dag))


@pytest.mark.parametrize(("version", "name"), CASES)
def test_keys_have_airflows_values(version, name):
    case, ti = instance(version, name)
    context = ti.get_template_context()
    assert set(case["keys"]) - ABSENT <= set(context)
    assert ("ds" in context) == ("ds" in case["keys"])
    for key, recorded in case["keys"].items():
        if recorded["type"] in PLAIN_TYPES and key not in ABSENT and not key.endswith("_success"):
            assert (key, str(context[key])) == (key, recorded["rendered"])
            assert type(context[key]).__name__ == recorded["type"].rpartition(".")[2]


@pytest.mark.parametrize(("version", "name"), CASES)
def test_templates_render_as_in_airflow(version, name, monkeypatch):
    monkeypatch.setenv("AIRFLOW_VAR_COLOUR", "teal")
    monkeypatch.setenv("AIRFLOW_VAR_SHAPE", '{"sides": 3}')
    monkeypatch.setenv("AIRFLOW_CONN_SAMPLE", "postgres://db.example.invalid")
    case, ti = instance(version, name)
    context = ti.get_template_context()
    for source, recorded in (case["renders"] | case["whitespace"]).items():
        if "value" in recorded:
            with set_current_context(context):
                rendered = ti.task.render_template(source, context)
            assert (source, rendered) == (source, recorded["value"])
        elif not source.startswith(("{{ dag.", "{{ dag_run.")):  # both versions' names work here
            with pytest.raises((UndefinedError, KeyError, TypeError)):
                ti.task.render_template(source, context)


@pytest.mark.parametrize(("version", "name"), CASES)
def test_programs_get_airflows_variables(version, name):
    case, ti = instance(version, name, "env")
    exported = context_to_airflow_vars(ti.get_template_context(), in_env_var_format=True)
    assert exported.items() >= case["bash_env"].items()


@pytest.mark.parametrize(
    "read",
    [
        dict,
        copy.copy,
        lambda context: {**context},
        lambda context: (lambda **keywords: keywords)(**context),
        lambda context: context | {},
        lambda context: {} | context,
        lambda context: dict(context.items()),
        lambda context: dict(zip(context, context.values(), strict=True)),
        lambda context: json.loads(json.dumps(context, default=str)),
        lambda context: {"ds": context.get("ds")},
        lambda context: {"ds": context.pop("ds")},
        lambda context: {"ds": context.setdefault("ds")},
        lambda context: {"ds": "{ds}".format_map(context)},
    ],
)
def test_the_context_is_a_dict_however_it_is_read(read):
    case, ti = instance("af3", "scheduled_new_york")
    context = ti.get_template_context()
    assert isinstance(context, dict)
    assert read(context)["ds"] == case["keys"]["ds"]["rendered"]


def test_ts_nodash_with_tz_keeps_microseconds_and_drops_a_zones_minus_sign():
    _, ti = instance("af2", "manual")
    ti.dag_run.record.logical_date = datetime(2026, 5, 1, 6, 0, 0, 120, UTC)
    source = (
        "{{ ts_nodash_with_tz }} {{ ts_nodash }} "
        "{{ logical_date.in_timezone('America/New_York') | ts_nodash_with_tz }}"
    )
    assert ti.task.render_template(source, ti.get_template_context()) == (
        "20260501T060000.000120+0000 20260501T060000 20260501T020000.0001200400"
    )
