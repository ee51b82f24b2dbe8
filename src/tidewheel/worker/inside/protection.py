"""Journalling the files that a try truncates, so that the worker can undo a torn write.

An audit hook would see a file being opened, but not how it is closed. So `open` and `os.open` are
wrapped, in the warm parent, before any library has taken a reference to them.
"""

import builtins
import io
import os
import stat
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import update_wrapper
from typing import Any

from tidewheel import atomic
from tidewheel.settings import Settings
from tidewheel.worker.journal import Entry
from tidewheel.worker.logs import log_line

_usual_open, _usual_os_open, _usual_os_close = io.open, os.open, os.close
# These keep `open` under a name of their own, and may have been imported already.
_EARLY_REFERENCES = (("bz2", "_builtin_open"), ("lzma", "_builtin_open"), ("tarfile", "bltn_open"))

_journal: str | None = None  # set while a try runs
_protected: tuple[str, ...] = ()  # the working folder, as given and as resolved
_state_folder = ""
_writes: dict[int, "Write"] = {}  # by file descriptor


class Wrapper:
    """Like the built-in that it stands for, it does not become a method as a class attribute."""

    def __init__(self, usual: Callable[..., Any], wrapper: Callable[..., Any]) -> None:
        update_wrapper(self, usual)
        self._wrapper = wrapper

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._wrapper(*args, **kwargs)

    def __reduce__(self) -> str:
        return str(vars(self)["__name__"])


def install() -> None:
    """What a test has mocked stays mocked."""
    if builtins.open is _usual_open:
        builtins.open = io.open = _wrap(_usual_open, _open, "io")
    if (os.open, os.close) == (_usual_os_open, _usual_os_close):
        os.open = _wrap(_usual_os_open, _os_open, "os")
        os.close = _wrap(_usual_os_close, _os_close, "os")
        os.supports_dir_fd.add(os.open)
    for module, name in _EARLY_REFERENCES:
        if getattr(sys.modules.get(module), name, None) is _usual_open:
            setattr(sys.modules[module], name, builtins.open)


def _wrap(usual: Callable[..., Any], wrapper: Callable[..., Any], module: str) -> Wrapper:
    wrapped = Wrapper(usual, wrapper)
    wrapped.__module__ = module
    return wrapped


def begin(journal: str, settings: Settings) -> None:
    global _journal, _protected, _state_folder
    atomic.try_folder = journal
    if settings.protect_outputs:
        _journal, _state_folder = journal, f"{settings.home}/"
        _protected = (f"{settings.working_dir}/", os.path.join(os.getcwd(), ""))


def end() -> None:
    global _journal
    _journal = atomic.try_folder = None


def conclude(succeeded: bool) -> None:
    """What is still open when a try fails is torn, however it is closed afterwards."""
    global _journal
    for write in list(_writes.values()):
        write.conclude()
    if succeeded:
        _journal = None


class Write:
    """A file that the try has opened with truncation, until it is closed."""

    def __init__(self, entry: Entry, fd: int) -> None:
        self.is_torn = False
        self._entry = entry
        self._fd = fd
        self._pid = os.getpid()
        self._exception = sys.exception()
        self._inode = os.fstat(fd).st_ino
        self._unknown = Entry.unknown_state(self._inode)
        self._sees_every_write = False
        self._record(self._unknown)
        _writes[fd] = self

    def follow(self, raw: Any, sees_every_write: bool) -> None:
        """Buffered and text files reach their raw file by method name, so hook those names."""
        usual = type(raw)

        def change(name: str) -> Callable[..., Any]:
            def method(*args: Any) -> Any:
                if sys._getframe().f_back and _is_logging(2):
                    self._release()
                self._record_if_seen(self._unknown)
                try:
                    return getattr(usual, name)(raw, *args)
                except BaseException:
                    self.is_torn = True  # a full disk may show only in the flush that closes it
                    raise
                finally:
                    self._record_if_seen(None)

            return method

        def fileno() -> int:
            self._record_if_seen(self._unknown)
            self._sees_every_write = False  # anything may now write to the descriptor
            return int(usual.fileno(raw))

        def close() -> None:
            for name in hooks:
                vars(raw).pop(name, None)
            usual.close(raw)
            self.on_closed()

        hooks = {"write": change("write"), "truncate": change("truncate")}
        hooks |= {"fileno": fileno, "close": close}
        vars(raw).update(hooks)
        self._sees_every_write = sees_every_write
        self._record_if_seen(None)

    def conclude(self) -> None:
        with suppress(OSError):
            if os.fstat(self._fd).st_ino == self._inode:
                self.is_torn = True
                return
        self._release()  # it was closed in a way that could not be seen

    def on_closed(self) -> None:
        error = sys.exception()
        is_error = error is not self._exception and not _is_orderly(error)
        if self.is_torn or is_error or os.getpid() != self._pid:
            self._forget()
        else:
            self._release()

    def _forget(self) -> None:
        if _writes.get(self._fd) is self:
            del _writes[self._fd]

    def _release(self) -> None:
        if _writes.get(self._fd) is self:
            self._sees_every_write = False
            self._entry.remove()
        self._forget()

    def _record_if_seen(self, state: bytes | None) -> None:
        """The file's state after each write shows later whether someone else has changed it."""
        if self._sees_every_write:
            with suppress(OSError):
                self._record(state or Entry.state(os.fstat(self._fd)))

    def _record(self, state: bytes) -> None:
        with suppress(OSError):
            fd = _usual_os_open(self._entry.location, os.O_WRONLY)
            try:
                os.write(fd, state)
            finally:
                _usual_os_close(fd)


