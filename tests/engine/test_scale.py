"""Memory, as tracemalloc counts it. `python -m benchmarks scale` measures the process at full size."""

import gc
import sys
import tracemalloc

import pytest

from muster.cluster.audit import audit
from tests.support import large_cluster as large
from tests.support import manifests as m
from tests.support.churn import Churn


@pytest.fixture
def traced():
    warm = Churn(210)  # Imports on first use must not count.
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
    for _ in range(2):
        churn.replace_batches(len(churn.live) // 2, 1800)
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


@pytest.mark.parametrize(("sorts", "most"), [(large.MIXED, 2500), ((large.LONE,), 3200)], ids=["mixed", "lone"])
def test_a_pod_costs_little_enough_for_the_largest_cluster(traced, sorts, most):
    assert cost_per_pod(sorts=sorts) < most


def left_after(turnovers):
    """The bytes of the books, and of all else, once the last pod has gone."""
    before, churn = held(), Churn(210, (*large.MIXED, large.JOBS))
    churn.list_all()
    for _ in range(turnovers):
        turn_over(churn)
    assert churn.binds > 100 * turnovers and not any(audit(churn.cluster))
    churn.cluster.tenancy.update()  # As for a hold.
    churn.end_batches(len(churn.live))
    churn.replace_batches(0, 600)
    churn.write_groups()
    churn.explain()
    assert not any(churn.cluster.tenancy.pods)
    churn.cluster.census.summary = None  # Its size depends on the last few pods.
    with_books = held()
    del churn
    rest = held()
    return with_books - rest, rest - before


def test_memory_levels_off_under_churn_in_which_nothing_repeats(traced):
    (early, _), (late, elsewhere) = left_after(3), left_after(9)

    # The queues' accounts are still filling out, which is worth about 25.
    assert (late - early) / (6 * 210) < 50, "bytes stay in the books for each pod that has gone"
    assert elsewhere / (9 * 210) < 50, "more than the libraries' own caches of strings account for"


def test_label_keys_are_forgotten_with_their_pods_and_no_sooner(world):
    world.nodes(1)
    world.apply(m.pod("db", labels={"tier": "db"}), m.pod("shy", affinity=m.apart_from({"later": "yes"})))
    world.settle()
    for index in range(500):
        world.apply(m.pod("brief", labels={f"key-{index}": "x"}, affinity=m.apart_from({f"other-{index}": "x"})))
        world.delete("Pod", "brief")
    world.apply(m.pod("web", affinity=m.apart_from({"tier": "db"})), m.pod("late", labels={"later": "yes"}))
    world.settle()

    assert [world.bound(name) for name in ("db", "shy", "web", "late")] == [1, 1, 0, 0]
    assert len(world.cluster.queries._seen | world.cluster.queries._keys) < 100
