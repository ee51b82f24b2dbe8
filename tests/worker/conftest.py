import pytest

from tests.support.project import Project
from tests.worker.driver import Driver


@pytest.fixture
def start_worker(project):
    """For tests that need a worker of their own."""
    started = []

    def start(name="local", env=(), **configure):
        started.append(Driver(project, name, env, **configure))
        return started[-1]

    yield start
    for driver in started:
        driver.close()


@pytest.fixture(scope="module")
def worker(tmp_path_factory):
    """One worker for a module's tests."""
    project = Project(tmp_path_factory.mktemp("project"), TIDEWHEEL_KILL_GRACE="0.3")
    driver = Driver(project)
    yield driver
    assert driver.close() == 0
