"""Several pools of nodes."""

from pathlib import Path

import pytest
import yaml

from muster.engine.statuses import policy_status
from tests.support import manifests as m


def gpus(count):
    return {m.GPU: count}


def pool(world, name, nodes=1, size=8, **spec):
    """Its nodes are named after it: x1, x2."""
    world.now += 1
    world.apply(m.policy(name, nodeSelector={"matchLabels": {"pool": name}}, **spec))
    world.apply(*(m.node(f"{name}{index + 1}", size, {"pool": name}) for index in range(nodes)))


def on(name):
    return {"nodeSelector": {"pool": name}}


def status(world, name):
    found = policy_status(world.cluster, world.cluster.pools[name], "me", world.now)
    return found.nodes, {each.type: each.reason for each in found.conditions}


def used(world, queue):
    return {name: each.allocated[m.GPU] for name, each in world.queue_status(queue).pools.items() if each.allocated}


def test_the_older_policy_keeps_a_node_that_two_select(world):
    pool(world, "y")
    world.now += 1
    world.apply(m.policy("all", nodeSelector={}), m.policy("none"), m.node("n1"))
    for _ in range(2):
        world.settle()
        assert status(world, "y") == (1, {"Ready": "Ready"})
        assert status(world, "all") == (1, {"Ready": "Ready", "Overlap": "OlderPolicyWins"})
        assert status(world, "none") == (0, {"Ready": "NotInUse"})
        world.restart()
    world.delete("SchedulingPolicy", "y")
    world.settle()
    assert status(world, "all") == (2, {"Ready": "Ready"})


def test_a_pool_needs_a_grant_which_children_inherit(world):
    world.nodes(1, gpus=0)
    pool(world, "x")
    world.apply(m.queue("top"), m.queue("a", parent="top"))
    world.lone("job", gpus=8, queue="a")
    world.settle()
    assert world.reason("job-0") == "PoolNotAllowed" and "pool x" in world.message("job-0")
    world.apply(m.queue("top", pools={"x": {}}))
    world.settle()
    assert world.placed("job") == ["x1"]


@pytest.mark.parametrize("grants", [{}, {"x": {}}])
def test_like_pods_are_not_split_over_pools(world, grants):
    world.nodes(1)
    pool(world, "x")
    world.apply(m.queue("a", pools=grants))
    world.submit("big", 2, gpus=8, queue="a")
    world.settle()
    assert world.binds == [] and world.reason("big") == "Unschedulable"


def test_elastic_pods_and_replacements_stay_in_their_gangs_pool(world):
    pool(world, "x", 2)
    world.apply(m.queue("a", pools={"x": {}}))
    world.submit("job", 3, 2, gpus=8, queue="a", owner="job")
    world.settle()
    world.nodes(2)
    lost = world.objects["Pod", "job-0"]
    world.delete("Node", world.placed("job-0")[0])
    world.delete("Pod", "job-0")
    world.recreate(lost)
    world.settle()
    assert world.bound("job") == 1


def test_each_pool_has_its_own_terms_and_shares(world):
    world.nodes(2)
    pool(world, "x", 2)
    world.apply(m.queue("a", pools={"x": {"weight": 3}}), m.queue("b", pools={"x": {}, "default": {"limit": gpus(2)}}))
    for name in "ab":
        world.lone(name, 40, gpus=1, queue=name)
    world.settle()
    assert (used(world, "a"), used(world, "b")) == ({"default": "14", "x": "12"}, {"default": "2", "x": "4"})
    assert (world.share("a"), world.share("a", pool="x")) == ("14", "12")


def test_the_example_limits_one_pool_and_all_together(world):
    world.apply(*yaml.safe_load_all((Path(__file__).parents[2] / "examples/pools.yaml").read_text()))
    world.nodes(4, labels={"example.com/gpu": "h100"})
    world.lone("job", 5, gpus=8, queue="research")
    world.settle()
    assert used(world, "research") == {"h100": "16"} and "in pool h100" in world.message("job-4")
    world.nodes(4)
    world.settle()
    assert used(world, "research") == {"h100": "16", "default": "16"} and world.reason("job-4") == "QueueLimit"


def test_a_guarantee_is_reclaimed_only_in_its_pool(world):
    world.nodes(1)
    pool(world, "x")
    world.apply(m.queue("a", pools={"x": {"guaranteed": gpus(8)}}), m.queue("b", pools={"x": {}}))
    world.lone("guest", 2, gpus=8, queue="b")
    world.settle()
    world.lone("owner", 2, gpus=8, queue="a")
    world.settle()
    world.reap()
    assert (world.placed("owner"), world.placed("guest")) == (["x1"], ["n1"])


