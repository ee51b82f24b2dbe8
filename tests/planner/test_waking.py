"""A task that becomes ready again looks upstream first."""

import pytest

from tests.planner.test_tasks import names, started
from tests.planner.world import dag, task
from tidewheel.model import commands as c
from tidewheel.model import messages as m
from tidewheel.model.reasons import Reason
from tidewheel.model.records import Deferral, Pool
from tidewheel.model.states import TaskState
from tidewheel.store import xcom_parts


def only(run, task_id):
    return (c.Selection(run, ((task_id, -1),)),)


def watching(world, generation):
    watch = task("watch", "submit", retries=1, retry_delay=60)
    run = started(world, task("submit"), watch, generation=generation)
    world.end("submit")
    return run


def values(world, run):
    with world.store.read() as db:
        return xcom_parts.values(db, run)


@pytest.mark.parametrize("generation", [2, 3])
@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("result", ["failed", "rescheduled", "interrupted"])
def test_it_waits_for_an_upstream_task_that_was_cleared(world, generation, result, restarts):
    run = watching(world, generation)
    world.do(c.Clear(only(run, "submit")))
    world.end("watch", result)
    if restarts:
        world.restart()
    world.wait(seconds=61)
    assert names(world) == ["submit"]
    assert world.tasks(run)["watch"].reason is Reason.UPSTREAM
    world.end("submit")
    assert names(world) == ["watch"]
    assert world.tasks(run)["watch"].try_number == (1 if result == "rescheduled" else 2)


def test_upstream_ending_does_not_cut_the_delay_short(world):
    run = watching(world, 2)
    world.end("watch", "failed")
    world.do(c.Clear(only(run, "submit")))
    world.end("submit")
    assert names(world) == []
    world.wait(seconds=60)
    assert names(world) == ["watch"]


@pytest.mark.parametrize(("generation", "meanwhile"), [(2, "upstream_failed"), (3, "up_for_retry")])
def test_a_retry_is_given_up_when_upstream_fails(world, generation, meanwhile):
    run = watching(world, generation)
    world.end("watch", "failed")
    world.do(c.MarkTasks(only(run, "submit"), TaskState.FAILED))
    assert world.states(run)["watch"] == meanwhile
    world.wait(seconds=60)
    assert world.states(run)["watch"] == "upstream_failed"


@pytest.mark.parametrize(("generation", "running"), [(2, ["submit"]), (3, ["submit", "watch"])])
def test_a_resumed_deferral_waits_in_generation_2(world, generation, running):
    run = watching(world, generation)
    world.end("watch", "deferred", deferral=Deferral("go_on", trigger_class="T"))
    world.do(c.Clear(only(run, "submit")))
    world.tell(m.TriggerFired(2, event="1"))
    assert names(world) == running
    world.end("submit")
    (resumed,) = world.running.values()
    assert (resumed.attempt, resumed.task.deferral.event) == (2, "1")


@pytest.mark.parametrize(("generation", "running"), [(2, ["a"]), (3, ["a", "b"])])
def test_a_task_parked_at_a_pool_waits_in_generation_2(world, generation, running):
    world.do(c.SetPools((Pool("p", 0),)))
    run = started(world, task("a"), task("b", "a", pool="p"), generation=generation)
    world.end("a")
    world.do(c.Clear(only(run, "a")))
    world.do(c.SetPools((Pool("p", 1),)))
    assert names(world) == running
    world.end("a")
    assert names(world) == ["b"]


@pytest.mark.parametrize("generation", [2, 3])
def test_a_task_parked_at_a_pool_does_not_run_after_upstream_has_failed(world, generation):
    world.do(c.SetPools((Pool("p", 0),)))
    run = started(world, task("a"), task("b", "a", pool="p"), generation=generation)
    world.end("a")
    world.do(c.MarkTasks(only(run, "a"), TaskState.FAILED))
    world.do(c.SetPools((Pool("p", 1),)))
    assert world.states(run)["b"] == "upstream_failed"


@pytest.mark.parametrize(("generation", "kept"), [(2, 1), (3, 0)])
def test_a_failed_tries_values_last_until_the_retry_in_generation_2(world, generation, kept):
    run = watching(world, generation)
    world.end("watch", "failed", xcoms={"job": b"1"})
    assert len(values(world, run)) == kept


def test_a_cleared_task_that_has_left_the_file_keeps_no_value(world):
    run = started(world, task("a"), task("b"))
    world.end("a", xcoms={"return_value": b"1"})
    world.finish()
    world.save(dag(task("b")))
    world.wait(minutes=5)
    world.do(c.Clear((c.Selection(run),)))
    assert values(world, run) == {}


def test_a_branch_skips_a_child_that_is_added_after_it_chose(world):
    tasks = task("pick"), task("left", "pick")
    run = started(world, *tasks)
    world.end("pick", skips=[m.UNCHOSEN])
    world.save(dag(*tasks, task("new", "pick")))
    world.do(c.Clear(only(run, "left")))
    assert world.states(run)["new"] == "skipped"
