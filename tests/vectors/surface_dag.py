"""A DAG that writes down all that its tasks can see of Airflow's classes. See README.md.

It runs unchanged on Airflow 2, Airflow 3 and tidewheel. SURFACE_GENERATION is 2 or 3, and each
subject is written to a file in the folder SURFACE_FOLDER.
"""

import asyncio
import collections
import dataclasses
import datetime as dt
import decimal
import enum
import os
import pathlib
import uuid

import pendulum
from surface_parts import Peek, attempt, save, save_members, show

IS_3 = os.environ["SURFACE_GENERATION"] == "3"
if IS_3:
    from airflow.providers.standard.operators.bash import BashOperator
    from airflow.providers.standard.operators.python import PythonOperator
    from airflow.providers.standard.sensors.python import PythonSensor
    from airflow.sdk import DAG, Asset, BaseHook, BaseOperator, Param, TaskGroup, Variable, task
else:
    from airflow import DAG
    from airflow import Dataset as Asset
    from airflow.decorators import task
    from airflow.hooks.base import BaseHook
    from airflow.models import BaseOperator, Param, Variable
    from airflow.operators.bash import BashOperator
    from airflow.operators.python import PythonOperator
    from airflow.sensors.python import PythonSensor
    from airflow.utils.task_group import TaskGroup


def look(**context):
    ti, dag = context["ti"], context["dag"]
    save("context", {key: attempt(lambda key=key: context[key]) for key in context})
    subjects = {
        "ti": ti,
        "task": context["task"],
        "dag": dag,
        "dag_run": context["dag_run"],
        "params": context["params"],
        "param": context["params"].get_param("n") if hasattr(context["params"], "get_param") else 0,
        "var.value": context["var"]["value"],
        "conn": context["conn"],
        "outlet_events": context["outlet_events"],
        "outlet_event": context["outlet_events"][OUT],
        "inlet_events": context["inlet_events"],
        "asset": OUT,
        "bash": dag.get_task("group.bash"),
        "sensor": dag.get_task("sensor"),
        "mapped": dag.get_task("mapped"),
        "decorated": dag.get_task("push"),
        "decorator": push,
        "group": dag.task_group.get_child_by_label("group"),
        "xcom_arg": dag.get_task("sensor").output,
        "timetable": dag.timetable,
        "connection": BaseHook.get_connection("sample"),
        "Variable": Variable,
        "BaseHook": BaseHook,
        "trigger": Peek(),
    }
    if IS_3:
        subjects["task_state_store"] = context["task_state_store"]
    else:
        subjects["macros"] = context["macros"]
    for name, subject in subjects.items():
        save_members(name, subject)
    names = {
        "Variable": Variable,
        "ti": ti,
        "dag_run": context["dag_run"],
        "dag": dag,
        "context": context,
    }
    names |= {"task": context["task"], "dt": dt, "asyncio": asyncio}
    save(
        "expressions",
        {
            text: attempt(lambda text=text: eval(text, names))
            for text in filter(None, EXPRESSIONS.splitlines())
        },
    )


