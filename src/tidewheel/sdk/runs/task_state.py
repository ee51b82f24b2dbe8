"""`task_state_store`: values that a task keeps from one try to the next, within its run."""

from __future__ import annotations

import json
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from tidewheel.model.records import TASK_STATE_SUFFIX
from tidewheel.model.requests import DeleteXCom, GetXComPart, GetXComs
from tidewheel.sdk.runs import xcom

if TYPE_CHECKING:
    from tidewheel.sdk.runs.task_instance import TaskInstance

NEVER_EXPIRE = timedelta.max


class TaskStateStore:
    """Kept as XComs under an id that no task can have, since a task's own go at each new try.

    A value lasts until its run is removed. Airflow too reads one past its `retention`, which only
    tells a clean-up what it may remove.
    """

    def __init__(self, ti: TaskInstance) -> None:
        self._run = ti.dag_run
        self._owner = ti.task_id + TASK_STATE_SUFFIX
        self._index = ti.map_index

    def get(self, key: str, default: Any = None) -> Any:
        run, key = self._run, f"state:{key}"
        for first in run.ask(GetXComs(run.dag_id, run.run_id, (self._owner,), key, (self._index,))):
            where = first.run, self._owner, self._index, key
            rest = (run.ask(GetXComPart(*where, part)) for part in range(1, first.parts))
            entry = json.loads(b"".join((first.data, *rest)))
            is_plain = isinstance(entry, dict) and "json" in entry
            return entry["json"] if is_plain else xcom.read(first)["value"]  # as 0.1.0 stored it
        return default

    def set(self, key: str, value: Any, *, retention: timedelta | None = None) -> None:
        if value is None:
            raise ValueError(f"The task state {key!r} cannot be None. Call delete() to drop it.")
        try:
            data = json.dumps({"json": value}, allow_nan=False).encode()
        except (TypeError, ValueError) as error:
            raise ValueError(f"The task state {key!r} must be plain JSON: {error}.") from None
        xcom.write(self._run, self._owner, self._index, f"state:{key}", data)

    def delete(self, key: str) -> None:
        self._run.ask(DeleteXCom(self._run.record.id, self._owner, self._index, f"state:{key}"))

    def clear(self) -> None:
        self._run.ask(DeleteXCom(self._run.record.id, self._owner, self._index))

    async def aget(self, key: str, default: Any = None) -> Any:
        return self.get(key, default)

    async def aset(self, key: str, value: Any, *, retention: timedelta | None = None) -> None:
        self.set(key, value, retention=retention)

    async def adelete(self, key: str) -> None:
        self.delete(key)

    async def aclear(self) -> None:
        self.clear()
