import json
import shutil
from contextlib import closing, suppress
from pathlib import Path
from subprocess import TimeoutExpired

import pytest

from tests.providers import environment
from tests.providers.network import loopback_only
from tests.support import project as project_support

DAGS = Path(__file__).with_name("dags")


@pytest.fixture(scope="session")
def programs():
    """The `bin` of the environment that has providers."""
    return environment.with_providers()


class Lab(project_support.Project):
    def connect(self, conn_id, **fields):
        self.env[f"AIRFLOW_CONN_{conn_id.upper()}"] = json.dumps(fields)

    def add(self, *names):
        for name in names:
            shutil.copy(DAGS / name, self.dags)

    def results(self, dag_id):
        """Run a DAG of dags/. Gives what each of its tasks returned."""
        self.add(f"{dag_id}.py", "results.py")
        process = self.start("dags", "test", dag_id, "2026-05-01")
        with suppress(TimeoutExpired):  # a sensor would wait for days
            process.wait(150)
        log = process.output.read_text()
        assert process.returncode == 0, log
        assert "lineage failed" not in log
        return json.loads((self.folder / "results.json").read_text())


@pytest.fixture
def lab(programs, tmp_path, monkeypatch):
    """A project with providers. Start servers after it, so that they are in its network."""
    monkeypatch.setattr(project_support, "BIN", programs)
    # A store of its own: a shared PostgreSQL would be outside this network.
    made = Lab(tmp_path / "project", TIDEWHEEL_PARSE_TIMEOUT="300", **environment.QUIET)
    made.env.pop("TIDEWHEEL_DATABASE_URL", None)
    made.env = {k: v for k, v in made.env.items() if not k.lower().endswith("_proxy")}
    with loopback_only(), closing(made):
        yield made
