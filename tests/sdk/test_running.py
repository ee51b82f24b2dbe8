"""What tasks see and do, through `dag.test()` and real processes."""

import copy
import json
import os
import signal
import time
from datetime import UTC, datetime, timedelta

import pytest

from tidewheel import settings
from tidewheel.model.errors import UserError
from tidewheel.model.limits import XCOM_PART_BYTES
from tidewheel.sdk.assets.definitions import Asset, Metadata
from tidewheel.sdk.dags.dag import DAG, SdkDAG
from tidewheel.sdk.dags.decorator import dag as dag_function
from tidewheel.sdk.dags.params import Param
from tidewheel.sdk.runs.dag_run import DagRun
from tidewheel.sdk.runs.notifiers import BaseNotifier
from tidewheel.sdk.runs.task_instance import TaskInstance
from tidewheel.sdk.runs.triggers import BaseTrigger, TaskSkippedEvent, TriggerEvent
from tidewheel.sdk.runs.xcom import BaseXCom
from tidewheel.sdk.runtime.variables import Variable
from tidewheel.sdk.standard.bash import BashOperator
from tidewheel.sdk.tasks.decorators import task
from tidewheel.sdk.tasks.group_decorator import task_group
from tidewheel.sdk.tasks.operator import BaseOperator
from tidewheel.sdk.tasks.retry_policies import ExceptionRetryPolicy, RetryAction, RetryRule

MAY = datetime(2026, 5, 1, tzinfo=UTC)
AT_ONCE = {"retry_delay": timedelta(0)}


def states(run):
    return {ti.task_id: ti.state for ti in run.get_task_instances()}


def output(run, task_id, **options):
    return run.get_task_instances()[0].xcom_pull(task_id, **options)


@pytest.fixture
def journal(tmp_path):
    """Lines written from any process."""
    path = tmp_path / "journal"
    path.touch()

    def write(*words):
        with path.open("a") as file:
            print(*words, file=file)

    write.lines = lambda: path.read_text().splitlines()
    return write


def test_values_flow_through_mapping_of_every_kind():
    @task
    def items():
        return [1, 2]

    @task(map_index_template="{{ task.op_kwargs.a }}")
    def add(a, b):
        return a + b

    @task
    def collect(values):
        return copy.deepcopy(values)

    @task_group
    def each(item):
        return add(add(item, 100), 1000)

    with DAG("d", schedule=None) as dag:
        source = items()
        product = add.override(task_id="product").expand(a=source, b=[10, 20])
        add.override(task_id="chained").partial(b=1).expand(a=product)
        joined = source.concat(source.map(lambda n: -n)).map(lambda n: {"a": n, "b": 0})
        add.override(task_id="joined").expand_kwargs(joined)
        collect(each.expand(item=source))
        collect.override(task_id="zipped")(source.zip(source))
    run = dag.test()
    assert output(run, "chained") == [12, 22, 13, 23]
    assert output(run, "joined") == [1, 2, -1, -2]
    assert output(run, "collect") == [1101, 1102]
    assert output(run, "zipped") == [[1, 1], [2, 2]]  # as Airflow 2 stores them
    assert run.get_task_instance("joined", map_index=3).rendered_map_index == "-2"


def test_mapped_data_is_never_a_template():
    @task
    def texts():
        return ["{{ 1 + 1 }}"]

    @task
    def keep(data, written):
        return [data, written]

    with DAG("d", schedule=None) as dag:
        keep.expand(data=texts(), written=["{{ 1 + 1 }}"])
        BashOperator.partial(task_id="sh", env={"N": "{{ 2 }}"}).expand(bash_command=["echo $N"])
    run = dag.test()
    assert (output(run, "keep"), output(run, "sh")) == ([["{{ 1 + 1 }}", "2"]], ["2"])


def test_a_value_that_cannot_be_mapped_over_fails_its_task(capsys):
    with DAG("d", schedule=None) as dag:
        task(lambda x: x, task_id="use").expand(x=task(lambda: "text", task_id="make")())
    assert states(dag.test()) == {"make": "failed", "use": "upstream_failed"}
    assert "return a list" in capsys.readouterr().out


def test_large_and_multiple_outputs_arrive_whole():
    text = "é" * XCOM_PART_BYTES

    @task
    def make() -> dict[str, object]:
        return {"big": text, "when": MAY}

    @task
    def check(big, when):
        assert (big, when) == (text, MAY)

    with DAG("d", schedule=None) as dag:
        made = make()
        check(made["big"], made["when"])
    assert dag.test().state == "success"


