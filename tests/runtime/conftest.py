import pytest


@pytest.fixture(autouse=True)
def in_a_project(local_settings):
    """Every test here reads the settings, and none may see the developer's own."""
