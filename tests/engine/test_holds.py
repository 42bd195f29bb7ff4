"""Holds, backfill, maxRuntime and maintenance windows."""

import math
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from muster.api.duration import format_instant, parse_instant
from muster.simulator.files import Document
from muster.simulator.scenario import from_documents
from muster.simulator.simulation import Simulation
from tests.support import manifests as m


def lasting(duration):
    return {"annotations": {"muster.dev/max-runtime": duration}}


def busy(world, nodes=2, ends=("1h",), gpus=4, size=None, **fields):
    """Each node half used, and a gang that has waited long for all of them."""
    world.nodes(nodes)
    for index in range(nodes):
        life = lasting(end) if (end := ends[index % len(ends)]) else {}
        world.apply(m.pod(f"old-{index}", gpus=gpus, nodeSelector={m.HOST: f"n{index + 1}"}, **life))
    world.settle()
    world.submit("big", size or nodes, gpus=8, **fields)
    world.settle(301)


def estimate(world, name="big"):
    return parse_instant(world.status(name)["estimatedStart"]) - world.now


def test_a_hold_lets_in_only_what_ends_in_time(world):
    busy(world)
    assert world.status("big")["holding"] and world.reason("big-0") == "Unschedulable"
    assert 3299 <= estimate(world) <= 3360
    world.lone("unknown", gpus=1)
    world.lone("long", gpus=1, **lasting("2h"))
    world.lone("graceful", gpus=1, terminationGracePeriodSeconds=600, **lasting("50m"))
    world.lone("budgeted", gpus=1, labels={"app": "x"}, **lasting("5m"))
    world.lone("short", gpus=1, **lasting("50m"))
    world.lone("deadline", gpus=1, activeDeadlineSeconds=60)
    world.lone("cpu", requests={"cpu": 1})
    world.apply(m.budget("x", {"app": "x"}, 1))
    world.settle()
    assert sorted(world.binds[2:]) == ["cpu-0", "deadline-0", "short-0"]
    assert {world.reason(f"{name}-0") for name in ("unknown", "long", "graceful", "budgeted")} == {"HeldForOthers"}
    assert "PodGroup big in queue default" in world.message("long-0")
    world.delete("PodGroup", "big")
    world.settle()
    assert world.bound("long") == world.bound("unknown") == 1


def test_nothing_is_held_before_the_wait_or_when_holds_are_off(world):
    world.apply(m.policy(reservation={"maxGroups": 0}))
    busy(world)
    world.lone("first", gpus=1)
    world.settle()
    world.apply(m.policy(reservation={"after": "1h"}))
    world.lone("second", gpus=1)
    world.settle()
    assert world.bound("first") == world.bound("second") == 1
    world.settle(3400)
    assert world.status("big")["holding"]


def test_a_job_deadline_is_a_known_end(world):
    world.nodes(1)
    job = m.job("j", 1, job_spec={"activeDeadlineSeconds": 1000}) | {"status": {"startTime": format_instant(world.now)}}
    world.apply(job)
    world.lone("old", gpus=4, owner=world.objects["Job", "j"]["metadata"]["uid"])
    world.settle()
    world.submit("big", 1, gpus=8)
    world.settle(301)
    assert 697 <= estimate(world) <= 757


def test_unknown_ends_give_no_estimate_and_no_backfill(world):
    busy(world, ends=(None,))
    world.lone("short", gpus=1, **lasting("1s"))
    world.settle()
    assert "estimatedStart" not in world.status("big") and world.reason("short-0") == "HeldForOthers"


@pytest.mark.parametrize("obstacle", ["too large", "service", "limit"])
def test_a_gang_that_could_never_start_holds_nothing(world, obstacle):
    world.nodes(2)
    world.apply(m.queue("default", limit={m.GPU: 12 if obstacle == "limit" else 99}))
    world.lone("old", gpus=1, restartPolicy="Always" if obstacle == "service" else "Never")
    world.settle()
    world.submit("big", 3 if obstacle == "too large" else 2, gpus=8)
    world.settle(301)
    world.lone("small", gpus=1)
    world.settle()
    assert world.bound("small") == 1 and "holding" not in world.status("big")
    if obstacle == "service":
        world.delete("Pod", "old-0")
        world.settle()
        assert world.status("big")["holding"]


