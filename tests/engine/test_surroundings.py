"""What goes on around a cycle in a real cluster: other tasks, other schedulers, dead nodes and hung watches."""

import pytest

from muster.cluster import shapes
from muster.engine.cycle import has_work, run_cycle
from tests.support import manifests as m


@pytest.mark.parametrize("setting", ["maxRuntime", "gangTimeout"])
def test_a_deadline_that_passes_in_mid_cycle_is_enforced(world, setting):
    world.nodes(2)
    world.submit("g", 2, gpus=8, owner="j", spec={setting: "1h"})
    world.settle()
    if setting == "gangTimeout":
        lost = world.objects["Pod", "g-1"]
        world.delete("Pod", "g-1")
        world.delete("Node", lost["spec"]["nodeName"])
        world.recreate(lost)
    world.settle()
    world.settle(3590)
    world.lone("small", 2)
    for decisions in run_cycle(world.cluster, world.now):
        for decision in decisions:
            world.carry_out(decision)
        world.cluster.settle(world.now + 20)
    world.settle(20)
    assert "g-0" in world.evicted


def test_a_pod_that_never_leaves_a_dead_node_stops_counting_against_its_queue(world):
    world.nodes(3)
    world.apply(m.queue("q", limit={m.GPU: 16}))
    world.submit("g", 2, gpus=8, queue="q", owner="j")
    world.settle()
    lost = world.objects["Pod", "g-1"]
    world.terminate("g-1", grace=30)
    world.recreate(lost)
    world.settle()
    world.settle(89)
    assert world.reason("g") == "QueueLimit"
    world.settle(2)
    assert world.bound("g") == 2
    assert lost["spec"]["nodeName"] not in world.placed("g")
    assert world.queue_status("q").allocated[m.GPU] == "16"


def test_room_that_another_scheduler_is_making_is_left_to_it(world):
    world.nodes(1)
    world.lone("job", 2, gpus=8)
    world.settle()
    agent = m.pod("agent", gpus=1, schedulerName="default-scheduler", labels={"app": "agent"})
    world.apply(agent | {"status": {"nominatedNodeName": "n1"}})
    world.apply(m.pod("follower", affinity={"podAffinity": {m.REQUIRED: [m.term({"app": "agent"})]}}))
    world.terminate("job-0")
    world.reap()
    assert world.binds == ["job-0"]
    world.edit("Pod", "agent", status={"nominatedNodeName": ""})
    world.settle(1)
    assert world.binds == ["job-0", "job-1"]


def test_another_schedulers_nomination_lapses_once_nothing_is_leaving(world):
    world.nodes(1)
    world.lone("job", 2, gpus=8)
    world.settle()
    world.apply(m.pod("agent", gpus=1, schedulerName="gone") | {"status": {"nominatedNodeName": "n1"}})
    world.terminate("job-0", grace=400)
    world.settle(400)
    world.reap()
    assert world.binds == ["job-0"]
    world.settle(300)
    assert world.binds == ["job-0", "job-1"]


def test_an_owner_is_not_given_up_while_its_watch_is_silent(world):
    owners, heard = world.cluster.owners, [world.now]
    owners.patience, owners.heard_at = 10, lambda _: heard[0]
    world.apply(m.namespace("default"))
    world.nodes(1)
    world.lone("orphan", owner="unseen")
    world.settle(30)
    assert world.reason("orphan-0") == "WaitingForMembers"
    heard[0] = world.now
    world.settle(1)
    assert world.bound("orphan") == 1


def test_spellings_of_a_living_shape_do_not_pile_up(world, monkeypatch):
    monkeypatch.setattr(shapes, "SPARE_SPELLINGS", 5)
    built = []
    monkeypatch.setattr(shapes, "effective_request", lambda pod: built.append(pod.metadata.name) or {"pods": 1})
    for index in (*range(20), 0):
        world.apply(m.pod(f"p-{index}", containers=[m.container(f"c{index}")]))
    assert built.count("p-0") == 2
    assert len({pod.shape for pod in world.cluster.pods.values()}) == 1


def test_a_standby_forgets_an_expired_group_that_has_gone(world):
    world.nodes(1)
    world.lone("p", annotations={"muster.dev/max-runtime": "1m"})
    world.settle()
    world.cluster.settle(world.now + 120)
    assert world.cluster.to_release
    world.delete("Pod", "p-0")
    world.cluster.settle(world.now + 120)
    assert not world.cluster.to_release


def test_repairs_whose_holds_change_who_borrows_come_to_rest(world):
    world.nodes(3)
    world.apply(m.queue("a", guaranteed={m.GPU: 20}), m.queue("b", guaranteed={m.GPU: 2}))
    for name in "ab":
        world.apply(m.pod_group(name, 2, queue=name))
        world.apply(
            *(m.pod(f"{name}-{i}", group=name, gpus=2, owner=name, nodeSelector={m.HOST: f"n{i}"}) for i in (1, 2))
        )
    world.settle()
    world.lone("full", gpus=8, queue="a", nodeSelector={m.HOST: "n3"})
    world.lone("peer", gpus=4, queue="a", nodeSelector={m.HOST: "n1"})
    world.settle()
    world.delete("Node", "n2")
    for name in "ab":
        world.delete("Pod", f"{name}-2")
        world.apply(m.pod(f"{name}-3", group=name, gpus=2, owner=name))
    world.settle(1)
    assert not has_work(world.cluster)
