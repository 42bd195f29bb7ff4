import pytest

from tests.support import manifests as m
from tests.support.manifests import GPU

CPU = {"cpu": 1}
HIGH = {"priority": 100, "priorityClassName": "high"}


def limit(world, **limits):
    world.apply(m.policy(limits=limits))


def test_the_cycle_limit_may_be_overshot_by_one_gang(world):
    world.nodes(1, resources={"cpu": 32})
    limit(world, maxPerCycle={"cpu": "50%"})
    world.lone("p", 32, requests=CPU)
    world.settle()
    assert (world.bound("p"), {wait.reason for wait in world.waits.values()}) == (17, {"CycleLimit"})
    world.settle(0.5)
    assert world.bound("p") == 17
    world.settle(0.5)
    assert world.bound("p") == 32


def test_a_gang_larger_than_the_cycle_limit_starts(world):
    world.nodes(1)
    limit(world, maxPerCycle={GPU: 2})
    world.submit("g", 8, gpus=1)
    world.settle()
    assert world.bound("g") == 8


def test_a_priority_class_limit_is_exact_and_follows_the_pools_size(world):
    world.nodes(1, resources={"cpu": 32})
    limit(world, priorityClassLimits={"high": {"cpu": "50%"}})
    world.lone("p", 40, requests=CPU, **HIGH)
    world.lone("plain", 4, requests=CPU)
    world.settle()
    assert (world.bound("p"), world.bound("plain"), world.reason("p-39")) == (16, 4, "PriorityClassLimit")
    world.restart()
    world.nodes(1, resources={"cpu": 32})
    world.settle()
    assert world.bound("p") == 32


def test_a_queue_overrides_the_policy_resource_by_resource(world):
    world.nodes(4)
    limit(world, priorityClassLimits={"high": {GPU: 2, "cpu": 3}, "low": {GPU: 1}})
    world.apply(m.queue("q", priorityClassLimits={"high": {GPU: 6}}), m.priority_class("low", 1))
    world.lone("gpu", 8, gpus=1, queue="q", **HIGH)
    world.lone("cpu", 8, requests=CPU, queue="q", **HIGH)
    world.submit("low", 8, 1, gpus=1, queue="q", spec={"priorityClassName": "low"})
    world.settle()
    assert [world.bound(name) for name in ("gpu", "cpu", "low")] == [6, 3, 1]


def test_a_gang_takes_its_tokens_all_at_once(world):
    world.nodes(1, resources={"cpu": 32})
    limit(world, rateLimit={"podsPerSecond": 0.1, "burst": 2})
    world.lone("first", requests=CPU)
    world.lone("huge", requests={"cpu": 32})
    world.submit("pair", 2, requests=CPU)
    world.lone("small", 2, requests=CPU)
    world.settle()
    assert world.binds == ["first-0", "small-0"]
    assert [world.reason(name) for name in ("huge-0", "pair", "small-1")] == [
        "Unschedulable",
        "RateLimited",
        "RateLimited",
    ]


def test_each_queue_has_its_own_bucket(world):
    world.nodes(1, resources={"cpu": 32})
    limit(world, queueRateLimit={"podsPerSecond": 0.1, "burst": 2})
    world.apply(m.queue("a"), m.queue("b"))
    world.lone("first", requests=CPU, queue="a")
    world.lone("huge", 10, requests={"cpu": 32}, queue="a")
    world.lone("small", 3, requests=CPU, queue="a")
    world.lone("other", requests=CPU, queue="b")
    world.settle()
    assert sorted(world.binds) == ["first-0", "other-0", "small-0"]


def test_a_queues_burst_overrides_the_policys_and_keeps_its_rate(world):
    world.nodes(1)
    limit(world, queueRateLimit={"podsPerSecond": 1, "burst": 2})
    world.apply(m.queue("q"))
    world.submit("g", 4, queue="q")
    world.settle()
    assert world.reason("g") == "GangExceedsBurst"
    world.apply(m.queue("q", rateLimit={"burst": 4}))
    world.lone("p", 9, queue="q")
    world.settle()
    world.settle(3)
    assert (world.bound("g"), world.bound("p")) == (4, 3)


