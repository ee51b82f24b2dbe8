import subprocess
import sys
import zipfile
from datetime import UTC, datetime

import pytest
from airflow import DAG
from airflow.decorators import task
from airflow.operators.empty import EmptyOperator
from airflow.operators.python import ExternalPythonOperator, PythonVirtualenvOperator

from tests.support.held_runs import output, states
from tests.support.project import BIN

DAY = datetime(2026, 5, 1, tzinfo=UTC)


@pytest.fixture
def bare_python(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    return str(tmp_path / "bare/bin/python")


@pytest.fixture
def wheels(tmp_path):
    """A folder with one installable package, so that no test needs the network."""
    with zipfile.ZipFile(tmp_path / "greeting-1.0-py3-none-any.whl", "w") as wheel:
        info = "greeting-1.0.dist-info"
        wheel.writestr("greeting.py", "WORD = 'hello'\n")
        wheel.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\nName: greeting\nVersion: 1.0\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{info}/RECORD", "")
    return str(tmp_path)


def test_a_function_runs_in_a_python_that_has_nothing_installed(bare_python, capfd):
    def leave():
        raise SystemExit(7)

    def fail():
        raise KeyError("the cause")

    def wants_ti(ti):
        pass

    with DAG("outside", schedule=None, params={"size": 3}) as dag:

        @task.external_python(
            python=bare_python,
            string_args=["given"],
        )
        def describe(word, logical_date, params, dag_run, **context):
            text = """one
two"""
            listed = virtualenv_string_args  # noqa: F821
            return [word, logical_date, params, dag_run.dag_id, context["ds"], listed, text]

        @task.branch_external_python(python=bare_python)
        def choose():
            return "a"

        @task.external_python(python=bare_python)
        def total(numbers):
            return sum(numbers)

        total(task(lambda n: n, task_id="each").expand(n=[1, 2]))
        describe("{{ ds_nodash }}")
        choose() >> [EmptyOperator(task_id="a"), EmptyOperator(task_id="b")]
        for function in (leave, fail, wants_ti):
            ExternalPythonOperator(
                task_id=function.__name__,
                python_callable=function,
                python=bare_python,
                skip_on_exit_code=7,
            )

    run = dag.test(logical_date=DAY)

    described = ["20260501", DAY, {"size": 3}, "outside", "2026-05-01", ["given"], "one\ntwo"]
    assert output(run, "describe") == described
    assert output(run, "total") == 3
    assert {name: state for name, state in states(run).items() if state != "success"} == {
        "b": "skipped",
        "leave": "skipped",
        "fail": "failed",
        "wants_ti": "failed",
    }
    log = "".join(capfd.readouterr())
    assert "fail() exited with code 1: KeyError: 'the cause'" in log
    assert "'ti' cannot be sent to another Python" in log


@pytest.mark.parametrize("method", ["uv", pytest.param("pip", marks=pytest.mark.slow)])
def test_an_environment_is_built_once_for_tasks_that_share_a_cache(
    method, wheels, tmp_path, monkeypatch
):
    monkeypatch.setenv("AIRFLOW__STANDARD__VENV_INSTALL_METHOD", method)
    monkeypatch.setenv("PATH", str(BIN), prepend=":")
    with DAG("cached", schedule=None) as dag:

        @task.virtualenv(
            requirements="greeting==1.0",
            system_site_packages=False,
            index_urls=[],
            pip_install_options=["--find-links", wheels],
            venv_cache_path=str(tmp_path / "cache"),
        )
        def greet(name):
            import importlib.util

            import greeting

            return f"{greeting.WORD} {name} {importlib.util.find_spec('pendulum')}"

        greet.expand(name=["a", "b"])

    assert list(output(dag.test(), "greet")) == ["hello a None", "hello b None"]
    assert len(list((tmp_path / "cache").glob("*/bin"))) == 1


def test_by_default_an_environment_sees_the_installed_packages():
    def kind_of(logical_date):
        return type(logical_date).__module__

    with DAG("shared", schedule=None) as dag:
        PythonVirtualenvOperator(task_id="t", python_callable=kind_of)

    assert output(dag.test(), "t") == "pendulum.datetime"


def test_a_lambda_is_refused():
    with pytest.raises(ValueError, match="plain `def`"):
        PythonVirtualenvOperator(task_id="t", python_callable=lambda: 1)
