import pytest

from tests.support import manifests as m
from tests.support.manifests import GPU, ZONE, container

SIDECAR = container("sidecar", {"cpu": 1}, restartPolicy="Always")
SETUP = container("setup", {"cpu": 4})


@pytest.mark.parametrize(("inits", "bound"), [([SIDECAR, SETUP], 0), ([SETUP, SIDECAR], 1)])
def test_an_init_container_runs_beside_the_sidecars_before_it(world, inits, bound):
    world.nodes(1, resources={"cpu": "4500m"})
    world.lone("p", requests={"cpu": 2}, initContainers=inits)
    world.settle()
    assert world.bound("p") == bound


def test_pod_level_requests_and_overhead_add_up(world):
    world.nodes(1, resources={"cpu": 4})
    world.lone("p", 2, resources={"requests": {"cpu": "2"}}, overhead={"cpu": "250m"})
    world.settle()
    assert world.bound("p") == 1
    assert "2250m needed, at most 1750m free" in world.message("p-1")


@pytest.mark.parametrize(
    ("resource", "total", "used", "asked", "bound"),
    [
        ("memory", 4_849_856_513, 1, 4_850_880_512, 0),
        ("memory", 4_849_856_513, 1, 4_849_856_512, 1),
        ("hugepages-1Gi", "36Gi", "16Gi", "32Gi", 0),
        ("hugepages-1Gi", "36Gi", "16Gi", "20Gi", 1),
        ("cpu", 4, 1, "1E", 0),
    ],
)
def test_amounts_are_exact(world, resource, total, used, asked, bound):
    world.nodes(1, resources={resource: total})
    world.lone("other", requests={resource: used}, nodeName="n1", schedulerName="default-scheduler")
    world.lone("p", requests={resource: asked})
    world.settle()
    assert world.bound("p") == bound
    assert bound or f"lacks {resource}" in world.message("p-0")


def test_fractions_are_summed_before_they_are_rounded(world):
    world.nodes(1, resources={"memory": 1})
    world.lone("p", containers=[container(name, {"memory": "500m"}) for name in "ab"])
    world.settle()
    assert world.bound("p") == 1


@pytest.mark.parametrize(
    ("wanted", "held", "infeasible", "bound"), [(1, 3, False, 0), (3, 1, False, 0), (3, 1, True, 1)]
)
def test_a_pod_being_resized_takes_the_larger_size(world, wanted, held, infeasible, bound):
    world.nodes(1, resources={"cpu": 4})
    world.lone("old", requests={"cpu": wanted}, nodeName="n1")
    status = {"name": "main", "resources": {"requests": {"cpu": str(held)}}, "allocatedResources": {"cpu": str(held)}}
    conditions = [{"type": "PodResizePending", "status": "True", "reason": "Infeasible" if infeasible else "Deferred"}]
    world.edit("Pod", "old-0", status={"containerStatuses": [status], "conditions": conditions})
    world.lone("p", requests={"cpu": 2})
    world.settle()
    assert world.bound("p") == bound


def test_a_resource_asked_for_at_zero_is_not_checked(world):
    world.nodes(1, resources={"cpu": 1})
    world.lone("hog", requests={"cpu": 2}, nodeName="n1")
    world.lone("p", requests={"cpu": 0})
    world.settle()
    assert world.bound("p") == 1


def test_the_pod_count_and_unknown_resources_limit_a_node(world):
    world.nodes(1, resources={"pods": 2})
    world.lone("odd", requests={"example.com/fpga": 1})
    world.lone("p", 3)
    world.settle()
    assert (world.bound("p"), world.bound("odd")) == (2, 0)
    assert "at its limit of pods" in world.message("p-2")
    assert "lacks example.com/fpga" in world.message("odd-0")


def expression(key, operator, *values):
    return {"matchExpressions": [{"key": key, "operator": operator, "values": list(values)}]}


