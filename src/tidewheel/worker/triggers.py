"""Deferred tasks' triggers, which wait together in one process.

If that process dies, its triggers are split between two new ones. So a trigger that crashes or
blocks its process soon stands alone, and only it fails.
"""

from collections.abc import Callable

from tidewheel.model.messages import CancelTrigger, LogText, TriggerFired, WatchTrigger
from tidewheel.worker.context import Context
from tidewheel.worker.jobs import Exit, Job, Process
from tidewheel.worker.protocol import BecomeTriggerer, FromChild
from tidewheel.worker.warmth import Warmth

_IDLE_SECONDS = 5
_RESTART_SECONDS = 0.5
_DEATHS_ALONE = 3


class Triggerer(Job):
    def __init__(self, context: Context, on_death: Callable[["Triggerer", Exit], None]) -> None:
        super().__init__(context, BecomeTriggerer())
        self.watched: dict[int, WatchTrigger] = {}
        self.deaths_alone = 0
        self._on_death = on_death
        self._stray_output = context.log(None)

    def watch(self, message: WatchTrigger) -> None:
        self.watched[message.attempt] = message
        self.clear_deadline()
        if self.process:
            self.process.channel.send(message)

    def cancel(self, attempt: int) -> None:
        if self._release(attempt) and self.process:
            self.process.channel.send(CancelTrigger(attempt))

    def on_start(self, process: Process) -> None:
        super().on_start(process)
        for message in self.watched.values():
            process.channel.send(message)

    def on_output(self, data: bytes) -> None:
        self._stray_output.write(data)

    def on_message(self, message: FromChild) -> None:
        if isinstance(message, LogText):
            log = self.context.log(message.attempt)
            log.write(self.masker.text(message.data.decode()).encode())
            log.close()
        elif isinstance(message, TriggerFired) and self._release(message.attempt):
            message.error = self.masker.value(message.error)
            self.context.scheduler.send(message)

    def on_exit(self, exit: Exit) -> None:
        self._on_death(self, exit)

    def _release(self, attempt: int) -> bool:
        if self.watched.pop(attempt, None) is None:
            return False
        if not self.watched:
            self.set_deadline(_IDLE_SECONDS, lambda: self.stop("it was idle"))
        return True


class Triggers:
    def __init__(self, context: Context, warmth: Warmth) -> None:
        self._context = context
        self._warmth = warmth
        self._triggerers: list[Triggerer] = []
        self._open: Triggerer | None = None  # the one that takes new triggers

    def watch(self, message: WatchTrigger) -> None:
        self.cancel(message.attempt)
        if self._open is None or self._open.has_ended or self._open.stop_reason:
            self._open = self._start([message])
        else:
            self._open.watch(message)

    def cancel(self, attempt: int) -> None:
        for triggerer in self._triggerers:
            triggerer.cancel(attempt)

    def _start(
        self, watched: list[WatchTrigger], deaths_alone: int = 0, delay: float = 0
    ) -> Triggerer:
        triggerer = Triggerer(self._context, self._on_death)
        triggerer.deaths_alone = deaths_alone
        for message in watched:
            triggerer.watch(message)
        self._triggerers.append(triggerer)
        self._context.loop.after(delay, lambda: self._warmth.base().run(triggerer))
        return triggerer

    def _on_death(self, dead: Triggerer, exit: Exit) -> None:
        self._triggerers.remove(dead)
        watched = list(dead.watched.values())
        if watched and exit.code is None:  # through no fault of theirs
            self._start(watched, dead.deaths_alone, delay=_RESTART_SECONDS)
        elif len(watched) > 1:
            self._start(watched[::2])
            self._start(watched[1::2])
        elif watched and dead.deaths_alone + 1 < _DEATHS_ALONE:
            self._start(watched, dead.deaths_alone + 1)
        elif watched:
            error = f"The trigger crashed or blocked its process, which {exit.describe()}."
            self._context.scheduler.send(TriggerFired(watched[0].attempt, error=error))
