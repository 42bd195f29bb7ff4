"""A few of the seeds that `python -m benchmarks engine-chaos` runs."""

import pytest

from tests.support import engine_chaos


@pytest.mark.parametrize("seed", [0, 1, 2, 306, 744])
def test_no_promise_breaks_under_faults_and_all_work_runs_afterwards(seed):
    world = engine_chaos.run(seed, faults=40)
    assert world.binds
    assert world.work.waiting(world.all("Pod")) == []
