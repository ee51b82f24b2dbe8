"""A progress bar with the time left, on standard error."""

import sys
import time

import click

from tidewheel.service import words
from tidewheel.service.backfills import Progress

_WIDTH = 30
_SECONDS_BETWEEN = {True: 0.2, False: 2.0}  # on a terminal, and in a log


class ProgressBar:
    """A terminal has one line redrawn. Anything else gets a line now and then."""

    def __init__(self, first: Progress) -> None:
        self._in_terminal = sys.stderr.isatty()
        self._began, self._done_before = time.monotonic(), first.done
        self._drawn_at = self._began
        self._shown: Progress | None = None
        self.draw(first)

    @property
    def is_due(self) -> bool:
        return time.monotonic() - self._drawn_at >= _SECONDS_BETWEEN[self._in_terminal]

    def draw(self, progress: Progress) -> None:
        self._drawn_at = time.monotonic()
        if self._in_terminal:
            click.echo(f"\r{self._line(progress)}\x1b[K", nl=False, err=True)
        elif progress != self._shown:
            click.echo(self._line(progress), err=True)
        self._shown = progress

    def finish(self, progress: Progress) -> None:
        self.draw(progress)
        if self._in_terminal:
            click.echo(err=True)

    def _line(self, progress: Progress) -> str:
        share = progress.done / progress.total if progress.total else 1
        bar = ("#" * int(share * _WIDTH)).ljust(_WIDTH, "-")
        parts = [f"[{bar}] {share:4.0%}  {progress.done}/{progress.total} runs"]
        if progress.running:
            parts.append(f"{progress.running} running")
        if progress.failed:
            parts.append(f"{progress.failed} failed")
        done_here, left = progress.done - self._done_before, progress.left
        elapsed = time.monotonic() - self._began
        if not left:
            parts.append(f"took {words.duration(elapsed)}")
        elif done_here > 0:
            parts.append(f"about {words.duration(elapsed / done_here * left)} left")
        else:
            parts.append("time left not yet known")
        return ", ".join(parts)
