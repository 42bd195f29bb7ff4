import random
from itertools import combinations

import pytest

from tests.support import manifests as m
from tests.support.world import World

BLOCK, RACK = "example.com/block", "example.com/rack"
ONE_BLOCK = {"topology": {"required": BLOCK}}


def blocks(world, **sizes):
    world.apply(*(m.node(f"{name}{index}", 8, {BLOCK: name}) for name, size in sizes.items() for index in range(size)))


def used(world, name):
    return "".join(node[0] for node in world.placed(name))


def test_a_gang_takes_the_tightest_domain_that_holds_it(world):
    blocks(world, a=4, b=1, c=2)
    world.nodes(2)
    for name, size in (("pair", 2), ("four", 4), ("late", 2)):
        world.submit(name, size, gpus=8, spec=ONE_BLOCK)
    world.settle()
    assert (used(world, "pair"), used(world, "four")) == ("cc", "aaaa")
    assert world.message("late").startswith(f"1 of 2 pods fit in {BLOCK}=b, the best domain.")


def test_elastic_pods_and_repairs_stay_in_the_gangs_domain(world):
    blocks(world, a=2, b=3)
    world.submit("g", 4, 2, gpus=8, spec=ONE_BLOCK)
    world.settle()
    assert used(world, "g") == "bbb"
    world.delete("Node", "b0", "b1")
    world.delete(
        "Pod", *(pod["metadata"]["name"] for pod in world.pods("g") if pod["spec"].get("nodeName", "z") < "b2")
    )
    world.restart()
    world.settle()
    assert used(world, "g") == "b" and "where its members run" in world.message("g")


def test_preemption_frees_room_inside_one_domain(world):
    blocks(world, a=2, b=2, c=1)
    for node, priority in (("a0", 0), ("a1", 5), ("b0", 1), ("b1", 1), ("c0", 0)):
        world.lone(node, gpus=8, nodeName=node, priority=priority)
    world.submit("g", 2, gpus=8, priority=9, spec=ONE_BLOCK)
    world.settle()
    world.reap()
    assert (sorted(world.evicted), used(world, "g")) == (["b0-0", "b1-0"], "bb")


def test_neighbouring_ranks_get_neighbouring_nodes(world):
    world.apply(*(m.node(f"n{index}", 8, {RACK: "ab"[index % 2]}) for index in range(4)))
    world.apply(m.pod_group("g", 8, topology={"preferred": [RACK]}))
    for name, rank in enumerate((3, 7, 0, 5, 1, 6, 2, 4)):
        world.apply(
            m.pod(f"g-{name}", group="g", gpus=4, labels={"batch.kubernetes.io/job-completion-index": str(rank)})
        )
    world.settle()
    ranked = sorted(
        world.pods("g"), key=lambda pod: pod["metadata"]["labels"]["batch.kubernetes.io/job-completion-index"]
    )
    assert "".join(pod["spec"]["nodeName"][1] for pod in ranked) == "00221133"


def test_the_jobs_of_one_gang_are_not_interleaved(world):
    blocks(world, a=2, b=2)
    world.apply(m.pod_group("g", 4, topology={"preferred": [BLOCK]}))
    for job, rank in ("x0", "x1", "y0", "y1"):
        labels = {"batch.kubernetes.io/job-name": job, "batch.kubernetes.io/job-completion-index": rank}
        world.apply(m.pod(f"{job}-{rank}", group="g", gpus=8, labels=labels))
    world.settle()
    assert (used(world, "x"), used(world, "y")) == ("aa", "bb")


@pytest.mark.parametrize(
    ("minimum", "fields"),
    [(2, {"gpus": 8}), (4, {"gpus": 1, "labels": {"a": "b"}, "affinity": m.apart_from({"a": "b"})})],
    ids=["elastic", "one on each node"],
)
def test_a_gang_prefers_the_domain_that_really_holds_all_of_it(world, minimum, fields):
    blocks(world, a=2, b=4, c=3)
    world.submit("g", 4, minimum, spec={"topology": {"preferred": [BLOCK]}}, **fields)
    world.settle()
    assert used(world, "g") == "bbbb"


def test_workers_stay_together_when_their_launcher_must_run_elsewhere(world):
    blocks(world, a=1, b=2, c=1)
    world.apply(m.node("x0", 0, {BLOCK: "x"}), m.pod_group("g", 3, topology={"preferred": [BLOCK]}))
    world.apply(
        m.pod("launcher", group="g", nodeSelector={BLOCK: "x"}), *(m.pod(f"w-{i}", group="g", gpus=8) for i in (0, 1))
    )
    world.settle()
    assert used(world, "w") == "bb"


@pytest.mark.parametrize("levels", [[RACK], [BLOCK, RACK]], ids=["racks", "blocks and racks"])
def test_a_gang_spans_the_least_that_brute_force_finds(levels):
    for seed in range(80):
        draw, world = random.Random(seed), World()
        nodes = {f"n{index}": (draw.choice([2, 4, 8]), draw.randrange(8)) for index in range(draw.randint(3, 10))}
        labels = {name: {BLOCK: str(rack // 2), RACK: str(rack)} for name, (_, rack) in nodes.items()}
        world.apply(*(m.node(name, gpus, labels[name]) for name, (gpus, _) in nodes.items()))
        size = draw.randint(1, sum(gpus // 2 for gpus, _ in nodes.values()))
        world.submit("g", size, gpus=2, spec={"topology": {"preferred": levels}})
        world.settle()
        sets = (each for count in range(1, len(nodes) + 1) for each in combinations(nodes, count))
        enough = [each for each in sets if sum(nodes[name][0] // 2 for name in each) >= size]
        ours, *all_ways = (
            [len({labels[name][key] for name in each}) for key in levels] for each in (world.placed("g"), *enough)
        )
        assert (world.bound("g"), ours) == (size, min(all_ways)), seed
