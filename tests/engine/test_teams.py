from collections import Counter

import pytest

from tests.support import manifests as m
from tests.support.manifests import GPU


def condition(world, queue, kind="Ready"):
    return next(each for each in world.queue_status(queue).conditions if each.type == kind)


def test_a_paused_queues_share_goes_to_others(world):
    world.nodes(1)
    world.apply(m.queue("top", state="Paused", guaranteed={GPU: 4}), m.queue("a", parent="top"), m.queue("b"))
    world.lone("a", 8, gpus=1, queue="a")
    world.lone("b", 8, gpus=1, queue="b")
    world.settle()
    assert (world.reason("a-0"), world.queue_status("a").state, world.share("b")) == ("QueueClosed", "Paused", "8")
    world.edit("Queue", "top", spec={"state": "Open"})
    world.end("b-0")
    world.settle()
    assert world.bound("a") == 1


def test_a_draining_queue_finishes_what_it_has_and_says_when_it_is_empty(world):
    world.nodes(1)
    world.apply(m.queue("top"), m.queue("q", parent="top"))
    world.lone("old", 2, gpus=8, queue="q")
    world.settle(5)
    world.edit("Queue", "top", spec={"state": "Draining"})
    world.settle()
    world.lone("new", queue="q")
    world.now += 60
    world.restart()
    for name in ("old-0", "old-1"):
        world.settle()
        assert condition(world, "q", "Drained").status == "False"
        world.end(name)
    world.settle()
    assert (world.binds, world.reason("new-0")) == (["old-0", "old-1"], "QueueClosed")
    assert "safe to delete" in condition(world, "q", "Drained").message


@pytest.mark.parametrize(
    ("parent", "child", "admitted"),
    [
        ({}, {}, "abc"),
        ({}, {"namespaces": []}, ""),
        ({"namespaces": ["a"], "namespaceSelector": {"matchLabels": {"team": "b"}}}, {}, "ab"),
        ({"namespaces": ["a", "b"]}, {"namespaces": ["b", "c"]}, "b"),
        (
            {},
            {"namespaceSelector": {"matchExpressions": [{"key": "team", "operator": "NotIn", "values": ["a"]}]}},
            "bc",
        ),
    ],
)
def test_children_only_narrow_who_may_submit(world, parent, child, admitted):
    world.nodes(1)
    world.apply(m.queue("top", **parent), m.queue("q", parent="top", **child))
    for name in "abc":
        world.apply(m.namespace(name, {"team": name}))
        world.lone(name, namespace=name, queue="q")
    world.settle()
    assert "".join(name for name in "abc" if world.bound(name)) == admitted
    assert all(wait.reason == "NamespaceNotAllowed" for wait in world.waits.values())


def test_a_tenant_cannot_charge_another_queue_join_its_group_or_slip_out_to_default(world):
    world.nodes(2)
    world.apply(
        m.queue("theirs", namespaces=["default"]), m.queue("mine"), m.namespace("me", {"muster.dev/queue": "mine"})
    )
    world.submit("g", 1, 2, queue="theirs")
    mine = {"namespace": "me", "gpus": 1}
    world.lone("labelled", queue="theirs", **mine)
    world.submit("grouped", 1, spec={"queue": "theirs"}, **mine)
    world.lone("planted", queue="theirs", nodeName="n1", **mine)
    world.lone("joiner", group="g", **mine)
    world.lone("escapee", queue="default", **mine)
    world.lone("honest", **mine)
    world.settle()
    assert world.binds == ["honest-0"]
    assert [world.reason(name) for name in ("labelled-0", "grouped", "escapee-0")] == ["NamespaceNotAllowed"] * 3
    assert (world.reason("joiner-0"), world.reason("g")) == ("PodGroupNotFound", "WaitingForMembers")
    theirs = world.queue_status("theirs")
    assert (theirs.allocated, theirs.pending, world.queue_status("mine").allocated[GPU]) == ({}, {"pods": "1"}, "2")


def test_relabelling_a_namespace_takes_effect(world):
    world.nodes(1)
    world.apply(m.queue("q", namespaceSelector={"matchLabels": {"ok": "yes"}}), m.namespace("default"))
    world.lone("p", queue="q")
    world.settle()
    world.apply(m.namespace("default", {"ok": "yes"}))
    world.settle()
    assert world.bound("p") == 1


@pytest.mark.parametrize(
    ("parent", "words"), [("leaf", "cycle"), ("top", "cycle"), ("gone", "gone of queue top does not exist")]
)
def test_a_broken_tree_harms_only_itself_and_heals(world, parent, words):
    world.nodes(1)
    world.apply(m.queue("top"), m.queue("leaf", parent="top"), m.queue("other"))
    world.lone("running", gpus=1, queue="leaf")
    world.settle()
    world.apply(m.queue("top", parent=parent))
    world.lone("new", gpus=1, queue="leaf")
    world.lone("other", gpus=1, queue="other")
    world.settle()
    assert (world.reason("new-0"), world.bound("other"), condition(world, "other").status) == (
        "QueueInvalid",
        1,
        "True",
    )
    assert words in condition(world, "leaf").message
    world.apply(m.queue("top"))
    world.settle()
    assert (world.queue_status("top").allocated[GPU], condition(world, "leaf").status) == ("2", "True")


def test_a_chain_that_is_too_deep_is_refused_where_it_passes_the_limit(world):
    world.nodes(1)
    world.apply(m.queue("q0"), *(m.queue(f"q{index + 1}", parent=f"q{index}") for index in range(40)))
    world.lone("p", queue="q40")
    world.settle()
    assert "more than 16 levels deep" in world.message("p-0")