def test_small_jobs_do_not_starve_a_gang_of_tokens(world):
    world.nodes(2)
    limit(world, rateLimit={"podsPerSecond": 1, "burst": 8})
    world.apply(m.queue("a"), m.queue("b"))
    world.lone("small", 100, queue="a")
    world.settle()
    world.submit("g", 8, queue="b")
    for _ in range(19):
        world.settle(1)
    assert world.bound("g") == 8


@pytest.mark.parametrize("obstacle", ["no room", "its queue's rate"])
def test_the_pools_tokens_are_not_saved_for_a_gang_that_waits_for_something_else(world, obstacle):
    world.nodes(1)
    limit(world, rateLimit={"podsPerSecond": 1, "burst": 8})
    world.apply(
        m.queue("a"), m.queue("b", rateLimit={"podsPerSecond": 0.001, "burst": 8 if obstacle != "no room" else 99})
    )
    world.lone("first", queue="b")
    world.submit("g", 8, gpus=8 if obstacle == "no room" else 0, queue="b")
    world.lone("small", 100, queue="a")
    for _ in range(30):
        world.settle(1)
    assert (world.bound("g"), world.bound("small")) == (0, 36)


def test_repair_ignores_rates_and_states(world):
    world.nodes(1)
    world.apply(m.queue("q", rateLimit={"podsPerSecond": 0.001, "burst": 2}))
    world.submit("g", 2, queue="q")
    world.settle()
    world.edit("Queue", "q", spec={"state": "Paused"})
    world.delete("Pod", "g-1")
    world.apply(m.pod("g-2", group="g", queue="q"))
    world.settle()
    assert world.bound("g") == 2


def test_a_pod_with_a_node_name_does_not_earn_its_group_a_repair(world):
    world.nodes(1)
    world.apply(m.queue("q", state="Paused"))
    world.submit("g", 3, 4, queue="q")
    world.apply(m.pod("planted", group="g", queue="q", nodeName="n1"))
    world.settle()
    assert (world.bound("g"), world.reason("g")) == (0, "QueueClosed")
    world.apply(m.queue("q"))
    world.settle()
    assert world.bound("g") == 3


def test_groups_beyond_the_lookback_say_so_and_move_up(world):
    world.nodes(1)
    limit(world, maxQueueLookback=2)
    world.lone("huge", 2, gpus=9)
    world.lone("p", 3, gpus=1)
    world.settle()
    assert [world.reason(name) for name in ("huge-1", "p-0", "p-2")] == [
        "Unschedulable",
        "BeyondLookback",
        "BeyondLookback",
    ]
    world.delete("Pod", "huge-0")
    world.settle()
    assert world.bound("p") == 3


def test_the_minimum_job_size_is_judged_on_the_whole_gang(world):
    world.nodes(1)
    limit(world, minimumJobSize={GPU: 2})
    world.lone("p", gpus=1)
    world.submit("g", 3, 2, gpus=1)
    world.settle()
    assert (world.reason("p-0"), world.bound("g")) == ("BelowMinimumSize", 3)


def test_running_groups_are_limited_over_the_subtree(world):
    world.apply(m.queue("top", maxRunningGroups=2), m.queue("a", parent="top"), m.queue("b", parent="top"))
    world.submit("elastic", 3, 1, queue="a")
    world.lone("p", 2, queue="b")
    world.settle()
    assert [world.reason(name) for name in ("elastic", "p-0", "p-1")] == [
        "Unschedulable",
        "Unschedulable",
        "QueueLimit",
    ]
    world.nodes(1)
    world.settle()
    assert (world.bound("elastic"), world.bound("p"), world.reason("p-1")) == (3, 1, "QueueLimit")
    world.end("p-0")
    world.settle()
    assert "p-1" in world.binds


def test_a_policy_that_cannot_be_used_lifts_no_limit(world):
    world.nodes(1)
    world.apply(m.policy(usageHalfLife="0s", limits={"minimumJobSize": {GPU: 2}}))
    world.lone("p", gpus=1)
    world.settle()
    assert "usageHalfLife" in world.message("p-0")
