"""A warm parent, or one child, in a fresh interpreter: `ROLE FD`."""

import socket
import sys

from tidewheel.worker import kernel
from tidewheel.worker.inside import child, parent, setup

role, fd = sys.argv[1:]
sock = socket.socket(fileno=int(fd))
sock.set_inheritable(False)
if role == "parent":
    parent.main(sock)
else:
    kernel.die_with_parent()
    setup.prepare_process(warm=False)
    child.main(sock)
