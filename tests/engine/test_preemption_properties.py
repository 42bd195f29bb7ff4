import random

from hypothesis import given
from hypothesis import strategies as st

from tests.support import manifests as m
from tests.support.brute_force import Scenario
from tests.support.manifests import GPU
from tests.support.world import World


@given(st.integers(0, 10**9))
def test_the_preemptor_fits_no_gang_is_left_in_part_and_no_victim_could_be_spared(seed):
    scenario = Scenario(random.Random(seed))
    world, gone = scenario.world, frozenset(scenario.world.evicted)
    lawful = set(scenario.lawful_sets())
    assert gone in lawful
    assert not any(fewer < gone and scenario.fits(fewer) for fewer in lawful)
    world.reap(recreate=True)
    assert not gone or world.bound("p") == len(scenario.asked)


queues = st.fixed_dictionaries(
    {
        "weight": st.integers(0, 3),
        "guaranteed": st.sampled_from([{}, {GPU: 4}, {GPU: 8}, {GPU: 16}]),
        "limit": st.sampled_from([{}, {}, {GPU: 12}]),
    }
)
jobs = st.fixed_dictionaries(
    {
        "pods": st.integers(1, 4),
        "minimum": st.integers(1, 4),
        "gpus": st.sampled_from([1, 2, 4, 8]),
        "requests": st.sampled_from([{}, {"cpu": 40}]),
        "priority": st.integers(0, 2),
        "queue": st.sampled_from("abc"),
    }
)


@given(
    st.lists(queues, min_size=4, max_size=4),
    st.lists(jobs, min_size=3, max_size=10),
    st.sampled_from(["Guaranteed", "FairShare"]),
    st.booleans(),
)
def test_a_steady_load_whose_victims_are_recreated_comes_to_rest(terms, load, reclaim, consolidate):
    world = World()
    world.nodes(3)
    world.apply(m.policy(preemption={"reclaim": reclaim, "consolidate": consolidate}))
    for (name, parent), spec in zip({"top": None, "a": "top", "b": "top", "c": None}.items(), terms, strict=True):
        world.apply(m.queue(name, parent=parent, **spec))
    minimum = {f"j{index}": min(job["pods"], job["minimum"]) for index, job in enumerate(load)}
    for name, job in zip(minimum, load, strict=True):
        world.submit(name, owner=name, **job | {"minimum": minimum[name]})
        world.settle()
    for _ in range(30):
        world.reap(recreate=True)
        assert all(not 0 < world.bound(name) < size for name, size in minimum.items())
    evictions = len(world.evicted)
    world.reap(recreate=True)
    world.restart()
    world.settle(3600)
    assert len(world.evicted) == evictions
    assert not world.cluster.ledger.promises