ONLY_IN_2 = """
tuple(ti.key)
dag_run.logical_date.tzinfo.name
str(ti.execution_date - dag_run.execution_date)
ti.are_dependents_done()
ti.ready_for_retry()
ti.get_previous_ti()
dag.get_num_active_runs(external_trigger=True)
dag.get_num_active_runs(only_running=False)
dag.get_num_task_instances("surface", task_ids=["look"], states=["running"])
dag.get_is_active()
dag.get_concurrency_reached()
dag.is_fixed_time_schedule()
dag.normalize_schedule(context["logical_date"].add(hours=1))
dag.next_dagrun_after_date(None)
dag.following_schedule(context["logical_date"])
dag.previous_schedule(context["logical_date"].add(microseconds=1))
dag.following_schedule(context["logical_date"].subtract(microseconds=1))
len(dag.get_task_instances())
len(dag.get_task_instances_before(dag_run.logical_date, 1))
len(dag_run.find("surface", execution_start_date=context["logical_date"].add(microseconds=1)))
len(dag_run.find("surface", execution_end_date=context["logical_date"].subtract(microseconds=1)))
len(dag_run.find("surface", execution_date=context["logical_date"].add(microseconds=1)))
len(dag_run.find("surface", execution_end_date=context["logical_date"].add(microseconds=1)))
dag_run.active_runs_of_dags(["surface"])
[one.run_id for one in dag_run.get_latest_runs()]
[one.task_id for one in dag_run.fetch_task_instances("surface", dag_run.run_id, ["look"])]
dag_run.find("surface")[0].get_task_instance("group.bash").operator
dag_run.find("surface")[0].get_task_instance("group.bash").priority_weight
dag_run.find("surface")[0].get_task_instance("group.bash").pool
dag_run.get_task_instance("sensor").hostname
dag_run.get_task_instance("sensor").pid
dag_run.get_task_instance("sensor").queued_dttm
Variable.get("absent", default_var=None)
"""
ONLY_IN_3 = """
ti.get_dag("surface").is_paused
ti.get_dag("surface").tags
ti.get_ti_count("surface", None, ["look"], None, None, None, ["running"])
ti.get_task_states("surface", task_ids=["look"])
ti.get_dagrun_state("surface", dag_run.run_id)
str(ti.get_dagrun_state("surface", dag_run.run_id))
asyncio.run(ti.axcom_push("k", (1, 2)))
asyncio.run(ti.axcom_pull("look", key="k"))
sorted(dag.get_task("sensor").get_flat_relative_ids(upstream=True, depth=1))
sorted(dag.partial_subset("sensor", depth=1).task_dict)
sorted(dag.partial_subset("g.*bash").task_dict)
sorted(dag_run.model_dump())
dag_run.model_dump(mode="json")["logical_date"]
dag_run.state == "running"
context["task_state_store"].set("k", (1, {"a": 2}))
context["task_state_store"].get("k")
context["task_state_store"].set("k", dt.date(2026, 5, 1))
context["task_state_store"].set("k", None)
Variable.get("absent", None)
"""
EXPRESSIONS = """
type(dt.datetime.now(dt.timezone.utc) - ti.start_date).__name__
type(ti.start_date - dag_run.start_date).__name__
str(context["data_interval_end"] - context["data_interval_start"])
str(dag_run.data_interval_end - dag_run.data_interval_start)
str(dag_run.logical_date - dag.start_date)
str(dag_run.logical_date - task.start_date)
str(dag_run.logical_date)
repr(dag_run.logical_date)
repr(context["logical_date"])
dag_run.logical_date.strftime("%Z %z")
str(ti.state)
f"{ti.state} {dag_run.state} {dag_run.run_type}"
f"{task.trigger_rule}"
str(task)
str(dag)
str(task.output)
str(dag.get_task("mapped"))
str(context["params"])
ti.task_id in [str(one.task_id) for one in dag.partial_subset("bash").tasks]
sorted(dag.partial_subset("group.bash", include_downstream=True).task_dict)
sorted(one.task_id for one in dag.get_task("sensor").get_upstreams_follow_setups())
[one.node_id for one in dag.task_group.hierarchical_alphabetical_sort()]
[one.task_id for one in dag.get_task("push").iter_mapped_dependants()]
"""
EXPRESSIONS += ONLY_IN_3 if IS_3 else ONLY_IN_2


def callback(name):
    def write(context):
        save(f"{name} context", {key: attempt(lambda key=key: context[key]) for key in context})
        for key in ("ti", "dag_run"):
            if key in context:
                save_members(f"{name} {key}", context[key], methods=False)

    return write


@dataclasses.dataclass
class Point:
    x: int


class Colour(enum.Enum):
    RED = "red"


class Word(str, enum.Enum):  # noqa: UP042
    YES = "yes"