def test_a_hold_takes_the_nodes_that_are_ready_soonest_and_moves(world):
    busy(world, 3, ends=("1h", "2h", "3h"), size=2)
    assert 6899 <= estimate(world) <= 6960
    world.end("old-2")
    world.lone("long", gpus=4)
    world.settle()
    assert 3298 <= estimate(world) <= 3360 and world.placed("long") == ["n2"]


@pytest.mark.parametrize("rule", ["topology", "unlike", "ports"])
def test_a_hold_keeps_to_the_gangs_constraints(world, rule):
    for name, rack, end in (("n1", "a", "1h"), ("n2", "a", "5h"), ("n3", "b", "2h"), ("n4", "b", "2h")):
        ports = [{"containerPort": 80, "hostPort": 80}] if name == "n2" else []
        world.apply(m.node(name, 8, {"rack": rack}))
        main = m.container(requests={m.GPU: 4}, ports=ports)
        world.apply(m.pod(f"old-{name}", containers=[main], nodeSelector={m.HOST: name}, **lasting(end)))
    world.settle()
    if rule == "topology":
        world.submit("big", 2, gpus=8, spec={"topology": {"required": "rack"}})
    elif rule == "unlike":
        world.apply(m.pod_group("big", 2), m.pod("big-0", gpus=8, group="big"), m.pod("big-1", gpus=7, group="big"))
    else:
        main = m.container(requests={m.GPU: 1}, ports=[{"containerPort": 80, "hostPort": 80}])
        world.submit("big", 4, containers=[main])
    world.settle(301)
    assert round(estimate(world) / 3600) == (5 if rule == "ports" else 2)


def test_a_hold_yields_to_priority_and_to_a_guarantee_and_survives_a_restart(world):
    world.apply(m.queue("sure", guaranteed={m.GPU: 1}), m.queue("a-first"))
    busy(world)
    world.lone("urgent", gpus=1, priority=5, **lasting("2h"))
    world.lone("owed", 2, gpus=1, queue="sure")
    world.lone("other", gpus=1, queue="a-first", priority=5)
    world.settle()
    assert (world.bound("urgent"), world.bound("owed"), world.bound("other")) == (1, 1, 0)
    world.restart()
    world.settle()
    assert world.bound("other") == 0 and world.status("big")["holding"]


def test_turns_to_hold_go_by_the_fair_order(world):
    world.apply(m.queue("fed"), m.queue("hungry"), m.policy(reservation={"after": "1m", "maxGroups": 2}))
    world.nodes(6)
    for index in range(1, 7):
        world.apply(m.pod(f"old-{index}", gpus=1, queue="fed", nodeSelector={m.HOST: f"n{index}"}))
    world.settle()
    for name, queue in (("f1", "fed"), ("f2", "fed"), ("h1", "hungry")):
        world.submit(name, 2, gpus=8, queue=queue)
    world.settle(61)
    assert [name for name in ("f1", "f2", "h1") if world.status(name).get("holding")] == ["f1", "h1"]


def test_small_jobs_cannot_keep_a_gang_from_its_own_queues_limit(world):
    world.nodes(4)
    world.apply(m.queue("team", limit={m.GPU: 8}))
    world.lone("small", 40, gpus=1, queue="team")
    world.settle()
    world.submit("big", 1, gpus=8, queue="team", priority=1, preemptionPolicy="Never")
    world.settle(301)
    world.lone("stranger", gpus=1)
    for index in range(8):
        world.end(f"small-{index}")
        world.settle(1)
    assert world.bound("big") == world.bound("stranger") == 1


def test_scavengers_use_held_room_and_leave_in_time(world):
    world.apply(m.queue("idle", weight=0, minRuntime="1d"))
    busy(world, 1)
    start = world.now + 3299
    world.lone("guest", 2, gpus=2, queue="idle", terminationGracePeriodSeconds=30)
    world.settle()
    assert world.bound("guest") == 2
    world.settle(start - 31 - world.now)
    assert world.evicted == []
    world.settle(1)
    assert sorted(world.evicted) == ["guest-0", "guest-1"]
    world.settle(30)
    world.reap(recreate=True)
    assert world.bound("big") == 1