@pytest.mark.parametrize("free", ["default", "x", "y"])
def test_free_room_in_any_pool_comes_before_an_eviction(world, free):
    world.apply(m.queue("a", pools={"x": {}, "y": {}}))
    for name in ("default", "x", "y"):
        pool(world, name)
        world.lone(f"low{name}", name != free, gpus=8, queue="a", **on(name))
    world.settle()
    world.lone("high", gpus=8, queue="a", priority=9)
    world.settle()
    assert world.placed("high") == [f"{free}1"] and world.evicted == []


def test_a_pool_that_has_scaled_to_zero_is_asked_for(world):
    pool(world, "x", 0)
    world.apply(m.queue("a", pools={"default": {"limit": gpus(0)}, "x": {}}))
    world.lone("job", gpus=8, queue="a", **on("x"))
    world.settle()
    assert world.reason("job-0") == "Unschedulable"


def ray(world, head, **spec):
    world.submit("ray", 2, 3, gpus=8, queue="a", spec=spec)
    world.apply(m.pod("ray-head", group="ray", queue="a", **head))
    world.settle()


def test_unlike_members_use_different_pools_under_the_limits_of_each(world):
    world.nodes(1, gpus=2)
    pool(world, "x", 2)
    world.apply(m.queue("a", pools={"default": {"limit": gpus(0)}, "x": {"limit": gpus(16)}}))
    ray(world, {"gpus": 1, "nodeSelector": {m.HOST: "n1"}})
    assert world.binds == [] and "0 nvidia.com/gpu in pool default, and this needs 1." in world.message("ray")
    world.apply(m.queue("a", pools={"default": {"limit": gpus(1)}, "x": {"limit": gpus(16)}}))
    world.settle()
    assert world.placed("ray") == ["n1", "x1", "x2"] and used(world, "a") == {"default": "1", "x": "16"}


def test_a_gang_that_spans_pools_preempts_up_to_the_limit_of_its_own(world):
    world.nodes(1, gpus=2)
    pool(world, "x", 2)
    world.apply(m.queue("a", pools={"x": {"limit": gpus(16)}}))
    world.lone("low", gpus=8, queue="a", priority=-1)
    world.settle()
    ray(world, {"gpus": 1})
    world.reap()
    assert world.evicted == ["low-0"] and world.placed("ray") == ["n1", "x1", "x2"]


def test_the_lesser_members_try_every_pool(world):
    world.nodes(1, gpus=1)
    world.lone("full", gpus=1)
    pool(world, "x", 2)
    pool(world, "y", size=1)
    world.apply(m.queue("a", pools={"x": {}, "y": {}}))
    world.settle()
    ray(world, {"gpus": 1})
    assert world.placed("ray") == ["x1", "x2", "y1"]


def test_work_that_is_not_preemptible_needs_a_guarantee_in_each_of_its_pools(world):
    world.nodes(1, gpus=2)
    pool(world, "x", 2)
    terms = {"x": {"guaranteed": gpus(16)}}
    world.apply(m.queue("a", pools=terms))
    ray(world, {"gpus": 1, "nodeSelector": {m.HOST: "n1"}}, preemptible=False)
    assert world.reason("ray") == "NotWithinGuarantee" and "in pool default" in world.message("ray")
    world.apply(m.queue("a", guaranteed=gpus(1), pools=terms))
    world.settle()
    assert world.bound("ray") == 3


def test_relabelling_and_deleting_move_the_accounts_and_evict_nothing(world):
    pool(world, "x", 2)
    pool(world, "y", 0)
    world.apply(m.queue("a", pools={"x": {}}))
    world.submit("job", 2, gpus=8, queue="a")
    world.settle()
    world.apply(m.node("x1", 8, {"pool": "y"}))
    world.settle()
    assert used(world, "a") == {"x": "8", "y": "8"}
    world.delete("SchedulingPolicy", "x", "y")
    world.settle(3600)
    assert used(world, "a") == {"default": "16"} and world.evicted == []


def test_a_policy_that_cannot_be_read_keeps_its_nodes_over_a_restart(world):
    world.nodes(1)
    pool(world, "x", placement={"strategy": "Sideways"})
    world.lone("job", 2, gpus=8)
    world.restart()
    world.settle()
    assert world.placed("job") == ["n1"] and status(world, "x") == (1, {"Ready": "PolicyInvalid"})


def half_full(world, name, queue="a", **fields):
    world.lone(f"old{name}", gpus=4, queue=queue, **on(name), **fields)
    world.settle()


