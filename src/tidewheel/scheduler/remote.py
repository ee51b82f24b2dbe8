"""Tries on remote workers: offering them, granting claims, and giving up on a silent worker."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from msgspec import msgpack

from tidewheel.model.messages import Outcome, StartTry, StopTry, ToWorker, TryEnded
from tidewheel.model.records import Attempt
from tidewheel.model.remote import Orders, Report
from tidewheel.model.states import TaskState
from tidewheel.planner.planner import Planner
from tidewheel.planner.results import task_of
from tidewheel.planner.state import Config
from tidewheel.settings import generation

log = logging.getLogger("tidewheel.scheduler")
Offer = Callable[[int, str], None]  # an attempt, and its queue

_FIRST_REPEAT_SECONDS = 5.0
_LONGEST_REPEAT_SECONDS = 120.0
REVIEW_SECONDS = 1.0


def runner_elsewhere(attempt: Attempt, config: Config) -> str | None:
    """Who runs a try that cannot be ended from here: a remote worker, or an earlier leader.

    Such a leader never reports, so its tries are given up as a silent worker's are.
    """
    return attempt.worker or (attempt.place if attempt.place != config.place else None)


@dataclass(slots=True)
class _Unclaimed:
    queue: str
    repeat_at: float
    pause: float = _FIRST_REPEAT_SECONDS


@dataclass(slots=True)
class _Worker:
    heard_at: float
    attempts: set[int] = field(default_factory=set)


class RemoteTries:
    def __init__(self, offer: Offer | None, timeout: float) -> None:
        self._offer, self._timeout = offer, timeout
        self._unclaimed: dict[int, _Unclaimed] = {}
        self._workers: dict[str, _Worker] = {}
        self._reviewed_at = time.monotonic()

    @property
    def is_watching(self) -> bool:
        return bool(self._unclaimed or self._workers)

    def adopt(self, planner: Planner, attempt: int) -> bool:
        """Take over a try of an earlier leader, if it is one that outlives its scheduler."""
        record = planner.state.tries[attempt].record
        if runner := runner_elsewhere(record, planner.state.config):
            self._worker(runner).attempts.add(attempt)
            return True
        task = task_of(planner.state, record)
        if self._offer and task and record.state is TaskState.QUEUED:
            self._publish(attempt, task.node.spec.queue)
            return True
        return False

    def take(self, planner: Planner, message: ToWorker) -> bool:
        """Act on a message if it is about a remote try. Workers learn of stops as they report."""
        if isinstance(message, StartTry):
            if is_remote := message.task.state is TaskState.QUEUED:
                msgpack.encode(message.run.conf)  # to fail now, rather than at a claim
                self._publish(message.attempt, message.task.cause or "")
            return is_remote
        if isinstance(message, StopTry) and message.attempt in self._unclaimed:
            del self._unclaimed[message.attempt]
            planner.handle(TryEnded(message.attempt, Outcome("interrupted")))
            return True
        return False

    def _publish(self, attempt: int, queue: str) -> None:
        assert self._offer
        self._unclaimed[attempt] = _Unclaimed(queue, time.monotonic() + _FIRST_REPEAT_SECONDS)
        self._offer(attempt, queue)

    def _worker(self, name: str) -> _Worker:
        """The worker's entry, as just heard from."""
        worker = self._workers.setdefault(name, _Worker(0))
        worker.heard_at = time.monotonic()
        return worker

    def hear(self, planner: Planner, name: str, report: Report) -> Orders:
        worker, tries = self._worker(name), planner.state.tries

        def is_its_own(attempt: int) -> bool:
            return attempt in tries and tries[attempt].record.worker == name

        for message in report.news:
            if is_its_own(message.attempt):
                planner.handle(message)
                if isinstance(message, TryEnded):
                    worker.attempts.discard(message.attempt)
        orders = Orders(self._timeout)
        for attempt in report.claims:
            if start := planner.claim(attempt, name):
                self._unclaimed.pop(attempt, None)
                worker.attempts.add(attempt)
                orders.starts.append(start)
            elif is_its_own(attempt):  # stopped before the worker learnt that it had won it
                planner.handle(TryEnded(attempt, Outcome("interrupted")))
                worker.attempts.discard(attempt)
        if orders.starts:
            orders.imported_from = generation.imported_from()
        orders.stops = [a for a in report.holding if not is_its_own(a) or tries[a].is_stopping]
        return orders

    def review(self, planner: Planner) -> None:
        """Call it often, and only when every report on record has been heard."""
        now = time.monotonic()
        elapsed = now - self._reviewed_at
        if elapsed < REVIEW_SECONDS:
            return
        self._reviewed_at = now
        for name, worker in list(self._workers.items()):
            if elapsed > 3 * REVIEW_SECONDS:  # the silence was ours: the store was away
                worker.heard_at = now
            if not worker.attempts or now - worker.heard_at > self._timeout:
                self._give_up(planner, name)
        for attempt, waiting in self._unclaimed.items():
            if self._offer and now >= waiting.repeat_at:  # the broker may have lost it
                waiting.pause = min(2 * waiting.pause, _LONGEST_REPEAT_SECONDS)
                waiting.repeat_at = now + waiting.pause
                self._offer(attempt, waiting.queue)

    def _give_up(self, planner: Planner, name: str) -> None:
        if attempts := self._workers.pop(name).attempts:
            log.warning(
                "Worker %s has fallen silent; its %d tries are given up.", name, len(attempts)
            )
        for attempt in sorted(attempts):
            lost = Outcome("interrupted", f"The worker {name} stopped answering.")
            planner.handle(TryEnded(attempt, lost))
