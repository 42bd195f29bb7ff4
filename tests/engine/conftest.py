import pytest
from hypothesis import HealthCheck, settings

from tests.support.world import World

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("long", settings.get_profile("quick"), derandomize=False, max_examples=3000)
settings.load_profile("quick")


@pytest.fixture
def world():
    return World()
