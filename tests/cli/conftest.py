import io
import json
import os
import shlex
from typing import NamedTuple
from unittest.mock import patch

import pytest

from tests.support.project import wait_until
from tidewheel import settings
from tidewheel.cli import run


class Said(NamedTuple):
    out: str
    err: str
    code: int


class Cli:
    """Runs command lines in this process, which saves starting Python for each."""

    def __init__(self, project, capsys):
        self.project, self._capsys = project, capsys

    def __call__(self, line, code=0, input=""):
        stdin = io.TextIOWrapper(io.BytesIO(input.encode()))
        with patch.dict(os.environ, self.project.env), patch("sys.stdin", stdin):
            settings.reload()
            actual = run(shlex.split(line))
        said = Said(*self._capsys.readouterr(), actual)
        assert code in (None, actual), f"{line}: exit {actual}\n{said.out}{said.err}"
        return said

    def json(self, line, code=0):
        return json.loads(self(f"{line} -o json", code).out)

    def error(self, line, code=1):
        """The one line that a refused command ends with."""
        *_, last = self(line, code).err.splitlines()
        assert last.startswith("Error: ")
        return last

    def runs(self, dag_id):
        """Oldest first."""
        return self.json(f"dags list-runs {dag_id}")[::-1]

    def finished_runs(self, dag_id, count):
        def finished():
            found = [run for run in self.runs(dag_id) if run["state"] in ("success", "failed")]
            return found if len(found) >= count else None

        return wait_until(finished, f"{count} finished runs of {dag_id}")

    def tasks(self, dag_id, run):
        """Each task's state and try number."""
        rows = self.json(f"tasks states-for-dag-run {dag_id} {run}")
        return {row["task_id"]: (row["state"], int(row["try_number"])) for row in rows}

    def start_scheduler(self, *args):
        process = self.project.start(*args or ["scheduler"])
        wait_until(lambda: self("jobs check", None).code == 0, "the scheduler")
        return process


@pytest.fixture
def cli(project, local_settings, capsys, monkeypatch):
    monkeypatch.chdir(project.folder)
    return Cli(project, capsys)
