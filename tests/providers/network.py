"""A network with nothing but loopback, so that no provider can reach out."""

import ctypes
import os
import subprocess
import sys
from contextlib import contextmanager

_CLONE_NEWNET = 0x40000000


def _call(name, *args):
    if getattr(ctypes.CDLL(None, use_errno=True), name)(*args):
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")


@contextmanager
def loopback_only():
    """As `unshare -n`, for this thread and whatever it starts. Only root may; others go without."""
    if sys.platform != "linux" or os.geteuid() != 0:
        yield
        return
    with open("/proc/thread-self/ns/net") as usual:
        _call("unshare", _CLONE_NEWNET)
        try:
            subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
            yield
        finally:
            _call("setns", usual.fileno(), _CLONE_NEWNET)
