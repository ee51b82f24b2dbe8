"""Reading a try's log in pieces, so that its size never matters. Positions are byte offsets."""

import io
import os
import time
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from typing import BinaryIO

from tidewheel.model.errors import UserError
from tidewheel.model.states import TaskState
from tidewheel.service import tasks
from tidewheel.store.database import Store

PIECE_BYTES = 256 * 2**10
_SEARCH_BLOCK_BYTES = 2**20
_SEARCH_BUDGET_BYTES = 256 * 2**20
_EXCERPT_BYTES = 300
_FOLLOW_SECONDS = 0.1
_WILL_WRITE_MORE = {
    TaskState.SCHEDULED,
    TaskState.QUEUED,
    TaskState.RUNNING,
    TaskState.RESTARTING,
    TaskState.DEFERRED,
    TaskState.UP_FOR_RESCHEDULE,
}


@dataclass(frozen=True)
class LogPiece:
    """Whole lines, unless one alone is longer than the piece or is still being written."""

    text: str
    start: int
    end: int
    size: int  # of the whole log


@dataclass(frozen=True)
class LogMatch:
    offset: int  # of its line, or of the excerpt where the line is long
    text: str


@dataclass(frozen=True)
class LogSearch:
    matches: list[LogMatch]
    resume_at: int | None  # where to search on from; None once the end was reached
    size: int


def _open(store: Store, attempt: int) -> BinaryIO:
    try:
        return open(store.settings.log_path(attempt), "rb")
    except FileNotFoundError:
        return io.BytesIO()  # the try has written nothing, or its log was cleaned away


def _decode(data: bytes) -> str:
    return data.decode(errors="replace")


def read_from(store: Store, attempt: int, start: int = 0, limit: int = PIECE_BYTES) -> LogPiece:
    """The piece that begins at `start`. To follow a log, pass each piece's `end`."""
    with _open(store, attempt) as file:
        size = file.seek(0, os.SEEK_END)
        start = file.seek(max(0, min(start, size)))
        data = file.read(min(limit, size - start))
    if start + len(data) < size:
        data = data[: data.rfind(b"\n") + 1 or _whole_characters(data)]
    return LogPiece(_decode(data), start, start + len(data), size)


def _whole_characters(data: bytes) -> int:
    """A length that does not cut a UTF-8 character in two."""
    for length in range(len(data) - 1, max(0, len(data) - 5), -1):
        if data[length] & 0xC0 != 0x80:
            return length
    return len(data)


def read_before(
    store: Store, attempt: int, end: int | None = None, limit: int = PIECE_BYTES
) -> LogPiece:
    """The tail. To go further back, pass each piece's `start`."""
    with _open(store, attempt) as file:
        size = file.seek(0, os.SEEK_END)
        end = size if end is None else max(0, min(end, size))
        start = file.seek(max(0, end - limit))
        data = file.read(end - start)
    if start:
        data = data[data.find(b"\n", 0, -1) + 1 :]
    return LogPiece(_decode(data), end - len(data), end, size)


def start_of_last_lines(store: Store, attempt: int, count: int) -> int:
    with _open(store, attempt) as file:
        end = file.seek(0, os.SEEK_END) - 1  # a final newline begins no line
        while end > 0:
            start = file.seek(max(0, end - PIECE_BYTES))
            data = file.read(end - start)
            if (lines := data.count(b"\n")) >= count:
                return start + len(data.rsplit(b"\n", count)[0]) + 1
            count, end = count - lines, start
    return 0


def read_to_end(store: Store, attempt: int, start: int = 0) -> Generator[str, None, int]:
    """The text from `start` on, piece by piece. It returns where it ended."""
    while (piece := read_from(store, attempt, start)).text:
        start = piece.end
        yield piece.text
    return start


def stream(store: Store, attempt: int) -> Iterator[bytes]:
    """The whole log as it is on disk, for a download."""
    with _open(store, attempt) as file:
        while data := file.read(PIECE_BYTES):
            yield data


def is_finished(store: Store, attempt: int) -> bool:
    """Whether the log can grow no more. Ask before the last read, not after it."""
    return tasks.get_attempt(store, attempt).state not in _WILL_WRITE_MORE


def follow(store: Store, attempt: int, start: int = 0) -> Iterator[str]:
    """The log's text as it is written, until the try is over."""
    while True:
        finished = is_finished(store, attempt)
        start = yield from read_to_end(store, attempt, start)
        if finished:
            return
        time.sleep(_FOLLOW_SECONDS)


def search(store: Store, attempt: int, text: str, start: int = 0, limit: int = 200) -> LogSearch:
    """Lines with `text` in them, ASCII letters in any case. One call does a bounded share."""
    needle = text.encode(errors="replace").lower()
    if not 0 < len(needle) <= _EXCERPT_BYTES:
        raise UserError(f"Search for 1 to {_EXCERPT_BYTES} characters.")
    matches: list[LogMatch] = []
    with _open(store, attempt) as file:
        size = file.seek(0, os.SEEK_END)
        position = start = max(0, min(start, size))
        while position < size:
            if position - start >= _SEARCH_BUDGET_BYTES:
                return LogSearch(matches, position, size)
            file.seek(position)
            block = file.read(_SEARCH_BLOCK_BYTES)
            step = len(block)
            if position + step < size:
                # Whole lines, or else an overlap, so that no match is lost between blocks.
                step = block.rfind(b"\n") + 1 or step - len(needle) + 1
                block = block[: step + len(needle) - 1]
            for begin, end in _matching_lines(block, needle):
                if len(matches) == limit:
                    return LogSearch(matches, position + begin, size)
                matches.append(LogMatch(position + begin, _decode(block[begin:end])))
            position += step
    return LogSearch(matches, None, size)


def _matching_lines(block: bytes, needle: bytes) -> Iterator[tuple[int, int]]:
    lowered, line_end = block.lower(), 0
    while (at := lowered.find(needle, line_end)) >= 0:
        begin = max(lowered.rfind(b"\n", 0, at) + 1, at - _EXCERPT_BYTES)
        line_end = lowered.find(b"\n", at + len(needle))
        line_end = len(block) if line_end < 0 else line_end
        yield begin, min(line_end, at + len(needle) + _EXCERPT_BYTES)
