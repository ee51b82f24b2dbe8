"""SIGTERM and Ctrl-C as something that a loop can wait for."""

import os
import select
import signal
import time
from math import inf
from typing import Self


class StopRequests:
    """Counts the signals. The first asks to finish what is running; the second, to end it."""

    def __init__(self, grace: float) -> None:
        self.count = 0
        self._grace, self._deadline = grace, inf

    @property
    def is_overdue(self) -> bool:
        """Whether the time for finishing is up."""
        return self.count > 1 or time.monotonic() > self._deadline

    def __enter__(self) -> Self:
        self._readable, self._writable = os.pipe()
        os.set_blocking(self._writable, False)
        self._wakeup_before = signal.set_wakeup_fd(self._writable, warn_on_full_buffer=False)
        self._handlers_before = {
            number: signal.signal(number, self._note) for number in (signal.SIGINT, signal.SIGTERM)
        }
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._handlers_before.items():
            signal.signal(number, handler)
        signal.set_wakeup_fd(self._wakeup_before)
        os.close(self._readable)
        os.close(self._writable)

    def _note(self, *_: object) -> None:
        self.count += 1
        self._deadline = min(self._deadline, time.monotonic() + self._grace)

    def fileno(self) -> int:
        return self._readable

    def take_wake_ups(self) -> None:
        os.read(self._readable, 4096)

    def sleep(self, seconds: float) -> None:
        if select.select([self], [], [], seconds)[0]:
            self.take_wake_ups()
