"""Asking a real Airflow, which runs in a process of its own, without a network."""

import json
import os
import subprocess
import tempfile
from itertools import count
from pathlib import Path

from tests.differential import history
from tests.providers.environment import QUIET, ROOT

SETTINGS = {
    "CORE__LOAD_EXAMPLES": "False",
    "CORE__DAGS_ARE_PAUSED_AT_CREATION": "False",
    "CORE__MIN_SERIALIZED_DAG_UPDATE_INTERVAL": "0",
    "CORE__FERNET_KEY": "",
    "LOGGING__LOGGING_LEVEL": "CRITICAL",
    "USAGE_DATA_COLLECTION__ENABLED": "False",
}


def installation(version):
    """The virtual environment that AIRFLOW2 or AIRFLOW3 names, if any."""
    named = os.environ.get(f"AIRFLOW{version}")
    return Path(named).absolute() if named else None


class Airflow:
    def __init__(self, version):
        self.version, self.bin = version, installation(version) / "bin"
        self.folder = tempfile.TemporaryDirectory(dir="/dev/shm")
        self.home = Path(self.folder.name)
        history.prepare(self.home)
        self.env = {"PATH": f"{self.bin}:{os.environ['PATH']}", "HOME": self.folder.name, **QUIET}
        self.env |= {
            "AIRFLOW_HOME": self.folder.name,
            "PYTHONPATH": str(ROOT),
            "PYTHONWARNINGS": "ignore",
        }
        self.env |= {f"AIRFLOW__{name}": value for name, value in SETTINGS.items()}
        self.log = self.home / "output"
        self.numbers = count()
        assert self.start("airflow", "db", "migrate").wait() == 0, self.log.read_text()
        module = f"tests.differential.in_airflow{version}"
        self.process = self.start(
            "python", "-m", module, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )

    def start(self, program, *args, **streams):
        with self.log.open("a") as log:
            return subprocess.Popen(
                ["unshare", "--net", "--map-root-user", self.bin / program, *args],
                env=self.env,
                cwd=self.home,
                text=True,
                **{"stdout": log, "stderr": log, **streams},
            )

    def answer(self, case):
        print(json.dumps([f"case{next(self.numbers)}", case]), file=self.process.stdin, flush=True)
        line = self.process.stdout.readline()
        assert line, f"Airflow ended:\n{self.log.read_text()[-4000:]}"
        return json.loads(line)

    def close(self):
        self.process.kill()
        self.process.communicate()
        self.folder.cleanup()
