import pytest
from hypothesis import settings as hypothesis_settings

from tests.support.project import Project
from tidewheel import settings

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")


@pytest.fixture
def project(tmp_path):
    made = Project(tmp_path / "project")
    yield made
    made.close()


@pytest.fixture
def local_settings(project, monkeypatch):
    """Point this process at `project`. After setting more variables, call `settings.reload()`."""
    with monkeypatch.context() as patch:
        for name, value in project.env.items():
            patch.setenv(name, value)
        yield settings.reload()
    settings.reload()


@pytest.fixture
def store(local_settings):
    from tidewheel.store.database import Store

    opened = Store(local_settings)
    yield opened
    opened.close()
