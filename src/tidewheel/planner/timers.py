"""Things to do at a later time, each under a key so that it can be moved or cancelled."""

from collections.abc import Callable, Hashable, Iterator
from datetime import datetime
from heapq import heapify, heappop, heappush
from itertools import count

Action = Callable[[], None]


class Timers:
    def __init__(self) -> None:
        self._set: dict[Hashable, tuple[datetime, int, Action]] = {}
        self._heap: list[tuple[datetime, int, Hashable]] = []
        self._serials = count()

    def set(self, key: Hashable, when: datetime, action: Action) -> None:
        if key in self._set and self._set[key][0] == when:
            self._set[key] = (when, self._set[key][1], action)
            return
        serial = next(self._serials)
        self._set[key] = (when, serial, action)
        heappush(self._heap, (when, serial, key))
        if len(self._heap) > 2 * len(self._set) + 64:  # mostly cancelled ones
            self._heap = [(at, serial, key) for key, (at, serial, _) in self._set.items()]
            heapify(self._heap)

    def cancel(self, key: Hashable) -> None:
        self._set.pop(key, None)

    def earliest(self) -> datetime | None:
        while self._heap:
            when, serial, key = self._heap[0]
            if key in self._set and self._set[key][1] == serial:
                return when
            heappop(self._heap)
        return None

    def due(self, now: datetime) -> Iterator[Action]:
        while (when := self.earliest()) and when <= now:
            yield self._set.pop(heappop(self._heap)[2])[2]
