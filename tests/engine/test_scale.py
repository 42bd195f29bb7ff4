"""Memory, as tracemalloc counts it. `python -m benchmarks scale` measures the process at full size."""

import gc
import sys
import tracemalloc

import pytest

from muster.cluster.audit import audit
from tests.support import large_cluster as large
from tests.support.churn import Churn


@pytest.fixture
def traced():
    warm = Churn(300)  # Imports on first use must not count.
    warm.list_all()
    turn_over(warm)
    tracemalloc.start()
    yield
    tracemalloc.stop()


def held():
    """Bytes, less the caches that have a bound. They take longer to fill than a test has."""
    modules = [module for name, module in sys.modules.items() if name.startswith(("muster.", large.__name__))]
    for value in (value for module in modules for value in vars(module).values()):
        if hasattr(value, "cache_info") and value.cache_info().maxsize:
            value.cache_clear()
    gc.collect()
    return tracemalloc.get_traced_memory()[0]


def turn_over(churn):
    """Every pod, group and owner is replaced, and one node."""
    for _ in range(4):
        churn.replace_batches(len(churn.live) // 4, 900)
        churn.write_groups()
        churn.explain()
    churn.replace_node()
    churn.cycle()


def cost_per_pod(**options):
    before, churn = held(), Churn(600, **options)
    churn.list_all()
    churn.write_groups()
    return (held() - before) / len(churn.cluster.pods)


def test_what_scheduling_does_not_read_costs_no_memory(traced):
    assert cost_per_pod(env=100_000) < 1.2 * cost_per_pod(env=0)


@pytest.mark.parametrize(("sorts", "most"), [(large.MIXED, 2000), ((large.LONE,), 2600)], ids=["mixed", "lone"])
def test_a_pod_costs_little_enough_for_the_largest_cluster(traced, sorts, most):
    assert cost_per_pod(sorts=sorts) < most


def test_memory_levels_off_under_churn_in_which_nothing_repeats(traced):
    churn, readings = Churn(420, (*large.MIXED, large.JOBS)), []
    churn.list_all()
    for _ in range(12):
        turn_over(churn)
        readings.append(held())

    assert churn.binds > 2500 and not any(audit(churn.cluster))
    # Tables grow in steps and are tidied now and then, so the lowest points are compared.
    print(readings)
    assert min(readings[-4:]) - min(readings[2:6]) < 8 * 420 * 6, "over 8 bytes stay behind for each pod"
