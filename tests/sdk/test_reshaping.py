"""DAGs that code takes apart or changes after building them."""

import pytest
from airflow import DAG
from airflow.operators.empty import EmptyOperator
from airflow.utils.task_group import TaskGroup


def edges(dag):
    return {task.task_id: sorted(task.downstream_task_ids) for task in dag.tasks}


@pytest.fixture
def dag():
    with DAG("d", schedule=None) as made:
        last = EmptyOperator(task_id="last")
        with TaskGroup("g") as group:
            EmptyOperator(task_id="b") << EmptyOperator(task_id="a")
        EmptyOperator(task_id="first") >> group >> last
    return made


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, {"first": ["g.a"], "g.a": ["g.b"], "g.b": []}),
        ({"include_upstream": False, "include_downstream": True}, {"g.b": ["last"], "last": []}),
        ({"include_upstream": False, "include_direct_upstream": True}, {"g.a": ["g.b"], "g.b": []}),
    ],
)
def test_a_subset_is_a_copy(dag, options, expected):
    before = edges(dag)
    part = dag.partial_subset(r"\.b$", **options)
    assert edges(part) == edges(dag.partial_subset(["g.b"], **options)) == expected
    assert {task.task_id for task in part.task_group} == expected.keys()
    assert edges(dag) == before


def test_a_group_sorts_its_own_children(dag):
    assert [one.node_id for one in dag.task_group.topological_sort()] == ["first", "g", "last"]
    assert [one.node_id for one in dag.task_group["g"].topological_sort()] == ["g.a", "g.b"]


def test_a_task_may_be_renamed(load):
    loaded = load("""
        from airflow import DAG
        from airflow.operators.empty import EmptyOperator
        with DAG("d", schedule="@daily", schedule_interval=None, start_date=START):
            a, b, c = (EmptyOperator(task_id=name) for name in "abc")
            a >> b
            b.task_id = "new"
            b >> c
    """)
    assert edges(loaded.dags["d"]) == {"a": ["new"], "new": ["c"], "c": []}