def _is_orderly(error: BaseException | None) -> bool:
    if isinstance(error, SystemExit):
        return not error.code
    return error is None or isinstance(error, GeneratorExit)


def _is_logging(depth: int) -> bool:
    return sys._getframe(depth).f_globals.get("__name__") in ("logging", "logging.handlers")


def _protected_path(file: Any) -> str | None:
    try:
        given = os.path.abspath(os.fsdecode(file))
        path = os.path.realpath(file if isinstance(file, str) else os.fsdecode(file))
    except (TypeError, ValueError):  # `open` has its own word for that
        return None
    if given.startswith(_state_folder) or atomic.SCRATCH_PREFIX in path:
        return None
    return path if given.startswith(_protected) or path.startswith(_protected) else None


def _open_journalled(file: Any, do_open: Callable[[], Any]) -> tuple[Any, Entry | None]:
    """Journal the file, then open it. A file torn earlier in this try keeps its first entry."""
    assert _journal
    path = _protected_path(file)
    if path is None:
        return do_open(), None
    entry = Entry.for_file(_journal, path)
    is_new = not os.path.exists(entry.location)
    if is_new and not _begin_entry(entry, path):
        return do_open(), None
    try:
        return do_open(), entry
    except OSError:
        if is_new:
            entry.remove()
        raise


def _begin_entry(entry: Entry, path: str) -> bool:
    try:
        previous = os.stat(path)
    except OSError:
        previous = None
    if previous and not stat.S_ISREG(previous.st_mode):
        return False
    try:
        entry.begin(path, previous)
    except OSError as error:
        entry.remove()
        problem = f"{path} is not protected against a torn write: {error}"
        sys.stderr.write(log_line("WARNING", problem))
        return False
    return True


def _open(file: Any, mode: Any = "r", *args: Any, **kwargs: Any) -> Any:
    if _journal is None:
        return _usual_open(file, mode, *args, **kwargs)
    is_by_name = not isinstance(file, int) and kwargs.get("opener") is None
    if is_by_name and isinstance(mode, str) and "w" in mode and not _is_logging(3):
        opened, entry = _open_journalled(file, lambda: _usual_open(file, mode, *args, **kwargs))
        if entry:
            Write(entry, opened.fileno()).follow(_raw_file(opened), sees_every_write=True)
        return opened
    opened = _usual_open(file, mode, *args, **kwargs)
    if not is_by_name and (write := _writes.get(opened.fileno())) and _raw_file(opened).closefd:
        write.follow(_raw_file(opened), sees_every_write=False)
    return opened


def _raw_file(opened: Any) -> Any:
    buffered = getattr(opened, "buffer", opened)
    return getattr(buffered, "raw", buffered)


def _os_open(path: Any, flags: int, mode: int = 0o777, *, dir_fd: int | None = None) -> int:
    if _journal is None or not flags & os.O_TRUNC or dir_fd is not None:
        return _usual_os_open(path, flags, mode, dir_fd=dir_fd)
    fd, entry = _open_journalled(path, lambda: _usual_os_open(path, flags, mode))
    if entry:
        Write(entry, fd)
    return int(fd)


def _os_close(fd: int) -> None:
    _usual_os_close(fd)
    if write := _writes.get(fd):
        write.on_closed()
