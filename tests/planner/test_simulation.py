"""Random graphs, commands, edits and crashes, with the guarantees checked after every event."""

import random
from collections import Counter
from contextlib import suppress
from datetime import timedelta

import pytest
from msgspec.structs import replace

from tests.planner.world import World, dag, hour, task
from tidewheel.model import commands as c
from tidewheel.model import messages as m
from tidewheel.model.errors import Busy, Conflict
from tidewheel.model.records import Backfill, Deferral, Pool, Run
from tidewheel.model.spec import MapLength
from tidewheel.model.states import (
    FINISHED_RUN_STATES,
    FINISHED_TASK_STATES,
    BackfillState,
    RunState,
    TaskState,
    TriggerRule,
)
from tidewheel.store import backfills, state, tables

PARALLELISM, POOL_SLOTS = 5, 3
DAG_IDS = ("d", "e")
INTERVAL = timedelta(seconds=30)


def random_dag(rng, dag_id):
    tasks = []
    for number in range(rng.randint(1, 6)):
        parents = [each for each in tasks if rng.random() < 0.4]
        fields = {"retries": rng.choice((0, 0, 1)), "retry_delay": rng.choice((0, 60))}
        if rng.random() < 0.3:
            fields["trigger_rule"] = rng.choice(list(TriggerRule))
        if rng.random() < 0.3:
            fields |= {"pool": "small", "pool_slots": rng.randint(1, 2)}
        if rng.random() < 0.2:
            fields["max_active_tis_per_dag"] = 1
        if rng.random() < 0.1:
            fields["is_empty"] = True
        elif parents and parents[0].mapped_group:
            fields |= {"map_length": parents[0].map_length, "mapped_group": parents[0].mapped_group}
        elif parents and rng.random() < 0.4:
            fields["map_length"] = MapLength("output", task_id=parents[0].task_id)
            fields["mapped_group"] = rng.choice((None, f"group{number}"))
        tasks.append(task(f"t{number}", *(each.task_id for each in parents), **fields))
    limits = {"max_active_runs": rng.randint(1, 3), "max_active_tasks": rng.randint(1, 4)}
    return dag(*tasks, dag_id=dag_id, schedule="@hourly", **limits)


def key_of(task):
    return task.run, task.task_id, task.map_index


