"""Making sure that processes end. Outside Linux there are only process groups to rely on."""

import ctypes
import fcntl
import os
import resource
import signal
import sys
import time
import zlib
from collections.abc import Callable, Container, Iterator
from contextlib import suppress

IS_LINUX = sys.platform == "linux"

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
# Linux hands this limit down through fork and exec, but no longer enforces it. That makes it a
# mark which, unlike an environment variable, survives `env -i` and shows in plain forks.
_RLIMIT_LOCKS = 10
_PATIENCE = 2.0  # a process that is stuck in the kernel may never die

if IS_LINUX:
    _prctl = ctypes.CDLL(None).prctl
    _prctl.argtypes = [ctypes.c_int, ctypes.c_ulong]


def adopt_orphans() -> None:
    """From now on, no descendant can leave this process's tree while it lives."""
    if IS_LINUX:
        _prctl(_PR_SET_CHILD_SUBREAPER, 1)


def die_with_parent() -> None:
    if IS_LINUX:
        _prctl(_PR_SET_PDEATHSIG, 9)


def signal_group(leader: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, number)


def tie_group(leader: int) -> tuple[int, ...]:
    """Have the kernel kill a process group once the returned descriptors close.

    That holds even if this process is killed: when one end of the pipe closes, the other signals.
    """
    if not IS_LINUX:
        return ()
    ends = os.pipe()
    with suppress(ProcessLookupError):
        for end in ends:
            fcntl.fcntl(end, fcntl.F_SETOWN, -leader)
            fcntl.fcntl(end, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(end, fcntl.F_SETFL, os.O_ASYNC)
    return ends


def has_children() -> bool:
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return False
    return True


def is_asleep(pid: int) -> bool:
    return _status(pid)[0] == b"S"


def open_descriptors() -> set[int]:
    listed = map(int, os.listdir("/dev/fd"))
    return {fd for fd in listed if os.path.exists(f"/dev/fd/{fd}")}


def allow_many_descriptors() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 2**16 if IS_LINUX else 10240
    if 0 <= soft < wanted:
        resource.setrlimit(
            resource.RLIMIT_NOFILE, (wanted if hard < 0 else min(wanted, hard), hard)
        )


def end_children(spared: Container[int] = ()) -> None:
    """Kill and reap this process's children, and the orphans that it adopts as they die."""
    me = os.getpid()

    def remaining() -> list[int]:
        found = [pid for pid in _pids() if pid not in spared and _status(pid)[1] == me]
        for pid in found:
            _kill(pid)
            with suppress(ChildProcessError):
                os.waitpid(pid, os.WNOHANG)
        return found

    _repeat_while(remaining)


def succeed_namesake(name: str) -> None:
    """End every process that an earlier worker of this name left, then take over its mark."""
    if not IS_LINUX:
        return
    encoded = os.fsencode(name)
    mark = 1 << 62 | zlib.crc32(encoded) << 30 ^ zlib.crc32(encoded[::-1])
    ancestors = set(_ancestors())

    def remaining() -> list[int]:
        found = [pid for pid in _pids() if pid not in ancestors and _is_marked(pid, mark)]
        for pid in found:
            _kill(pid)
        return found

    _repeat_while(remaining)
    with suppress(ValueError):  # an administrator has lowered the hard limit
        resource.setrlimit(_RLIMIT_LOCKS, (mark, resource.getrlimit(_RLIMIT_LOCKS)[1]))


def _is_marked(pid: int, mark: int) -> bool:
    try:
        return resource.prlimit(pid, _RLIMIT_LOCKS)[0] == mark and _status(pid)[0] != b"Z"
    except OSError:
        return False


def _repeat_while(remaining: Callable[[], list[int]]) -> None:
    deadline = time.monotonic() + _PATIENCE
    while remaining() and time.monotonic() < deadline:
        time.sleep(0.001)


def _kill(pid: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.kill(pid, signal.SIGKILL)


def _pids() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()] if IS_LINUX else []


def _status(pid: int) -> tuple[bytes, int]:
    """A process's state letter and its parent. One that has gone counts as a zombie."""
    with suppress(OSError, ValueError), open(f"/proc/{pid}/stat", "rb", buffering=0) as file:
        state, parent, _ = file.read(1024).rpartition(b")")[2].split(maxsplit=2)
        return state, int(parent)
    return b"Z", 0


def _ancestors() -> Iterator[int]:
    pid = os.getpid()
    while pid:
        yield pid
        pid = _status(pid)[1]