@pytest.mark.parametrize(
    ("fields", "nodes"),
    [
        ({"nodeSelector": {"gen": "3"}}, ["n1"]),
        ({"affinity": m.node_terms(expression("gen", "NotIn", "3"))}, ["n2", "n3", "n4"]),
        ({"affinity": m.node_terms(expression("gen", "Gt", "4"))}, ["n2"]),
        ({"affinity": m.node_terms(expression("gen", "Lt", "4"), expression("gen", "DoesNotExist"))}, ["n1", "n4"]),
        ({"affinity": m.node_terms(expression("gen", "Exists")), "nodeSelector": {"gen": "x"}}, ["n3"]),
        (
            {"affinity": m.node_terms({"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["n2"]}]})},
            ["n2"],
        ),
        ({"affinity": m.node_terms({})}, []),
    ],
)
def test_node_selection(world, fields, nodes):
    for labels in ({"gen": "3"}, {"gen": "10"}, {"gen": "x"}, {}):
        world.nodes(1, labels=labels)
    world.lone("p", 4, gpus=8, **fields)
    world.settle()
    assert world.placed("p") == nodes


@pytest.mark.parametrize(
    ("effect", "toleration", "bound"),
    [
        ("NoSchedule", None, 0),
        ("NoExecute", None, 0),
        ("PreferNoSchedule", None, 1),
        ("NoSchedule", {"key": "k", "value": "v"}, 1),
        ("NoSchedule", {"key": "k", "value": "other"}, 0),
        ("NoSchedule", {"key": "k", "operator": "Exists", "effect": "NoExecute"}, 0),
        ("NoExecute", {"operator": "Exists"}, 1),
    ],
)
def test_taints(world, effect, toleration, bound):
    world.nodes(1)
    world.edit("Node", "n1", spec={"taints": [{"key": "k", "value": "v", "effect": effect}]})
    world.lone("p", tolerations=[toleration] if toleration else [])
    world.settle()
    assert world.bound("p") == bound


def test_a_cordon_is_waived_by_its_toleration_and_lifted_by_uncordon(world):
    world.nodes(1)
    world.edit("Node", "n1", spec={"unschedulable": True})
    world.lone("p")
    world.lone("daemon", tolerations=[{"key": "node.kubernetes.io/unschedulable", "operator": "Exists"}])
    world.settle()
    assert (world.bound("p"), world.bound("daemon")) == (0, 1)
    world.edit("Node", "n1", spec={"unschedulable": False})
    world.settle()
    assert world.bound("p") == 1


@pytest.mark.parametrize(
    ("first", "second", "bound"),
    [
        ({}, {}, 0),
        ({}, {"protocol": "UDP"}, 1),
        ({"hostIP": "10.0.0.1"}, {"hostIP": "10.0.0.2"}, 1),
        ({"hostIP": "10.0.0.1"}, {}, 0),
        ({}, {"hostIP": "10.0.0.2"}, 0),
    ],
)
def test_host_ports(world, first, second, bound):
    world.nodes(1)
    world.lone("a", containers=[container(ports=[{"hostPort": 80, **first}])])
    world.lone("b", initContainers=[container("side", ports=[{"hostPort": 80, **second}], restartPolicy="Always")])
    world.settle()
    assert (world.bound("a"), world.bound("b")) == (1, bound)


def test_a_gang_keeps_its_own_members_apart(world):
    for zone in "aabb":
        world.nodes(1, labels={ZONE: zone})
    world.submit("three", 3, labels={"app": "three"}, affinity=m.apart_from({"app": "three"}, ZONE))
    world.submit("two", 2, labels={"app": "two"}, affinity=m.apart_from({"app": "two"}, ZONE))
    world.settle()
    assert world.message("three").startswith("2 of 3 pods fit. 4 nodes are ruled out by the pod's anti-affinity")
    assert world.placed("two") == ["n1", "n3"]


def test_a_resident_pods_anti_affinity_keeps_out_a_pod_that_declares_nothing(world):
    world.nodes(1)
    world.apply(m.namespace("default", {"team": "x"}), m.namespace("other"))
    shy = m.apart_from({"app": "noisy"}, namespaceSelector={"matchLabels": {"team": "x"}})
    world.lone("shy", namespace="other", affinity=shy, nodeName="n1", schedulerName="default-scheduler")
    world.lone("noisy", labels={"app": "noisy"})
    world.lone("elsewhere", labels={"app": "noisy"}, namespace="other")
    world.settle()
    assert (world.bound("noisy"), world.bound("elsewhere")) == (0, 1)
    world.apply(m.namespace("default"))
    world.settle()
    assert world.bound("noisy") == 1


def test_a_constraint_that_cannot_be_evaluated_is_named_and_holds_the_gang(world):
    world.nodes(1)
    world.submit("g", 1, 2)
    world.apply(m.pod("g-1", group="g", annotations={"gpu-fraction": "0.5"}))
    world.settle()
    assert (world.bound("g"), world.reason("g"), world.reason("g-0")) == (0, "Unsupported", "Unsupported")
    assert "gpu-fraction" in world.message("g")


@pytest.mark.parametrize(("strategy", "nodes"), [("Pack", ["n2", "n2"]), ("Spread", ["n1", "n3"])])
def test_placement_strategies(world, strategy, nodes):
    world.nodes(3)
    world.apply(m.policy(placement={"strategy": strategy}))
    world.lone("resident", gpus=2, nodeName="n2")
    world.lone("p", 2, gpus=1)
    world.settle()
    assert world.placed("p") == nodes


@pytest.mark.parametrize(("weights", "node"), [({"cpu": 1}, "n1"), ({GPU: 1}, "n2")])
def test_weights_say_what_counts_as_use(world, weights, node):
    world.nodes(2)
    world.apply(m.policy(placement={"resourceWeights": weights}))
    world.lone("cpus", requests={"cpu": 48}, nodeName="n1")
    world.lone("gpus", gpus=4, nodeName="n2")
    world.lone("p", gpus=1, requests={"cpu": 1})
    world.settle()
    assert world.placed("p") == [node]


def test_the_message_has_the_numbers_and_the_remedy(world):
    world.nodes(6)
    world.edit("Node", "n6", spec={"taints": [{"key": "maintenance", "effect": "NoSchedule"}]})
    world.lone("a", gpus=2, nodeName="n1")
    world.lone("b", gpus=8, nodeName="n2")
    world.submit("g", 4, gpus=8)
    world.settle()
    assert world.message("g") == (
        "3 of 4 pods fit. 5 nodes lack nvidia.com/gpu (8 needed, at most 6 free on one node), "
        "1 has the taint maintenance. One more node like n1 would do."
    )


def test_fragmented_room_is_reported_as_such(world):
    world.nodes(3)
    for name, gpus in (("n1", 7), ("n2", 6), ("n3", 7)):
        world.lone(f"on{name}", gpus=gpus, nodeName=name)
    world.lone("p", gpus=4)
    world.settle()
    assert "at most 2 free on one node, 4 free in all" in world.message("p-0")
