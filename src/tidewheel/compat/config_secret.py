"""Print, as JSON, what the secrets backend has for an option: `PATH`."""

import json
import os
import sys

from tidewheel.compat import activate
from tidewheel.sdk import folders
from tidewheel.sdk.runtime.secrets import server_backend
from tidewheel.settings import commands

if __name__ == "__main__":
    with open(os.dup(1), "w") as answer:
        os.dup2(2, 1)  # a backend may print
        commands.is_reading_a_secret = True
        activate()
        folders.put_on_path()
        backend = server_backend()
        found = backend and backend.get_config(sys.argv[1])
        json.dump(None if found is None else str(found), answer)
