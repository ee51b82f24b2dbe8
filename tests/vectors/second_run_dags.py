"""DAGs that go another way the second time. See `second_runs.jsonl` in the README."""

import os
from datetime import datetime
from pathlib import Path

from airflow.exceptions import AirflowSkipException
from airflow.operators.python import get_current_context

if os.environ["TIDEWHEEL_GENERATION"] == "3":
    from airflow.sdk import DAG, task, task_group
else:
    from airflow import DAG
    from airflow.decorators import task, task_group

HOME = Path(os.environ["AIRFLOW_HOME"])


def is_again():
    return (HOME / f"again-{get_current_context()['ti'].dag_id}").exists()


def case(build):
    with DAG(build.__name__, schedule=None, start_date=datetime(2026, 1, 1)) as dag:
        build()
    return dag


@task
def give(first, second=None):
    value = second if is_again() else first
    if value == "fail":
        raise ValueError("on purpose")
    if value == "skip":
        raise AirflowSkipException
    return value


@task
def upper(letter):
    return letter.upper()


@task(trigger_rule="none_failed")
def collect(values):
    return None if values is None else list(values)


@task(trigger_rule="all_done")
def pull(task_id, ti=None):
    found = ti.xcom_pull(task_ids=task_id)
    return [found if isinstance(found, str | int | None) else list(found)]


@task
def say(word="said"):
    return word


@task.short_circuit
def gate(first, second=None):
    return second if is_again() else first


@task.branch
def choose(first, second=None):
    return second if is_again() else first


def named(function, task_id, **options):
    return function.override(task_id=task_id, **options)


def remap(second):
    letters = upper.expand(letter=give(["a", "b", "c"], second))
    named(collect, "strict", trigger_rule="all_success")(letters)
    named(collect, "collect", trigger_rule="all_done")(letters)
    named(upper, "twice").expand(letter=letters)


@case
def map_shrinks():
    remap(["z"])


@case
def map_grows():
    remap(["w", "x", "y", "z"])


@case
def map_empties():
    remap([])


@case
def map_input_fails():
    remap("fail")


@case
def map_input_is_skipped():
    remap("skip")


@case
def map_shrinks_past_uncleared():
    named(collect, "collect", trigger_rule="all_done")(
        upper.expand(letter=give(["a", "b", "c"], ["z"]))
    )


@case
def map_input_is_marked():
    remap(["z"])


@case
def group_shrinks():
    @task_group
    def each(letter):
        return named(upper, "second")(upper(letter))

    named(collect, "collect", trigger_rule="all_done")(
        each.expand(letter=give(["a", "b", "c"], ["z"]))
    )


@case
def branch_turns():
    @task(trigger_rule="none_failed_min_one_success")
    def join(left, right):
        return left or right

    sides = [named(say, side)(side) for side in ("left", "right")]
    choose("left", "right") >> sides
    join(*sides)


@case
def upstream_fails():
    give("fine", "fail") >> say() >> pull("say")


@case
def cleared_then_marked():
    say() >> pull("say")


@case
def only_marked():
    say() >> pull("say")


@case
def reads_what_is_yet_to_run_again():
    pull("say") >> say()


@case
def gate_closes_on_finished_tasks():
    gate(True, False) >> [say(), give("fail")]


@case
def branch_turns_from_finished_task():
    choose("left", "right") >> [named(say, side)(side) for side in ("left", "right")]


@case
def cleared_below_closed_gate():
    gate(False) >> say() >> named(say, "far", trigger_rule="all_done")()


@case
def closed_gate_is_marked():
    gate(False) >> named(say, "right")()


@case
def cleared_gate_is_skipped():
    give("fine", "skip") >> gate(False) >> named(say, "say", trigger_rule="all_done")()


@case
def gate_in_group():
    @task_group
    def each(number):
        kept = say(number)
        gate(number) >> kept
        last = named(say, "last", trigger_rule="none_failed")(number)
        kept >> last
        return kept, last

    kept, last = each.expand(number=give([1, 0, 3]))
    collect(kept) >> named(say, "after", trigger_rule="all_done")()
    named(collect, "collect_last")(last)


@case
def gate_ends_group():
    @task_group
    def each(number):
        return gate(number)

    opened = each.expand(number=[1, 0, 3])
    opened >> named(say, "after", trigger_rule="none_failed")()
    opened >> named(say, "mapped").expand(word=["a", "b", "c"])


@case
def gate_in_inner_group():
    @task_group
    def inner(number):
        gate(number) >> (kept := say(number))
        return kept

    @task_group
    def each(number):
        return named(say, "last")(inner(number))

    collect(each.expand(number=[1, 0, 3]))


@case
def branch_in_group():
    @task_group
    def each(side):
        sides = [named(say, side)(side) for side in ("left", "right")]
        chosen = choose(side)
        chosen >> sides
        sides >> (join := named(say, "join", trigger_rule="none_failed_min_one_success")(side))
        return chosen, join

    chosen, join = each.expand(side=give(["each.left", "each.right"]))
    collect(join)
    chosen >> named(say, "outside")()


@case
def mapped_gate():
    opened = gate.expand(first=[1, 0, 3])
    opened >> say() >> named(say, "far")()
    opened >> named(say, "mapped").expand(word=["a", "b", "c"])


@case
def mapped_branch():
    choose.expand(first=["left", "right"]) >> [
        named(say, "left").expand(word=["a", "b"]),
        named(say, "right")(),
        named(say, "neither")(),
    ]


@case
def branch_before_mapped():
    words = give(["a", "b"])
    choose("say") >> [
        say(),
        named(say, "literal").expand(word=["a", "b"]),
        named(say, "dynamic").expand(word=words),
    ]


@case
def gate_before_mapped():
    gate(False) >> named(say, "literal", trigger_rule="all_done").expand(word=["a", "b"])


@case
def mapped_cleared_below_closed_gate():
    gate(False) >> named(say, "literal").expand(word=["a", "b"])
