"""The planner on a real store, with a clock and a worker that the test controls."""

from datetime import UTC, datetime, timedelta

import msgspec
from sqlalchemy import select

from tidewheel.model import commands as c
from tidewheel.model import messages as m
from tidewheel.model.records import Attempt, BackfillRequest, Dag, DagFile, Run
from tidewheel.model.spec import DagSpec, TaskSpec
from tidewheel.planner.planner import Planner
from tidewheel.planner.state import Config, Reparse
from tidewheel.schedule import Schedule
from tidewheel.schedule.timetables import describe_timetable, timetable_for
from tidewheel.store import state, tables

MAY = datetime(2026, 5, 1, tzinfo=UTC)
HOUR = timedelta(hours=1)


def hour(number):
    return MAY + number * HOUR


def task(task_id, *upstream, **fields):
    return TaskSpec(task_id, upstream=upstream, **fields)


def dag(*tasks, dag_id="d", schedule=None, generation=2, **fields):
    covers = generation == 2
    timetable = timetable_for(schedule, "UTC", cron_intervals=covers, delta_intervals=covers)
    defaults = {"start_date": MAY, "catchup": True, "file": f"{dag_id}.py"}
    return DagSpec(
        dag_id,
        generation=generation,
        generation_reason="",
        timetable=describe_timetable(timetable),
        tasks=tasks or (task("only"),),
        **defaults | fields,
    )


class World:
    def __init__(self, store, now=MAY + 10 * HOUR, **config):
        self.store, self.now = store, now
        self.config = Config(
            **{"paused_at_creation": False, "reparse_interval": timedelta(0)} | config
        )
        self.files = {}
        self.sent = []  # every message to the worker, as it would have arrived
        self.running = {}  # by attempt
        self.restart()

    def restart(self):
        """Forget all that is in memory, as a crash does."""
        with self.store.read() as db:
            self.planner = Planner(
                self.config, state.load(db, self.now - self.config.reparse_interval), self.now
            )
        self.running = {}
        for attempt in list(self.planner.state.tries):
            self.planner.handle(m.TryEnded(attempt, m.Outcome("interrupted")))
        for parsed in self.files.values():
            self.planner.handle(parsed)
        self.tell(m.Scanned(0, tuple(self.files)))

    def settle(self):
        while True:
            self.planner.set_time(self.now)
            changes, effects = self.planner.settle()
            if changes:
                with self.store.write() as db:
                    state.save(db, changes, self.now)
            messages = [effect for effect in effects if isinstance(effect, m.Message)]
            for message in messages:
                self.receive(
                    msgspec.msgpack.decode(msgspec.msgpack.encode(message), type=m.ToWorker)
                )
            for fetch in (effect for effect in effects if not isinstance(effect, m.Message)):
                if isinstance(fetch, Reparse):
                    self.planner.handle(self.files.get(fetch.file) or m.FileGone(fetch.file))
                    continue
                with self.store.read() as db:
                    self.planner.fetched(fetch, state.fetch(db, fetch))
            wake = self.planner.next_wake()
            if len(messages) == len(effects) and (wake is None or wake > self.now):
                return

    def receive(self, message):
        self.sent.append(message)
        if isinstance(message, m.StartTry):
            self.running[message.attempt] = message

    def tell(self, message):
        self.planner.handle(message)
        self.settle()

    def save(self, *specs, file=None, error=None):
        file = file or specs[0].file
        self.files[file] = m.Parsed(DagFile(file, self.now, b"seen", error=error), specs)
        self.tell(self.files[file])

    def remove(self, file):
        del self.files[file]
        self.tell(m.FileGone(file))

    def wait(self, **duration):
        self.now += timedelta(**duration)
        self.settle()

    def do(self, command):
        self.now += timedelta(microseconds=1)
        self.planner.set_time(self.now)
        with self.store.read() as db:
            facts = state.facts(db, self.planner.needs(command))
        result = self.planner.apply(command, facts, "tester")
        self.settle()
        return result

    def trigger(self, dag_id="d", **fields):
        return self.do(c.TriggerRun(dag_id, **fields))

    def backfill(self, first, last, dag_id="d", **fields):
        request = BackfillRequest(dag_id, hour(first), hour(last), **fields)
        schedule = Schedule(self.planner.state.dags[dag_id].spec)
        return self.do(c.StartBackfill(request, tuple(schedule.between(hour(first), hour(last)))))

    def end(self, task_id=None, result="success", *, attempt=None, **fields):
        """End the oldest running try, or the oldest of this task."""
        if attempt is None:
            attempt = next(a for a, s in self.running.items() if task_id in (None, s.task.task_id))
        del self.running[attempt]
        self.tell(m.TryEnded(attempt, m.Outcome(result, **fields)))

    def finish(self, result_of=lambda start: "success"):
        """End tries until none is running. Returns them in order, as (hour, task id)."""
        ended = []
        while self.running:
            start = next(iter(self.running.values()))
            ended.append(self._named(start))
            self.end(attempt=start.attempt, result=result_of(start))
        return ended

    def active(self):
        return [self._named(start) for start in self.running.values()]

    def _named(self, start):
        return (start.run.sort_date - MAY) // HOUR, start.task.task_id

    def messages(self, kind):
        return [message for message in self.sent if isinstance(message, kind)]

    # What the store says

    def rows(self, table, record):
        with self.store.read() as db:
            return [record(*row) for row in db.execute(select(table).order_by(*table.primary_key))]

    def dag(self, dag_id="d"):
        return next(each for each in self.rows(tables.dag, Dag) if each.dag_id == dag_id)

    def runs(self, dag_id="d"):
        found = (each for each in self.rows(tables.run, Run) if each.dag_id == dag_id)
        return sorted(found, key=lambda each: each.sort_date)

    def run_at(self, number):
        return next(each for each in self.runs() if each.sort_date == hour(number))

    def attempts(self):
        return self.rows(tables.attempt, Attempt)

    def tasks(self, run):
        with self.store.read() as db:
            found = state.tasks_of(db, [run])[run]
        return {t.task_id + (f"[{t.map_index}]" if t.map_index >= 0 else ""): t for t in found}

    def states(self, run):
        return {name: each.state for name, each in self.tasks(run).items()}