@pytest.mark.parametrize(
    ("kind", "wanted"),
    [(DAG, ["value", "noted", ["value"], 5]), (SdkDAG, [None, None, [None, "value"], None])],
)
def test_xcom_pull_follows_the_generation(kind, wanted):
    @task
    def push(ti):
        ti.xcom_push("note", "noted")
        return "value"

    @task
    def pull(ti):
        absent = ti.xcom_pull("absent", default=5)
        return [ti.xcom_pull(), ti.xcom_pull(key="note"), ti.xcom_pull(["absent", "push"]), absent]

    with kind("d", schedule=None) as dag:
        push() >> pull()
    assert output(dag.test(), "pull") == wanted


class Wrapping(BaseXCom):
    @staticmethod
    def serialize_value(value, key=None):
        return BaseXCom.serialize_value({key: value})

    @staticmethod
    def deserialize_value(result):
        return ["through the backend", BaseXCom.deserialize_value(result)]


def test_a_custom_backend_sees_every_value(monkeypatch):
    monkeypatch.setenv("AIRFLOW__CORE__XCOM_BACKEND", f"{__name__}.Wrapping")
    settings.reload()
    with DAG("d", schedule=None) as dag:
        task(lambda: 1, task_id="t")()
    assert output(dag.test(), "t") == ["through the backend", {"return_value": 1}]


def test_callbacks_follow_each_try_and_the_run(journal):
    class Note(BaseNotifier):
        template_fields = ("text",)

        def __init__(self, text):
            self.text = text

        def notify(self, context):
            journal(self.text)

    def broken(context):
        raise RuntimeError("in a callback")

    with DAG(
        "d", schedule=None, on_failure_callback=Note("run {{ reason }} {{ ti.task_id }}")
    ) as dag:
        task(
            lambda: 1 / 0,
            task_id="t",
            retries=1,
            on_retry_callback=[broken, Note("{{ ti.state }} {{ ti.try_number }}")],
            on_failure_callback=Note("{{ ti.state }} {{ exception }}"),
            **AT_ONCE,
        )()
    dag.test()
    assert sorted(journal.lines()) == [
        "failed division by zero",
        "run task_failure t",
        "up_for_retry 1",
    ]


def test_a_killed_task_still_raises_its_alarm(journal):
    with DAG("d", schedule=None) as dag:
        task(
            lambda: os.kill(os.getpid(), signal.SIGKILL),
            task_id="t",
            on_failure_callback=lambda context: journal(context["ds"], context["exception"]),
        )()
    assert dag.test(MAY).state == "failed"
    (line,) = journal.lines()
    assert line.startswith("2026-05-01")
    assert "SIGKILL" in line


def test_a_timeout_passes_through_except_and_calls_on_kill(journal):
    class Stubborn(BaseOperator):
        def execute(self, context):
            try:
                time.sleep(60)
            except Exception:
                journal("caught")

        def on_kill(self):
            journal("killed")

    with DAG("d", schedule=None) as dag:
        Stubborn(task_id="t", execution_timeout=timedelta(seconds=0.2))
    assert (dag.test().state, journal.lines()) == ("failed", ["killed"])


class Echo(BaseTrigger):
    def __init__(self, value):
        self.value = value

    def serialize(self):
        return f"{__name__}.Echo", {"value": self.value}

    async def run(self):
        if self.value == "break":
            raise RuntimeError("in a trigger")
        yield TaskSkippedEvent() if self.value == "skip" else TriggerEvent(self.value)


class Waiting(BaseOperator):
    def __init__(self, value, **kwargs):
        super().__init__(**kwargs)
        self.value = value

    def execute(self, context):
        self.defer(trigger=Echo(self.value), method_name="done", kwargs={"kept": (1, 2)})

    def done(self, context, event, kept):
        return [event, kept]


def test_a_deferred_task_goes_on_as_its_trigger_says():
    with DAG("d", schedule=None) as dag:
        for name, value in {"fires": MAY, "skips": "skip", "breaks": "break"}.items():
            Waiting(task_id=name, value=value)
    run = dag.test()
    assert states(run) == {"fires": "success", "skips": "skipped", "breaks": "failed"}
    assert output(run, "fires") == [MAY, [1, 2]]


def test_a_retry_policy_decides_by_exception():
    policy = ExceptionRetryPolicy(
        [
            RetryRule("builtins.ZeroDivisionError", RetryAction.FAIL),
            RetryRule(LookupError, retry_delay=timedelta(0)),
        ]
    )
    with SdkDAG("d", default_args={"retries": 1, "retry_policy": policy}) as dag:
        task(lambda: 1 / 0, task_id="final")()
        task(lambda: {}[0], task_id="passing")()
    assert [ti.try_number for ti in dag.test().get_task_instances()] == [1, 2]


