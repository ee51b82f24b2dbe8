"""The record of files that a try has truncated and not yet closed, and undoing those writes.

Each try has a folder. For each such file it holds an entry and, if the file existed, a copy of
what it held. The entry is made after the copy and removed before it, so a kill at any moment
leaves a journal that can be replayed. `inside.protection` is what writes it.
"""

import fcntl
import os
import shutil
import struct
import zlib
from contextlib import suppress
from pathlib import Path

from tidewheel.worker.kernel import IS_LINUX

# An entry starts with the file's inode, size and modification time as the try last left them.
_STATE = struct.Struct("Qqq")
_UNKNOWN = -1
_FICLONE = 0x40049409


def copy_content(source: str | Path, target: str | Path) -> None:
    """By reflink where the file system can. An existing target keeps its inode and its mode."""
    if IS_LINUX:
        with suppress(OSError), open(source, "rb") as reader, open(target, "wb") as writer:
            fcntl.ioctl(writer, _FICLONE, reader.fileno())
            return
    shutil.copyfile(source, target)


class Entry:
    def __init__(self, location: str) -> None:
        self.location = location
        self.backup = location.removesuffix(".entry") + ".old"

    @classmethod
    def for_file(cls, journal: str, path: str) -> "Entry":
        name = os.fsencode(path)
        return cls(f"{journal}/{zlib.crc32(name):08x}{zlib.crc32(name[::-1]):08x}.entry")

    def begin(self, path: str, previous: os.stat_result | None) -> None:
        os.makedirs(os.path.dirname(self.location), 0o700, exist_ok=True)
        if previous:
            copy_content(path, self.backup)
            os.utime(self.backup, ns=(previous.st_atime_ns, previous.st_mtime_ns))
        with open(self.location, "xb") as file:
            file.write(self.state(previous) + os.fsencode(path))

    @staticmethod
    def state(found: os.stat_result | None) -> bytes:
        if found is None:
            return Entry.unknown_state(0)
        return _STATE.pack(found.st_ino, found.st_size, found.st_mtime_ns)

    @staticmethod
    def unknown_state(inode: int) -> bytes:
        """For while the try may be changing the file in ways that it does not record."""
        return _STATE.pack(inode, _UNKNOWN, _UNKNOWN)

    def remove(self) -> None:
        for path in (self.location, self.backup):
            with suppress(FileNotFoundError):
                os.unlink(path)


def discard(journal: str) -> None:
    """Forget a try's journal, and remove what `atomic_path` left unfinished."""
    if not os.access(journal, os.F_OK):
        return
    with suppress(OSError):
        for entry in Path(journal).glob("*.entry"):
            entry.unlink()
        for link in Path(journal).glob("*.link"):
            shutil.rmtree(link.readlink(), ignore_errors=True)
    shutil.rmtree(journal, ignore_errors=True)


def undo(journal: str, keep_in: Path) -> list[str]:
    """Undo the torn writes of a try whose processes are gone. Returns lines for its log."""
    notes = []
    for location in sorted(Path(journal).glob("*.entry")):
        entry, record = Entry(str(location)), location.read_bytes()
        if len(record) > _STATE.size:  # or else it was killed before it touched the file
            path = Path(os.fsdecode(record[_STATE.size :]))
            kept = keep_in / f"{path.name[:100]}.{location.stem[:8]}"
            notes.append(_undo_file(entry, record[: _STATE.size], path, kept))
        entry.remove()
    discard(journal)
    return notes


def _undo_file(entry: Entry, state: bytes, path: Path, kept: Path) -> str:
    try:
        if not _is_as_left(path, state):
            return (
                f"This try left {path} half written. It has been changed or removed since, "
                f"so it was left alone.{_keep_backup(entry, kept)}"
            )
        where_torn = _keep_torn(path, kept)
        if not os.path.exists(entry.backup):
            path.unlink()
            return f"This try left the new file {path} half written, so it was removed.{where_torn}"
        try:
            _restore(entry, path)
        except OSError:  # on a full disk, the torn version may be what took the room
            Path(f"{kept}.torn").unlink(missing_ok=True)
            where_torn = ""
            _restore(entry, path)
    except OSError as error:
        return (
            f"This try left {path} half written, and that could not be undone: {error}."
            f"{_keep_backup(entry, kept)}"
        )
    return f"This try left {path} half written, so its previous content was restored.{where_torn}"


def _is_as_left(path: Path, state: bytes) -> bool:
    try:
        found = path.stat()
    except FileNotFoundError:
        return False
    return state in (Entry.state(found), Entry.unknown_state(found.st_ino), Entry.state(None))


def _restore(entry: Entry, path: Path) -> None:
    with open(entry.location, "r+b") as file:  # if this is cut short too, a replay starts over
        file.write(Entry.unknown_state(path.stat().st_ino))
    copy_content(entry.backup, path)
    previous = os.stat(entry.backup)
    with suppress(PermissionError):
        os.utime(path, ns=(previous.st_atime_ns, previous.st_mtime_ns))
    with path.open("rb") as restored:
        os.fsync(restored)


def _keep_torn(path: Path, kept: Path) -> str:
    target = Path(f"{kept}.torn")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        copy_content(path, target)
    except OSError as error:  # on a full disk, the previous content matters more
        with suppress(OSError):
            target.unlink()
        return f" The torn version could not be kept: {error}."
    return f" The torn version is kept as {target}"


def _keep_backup(entry: Entry, kept: Path) -> str:
    if os.path.exists(entry.backup):
        with suppress(OSError):
            kept.parent.mkdir(parents=True, exist_ok=True)
            return f" What it held before is kept as {shutil.move(entry.backup, f'{kept}.old')}"
    return ""
