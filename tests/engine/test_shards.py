import random
from collections import Counter

import pytest

from muster.api.names import SHARD_ANNOTATION
from muster.engine.explain import Explainer
from tests.support import claims
from tests.support import manifests as m
from tests.support.replicas import Replicas
from tests.support.shards import layout, only, shards_of
from tests.support.world import Crash

TWO, THREE = ("main", "b"), ("main", "b", "c")


def replicas(shards=TWO, nodes=2, **limits):
    return Replicas(shards, *layout(shards, nodes, **limits))


def where(world, name):
    return Counter(shards_of(world.pods(name)))


def test_a_burst_spreads_and_an_owners_pods_stay_together_while_they_fit():
    world = replicas(THREE)
    world.lone("burst", 30)
    world.run()
    assert where(world, "burst") == dict.fromkeys(THREE, 10)
    world.lone("job", 20, gpus=1, owner="job")
    world.run(3)
    assert sorted(where(world, "job").values()) == [4, 16]


def test_a_gang_goes_only_to_a_shard_that_could_hold_it():
    world = replicas()
    world.apply(m.node("b-2", 8, {"part": "b"}))
    world.lone("waiting", 5, gpus=8, **only("b"))
    world.submit("g", 3, gpus=8)
    world.run(5)
    assert (world.moves, world.bound("g")) == ([("g", "b")], 0)


def test_work_that_only_one_shard_can_serve_costs_no_write():
    world = replicas()
    world.apply(m.queue("plain"))
    world.submit("g", 2, **only("b"))
    world.lone("p", 2, queue="plain")
    world.run()
    assert (where(world, "g"), where(world, "p"), world.moves, world.grant_writes) == ({"b": 2}, {"main": 2}, [], 0)


@pytest.mark.parametrize("recorded", ["main", "nowhere"])
def test_a_shard_that_a_user_wrote_on_a_pod_cannot_strand_it(recorded):
    world = replicas()
    world.lone("p", annotations={SHARD_ANNOTATION: recorded}, **only("b"))
    world.run()
    assert where(world, "p") == {"b": 1}


def test_late_members_do_not_take_a_gang_from_the_shard_that_is_binding_it():
    world = replicas()
    world.submit("g", 2, **only("b"))
    world.catch_up("b")
    world.now += 1
    world.apply(*(m.pod(f"g-{index}", group="g", gpus=1) for index in (2, 3)))
    world.catch_up("main")
    world.act("b")
    world.act("main")
    assert world.moves == [("g", "b")]
    world.run()
    assert where(world, "g") == {"b": 4}


def full(world):
    for shard in TWO:
        world.lone(shard, 2, gpus=8, **only(shard))
    world.run()
    world.submit("g", 2, gpus=8)
    world.run(5)
    [(_, first)] = world.moves
    return first, "b" if first == "main" else "main"


def test_a_group_that_moves_is_not_bound_by_the_shard_that_it_left():
    world = replicas()
    first, other = full(world)
    world.end(f"{other}-0", f"{other}-1")
    world.catch_up(first)
    world.act(first)
    assert world.moves[1:] == [("g", other)]
    # Room comes free at home, and it hears of that before it hears of its own write.
    home = world.cluster
    for pod in [pod for pod in home.pods.values() if pod.name.startswith(first)]:
        home.remove_pod(pod.uid)
    world.act(first)
    assert world.bound("g") == 0
    world.run()
    assert where(world, "g") == {other: 2}


def test_a_move_that_loses_to_another_write_is_made_again():
    world = replicas()
    first, other = full(world)
    world.end(f"{other}-0", f"{other}-1")
    world.catch_up(first)
    world.edit("PodGroup", "g", metadata={"labels": {"edited": "yes"}})
    world.act(first)
    assert len(world.moves) == 1
    world.run()
    assert where(world, "g") == {other: 2}


def test_a_group_keeps_off_room_held_in_another_shard_until_the_hold_ends():
    world = replicas()
    world.lone("main", 2, gpus=8, **only("main"))
    world.lone("b", 1, gpus=8, **only("b"))
    world.run()
    world.submit("large", 2, gpus=8, **only("b"))
    world.edit("PodGroup", "large", status={"holding": True})
    world.lone("p", gpus=8, annotations={SHARD_ANNOTATION: "main"})
    world.run(3)
    assert world.bound("p") == 0
    world.delete("Pod", "large-0", "large-1")
    world.run()
    assert where(world, "p") == {"b": 1}


def test_the_shard_that_was_refused_a_bind_says_so_and_tries_again():
    world = replicas()
    world.refused.add("p-0")
    world.lone("p", **only("b"))
    world.run(0.2)
    [story] = Explainer(cluster := world.cluster_of("b")).stories(world.now)
    assert [wait.reason for _, wait in story.pods(cluster)] == ["BindFailed"]
    world.refused.clear()
    world.run(20)
    assert where(world, "p") == {"b": 1}


