import os
import sys

from tidewheel.worker.main import main

main(int(sys.argv[1]))
os._exit(0)  # the watcher's thread would hold up an ordinary exit
