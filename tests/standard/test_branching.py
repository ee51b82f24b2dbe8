from datetime import UTC, datetime, time

import pendulum
import pytest
from airflow import DAG
from airflow.decorators import task
from airflow.operators.datetime import BranchDateTimeOperator
from airflow.operators.empty import EmptyOperator
from airflow.operators.python import BranchPythonOperator, ShortCircuitOperator
from airflow.operators.weekday import BranchDayOfWeekOperator
from airflow.utils.task_group import TaskGroup
from airflow.utils.weekday import WeekDay

from tests.support.held_runs import output, states

FRIDAY_NOON = datetime(2026, 5, 1, 12, tzinfo=UTC)
WAYS = {"follow_task_ids_if_true": "yes", "follow_task_ids_if_false": "no"}


def skipped(run):
    return {name for name, state in states(run).items() if state == "skipped"}


def test_branches_follow_tasks_and_groups():
    with DAG("branches", schedule=None) as dag:
        with TaskGroup("group") as group:
            EmptyOperator(task_id="inside")
        plain = BranchPythonOperator(task_id="plain", python_callable=lambda: "group")
        plain >> [group, EmptyOperator(task_id="unchosen")]

        @task.branch
        def decorated(name):
            return [name]

        decorated("b") >> [EmptyOperator(task_id="a"), EmptyOperator(task_id="b")]

    run = dag.test()
    assert skipped(run) == {"unchosen", "a"}
    assert output(run, "decorated") == ["b"]


@pytest.mark.parametrize(("ignores_rules", "expected"), [(True, {"a", "join"}), (False, {"a"})])
def test_a_short_circuit_overrides_a_join_unless_told_not_to(ignores_rules, expected):
    with DAG("circuit", schedule=None) as dag:
        stop = task.short_circuit(bool, ignore_downstream_trigger_rules=ignores_rules)()
        go = ShortCircuitOperator(task_id="go", python_callable=lambda: 1)
        join = EmptyOperator(task_id="join", trigger_rule="none_failed_min_one_success")
        stop >> EmptyOperator(task_id="a") >> join
        go >> join >> EmptyOperator(task_id="tidy").as_teardown()

    assert skipped(dag.test()) == expected


@pytest.mark.parametrize(
    ("zone", "lower", "upper", "expected"),
    [
        ("UTC", time(12), time(12), "yes"),
        ("UTC", time(12, 1), None, "no"),
        ("UTC", None, datetime(2026, 5, 1, 11), "no"),
        ("UTC", time(11), time(1), "yes"),
        ("UTC", datetime(2026, 5, 1, 11), datetime(2026, 5, 1, 1), "no"),
        ("Europe/Paris", time(13, 30), time(14, 30), "yes"),
        ("Europe/Paris", time(11, 30), time(12, 30), "no"),
    ],
)
def test_branching_on_the_time(zone, lower, upper, expected):
    with DAG("times", schedule=None, start_date=pendulum.datetime(2026, 1, 1, tz=zone)):
        branch = BranchDateTimeOperator(
            task_id="t", target_lower=lower, target_upper=upper, use_task_logical_date=True, **WAYS
        )
    assert branch.choose_branch({"logical_date": FRIDAY_NOON}) == expected


@pytest.mark.parametrize(
    ("days", "expected"), [("friday", "yes"), ({WeekDay.MONDAY, "Sunday"}, "no")]
)
def test_branching_on_the_day(days, expected):
    branch = BranchDayOfWeekOperator(task_id="t", week_day=days, use_task_logical_date=True, **WAYS)
    assert branch.choose_branch({"logical_date": FRIDAY_NOON}) == expected


def test_a_misspelt_day_is_refused_when_the_file_loads():
    with pytest.raises(AttributeError, match="'Fryday' is not a day"):
        BranchDayOfWeekOperator(task_id="t", week_day="Fryday", **WAYS)