def test_each_pool_has_its_own_turn_to_hold(world):
    world.apply(m.queue("a", pools={"x": {}}))
    for name in ("default", "x"):
        pool(world, name)
        half_full(world, name)
    for name in ("first", "second", "third"):
        world.submit(name, 1, gpus=8, queue="a")
    world.settle(301)
    world.lone("small", gpus=1, queue="a")
    world.settle()
    assert [name for name in ("first", "second", "third") if world.status(name).get("holding")] == ["first", "second"]
    assert world.reason("small-0") == "HeldForOthers"


@pytest.mark.parametrize(
    ("reservation", "restarts"), [({"maxGroups": 0}, "Never"), ({"after": "7d"}, "Never"), ({}, "Always")]
)
def test_a_group_holds_in_its_second_pool_if_the_first_is_of_no_use(world, reservation, restarts):
    world.apply(m.queue("a", pools={"x": {}}))
    pool(world, "default", reservation=reservation)
    pool(world, "x")
    half_full(world, "default", restartPolicy=restarts)
    half_full(world, "x")
    world.submit("big", 1, gpus=8, queue="a")
    world.settle()
    world.settle(301)
    world.lone("small", 2, gpus=4, queue="a")
    world.settle()
    assert world.placed("small") == ["default1"] and world.reason("small-1") == "HeldForOthers"


def test_a_hold_keeps_the_overall_limit_from_work_in_other_pools(world):
    world.apply(m.queue("a", limit=gpus(8), pools={"x": {}}), m.queue("b"))
    pool(world, "default")
    pool(world, "x")
    half_full(world, "default", "b")
    world.submit("big", 1, gpus=8, queue="a", **on("default"))
    world.settle(301)
    world.lone("small", gpus=1, queue="a", **on("x"))
    world.settle()
    assert world.reason("small-0") == "HeldForOthers"


def test_a_hold_yields_once_a_queue_is_back_within_its_guarantee(world):
    world.apply(m.policy(preemption={"reclaim": "Never"}), m.queue("a", guaranteed=gpus(2)))
    world.nodes(1)
    world.nodes(1, gpus=1)
    world.lone("old", gpus=4)
    world.lone("ours", gpus=1, queue="a", nodeSelector={m.HOST: "n2"})
    world.settle()
    world.submit("big", 1, gpus=8)
    world.settle(301)
    world.lone("next", gpus=2, queue="a")
    world.settle()
    assert world.reason("next-0") == "HeldForOthers"
    world.end("ours-0")
    world.settle()
    assert world.placed("next") == ["n1"]


def test_a_holder_leaves_alone_what_a_later_one_holds_in_another_pool(world):
    world.apply(m.queue("a", pools={"x": {}}), m.queue("b", pools={"x": {}}))
    pool(world, "default")
    pool(world, "x")
    world.lone("full", 4, gpus=4, queue="a")
    world.settle()
    for name, size, fields in (("first", 4, {"queue": "a"}), ("second", 8, {"queue": "b", **on("x")})):
        world.submit(name, 1, gpus=size, **fields)
        world.settle(301)
    world.end(next(f"full-{index}" for index in range(4) if world.placed(f"full-{index}") == ["x1"]))
    world.settle()
    assert world.bound("first") == 0 and world.status("second")["holding"]


def test_a_group_holds_once_a_pod_that_was_stuck_has_gone(world):
    world.nodes(1)
    world.lone("old", 2, gpus=4)
    world.settle()
    world.terminate("old-0")
    world.submit("big", 1, gpus=8)
    world.settle(301)
    assert "holding" not in world.status("big")
    world.reap()
    assert world.status("big")["holding"]


@pytest.mark.parametrize("size", [1, 2])
def test_nobody_is_evicted_for_a_group_that_only_waits_for_another_pools_tokens(world, size):
    pool(world, "x", nodes=2, limits={"rateLimit": {"podsPerSecond": 0.1, "burst": 2}})
    world.apply(m.node("n1", 8), m.queue("q", pools={"x": {}}))
    world.lone("spender", 2, gpus=1, queue="q", **on("x"))
    world.settle()
    world.lone("low", gpus=8, queue="q", nodeSelector={m.HOST: "n1"})
    world.settle()
    world.submit("high", size, gpus=4, queue="q", priority=100)
    world.settle()
    assert (world.reason("high"), world.evicted) == ("RateLimited", [])
    world.settle(30)
    assert (world.bound("high"), world.evicted) == (size, [])


def test_a_queues_rate_holds_over_its_pools(world):
    pool(world, "x")
    world.apply(m.node("n1", 8), m.queue("q", pools={"x": {}}, rateLimit={"podsPerSecond": 1, "burst": 3}))
    world.lone("p", 12, gpus=1, queue="q")
    world.settle()
    assert world.bound("p") == 3
    world.settle(2)
    assert world.bound("p") == 5