def test_max_runtime_counts_from_the_bind_only_falls_and_survives_a_restart(world):
    world.apply(m.queue("top", maxRuntime="1h"), m.queue("team", parent="top", maxRuntime="9h"))
    world.submit("capped", 2, gpus=1, spec={"queue": "team", "maxRuntime": "5h"})
    world.submit("lowered", 2, gpus=1, spec={"maxRuntime": "5h"})
    world.settle(9000)
    world.nodes(1)
    world.settle()
    world.apply(m.queue("top", maxRuntime="1s"))
    for limit in ("30m", "9h"):
        world.edit("PodGroup", "lowered", spec={"maxRuntime": limit})
        world.settle()
    world.restart()
    world.settle(1800)
    assert world.evicted == []
    world.settle(1)
    assert world.evicted == ["lowered-0", "lowered-1"] and "maxRuntime of 30m" in world.told["lowered-0"]
    world.settle(1800)
    assert world.bound("capped") == 0 and world.status("capped")["conditions"][1]["reason"] == "MaxRuntime"


def test_a_budget_holds_against_max_runtime_and_is_named(world):
    world.nodes(1)
    world.apply(m.budget("keep", {"app": "x"}))
    world.submit("job", 1, labels={"app": "x"}, **lasting("1m"))
    world.lone("odd", **lasting("soon"))
    world.settle()
    world.settle(100)
    assert world.evicted == [] and "PodDisruptionBudget keep" in world.message("job")
    assert world.reason("odd-0") == "InvalidSpec"
    world.delete("PodDisruptionBudget", "keep")
    world.settle()
    assert world.evicted == ["job-0"]


@pytest.mark.parametrize("readable", [True, False])
def test_a_node_takes_only_what_ends_before_its_maintenance(world, readable):
    node = m.node("n1")
    node["metadata"]["annotations"]["muster.dev/unavailable-from"] = format_instant(world.now + 3600)[
        : 99 if readable else -1
    ]
    world.apply(node, m.queue("idle", weight=0))
    world.lone("long", gpus=1, **lasting("2h"))
    world.lone("short", gpus=1, **lasting("30m"))
    world.lone("guest", gpus=1, queue="idle")
    world.settle()
    assert [world.bound(name) for name in ("long", "short", "guest")] == [0, readable, 1]
    assert "1 node is unavailable for maintenance" in world.message("long-0")
    world.apply(m.node("n1"))
    world.settle()
    assert world.bound("long") == 1


def test_shortest_puts_short_jobs_first_until_the_long_one_has_aged(world):
    world.apply(m.queue("default", order="Shortest"))
    world.nodes(1)
    world.lone("old", gpus=8)
    world.settle()
    world.submit("long", 1, gpus=8, spec={"maxRuntime": "1d"})
    world.submit("short", 1, gpus=8, spec={"maxRuntime": "1m"})
    world.settle(8 * 86400)
    world.submit("late", 1, gpus=1, spec={"maxRuntime": "1m"})
    world.settle()
    assert [world.status(name)["position"] for name in ("short", "long", "late")] == [1, 2, 3]


