import pytest

from tests.support import manifests as m
from tests.support.manifests import HOST, REQUIRED, ZONE

PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
APP = {"app": "x"}


def near(*terms):
    return {"podAffinity": {REQUIRED: list(terms)}}


def spread(key=ZONE, **fields):
    rule = {
        "topologyKey": key,
        "maxSkew": 1,
        "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": {"matchLabels": APP},
    }
    return {"labels": APP, "topologySpreadConstraints": [rule | fields]}


@pytest.fixture
def zones(world):
    """n1 is in zone a; n2 and n3 are in zone b."""
    world.nodes(1, labels={ZONE: "a"})
    world.nodes(2, labels={ZONE: "b"})
    return world


def test_a_gang_leaves_a_zone_that_is_too_small_for_it(zones):
    zones.submit("g", 2, gpus=8, labels=APP, affinity=near(m.term(APP, ZONE)))
    zones.settle()
    assert zones.placed("g") == ["n2", "n3"]


def test_workers_follow_a_leader_that_is_placed_with_them(zones):
    zones.apply(
        m.pod_group("g", 3), *(m.pod(f"w-{i}", group="g", gpus=8, affinity=near(m.term(APP, ZONE))) for i in (0, 1))
    )
    zones.apply(m.pod("leader", group="g", labels=APP))
    zones.settle()
    assert zones.placed("w") == ["n2", "n3"] and zones.placed("leader") != ["n1"]


def test_a_pod_starts_when_one_arrives_that_matches_all_its_terms(zones):
    zones.lone("half", labels=APP, nodeName="n1")
    zones.lone("p", affinity=near(m.term(APP), m.term({"tier": "db"})))
    zones.settle()
    assert "3 nodes do not match the pod affinity" in zones.message("p-0")
    zones.lone("whole", labels=APP | {"tier": "db"}, nodeName="n3", schedulerName="other")
    zones.settle()
    assert zones.placed("p") == ["n3"]


@pytest.mark.parametrize(
    ("rule", "bound"),
    [({}, 3), ({"maxSkew": 2}, 4), ({"minDomains": 3}, 2), ({"whenUnsatisfiable": "ScheduleAnyway"}, 5)],
)
def test_spread_counts_the_pods_as_they_are_placed(zones, rule, bound):
    zones.apply(m.node("n1", 4, {ZONE: "a"}))
    zones.lone("p", 5, gpus=4, **spread(**rule))
    zones.settle()
    assert (zones.bound("p"), zones.placed("p")[0]) == (bound, "n1")


def test_spread_ignores_terminating_pods_and_nodes_that_the_pod_cannot_use(zones):
    zones.lone("old", 2, labels=APP, nodeName="n2")
    zones.terminate("old-0", "old-1")
    zones.submit("g", 2, nodeSelector={ZONE: "b"}, **spread(HOST))
    zones.settle()
    assert zones.placed("g") == ["n2", "n3"]


def test_preemption_does_not_evict_the_pod_that_it_must_be_near(zones):
    zones.lone("friend", gpus=4, labels=APP, nodeName="n1")
    zones.lone("other", gpus=4, nodeName="n1", priority=5)
    zones.lone("p", gpus=4, priority=9, affinity=near(m.term(APP)))
    zones.settle()
    assert zones.evicted == ["other-0"]


def pods_rule(kind, labels):
    return {"affinity": {kind: {PREFERRED: [{"weight": 1, "podAffinityTerm": m.term(labels)}]}}}


IN_A = {"matchExpressions": [{"key": ZONE, "operator": "In", "values": ["a"]}]}


@pytest.mark.parametrize(
    ("fields", "node"),
    [
        ({}, "n3"),
        ({"affinity": {"nodeAffinity": {PREFERRED: [{"weight": 1, "preference": IN_A}]}}}, "n1"),
        (pods_rule("podAffinity", {"app": "small"}), "n2"),
        (pods_rule("podAntiAffinity", APP), "n2"),
        ({"labels": {"app": "noisy"}}, "n2"),
        (spread(whenUnsatisfiable="ScheduleAnyway"), "n1"),
    ],
)
def test_a_preference_outranks_packing(zones, fields, node):
    zones.lone("large", gpus=6, labels=APP, nodeName="n3", **pods_rule("podAntiAffinity", {"app": "noisy"}))
    zones.lone("small", gpus=4, labels={"app": "small"}, nodeName="n2")
    zones.lone("p", gpus=2, **fields)
    zones.settle()
    assert zones.placed("p") == [node]


def test_a_node_that_would_rather_stay_empty_is_used_last(world):
    world.apply(m.node("n1") | {"spec": {"taints": [{"key": "spare", "effect": "PreferNoSchedule"}]}}, m.node("n2"))
    world.lone("p", 3, gpus=4)
    world.settle()
    assert world.placed("p") == ["n1", "n2", "n2"]