class Simulation(World):
    def __init__(self, store, seed):
        self.rng = random.Random(seed)
        self.specs = {}
        self.succeeded = {}  # the version under which each did
        self.used = {}  # the spec that each try started under
        self.most_runs = Counter()
        self.owned = {}  # each backfill's total and intervals, as first seen
        self.recorded = {}  # and its results
        self.untouched = {}  # by run: the backfill that has yet to start it, and how it was before
        self.once_whole = set()  # runs that have finished with no task left out
        super().__init__(store, now=hour(4), parallelism=PARALLELISM, reparse_interval=INTERVAL)
        self.do(c.SetPools((Pool("small", POOL_SLOTS),)))
        for dag_id in DAG_IDS:
            self.edit(dag_id)

    # The guarantees

    def receive(self, message):
        if isinstance(message, m.StartTry):
            key = key_of(message.task)
            assert key not in {key_of(each.task) for each in self.running.values()}, (
                "two live tries"
            )
            # A task that leaves the file for good and comes back is a new one.
            assert self.succeeded.get(key) != message.run.version, "a recorded success ran again"
            assert self.fits(message.run, message.task.task_id), "a limit was exceeded"
            self.used[message.attempt] = self.spec_of(message.run, message.task.task_id)
            self.check_upstream(message.run, self.used[message.attempt])
        super().receive(message)

    def check_upstream(self, run, spec):
        if spec.trigger_rule == "all_success" and not spec.mapped_group and not run.only_tasks:
            parents = (t for t in self.tasks(run.id).values() if t.task_id in spec.upstream)
            assert {t.state for t in parents} <= {"success", "removed"}, "it ran before upstream"

    def tasks_in(self, run):
        with self.store.read() as db:
            return state.load_spec(db, run.dag_id, run.version).tasks

    def spec_of(self, run, task_id):
        return next(each for each in self.tasks_in(run) if each.task_id == task_id)

    def fits(self, run, task_id):
        spec, dag_id = self.spec_of(run, task_id), run.dag_id
        own = [each for each in self.running.values() if each.run.dag_id == dag_id]
        pooled = [self.used[attempt] for attempt in self.running]
        in_pool = sum(each.pool_slots for each in pooled if each.pool == "small")
        same = sum(
            each.task.task_id == task_id and bool(self.used[each.attempt].max_active_tis_per_dag)
            for each in own
        )
        return (
            len(self.running) < PARALLELISM
            and len(own) < self.specs[dag_id].max_active_tasks
            and (spec.pool != "small" or in_pool + spec.pool_slots <= POOL_SLOTS)
            and same < (spec.max_active_tis_per_dag or PARALLELISM)
        )

    def check_backfills(self):
        for backfill in self.rows(tables.backfill, Backfill):
            with self.store.read() as db:
                progress = backfills.progress(db, backfill.id)
            owned = backfill.total, list(progress.intervals)
            assert self.owned.setdefault(backfill.id, owned) == owned, "its list changed"
            assert backfill.total == len(progress.intervals)
            assert progress.results.keys() <= progress.intervals.keys()
            earlier = self.recorded.get(backfill.id, {})
            assert earlier.items() <= progress.results.items(), "a result changed"
            self.recorded[backfill.id] = progress.results
            if backfill.state in ("completed", "superseded"):
                assert not progress.pending, "it ended with work undone"

    def picture(self, run):
        tasks = {name: (each.state, each.try_number) for name, each in self.tasks(run.id).items()}
        is_finished = run.state in FINISHED_RUN_STATES
        return (
            (run.state, run.conf, run.only_tasks, run.start_date, run.end_date, run.clear_number),
            (tasks, run.reason, run.cause, run.backfill_id) if is_finished else None,
        )

    def watch_waiting_runs(self, dag_id, action):
        """Do it, and note how the runs were that a backfill has queued but not started."""
        before = {run.id: self.picture(run) for run in self.runs(dag_id) if not run.redo}
        action()
        for run in self.runs(dag_id):
            if run.redo and not run.redo.earlier and run.id in before:
                assert (run.conf, run.only_tasks) == before[run.id][0][1:3], "changed early"
                if run.redo.state_before in FINISHED_RUN_STATES:
                    self.untouched[run.id] = run.backfill_id, before[run.id]

    def steer(self, backfill, new):
        def send():
            with suppress(Conflict, Busy):
                self.do(c.SetBackfillState(backfill.id, new))

        if new is BackfillState.RUNNING and backfill.request.reprocess == "completed":
            left = set(self.owned[backfill.id][1]) - self.recorded[backfill.id].keys()
            to_clear = {
                run.id
                for run in self.runs(backfill.dag_id)
                if run.sort_date in left and (run.redo or run.backfill_id != backfill.id)
            }
            self.succeeded = {key: v for key, v in self.succeeded.items() if key[0] not in to_clear}
        waiting = [run for run in self.runs(backfill.dag_id) if run.backfill_id == backfill.id]
        waiting = [run for run in waiting if run.redo and not run.is_owed]
        self.watch_waiting_runs(backfill.dag_id, send)
        now = {run.id: run for run in self.runs(backfill.dag_id)}
        for run in waiting if new is not BackfillState.RUNNING else ():
            holder, before = self.untouched.pop(run.id, (None, None))
            if holder == backfill.id and not run.redo.earlier:
                assert self.picture(now[run.id]) == before, "it was not put back as it was"

    def check(self):
        self.check_backfills()
        runs = self.rows(tables.run, Run)
        own_limits = {
            b.id for b in self.rows(tables.backfill, Backfill) if b.request.max_active_runs
        }
        self.once_whole |= {run.id for run in runs if run.end_date and run.only_tasks is None}
        going = [run for run in runs if run.state == "running" and run.reason is None]
        shared = Counter(run.dag_id for run in going if run.backfill_id not in own_limits)
        assert all(count <= self.most_runs[dag_id] for dag_id, count in shared.items())
        live = {key_of(each.task) for each in self.running.values()}
        for run in going:
            for each in self.tasks(run.id).values():
                assert each.reason or each.state in (*FINISHED_TASK_STATES, "running")
                is_selected = run.only_tasks is None or each.task_id in run.only_tasks
                is_ready = each.state == "scheduled" and each.reason not in (
                    "upstream",
                    "not_loaded",
                )
                if is_ready and key_of(each) not in live and is_selected:
                    assert not self.fits(run, each.task_id), "a slot is idle"

    # What may happen

    def edit(self, dag_id):
        spec = self.specs[dag_id] = random_dag(self.rng, dag_id)
        # Runs that are under way are not stopped by a lower limit.
        self.most_runs[dag_id] = max(spec.max_active_runs, self.most_runs[dag_id])
        self.edited_at = self.now
        self.save(spec)

    def pass_through_a_gap(self, dag_id):
        """For a moment the file has another structure, or none. No started run may notice."""
        spec, state = self.specs[dag_id], self.planner.state
        steady = [
            run.id
            for run in self.runs(dag_id)
            if run.state == "running"
            and not (state.runs[run.id].is_provisional or state.runs[run.id].cleared_at)
        ]
        before = {run: self.states(run) for run in steady}
        known = {run.id for run in self.runs(dag_id) if run.state != "queued"}
        if len(spec.tasks) > 1 and self.now > self.edited_at + 2 * INTERVAL:
            self.save(replace(spec, tasks=spec.tasks[:-1]))
            assert {run.id for run in self.runs(dag_id) if run.state != "queued"} == known
        else:
            self.remove(spec.file)
        assert {run: self.states(run) for run in steady} == before, "a run followed a gap"
        if self.rng.random() < 0.3:
            self.restart()
        self.save(spec)

    def end_one(
        self,
        results=("success",) * 8 + ("failed", "skipped", "deferred", "rescheduled", "not_loaded"),
    ):
        start, result = self.rng.choice(list(self.running.values())), self.rng.choice(results)
        below = [t.task_id for t in self.tasks_in(start.run) if start.task.task_id in t.upstream]
        was_stopped = any(stop.attempt == start.attempt for stop in self.messages(m.StopTry))
        if result == "success" and not was_stopped and start.run.id not in self.to_be_redone():
            self.succeeded[key_of(start.task)] = self.planner.state.runs[
                start.run.id
            ].record.version
        self.end(
            attempt=start.attempt,
            result=result,
            output_length=self.rng.choice((None, 0, 1, 2, 3, 3)),
            skips=below[:1] if self.rng.random() < 0.1 else None,
            deferral=Deferral("again", timeout_at=self.now + timedelta(minutes=1)),
        )

    def to_be_redone(self):
        return {run.id for run in self.rows(tables.run, Run) if run.redo}

    def try_backfill(self, *arguments, **fields):
        def send():
            with suppress(Busy):
                number = self.backfill(*arguments, **fields)
                self.recorded.pop(number, None)  # a repeated request may run its failures again

        self.watch_waiting_runs(arguments[2], send)

    def command(self):
        rng, dag_id = self.rng, self.rng.choice(DAG_IDS)
        run = rng.choice(self.runs(dag_id) or [None])
        task_id = rng.choice(self.specs[dag_id].tasks).task_id
        kind = rng.choice(("pause", "trigger", *("backfill", "steer", "edit run") * 2))
        if kind == "pause":
            self.do(c.SetPaused(dag_id, rng.random() < 0.4))
        elif kind == "trigger":
            self.trigger(dag_id)
        elif kind == "backfill":
            reprocess, first = rng.choice(("none", "failed", "completed")), rng.randint(-2, 6)
            if reprocess == "completed":
                self.succeeded.clear()
            self.try_backfill(
                first,
                first + rng.randint(0, 3),
                dag_id,
                reprocess=reprocess,
                backwards=rng.random() < 0.3,
                only_tasks=rng.choice((None, None, (task_id,))),
                max_active_runs=rng.choice((None, None, 2)),
                conf=rng.choice((None, {"first": first})),
            )
        elif kind == "steer":
            new = rng.choice((BackfillState.PAUSED, BackfillState.RUNNING, BackfillState.CANCELLED))
            known = self.rows(tables.backfill, Backfill)
            if chosen := [each for each in known if not each.completed_at] or known:
                self.steer(rng.choice(chosen), new)
        elif run:
            self.untouched.pop(run.id, None)
            self.succeeded = {key: each for key, each in self.succeeded.items() if key[0] != run.id}
            selections = (c.Selection(run.id, rng.choice((None, ((task_id, -1),)))),)
            may_go = run.run_type == "manual" or run.sort_date < hour(0)  # it would leave no gap
            choices = [
                c.Clear(selections),
                c.MarkTasks(selections, rng.choice((TaskState.SUCCESS, TaskState.FAILED))),
                c.MarkRuns((run.id,), rng.choice((RunState.SUCCESS, RunState.FAILED))),
            ]
            self.do(rng.choice(choices + [c.DeleteRuns((run.id,))] * may_go))

    def play(self, events):
        for _ in range(events):
            roll = self.rng.random()
            if roll < 0.65 and self.running:
                self.end_one()
            elif roll < 0.86:
                self.command()
            elif roll < 0.93:
                self.wait(minutes=self.rng.choice((1, 1, 30)))
            elif roll < 0.95:
                self.pass_through_a_gap(self.rng.choice(DAG_IDS))
            elif roll < 0.98:
                self.restart()
            else:
                self.edit(self.rng.choice(DAG_IDS))
            self.check()

    def come_to_rest(self):
        for dag_id in DAG_IDS:
            self.do(c.SetPaused(dag_id, False))
        for _ in range(40):
            for backfill in self.rows(tables.backfill, Backfill):
                if backfill.state == "paused":
                    self.steer(backfill, BackfillState.RUNNING)
            while self.running:
                self.end_one(("success",))
            self.wait(seconds=61)
        while self.running:
            self.end_one(("success",))


@pytest.mark.parametrize(
    "seed", [*range(12), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(12, 500))]
)
def test_guarantees_hold(store, seed):
    world = Simulation(store, seed)
    world.play(200)
    world.come_to_rest()
    world.check_backfills()

    assert world.planner.state.runs == {}
    assert all(backfill.completed_at for backfill in world.rows(tables.backfill, Backfill))
    assert all(attempt.end_date for attempt in world.attempts())
    over = [hour(n) for n in range(100) if hour(n + 1) <= world.now]
    for dag_id in DAG_IDS:
        runs = world.runs(dag_id)
        assert {run.state for run in runs} <= {"success", "failed"}
        covering = [run for run in runs if run.run_type != "manual" and run.sort_date >= hour(0)]
        assert [run.logical_date for run in covering] == over, "one run per interval"
        for run in (each for each in covering if each.id not in world.once_whole):
            assert set(world.states(run.id).values()) <= FINISHED_TASK_STATES, "run in full"
