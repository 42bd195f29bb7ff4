import pytest

from muster.engine.shares import Claim, divide, saturation
from tests.support import manifests as m
from tests.support.manifests import GPU


@pytest.mark.parametrize(
    ("capacity", "claims", "shares"),
    [
        (100, [(0, 1, 1), (0, 40, 1), (0, 1000, 1)], [1, 40, 59]),
        (45, [(0, 10, 2), (0, 11, 1), (0, 30, 1), (0, 20, 0.5)], [10, 11, 16, 8]),
        (10, [(10, 99, 1), (30, 99, 1)], [2.5, 7.5]),
        (10, [(6, 2, 1), (2, 99, 1), (0, 99, 1)], [2, 5, 3]),
    ],
)
def test_shares(capacity, claims, shares):
    assert divide(capacity, [Claim(*claim) for claim in claims]) == pytest.approx(shares)


def test_a_queue_is_judged_by_the_resource_it_has_most_of():
    assert saturation({"a": 50, "b": 110}, {"a": 100, "b": 200})[0] == pytest.approx(0.55)
    assert saturation({"a": 50}, {"a": 200, "b": 400})[0] == 0.25


@pytest.mark.parametrize(
    ("cpus", "weights", "bound"), [(96, (1, 0.5, 0.1), [60, 30, 6]), (32, (1, 1, 1), [11, 11, 10])]
)
def test_weights_divide_a_full_cluster(world, cpus, weights, bound):
    world.nodes(cpus // 32, resources={"cpu": 32})
    for name, weight in zip("abc", weights, strict=True):
        world.apply(m.queue(name, weight=weight))
        world.lone(name, 100, requests={"cpu": 1}, queue=name)
    world.settle()
    assert [world.bound(name) for name in "abc"] == bound


def test_children_divide_their_parents_share_of_any_resource(world):
    tpu = "example.com/tpu"
    world.nodes(1, resources={tpu: 24})
    world.apply(m.queue("left"), m.queue("mid", parent="left"), m.queue("right"))
    world.apply(m.queue("a", parent="mid", weight=2), m.queue("b", parent="mid"))
    for name in ("a", "b", "right"):
        world.lone(name, 24, requests={tpu: 1}, queue=name)
    world.settle()
    assert [world.bound(name) for name in ("a", "b", "right")] == [8, 4, 12]
    assert (world.share("left", tpu), world.queue_status("left").running_groups) == ("12", 12)


def test_a_queue_under_its_guarantee_goes_first(world):
    world.nodes(1)
    world.apply(m.queue("a", weight=100), m.queue("b", guaranteed={GPU: 6}))
    world.lone("a", 8, gpus=1, queue="a")
    world.lone("b", 8, gpus=1, queue="b")
    world.settle()
    assert world.binds[:6] == [f"b-{index}" for index in range(6)]
    assert world.bound("a") == 2


def test_idle_room_is_lent_so_that_large_jobs_do_not_deadlock(world):
    world.nodes(1, gpus=10)
    for name in "ab":
        world.apply(m.queue(name, guaranteed={GPU: 5}, limit={GPU: 10}))
        world.lone(name, gpus=6, queue=name)
    world.settle()
    assert world.binds == ["a-0"]
    world.end("a-0")
    world.settle()
    assert world.binds == ["a-0", "b-0"]


def test_cordoned_nodes_and_other_schedulers_pods_are_not_shared_out(world):
    world.nodes(5)
    world.lone("foreign", gpus=8, nodeName="n5", schedulerName="default-scheduler")
    for name in ("n3", "n4"):
        world.edit("Node", name, spec={"unschedulable": True})
    world.apply(m.queue("a"), m.queue("b"))
    world.lone("a", 16, gpus=1, queue="a")
    world.settle()
    world.lone("b", 8, gpus=1, queue="b")
    world.settle()
    assert (world.share("a"), world.share("b")) == ("8", "8")


def test_absurd_amounts_harm_nobody(world):
    world.nodes(1, resources={"cpu": 9})
    world.apply(m.queue("a", limit={"cpu": "1E"}), m.queue("b"))
    world.lone("a", 4, requests={"cpu": 3}, queue="a")
    world.lone("absurd", requests={"cpu": "1E"}, queue="b")
    world.settle()
    assert (world.bound("a"), world.share("a", "cpu")) == (3, "9")
    assert "large enough" in world.message("absurd-0")


def test_a_parents_limit_holds_over_its_children(world):
    world.nodes(2)
    world.apply(m.queue("top", limit={GPU: 6}), m.queue("a", parent="top"), m.queue("b", parent="top"))
    world.submit("a", 4, gpus=1, queue="a")
    world.submit("b", 4, gpus=1, queue="b")
    world.settle()
    assert world.message("b").startswith("Queue top is limited to 6 nvidia.com/gpu; 4 are in use, and this needs 4.")
    world.end("a-0", "a-1")
    world.settle()
    assert world.bound("b") == 4


def test_only_demand_within_the_limit_asks_for_nodes(world):
    world.apply(m.queue("q", limit={GPU: 8}))
    world.lone("p", 5, gpus=8, queue="q")
    world.settle()
    assert [world.reason(f"p-{index}") for index in range(5)] == ["Unschedulable"] + ["QueueLimit"] * 4


def test_every_member_of_a_gang_asks_for_nodes_up_to_the_limit(world):
    world.nodes(2)
    world.apply(m.queue("q", limit={GPU: 40}))
    world.submit("g", 6, 4, gpus=8, queue="q")
    world.settle()
    assert [world.reason(f"g-{index}") for index in range(6)] == ["Unschedulable"] * 5 + ["QueueLimit"]
    assert world.message("g").endswith("2 more nodes like n1 would do.")


def test_a_running_group_whose_elastic_pods_hit_the_limit_says_so(world):
    world.nodes(20)
    world.apply(m.queue("q", limit={GPU: 7}))
    world.submit("g", 96, 1, gpus=1, queue="q")
    world.settle()
    assert (world.status("g")["phase"], world.status("g")["bound"]) == ("Running", 7)
    assert world.waits["g-95"].for_pods[0].startswith("Queue q is limited to 7 nvidia.com/gpu")


def test_a_deleted_queue_is_named_and_its_use_is_remembered(world):
    world.nodes(2)
    world.apply(m.queue("a", limit={GPU: 8}), m.queue("b"))
    world.lone("a", 9, gpus=1, queue="a")
    world.settle()
    world.delete("Queue", "a")
    world.lone("b", 8, gpus=1, queue="b")
    world.settle()
    assert (world.bound("a"), world.bound("b"), world.reason("a-8")) == (8, 8, "QueueNotFound")
    world.apply(m.queue("a", limit={GPU: 8}))
    world.settle()
    assert (world.queue_status("a").usage, world.reason("a-8")) == ("8/-/8 nvidia.com/gpu", "QueueLimit")


def test_a_policy_that_cannot_be_used_starts_nothing_until_it_is_mended(world):
    world.nodes(1)
    world.apply(m.policy(cyclePeriod="0s"))
    world.lone("p")
    world.settle()
    assert world.reason("p-0") == "PolicyInvalid"
    world.delete("SchedulingPolicy", "default")
    world.settle()
    assert world.bound("p") == 1


def test_what_failed_is_not_tried_again_until_something_could_help(world):
    world.nodes(1)
    world.lone("p", 20, gpus=1)
    world.settle()
    world.edit("Pod", "p-0", status={"conditions": [{"type": "Ready", "status": "True"}]})
    world.edit("Node", "n1", status={"conditions": []})
    world.lone("more", gpus=1)
    world.cluster.settle(world.now)
    assert not world.cluster.lines.awake