def test_task_state_outlives_a_try_and_xcoms_do_not():
    @task(retries=1, **AT_ONCE)
    def resume(ti, task_state_store):
        if ti.try_number == 1:
            task_state_store.set("job", 7)
            task_state_store.set("lease", 8, retention=timedelta(0))
            ti.xcom_push("job", 9)
            raise RuntimeError("cut off")
        return [task_state_store.get("job"), task_state_store.get("lease"), ti.xcom_pull(key="job")]

    with SdkDAG("d") as dag:
        resume()
    assert output(dag.test(), "resume") == [7, 8, None]  # retention only guides a clean-up


def test_conf_becomes_params_and_is_checked():
    @dag_function(schedule=None, params={"n": Param(1, type="integer")})
    def example(word="default"):
        task(lambda given, params: [given, params["n"]], task_id="t")(word)

    assert output(example().test(run_conf={"word": "typed"}), "t") == ["typed", 1]
    with pytest.raises(UserError, match="not of type 'integer'"):
        example().test(run_conf={"n": "x"})


def test_conditions_skip_and_a_pattern_marks_success():
    with DAG("d", schedule=None) as dag:
        task.run_if(lambda context: False)(task(print, task_id="never"))()
        task.skip_if(lambda context: False)(task(print, task_id="always"))()
        task(lambda: 1 / 0, task_id="marked")()
    run = dag.test(mark_success_pattern="mark.*")
    assert states(run) == {"never": "skipped", "always": "success", "marked": "success"}


def test_tasks_read_runs_tasks_variables_and_asset_events(tmp_path):
    orders = Asset("orders", "s3://bucket/orders")
    (tmp_path / "variables.json").write_text(json.dumps({"colour": "teal"}))

    @task(outlets=[orders])
    def produce():
        yield Metadata(orders, {"rows": 3})

    @task(inlets=[orders])
    def look(dag_run, inlet_events, prev_start_date_success):
        return [
            [run.run_id for run in DagRun.find(dag_id="d", execution_date=MAY)] == [dag_run.run_id],
            dag_run.get_task_instance("produce").state,
            inlet_events[orders][-1].extra,
            prev_start_date_success,
            Variable.get("colour"),
        ]

    with DAG("d", schedule=None) as dag:
        produce() >> look()
    run = dag.test(MAY, variable_file_path=str(tmp_path / "variables.json"))
    assert output(run, "look") == [True, "success", {"rows": 3}, None, "teal"]


def test_an_asset_function_makes_a_dag(load):
    loaded = load("""
        from airflow.sdk import asset
        @asset(schedule="@daily", uri="s3://bucket/raw")
        def raw(): ...
        @asset(schedule=raw)
        def clean(self, raw): return [self.name, raw.uri]
    """)
    assert list(loaded.dags) == ["raw", "clean"]
    assert output(loaded.dags["clean"].test(), "clean") == ["clean", "s3://bucket/raw"]


def test_bash_output_appears_only_on_success(project):
    with DAG("d", schedule=None) as dag:
        BashOperator(task_id="good", bash_command="echo whole > {{ atomic_path('good.csv') }}")
        BashOperator(task_id="bad", bash_command="echo half > {{ atomic_path('bad.csv') }}; false")
    dag.test()
    assert {path.name for path in project.folder.glob("[!.]*")} == {"dags", "good.csv"}


def test_an_injected_command_never_runs_and_is_not_retried(tmp_path):
    with DAG("d", schedule=None) as dag:
        BashOperator(task_id="t", bash_command="echo {{ dag_run.conf.name }}", retries=2, **AT_ONCE)
    (ti,) = dag.test(run_conf={"name": f"x; touch {tmp_path}/made"}).get_task_instances()
    assert (ti.state, ti.try_number, (tmp_path / "made").exists()) == ("failed", 1, False)


def test_in_process_tasks_share_the_callers_memory():
    seen = []
    with DAG("d", schedule=None) as dag:
        task(lambda ds: seen.append(ds), task_id="t")()
    dag.test(MAY, in_process=True)
    assert seen == ["2026-05-01"]


def test_a_success_callback_reads_what_its_task_returned(journal):
    with DAG("d", schedule=None) as dag:
        task(
            lambda: "result",
            task_id="t",
            on_success_callback=lambda context: journal(context["ti"].xcom_pull("t")),
        )()
    dag.test()
    assert journal.lines() == ["result"]


def test_conf_is_an_ordinary_parameter_name_in_airflow_3():
    with SdkDAG("d") as dag:
        task(lambda conf="mine": conf, task_id="t")()
    assert output(dag.test(), "t") == "mine"