Pair = collections.namedtuple("Pair", "a b")
MAY = dt.datetime(2026, 5, 1, 6, 0, 0, 5)
VALUES = {
    "int keys": {1: "a", 2.5: "b"},
    "constant keys": {True: 1, None: 2, False: 3},
    "nested constant keys": [{"a": {True: 1, None: 2}}],
    "constant keys in a tuple": ({True: 1},),
    "constant keys beside a date": {True: MAY.date()},
    "tuple key": {(1, 2): "a"},
    "date key": {MAY.date(): 1},
    "enum key": {Word.YES: 1},
    "key order": {"bb": 1, "a": 2},
    "tuple": (1, 2),
    "nested tuple": {"a": [(1, 2)]},
    "tuple in a list": [(1, 2)],
    "tuple in a tuple": ((1, 2),),
    "tuple in a dataclass": Point((1, 2)),
    "named tuple": Pair(1, 2),
    "nested named tuple": [Pair(1, 2)],
    "set": {1},
    "nested set": [{1}],
    "frozenset": frozenset({1}),
    "ordered dict": collections.OrderedDict(b=1),
    "default dict": collections.defaultdict(list, a=[1]),
    "deque": collections.deque([1]),
    "range": range(2),
    "naive datetime": MAY,
    "utc datetime": MAY.replace(tzinfo=dt.UTC),
    "offset datetime": MAY.replace(tzinfo=dt.timezone(dt.timedelta(hours=2))),
    "pendulum datetime": pendulum.datetime(2026, 5, 1, tz="Europe/Paris"),
    "pendulum utc": pendulum.datetime(2026, 5, 1),
    "pendulum date": pendulum.date(2026, 5, 1),
    "pendulum duration": pendulum.duration(hours=1),
    "date": MAY.date(),
    "time": MAY.time(),
    "timedelta": dt.timedelta(seconds=1.5),
    "decimal": decimal.Decimal("1.10"),
    "whole decimal": decimal.Decimal("100"),
    "uuid": uuid.UUID(int=1),
    "path": pathlib.Path("/a"),
    "bytes": b"a",
    "enum": Colour.RED,
    "str enum": Word.YES,
    "dataclass": Point(1),
    "nested dataclass": Point(Point(1)),
    "listed dataclass": [Point({True: 1})],
    "set in a dict": {"a": {(1, 2)}},
    "floats": [1.0, 1e22, -0.0, 0.1],
    "nan": float("nan"),
    "big int": 2**70,
    "text": "é\U0001f600",
    "json text": '{"a": 1}',
    "empty": [{}, [], "", 0, False, None],
}
KEYS = {"int": 1, "true": True, "float": 1.5, "none": None, "empty": "", "slash": "a/b c"}


@task
def push(ti=None):
    for name, value in VALUES.items():
        attempt(lambda name=name, value=value: ti.xcom_push(key=name, value=value))
    pushed = {
        name: attempt(lambda key=key, name=name: ti.xcom_push(key=key, value=name))
        for name, key in KEYS.items()
    }
    save("xcom pushes", pushed)
    return {True: (1, 2), None: 2}


@task
def pull(returned, ti=None):
    def pulled(key):
        return attempt(lambda: ti.xcom_pull(task_ids="push", key=key))

    save("xcom values", {name: pulled(name) for name in VALUES} | {"returned": show(returned)})
    save("xcom keys", {repr(key): pulled(key) for key in (1, "1", True, "1.5", 1.5, "a/b c")})


@task
def mapped(number):
    return number


@task
def collect(values, ti=None):
    pulled = ti.xcom_pull(task_ids="mapped")
    save("mapped values", {"given": str(list(values)), "pulled": str(list(pulled))})


class Waits(BaseOperator):
    def execute(self, context):
        self.defer(
            trigger=Peek(),
            method_name="resume",
            kwargs={"kept": (1, {2: MAY.date(), "at": MAY.replace(tzinfo=dt.UTC)})},
        )

    def resume(self, context, event, kept):
        save("resumed", {"event": show(event), "kept": show(kept)})


def fail():
    raise ValueError("on purpose")


OUT = Asset("s3://bucket/out")
with DAG(
    "surface",
    schedule="0 6 * * *",
    start_date=dt.datetime(2026, 5, 1),
    end_date=dt.datetime(2026, 5, 1, 12),
    catchup=True,
    is_paused_upon_creation=False,
    default_args={"owner": "sam"},
    params={"n": Param(1, type="integer")},
    tags=["a"],
    on_success_callback=callback("dag callback"),
):
    first = PythonOperator(
        task_id="look",
        python_callable=look,
        outlets=[OUT],
        on_success_callback=callback("success callback"),
    )
    with TaskGroup("group") as group:
        BashOperator(task_id="bash", bash_command="true")
    last = PythonSensor(task_id="sensor", python_callable=lambda: True, trigger_rule="all_done")
    first >> group >> last
    pull(push()) >> last
    collect(mapped.expand(number=[1, 2])) >> last
    Waits(task_id="waits") >> last
    on_failure = callback("failure callback")
    PythonOperator(task_id="fails", python_callable=fail, on_failure_callback=on_failure) >> last