def test_a_queue_that_gains_children_keeps_its_running_work(world):
    world.nodes(1)
    world.apply(m.queue("top"))
    world.lone("old", gpus=1, queue="top")
    world.settle()
    world.apply(m.queue("child", parent="top"))
    world.lone("new", queue="top")
    world.lone("child", queue="child")
    world.settle()
    assert (world.reason("new-0"), world.bound("child"), condition(world, "top").reason) == (
        "QueueInvalid",
        1,
        "WorkInParent",
    )
    world.delete("Pod", "old-0", "new-0")
    world.settle()
    assert condition(world, "top").status == "True"


def test_childrens_guarantees_above_the_parents_are_flagged_and_scaled_down(world):
    world.nodes(1)
    world.apply(m.queue("top", guaranteed={GPU: 4}), m.queue("other", guaranteed={GPU: 4}))
    for name in ("a", "b", "other"):
        if name != "other":
            world.apply(m.queue(name, parent="top", guaranteed={GPU: 4}))
        world.lone(name, 8, gpus=1, queue=name)
    world.settle()
    assert [world.bound(name) for name in ("a", "b", "other")] == [2, 2, 4]
    assert condition(world, "top").reason == "GuaranteesExceedParent"


def test_a_queue_moves_with_its_running_work(world):
    world.nodes(2)
    world.apply(m.queue("left"), m.queue("right", limit={GPU: 8}), m.queue("q", parent="left"))
    world.lone("old", gpus=8, queue="q")
    world.settle()
    world.edit("Queue", "q", spec={"parent": "right"})
    world.lone("new", gpus=1, queue="q")
    world.settle()
    assert (world.queue_status("left").allocated, world.reason("new-0")) == ({}, "QueueLimit")


@pytest.mark.parametrize(("order", "bound", "position"), [("Oldest", [8, 0], 11), ("Fair", [4, 4], 1)])
def test_fair_order_serves_the_namespace_that_holds_least(world, order, bound, position):
    world.nodes(1)
    world.apply(m.queue("q", order=order))
    world.lone("early", 14, gpus=1, queue="q", namespace="a")
    world.lone("late", 4, gpus=1, queue="q", namespace="b")
    world.submit("last", 1, gpus=9, queue="q", namespace="c")
    world.settle()
    assert ([world.bound("early"), world.bound("late")], world.status("last")["position"]) == (bound, position)


def test_fair_order_evens_out_elastic_groups(world):
    world.nodes(1)
    world.apply(m.queue("q", order="Fair"))
    for name in "ab":
        world.submit(name, 8, 1, gpus=1, queue="q")
    world.settle()
    assert (world.bound("a"), world.bound("b")) == (4, 4)


def test_only_the_first_hundred_have_a_position(world):
    for index in range(101):
        world.submit(f"g{index}", 1)
    world.settle()
    assert [world.status(name).get("position") for name in ("g0", "g99", "g100")] == [1, 100, None]


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("side_job", [False, True])
def test_whole_cluster_jobs_take_turns_by_weight(world, restart, side_job):
    world.nodes(1)
    world.apply(m.policy(usageHalfLife="24h"), m.queue("a", weight=3), m.queue("b"))
    world.lone("notebook", int(side_job), requests={"cpu": 1}, queue="b")
    for name in "ab":
        world.lone(name, 60, gpus=8, queue=name)
    for _ in range(60):
        world.settle()
        world.now += 3600
        world.end([name for name in world.binds if name != "notebook-0"][-1])
        if restart:
            world.restart()
    assert Counter(name[0] for name in world.binds)["a"] == pytest.approx(45, abs=2)


def test_past_use_lowers_the_share_but_not_the_guarantee_and_causes_no_writes_when_idle(world):
    world.nodes(2)
    world.apply(m.policy(usageHalfLife="1h"), m.queue("a", guaranteed={GPU: 4}), m.queue("b", guaranteed={GPU: 4}))
    world.lone("a", 16, gpus=1, queue="a")
    world.settle()
    world.settle(1)
    writes = world.status_writes
    for _ in range(10):
        world.settle(3600)
    assert world.status_writes == writes
    world.lone("b", 16, gpus=1, queue="b")
    world.settle()
    assert 4_000 < int(world.share("a").rstrip("m")) < 6_500


def test_new_work_in_a_finished_group_does_not_enter_a_draining_queue(world):
    world.nodes(1)
    world.apply(m.queue("q"))
    world.submit("g", 1, gpus=1, queue="q")
    world.settle()
    world.end("g-0")
    world.apply(m.queue("q", state="Draining"))
    world.settle(5)
    world.now += 100
    world.apply(m.pod("g-5", group="g", queue="q", gpus=8))
    world.settle()
    assert world.reason("g-5") == "QueueClosed"


def test_a_run_with_nothing_running_needs_a_place_among_the_running_groups(world):
    world.nodes(1)
    world.apply(m.queue("q", maxRunningGroups=1))
    world.submit("g", 2, gpus=1, queue="q", owner="g")
    world.lone("other", gpus=1, queue="q")
    world.settle()
    world.end("g-0")
    world.end("g-1", phase="Failed")
    world.settle(5)
    world.recreate(world.objects["Pod", "g-1"])
    world.settle(5)
    assert (world.bound("g"), world.bound("other")) == (0, 1)
