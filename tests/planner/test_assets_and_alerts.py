from tests.planner.world import dag, hour, task
from tidewheel.model import commands as c
from tidewheel.model import messages as m
from tidewheel.model.reasons import Reason
from tidewheel.model.spec import AssetCondition, AssetSpec, DeadlineSpec

A, B = AssetSpec("a", "s3://a"), AssetSpec("b", "s3://b")


def alerts(world):
    sent = (message.callback for message in world.messages(m.StartCallback))
    return list({each.id: (each.kind, each.run.logical_date) for each in sent}.values())


def test_a_dag_runs_once_all_its_assets_are_updated(new_world):
    world = new_world(now=hour(1))
    world.save(dag(dag_id="consumer", asset_condition=AssetCondition("all", (A, B))))
    world.save(dag(schedule="@hourly"))
    world.end(assets=(m.AssetUpdate(A),))
    assert (world.dag("consumer").reason, world.dag("consumer").cause) == (Reason.ASSETS, "b")
    world.restart()
    world.do(c.EmitAsset(B))
    (run,) = world.runs("consumer")
    assert (run.run_type, run.asset_events) == ("dataset_triggered", [1, 2])
    assert run.data_interval_start == hour(0)


def test_updates_that_arrive_during_a_run_are_gathered_into_the_next(world):
    either = AssetCondition("any", (AssetSpec("a"), B))
    world.save(dag(asset_condition=either, generation=3, max_active_runs=1))
    for asset in (A, B, A):
        world.do(c.EmitAsset(asset))
    world.finish()
    assert [(run.asset_events, run.logical_date) for run in world.runs()] == [
        ([1], None),
        ([2, 3], None),
    ]


def test_without_batching_each_update_gets_a_run(world):
    either = AssetCondition("any", (AssetSpec("a"), B))
    options = {"generation": 3, "max_active_runs": 1, "batches_asset_events": False}
    world.save(dag(asset_condition=either, **options))
    for asset in (A, B, A):
        world.do(c.EmitAsset(asset))
    world.restart()
    world.finish()
    assert [run.asset_events for run in world.runs()] == [[1], [2], [3]]


def test_an_sla_is_reported_once_and_only_for_late_tasks(new_world):
    world = new_world(now=hour(1))
    world.save(dag(task("quick", sla=600), task("slow", sla=600), schedule="@hourly"))
    world.end("quick")
    world.wait(minutes=10)
    world.restart()
    assert alerts(world) == [("sla_miss", hour(0))]
    assert world.messages(m.StartCallback)[0].callback.task.task_id == "slow"


def test_a_deadline_fires_once_for_a_run_that_could_not_even_be_created(new_world):
    world = new_world(now=hour(0))
    deadline = DeadlineSpec("logical_date", 1800)
    world.save(dag(schedule="@hourly", generation=3, max_active_runs=1, deadlines=(deadline,)))
    world.wait(hours=1)
    assert alerts(world) == [("deadline", hour(0))]
    world.wait(minutes=30)
    assert (len(world.runs()), alerts(world)[1:]) == (1, [("deadline", hour(1))])
    world.finish()
    assert (len(world.runs()), len(alerts(world))) == (2, 2)


def test_a_deadline_or_an_sla_that_left_the_file_is_not_reported(new_world):
    world = new_world(now=hour(1))
    deadline = DeadlineSpec("queued_at", 600)
    world.save(dag(task("slow", sla=600), schedule="@hourly", deadlines=(deadline,)))
    world.save(dag(task("slow"), schedule="@hourly"))
    world.wait(minutes=10)
    assert alerts(world) == []


TABLE = AssetSpec("t", "postgres://h/db/s/t")
REWRITTEN = AssetSpec("t", "postgres://h:5432/db/s/t", written_uri=TABLE.uri)


def test_a_queued_update_is_kept_when_a_provider_rewrites_its_uri(world):
    world.save(dag(asset_condition=AssetCondition("all", (TABLE, B))))
    world.do(c.EmitAsset(TABLE))
    world.save(dag(asset_condition=AssetCondition("all", (REWRITTEN, B))))
    world.restart()
    world.do(c.EmitAsset(B))
    assert [run.asset_events for run in world.runs()] == [[1, 2]]


def test_an_update_arrives_if_only_one_side_has_the_provider(world):
    world.save(dag(dag_id="with", asset_condition=AssetCondition("all", (REWRITTEN,))))
    world.save(dag(dag_id="without", asset_condition=AssetCondition("all", (TABLE,))))
    for asset in (TABLE, REWRITTEN):
        world.do(c.EmitAsset(asset))
        world.finish()
    for dag_id in ("with", "without"):
        assert [run.asset_events for run in world.runs(dag_id)] == [[1], [2]]