@settings(max_examples=40)
@given(st.integers(0, 2**32), st.booleans(), st.sampled_from(["Oldest", "Fair"]))
def test_under_a_stream_of_small_jobs_every_gang_starts_by_its_estimate(seed, stated, order):
    draw = random.Random(seed)
    nodes = draw.randint(1, 4)
    objects = [m.node(f"n{index}", 8, {"rack": str(index // 2)}) for index in range(nodes)]
    objects += [m.queue("a", order=order), m.queue("b"), m.queue("idle", weight=0)]
    objects.append(m.policy(reservation={"after": "1m", "maxGroups": draw.randint(1, 2)}))

    def add(name, at, size, gpus, queue, **spec):
        run = draw.randint(20, 300)
        limit = {"maxRuntime": f"{run * draw.choice([1, 1, 2])}s"} if stated else {}
        notes = {"sandbox.muster.dev/run-for": f"{run}s", "sandbox.muster.dev/submit-after": f"{at}s"}
        grace = draw.choice([0, 30])
        pods = m.gang(name, size, gpus=gpus, spec={"queue": queue} | limit | spec, terminationGracePeriodSeconds=grace)
        for each in pods:
            each["metadata"]["annotations"] = notes
        objects.extend(pods)

    for index in range(150):
        add(f"small{index}", index * 60, 1, draw.choice([1, 2]), draw.choice(["a", "b", "b", "idle"]))
    for index in range(3):
        size = draw.randint(1, nodes)
        rule = {"topology": {"required": "rack"}} if size <= 2 and draw.random() < 0.3 else {}
        add(f"big{index}", 300 + index * 200, size, draw.choice([5, 8]), "a", **rule)

    simulation, promised = Simulation(from_documents(Document("test", each) for each in objects)), {}

    def note(_):
        for hold in simulation.cluster.holds.all[:1]:
            promised[hold.group.key] = min(hold.estimate or math.inf, promised.get(hold.group.key, math.inf))

    simulation.run(progress=note)
    for key, job in simulation.record.jobs.items():
        assert job.started <= promised.get(key, math.inf)
        assert not key.name.startswith("big") or job.started < simulation.record.start + 6000


@pytest.mark.parametrize("gang", [False, True])
def test_a_scavenger_that_ends_just_in_time_is_no_victim(world, gang):
    world.nodes(1)
    world.apply(m.queue("s", weight=0))
    world.submit("a", 1, gpus=4, spec={"maxRuntime": "1000s"}, terminationGracePeriodSeconds=30)
    world.settle()
    world.submit("big", 1, gpus=8)
    world.settle(400)
    fields = {"gpus": 2, "queue": "s", "group": "both" if gang else None}
    world.apply(m.pod_group("both", 2), m.pod("long", terminationGracePeriodSeconds=30, **fields))
    world.apply(m.pod("short", activeDeadlineSeconds=615, **fields))
    world.settle()
    world.settle(602)
    assert sorted(world.evicted) == ["a-0", "long", "short"][: 2 + gang]


def test_a_nominee_does_not_swap_its_place_for_held_room(world):
    world.apply(m.node("large", 8), m.node("small", 4), m.queue("s", weight=0))
    world.lone("old", gpus=4, nodeSelector={m.HOST: "large"})
    world.lone("scavenger", gpus=4, queue="s", nodeSelector={m.HOST: "small"})
    world.submit("big", 1, gpus=8)
    world.settle(400)
    world.lone("young", gpus=4)
    world.settle()
    assert (world.evicted, world.placed("young")) == (["scavenger-0"], [])
    world.reap()
    assert world.placed("young") == ["small"]


def test_a_holder_whose_nomination_is_taken_still_has_its_turn(world):
    world.nodes(4)
    world.apply(m.queue("a", guaranteed={m.GPU: 1}), m.queue("c"), m.queue("d"))
    world.submit("low", 1, gpus=8, queue="c")
    world.submit("peer", 3, gpus=8, queue="d")
    world.settle()
    for name, terms in (("large", {"queue": "c", "priority": 1}), ("second", {"queue": "d"})):
        world.submit(name, 4, gpus=8, **terms)
        world.settle(400)
    world.end("peer-0", "peer-1", "peer-2")
    world.settle(1)
    world.submit("small", 6, 1, gpus=4, queue="d")
    world.lone("tiny", gpus=1, queue="a")
    world.settle(1)
    world.reap()
    world.end("tiny-0")
    world.settle(60)
    assert (world.bound("large"), world.evicted) == (4, ["low-0"])


def test_a_scavenger_gets_held_room_once_the_start_is_no_longer_known(world):
    world.apply(m.queue("s", weight=0))
    busy(world, ends=("10m",))
    world.lone("guest", gpus=4, queue="s", terminationGracePeriodSeconds=600)
    world.settle()
    assert world.reason("guest-0") == "HeldForOthers"
    world.apply(m.pod("intruder", gpus=1, nodeName="n1", schedulerName="other"))
    world.settle(1)
    assert world.placed("guest") == ["n2"]
