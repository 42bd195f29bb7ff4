"""Claims that a gang shares, and corners in which kube-scheduler's answer is not the obvious one."""

import pytest

from muster.sandbox.driver import DEVICE_CLASS, DRIVER, resource_slice
from muster.sandbox.provisioner import PROVISIONER, SELECTED_NODE
from tests.support import claims as c
from tests.support import manifests as m

CLAIM = "PersistentVolumeClaim"


def nodes_in(world, zones):
    world.apply(c.storage_class("standard"))
    world.apply(*(m.node(f"n{index}", 8, {m.ZONE: zone}) for index, zone in enumerate(zones, 1)))


def selected(world, claim):
    return world.objects[CLAIM, claim]["metadata"].get("annotations", {}).get(SELECTED_NODE)


def provide(world, claim, **fields):
    world.apply(c.volume("pv", "standard", **fields))
    world.bind_claim(claim, "pv")
    world.settle()


def test_a_shared_volume_is_made_in_a_zone_that_holds_the_whole_gang(world):
    nodes_in(world, "abb")
    world.apply(c.volume_claim("data", accessModes=["ReadWriteMany"]))
    world.submit("g", 2, gpus=8, volumes=c.mounts("data"))
    world.settle()
    assert (selected(world, "data"), world.bound("g")) == ("n2", 0)
    provide(world, "data", nodeAffinity={"required": c.node_selector(m.ZONE, "b")})
    assert sorted(world.placed("g")) == ["n2", "n3"]


@pytest.mark.parametrize("notes", [{}, {SELECTED_NODE: "n2"}], ids=["new", "asked for"])
def test_a_gang_that_no_zone_holds_still_asks_for_its_shared_volume(world, notes):
    nodes_in(world, "ab")
    world.apply(c.volume_claim("data", metadata={"annotations": notes}, accessModes=["ReadWriteMany"]))
    world.submit("g", 2, gpus=8, volumes=c.mounts("data"))
    world.settle()
    assert world.reason("g") == "WaitingForVolumes"
    provide(world, "data")
    assert world.bound("g") == 2


@pytest.mark.parametrize(
    "claim", [{"volumes": c.mounts("one-node")}, {"resourceClaims": c.uses("one-node")}], ids=["volume", "device"]
)
def test_a_gang_tied_to_one_node_by_a_claim_finds_one_that_is_large_enough(world, claim):
    nodes_in(world, "aa")
    world.apply(DEVICE_CLASS, resource_slice("n1", 1), resource_slice("n2", 1))
    world.apply(c.volume_claim("one-node"), c.device_claim("one-node"), m.pod("resident", gpus=4, nodeName="n1"))
    world.submit("g", 2, gpus=4, **claim)
    world.settle()
    provide(world, "one-node")
    assert world.placed("g") == ["n2", "n2"]


def test_a_volume_kept_for_a_claim_does_not_rule_out_provisioning_elsewhere(world):
    nodes_in(world, "a")
    elsewhere = {"required": c.node_selector(m.ZONE, "b")}
    world.apply(c.volume("kept", "standard", claimRef={"namespace": "default", "name": "data"}, nodeAffinity=elsewhere))
    world.apply(c.volume_claim("data"), m.pod("p", volumes=c.mounts("data")))
    world.settle()
    assert selected(world, "data") == "n1"


def test_a_pod_waits_for_its_own_volume_to_detach_from_a_full_node(world):
    nodes_in(world, "a")
    left = {"attacher": PROVISIONER, "nodeName": "n1", "source": {"persistentVolumeName": "pv"}}
    world.apply(
        c.manifest(c.STORAGE, "CSINode", "n1", spec={"drivers": [{"name": PROVISIONER, "allocatable": {"count": 1}}]}),
        c.manifest(c.STORAGE, "VolumeAttachment", "left", spec=left),
        c.volume_claim("data"),
    )
    provide(world, "data")
    world.lone("p", volumes=c.mounts("data"))
    world.settle()
    assert world.bound("p") == 0
    world.delete("VolumeAttachment", "left")
    world.settle()
    assert world.bound("p") == 1


@pytest.mark.parametrize(("more", "bound"), [(2, 1), (3, 0)])
def test_all_as_a_later_alternative_takes_every_matching_device(world, more, bound):
    nodes_in(world, "a")
    first_numa = [{"cel": {"expression": f'device.attributes["{DRIVER}"].numa == 0'}}]
    alternatives = [
        {"name": "many", "deviceClassName": DRIVER, "count": 7},
        {"name": "numa", "deviceClassName": DRIVER, "allocationMode": "All", "selectors": first_numa},
    ]
    requests = [
        {"name": "main", "firstAvailable": alternatives},
        {"name": "more", "exactly": {"deviceClassName": DRIVER, "count": more}},
    ]
    world.apply(DEVICE_CLASS, resource_slice("n1", 6), c.device_claim("gpus", requests=requests))
    world.lone("p", resourceClaims=c.uses("gpus"))
    world.settle()
    assert world.bound("p") == bound


@pytest.mark.parametrize(("team", "bound"), [("x", 1), ("y", 0)])
def test_a_negative_namespace_selector_leaves_those_namespaces_out(world, team, bound):
    nodes_in(world, "a")
    others = {"matchExpressions": [{"key": "team", "operator": "NotIn", "values": ["x"]}]}
    world.apply(m.namespace("there", {"team": team}), m.pod("r", namespace="there", labels={"app": "a"}, nodeName="n1"))
    world.lone("p", affinity=m.apart_from({"app": "a"}, namespaceSelector=others))
    world.settle()
    assert world.bound("p") == bound


@pytest.mark.parametrize(("limit", "bound"), [(4, 0), (8, 1)])
def test_a_limit_that_falls_while_a_volume_is_made_is_heeded(world, limit, bound):
    nodes_in(world, "a")
    world.apply(m.queue("default", limit={m.GPU: 16}), c.volume_claim("data"))
    world.lone("p", gpus=8, volumes=c.mounts("data"))
    world.settle()
    assert selected(world, "data") == "n1"
    world.apply(m.queue("default", limit={m.GPU: limit}))
    provide(world, "data")
    assert world.bound("p") == bound
