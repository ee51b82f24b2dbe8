import json
import sys
from datetime import UTC, datetime, timedelta
from io import BytesIO
from pathlib import Path

import pytest
from airflow import DAG
from airflow.decorators import task
from airflow.operators.bash import BashOperator
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.held_runs import output, states
from tidewheel.sdk.standard.subprocess_hook import _relay
from tidewheel.settings import reload

RECORDED = json.loads((Path(__file__).parents[1] / "vectors" / "context.json").read_text())
DAY = datetime(2026, 5, 5, tzinfo=UTC)


@pytest.mark.parametrize("version", ["af2", "af3"])
def test_commands_end_as_they_do_in_airflow(version, project, monkeypatch):
    monkeypatch.setenv("TIDEWHEEL_GENERATION", version[-1])
    reload()
    for name in ("hello.sh", "hello.bash"):
        script = 'echo "ds={{ ds }} word={{ params.word }} arg0=$(basename $0)"\n'
        project.write(f"scripts/{name}", script)
    monkeypatch.setenv("PROBE_OUT", "set")
    places = {"<out>": str(project.folder), "<dags>": str(project.dags)}
    text = json.dumps(RECORDED[version]["bash"])
    for placeholder, path in places.items():
        text = text.replace(placeholder, path)
    cases = json.loads(text)
    options = {"params": {"word": "default"}, "template_searchpath": str(project.dags)}
    with DAG("bash", schedule=None, **options) as dag:
        for name, case in cases.items():
            BashOperator(task_id=name, **case["arguments"])

    run = dag.test(logical_date=DAY)

    assert states(run) == {name: case["state"] for name, case in cases.items()}
    for name, case in cases.items():
        expected, got = case.get("xcom"), output(run, name)
        if expected and "<" in expected:
            before, after = expected.partition("<")[0], expected.rpartition(">")[2]
            assert got.startswith(before), name
            assert got.endswith(after), name
        else:
            assert got == expected, name


def test_beyond_the_recorded_cases(capfd):
    with DAG("bash", schedule=None) as dag:
        BashOperator(task_id="huge", bash_command=f"x={'x' * 300_000}; printf $x | wc -c")
        BashOperator(task_id="bytes", bash_command=r"printf 'a\377'")
        BashOperator(task_id="processed", bash_command="echo '[1]'", output_processor=json.loads)
        BashOperator(task_id="no_skip", bash_command="exit 99", skip_on_exit_code=None)
        BashOperator(task_id="number", bash_command="true", env={"COUNT": 1})
        BashOperator(task_id="killed", bash_command="kill -9 $$")
        BashOperator(task_id="command", bash_command="airflow version", env={"A": "1"})
        BashOperator(
            task_id="slow", bash_command="sleep 60", execution_timeout=timedelta(seconds=0.2)
        )

        @task.bash(env={"WHO": "you"})
        def built(word, ds):
            return f"echo {word} $WHO {ds} {{{{ ds_nodash }}}}"

        @task.bash(multiple_outputs=True, output_processor=json.loads)
        def words():
            return """echo '{"first": "hello"}'"""

        built(words()["first"])

    run = dag.test(logical_date=DAY)

    failed = {name for name, state in states(run).items() if state != "success"}
    assert failed == {"no_skip", "number", "killed", "slow"}
    assert output(run, "huge").strip() == "300000"
    assert output(run, "bytes") == r"a\xff"
    assert output(run, "processed") == [1]
    assert output(run, "built") == "hello you 2026-05-05 20260505"
    log = "".join(capfd.readouterr())
    assert "COUNT is of type int" in log
    assert "ended by signal 9" in log


def test_an_operator_can_be_executed_directly_in_a_unit_test():
    assert (
        BashOperator(task_id="t", bash_command=f"{sys.executable} -V").execute({}).startswith("Py")
    )


class Chunks(BytesIO):
    def __init__(self, data, size):
        super().__init__(data)
        self.size = size

    def read(self, _):
        return super().read(self.size)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text("aé \n\r€", max_size=20), st.integers(1, 8))
def test_the_last_line_does_not_depend_on_how_output_arrives(text, size):
    lines = BytesIO(text.encode()).readlines() or [b""]
    assert _relay(Chunks(text.encode(), size), "utf-8") == lines[-1].decode().rstrip()