def test_a_value_that_came_through_an_xcom_is_still_not_code(tmp_path):
    with DAG("d", schedule=None) as dag:
        name = task(lambda params: params["name"], task_id="read")()
        name >> BashOperator(task_id="greet", bash_command=f"echo {name}")
    assert output(dag.test(run_conf={"name": "Ada"}), "greet") == "Ada"
    run = dag.test(run_conf={"name": f"x; touch {tmp_path}/made"})
    assert (states(run)["greet"], (tmp_path / "made").exists()) == ("failed", False)


def test_an_operator_sees_the_runs_params_and_still_cannot_run_them():
    class Show(BaseOperator):
        def execute(self, context):
            return self.params["name"]

    with DAG("d", schedule=None, params={"name": "default"}) as dag:
        Show(task_id="show")
        task.bash(lambda params: f"echo {params['name']}", task_id="built")()
    run = dag.test(run_conf={"name": "a; true"})
    assert (output(run, "show"), states(run)["built"]) == ("a; true", "failed")


def test_tasks_of_a_run_made_by_hand_share_xcoms():
    with DAG("d", schedule=None) as dag:
        task(lambda n: n + 1, task_id="b")(task(lambda params: params["n"], task_id="a")())
    run = dag.create_dagrun(state="running", execution_date=MAY, conf={"n": 1})
    for ti in run.get_task_instances():
        ti.run(ignore_ti_state=True)
    assert (states(run), output(run, "b")) == ({"a": "success", "b": "success"}, 2)


def test_a_task_instance_runs_with_no_engine():
    with DAG("d", schedule=None):
        ti = TaskInstance(task(lambda ds: ds, task_id="t")().operator, execution_date=MAY)
    ti.run()
    assert (ti.state, ti.xcom_pull("t")) == ("success", "2026-05-01")


def test_a_task_lists_the_stored_variables(load):
    dag = load("""
        from airflow.sdk import DAG, Variable, task
        with DAG("d"):
            @task
            def listed():
                for key in ("etl_b", "other", "etl_a", "etl_gone"):
                    Variable.set(key, 1)
                Variable.delete("etl_gone")
                return Variable.keys("etl_")
            listed()
    """).dags["d"]
    assert dag.test().get_task_instance("listed").xcom_pull("listed") == ["etl_a", "etl_b"]


def test_a_mapped_operator_is_made_with_its_dag_in_sight():
    class Report(BaseOperator):
        def __init__(self, item, **kwargs):
            super().__init__(**kwargs)
            self.title = f"{self.dag.dag_id} {self.task_id} {self.params['a']}{self.params['b']}"

        def execute(self, context):
            return self.title, self.dag.task_ids

    with DAG("d", schedule=None, params={"a": 1}) as dag:
        Report.partial(task_id="t", params={"b": 2}).expand(item=[0])
    assert output(dag.test(), "t") == [("d t 12", ["t"])]


@pytest.mark.parametrize(("kind", "expected"), [(DAG, "None"), (SdkDAG, "[]")])
def test_a_task_mapped_over_nothing_gives(kind, expected):
    @task(trigger_rule="none_failed")
    def show(value):
        return str(value)

    with kind("d", schedule=None) as dag:
        nothing = show.expand(value=[])
        show.override(task_id="whole")(nothing)
    assert output(dag.test(), "whole") == expected


def test_post_execute_and_callbacks_see_the_result_and_the_arguments(journal):
    @task(
        post_execute=lambda context, _: journal(context["ti"].xcom_pull("load")),
        on_success_callback=lambda context: journal(context["table"], context["run_id"] != "mine"),
    )
    def load(table, run_id):
        return 5

    with DAG("d", schedule=None) as dag:
        load(table="sales", run_id="mine")
    dag.test()
    assert journal.lines() == ["5", "sales True"]


@pytest.mark.parametrize(("kind", "tries"), [(DAG, 1), (SdkDAG, 2)])
def test_only_in_airflow_2_can_a_task_give_up_its_retries(kind, tries):
    @task(retries=1, **AT_ONCE)
    def hopeless(task=None):
        task.retries = 0
        raise ValueError

    with kind("d", schedule=None) as dag:
        hopeless()
    (ti,) = dag.test().get_task_instances()
    assert (ti.state, ti.try_number) == ("failed", tries)


def test_an_argument_that_cannot_be_shown_as_it_is_still_arrives():
    odd = [2**70, os.fsdecode(b"caf\xe9.csv")]

    @task
    def check(value):
        assert value == odd

    with DAG("d", schedule=None) as dag:
        check(odd)
    assert states(dag.test()) == {"check": "success"}