def test_a_pod_stays_with_its_shard_while_its_volume_is_made():
    world = replicas()
    world.apply(claims.storage_class("standard"), claims.volume_claim("data"))
    world.lone("p", volumes=claims.mounts("data"), **only("b"))
    world.run()
    assert [group.led for group in world.cluster_of("b").waiting] == [True]
    world.apply(claims.volume("made", "standard"))
    world.bind_claim("data", "made")
    world.run()
    assert where(world, "p") == {"b": 1}


def test_a_new_leader_finishes_an_eviction_in_its_shard():
    world = replicas()
    world.submit("low", 2, gpus=8, **only("b"))
    world.run()
    world.submit("high", 2, gpus=8, priority=100, **only("b"))
    world.crash_after = 1
    with pytest.raises(Crash):
        world.run()
    world.replace("b")
    world.run(3)
    assert sorted(world.evicted) == ["low-0", "low-1"]


@pytest.mark.parametrize("limits", [{"limit": {m.GPU: 10}}, {"maxRunningGroups": 10}], ids=str)
def test_shards_that_start_at_once_keep_to_the_limit_and_use_all_of_it(limits):
    world = replicas(THREE, **limits)
    for shard in THREE:
        world.lone(shard, 12, gpus=1, **only(shard))
    world.run(10)
    writes = world.grant_writes
    world.run(10)
    assert (len(world.binds), world.grant_writes) == (10, writes)


def test_two_shards_do_not_each_keep_a_part_that_is_too_small():
    world = replicas(limit={m.GPU: 8})
    world.edit("Queue", "default", status={"shards": {shard: {m.GPU: 4} for shard in TWO}})
    for shard in TWO:
        world.submit(shard, 6, gpus=1, **only(shard))
    for index in range(10):  # Pods come and go, so both keep asking.
        world.apply(m.pod(f"passing-{index}", nodeName="b-0", schedulerName="other"))
        world.run(0.2)
        world.delete("Pod", f"passing-{index}")
        world.run(0.2)
    assert sorted(map(world.bound, TWO)) == [0, 6]


@pytest.mark.parametrize("seed", range(6))
def test_replicas_that_lag_at_random_keep_limits_and_gangs(seed):
    draw, world = random.Random(seed), replicas(THREE, 1, limit={m.GPU: 20})
    world.apply(m.queue("team", parent="default", limit={m.GPU: 12}), m.queue("rest", parent="default"))
    world.run(3)
    waiting, running = {}, {}
    for step in range(600):
        world.now += 0.05
        if step < 400 and draw.random() < 0.1:
            name, queue = f"g{step}", draw.choice(["team", "rest"])
            waiting[name] = queue, (size := draw.randint(1, 6))
            pin = draw.choice([{}, only(draw.choice(THREE))])
            world.apply(*m.gang(name, size, gpus=1, queue=queue, **pin))
        if running and draw.random() < 0.15:
            del running[name := draw.choice(list(running))]
            world.end(*(pod["metadata"]["name"] for pod in world.pods(name)))
        world.catch_up(draw.choice(THREE))
        world.act(draw.choice(THREE))
        for name in [name for name in waiting if world.bound(name)]:
            running[name] = waiting.pop(name)
            assert list(where(world, name).values()) == [running[name][1]]
        assert sum(size for _, size in running.values()) <= 20
        assert sum(size for queue, size in running.values() if queue == "team") <= 12
    for _ in range(len(waiting) + 1):
        world.end(*(name for name in world.binds if world.bound(name)))
        world.run(3)
    assert [name for name in waiting if not where(world, name)] == []
    assert len(set(world.binds)) == len(world.binds)


@pytest.mark.parametrize("victim", ["default", "q"])
def test_a_preemptor_has_its_part_of_the_limit_before_it_evicts(victim):
    world = replicas(nodes=1)
    world.apply(m.queue("q", limit={m.GPU: 8}, guaranteed={m.GPU: 8}, pools={"b": {}}))
    world.lone("low", gpus=8, queue=victim, **only("main"))
    world.run(5)
    world.lone("high", gpus=8, queue="q", priority=9, **only("main"))
    world.run(5)
    assert world.evicted == ["low-0"]
    assert world.objects["Queue", "q"]["status"]["shards"]["main"] == {m.GPU: 8}
    world.lone("rival", gpus=8, queue="q", **only("b"))
    world.run(5)
    world.delete("Pod", "low-0")
    world.run(5)
    assert (world.bound("high"), world.bound("rival")) == (1, 0)
