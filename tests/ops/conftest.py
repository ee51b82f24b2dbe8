import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.cli.conftest import cli  # noqa: F401
from tests.service.conftest import history  # noqa: F401
from tidewheel import settings
from tidewheel.store import migrations

FORMATS = Path(__file__).parent / "formats"


@pytest.fixture
def saved(request, tmp_path):
    """The backup that `save_format.py` made: of this format, or of the one given as a parameter."""
    version = getattr(request, "param", migrations.HEAD)
    path = tmp_path / "saved.db"
    with closing(sqlite3.connect(path)) as db:
        db.executescript((FORMATS / f"{version}.sql").read_text())
    return path


@pytest.fixture
def use_database(project, local_settings, monkeypatch):
    """Point the project and this process at a URL. SQLite's is empty."""

    def use(url):
        project.env["TIDEWHEEL_DATABASE_URL"] = url
        monkeypatch.setenv("TIDEWHEEL_DATABASE_URL", url)
        return settings.reload()

    return use


@pytest.fixture(params=["sqlite", "postgresql"])
def either_database(request, use_database):
    is_sqlite = request.param == "sqlite"
    return use_database("" if is_sqlite else request.getfixturevalue("postgres").new_database())
