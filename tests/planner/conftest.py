from functools import partial

import pytest

from tests.planner.world import World


@pytest.fixture
def new_world(store):
    return partial(World, store)


@pytest.fixture
def world(new_world):
    """Ten hours after the DAGs' start date."""
    return new_world()
