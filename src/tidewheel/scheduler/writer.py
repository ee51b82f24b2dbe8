"""Committing the planner's changes. Nothing is acted on before this has returned."""

import logging
import os
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import TypeVar

from tidewheel.model.changes import Changes
from tidewheel.model.errors import Unavailable
from tidewheel.model.states import FINISHED_RUN_STATES
from tidewheel.scheduler.lease import Lease
from tidewheel.store import commands, state
from tidewheel.store.database import Store

log = logging.getLogger("tidewheel.scheduler")
T = TypeVar("T")
_LONGEST_PAUSE = 1.0


class Writer:
    def __init__(self, store: Store, lease: Lease, keep_trying: Callable[[], bool]) -> None:
        self._store, self._lease, self._keep_trying = store, lease, keep_trying
        self._db = self.persist(store.connect)  # it reconnects by itself after a failure

    def close(self) -> None:
        self._db.close()

    def persist(self, action: Callable[[], T]) -> T:
        """Wait out a full disk, a locked database or its restart; meanwhile nothing starts."""
        pause = 0.0
        while True:
            try:
                result = action()
            except Unavailable as error:
                if not self._keep_trying():
                    raise
                if not pause:
                    log.error("%s Nothing new starts until it works again.", error)
                pause = min(_LONGEST_PAUSE, 2 * pause or 0.05)
                time.sleep(pause)
            else:
                if pause:
                    log.info("The store works again.")
                return result

    def commit(self, changes: Changes, results: dict[int, commands.Result], now: datetime) -> None:
        def write() -> list[int]:
            with self._store.write_on(db := self._db):
                self._lease.fence(db)
                if results:
                    commands.finish(db, results, now)
                return state.save(db, changes, now)

        for attempt in self.persist(write):
            path = self._store.settings.log_path(attempt)
            with suppress(FileNotFoundError):
                os.unlink(path)
            shutil.rmtree(path.removesuffix(".log") + ".torn", ignore_errors=True)
        if self._lease.is_scheduler:
            _announce(changes)


def _announce(changes: Changes) -> None:
    for name, file in changes.files.items():
        if file and file.error:
            line = f", line {file.error_line}" if file.error_line else ""
            log.warning("%s%s: %s", file.error_file or name, line, file.error)
    for run in changes.runs:
        if run.state in FINISHED_RUN_STATES:
            log.info("%s %s: %s", run.dag_id, run.run_id, run.state)
    for entry in changes.audit:
        log.info("%s %s by %s %.300s", entry.dag_id or "", entry.event, entry.actor, entry.detail)
