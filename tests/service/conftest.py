import pytest

from tests.service.history import History


@pytest.fixture
def history(store):
    return History(store)
