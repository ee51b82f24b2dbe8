"""Having commands applied, with or without a running scheduler."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress

from tidewheel.model.commands import Command, WorkerReport
from tidewheel.model.errors import ERRORS_BY_NAME, Conflict, Unavailable
from tidewheel.scheduler.lease import Lease, LeaseLost, lease_for
from tidewheel.store import commands
from tidewheel.store.database import Store

_PATIENCE_SECONDS = 120
_HOLDERS_ANSWER_WITHIN = 0.02


def submit(store: Store, command: Command, actor: str) -> int | None:
    """Record a command and wait until it is applied: here, if no other process holds the lease."""
    lease = lease_for(store)
    outcome = _record(store, lease, command, actor)
    for waited in _polling(_PATIENCE_SECONDS):
        if result := outcome():
            if result.error:
                kind, message = result.error
                raise ERRORS_BY_NAME[kind](message)
            return result.value
        if (not waited or waited > _HOLDERS_ANSWER_WITHIN) and lease.acquire():
            _apply_here(store, lease, until=outcome)
    raise Unavailable(
        f"The scheduler has not answered in {_PATIENCE_SECONDS} s. The command is recorded, and "
        "takes effect when it does; check the scheduler's log."
    )


def ask_scheduler(store: Store, report: WorkerReport, seconds: float) -> bytes | None:
    """Record a worker's report, and return the reply if it comes in time."""
    outcome = _record(store, lease_for(store), report, report.worker)
    results = (outcome() for _ in _polling(seconds))
    return next((result.reply for result in results if result), None)


def _record(
    store: Store, lease: Lease, command: Command, actor: str
) -> Callable[[], commands.Result | None]:
    with store.write() as db:
        command_id = commands.add(db, command, actor)
    lease.wake_holder()

    def outcome() -> commands.Result | None:
        with store.read() as db:
            return commands.result(db, command_id)

    return outcome


def _polling(seconds: float) -> Iterator[float]:
    """Yield the time spent waiting so far, ever less often."""
    waited = 0.0
    while waited < seconds:
        yield waited
        pause = min(0.05, 0.002 + waited / 4)
        time.sleep(pause)
        waited += pause


def _apply_here(store: Store, lease: Lease, until: Callable[[], object]) -> None:
    # Imported only now: a command that a scheduler applies has no need of the planner.
    from tidewheel.planner.state import Scope
    from tidewheel.scheduler.engine import Engine, config_for
    from tidewheel.scheduler.local_worker import WorkerLost

    config = config_for(store.settings, Scope.NOTHING)
    try:
        with suppress(LeaseLost), closing(Engine(store, lease, config)) as engine:
            engine.step()
            while not until():
                engine.step()
            engine.step(0)  # what follows from it, such as the next run's time
    except WorkerLost:
        raise Unavailable("The process that reads DAG files died. Try again.") from None
    finally:
        lease.release()


@contextmanager
def exclusive(store: Store) -> Iterator[None]:
    """Be the only writer of run state, with no engine running."""
    lease = lease_for(store)
    if not lease.acquire():
        raise Conflict("A scheduler or a backfill is using this state. Stop it, and try again.")
    try:
        yield
    finally:
        lease.release()
