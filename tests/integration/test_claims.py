"""Volumes and devices, with the real controllers and the sandbox's provisioner and driver."""

import signal

import pytest

from muster.sandbox.control_plane import deploy_root
from muster.sandbox.driver import DRIVER
from muster.sandbox.provisioner import FAILURES, PROVISION_AFTER, SELECTED_NODE
from tests.support import claims as c
from tests.support import manifests as m
from tests.support.live import eventually

VOLUME_CLAIM = "PersistentVolumeClaim"


def two_zones(live, **fields):
    live.create(m.node("n1", labels={m.ZONE: "a"}, **fields), m.node("n2", labels={m.ZONE: "b"}, **fields))


def node_of(live, pod):
    return live.get("Pod", pod)["spec"].get("nodeName")


def devices(live, claim):
    results = live.status("ResourceClaim", claim).get("allocation", {}).get("devices", {}).get("results", ())
    return {(each["pool"], each["device"]) for each in results}


def users(live, claim):
    return sorted(each["name"] for each in live.status("ResourceClaim", claim).get("reservedFor", ()))


def claimant(name, count, **fields):
    return c.device_claim(name, count), m.pod(name, resourceClaims=c.uses(name), **fields)


def test_a_pod_goes_where_its_volume_can_be_made_or_found(live):
    two_zones(live)
    in_b = {"required": c.node_selector(m.ZONE, "b")}
    live.create(
        c.storage_class("only-b", allowedTopologies=c.topologies(m.ZONE, "b")),
        c.storage_class("at-once", mode="Immediate", allowedTopologies=c.topologies(m.ZONE, "b")),
        c.storage_class("local", "kubernetes.io/no-provisioner"),
        c.volume("large", "local", 9, nodeAffinity=in_b),
        c.volume("snug", "local", 2, nodeAffinity=in_b),
    )
    eventually(lambda: all(each["status"]["phase"] == "Available" for each in live.get("PersistentVolume")["items"]))
    live.start()
    classes = {"made": "only-b", "early": "at-once", "found": "local"}
    for name, of in classes.items():
        live.create(m.pod(name, gpus=1, volumes=c.mounts(name)), c.volume_claim(name, of))
    eventually(lambda: all(node_of(live, name) for name in classes))
    for name in classes:
        assert (node_of(live, name), live.status(VOLUME_CLAIM, name)["phase"]) == ("n2", "Bound")
    assert live.get(VOLUME_CLAIM, "made")["metadata"]["annotations"][SELECTED_NODE] == "n2"
    assert live.get(VOLUME_CLAIM, "found")["spec"]["volumeName"] == "snug"

    volume = live.get(VOLUME_CLAIM, "made")["spec"]["volumeName"]
    live.delete("Pod", "made")
    live.delete(VOLUME_CLAIM, "made")
    eventually(lambda: volume not in [each["metadata"]["name"] for each in live.get("PersistentVolume")["items"]])


def test_a_gang_keeps_its_room_and_binds_nobody_until_every_volume_is_ready(live):
    two_zones(live)
    live.create(
        c.volume_claim("quick"),
        c.volume_claim("slow", metadata={"annotations": {PROVISION_AFTER: "5s"}}),
        m.pod_group("g", 2),
        m.pod("g-0", group="g", gpus=8, volumes=c.mounts("quick")),
        m.pod("g-1", group="g", gpus=8, volumes=c.mounts("slow")),
    )
    live.start()
    eventually(lambda: live.status(VOLUME_CLAIM, "quick")["phase"] == "Bound")
    live.create(m.pod("rival", gpus=8))
    eventually(lambda: live.reason("PodGroup", "g") == "WaitingForVolumes")
    assert live.checker.binds == []
    eventually(lambda: live.bound("g") == 2)
    assert (live.status(VOLUME_CLAIM, "slow")["phase"], live.bound("rival")) == ("Bound", 0)


def test_failed_provisioning_plans_the_gang_again(live):
    two_zones(live)
    live.create(c.volume_claim("data", metadata={"annotations": {FAILURES: "1"}}))
    live.create(*m.gang("g", 2, gpus=4, volumes=c.mounts("data")))
    live.start()
    eventually(lambda: live.bound("g") == 2)
    assert len(live.proxy.writes("persistentvolumeclaims/data")) >= 2
    selected = live.get(VOLUME_CLAIM, "data")["metadata"]["annotations"][SELECTED_NODE]
    assert node_of(live, "g-0") == node_of(live, "g-1") == selected


def test_the_examples_run(live):
    two_zones(live, devices=8)
    live.create(m.node("n3", labels={m.ZONE: "b"}))
    live.start()
    for example in ("volumes", "devices"):
        live.kubectl("apply", "-f", str(deploy_root() / "examples" / f"{example}.yaml"))
    eventually(lambda: (live.bound("tokenize"), live.bound("finetune")) == (2, 3))
    assert {pod["spec"]["nodeName"] for pod in live.pods("tokenize")} == {"n2", "n3"}
    assert [each["status"]["phase"] for each in live.get(VOLUME_CLAIM)["items"]] == ["Bound"] * 3
    for pod in live.pods("finetune"):
        claim, node = pod["status"]["resourceClaimStatuses"][0]["resourceClaimName"], pod["spec"]["nodeName"]
        assert devices(live, claim) in [{(node, f"gpu-{first + index}") for index in range(4)} for first in (0, 4)]
        assert users(live, claim) == [pod["metadata"]["name"]]


def test_devices_count_against_quota_and_come_back_when_their_pod_ends(live):
    live.nodes(1, devices=8)
    live.create(m.queue("q", limit={DRIVER: 4}), *claimant("first", 4, queue="q"))
    live.start()
    eventually(lambda: live.bound("first"))
    live.create(*claimant("second", 4, queue="q"))
    eventually(lambda: live.reason("Pod", "second"))
    assert live.reason("Pod", "second") != "Unschedulable" and DRIVER in live.condition("Pod", "second")["message"]
    assert (len(devices(live, "first")), devices(live, "second")) == (4, set())
    live.delete("Pod", "first")
    eventually(lambda: live.bound("second") and not devices(live, "first"))


def test_pods_that_share_a_claim_share_its_node(live):
    live.nodes(2, devices=2)
    live.create(c.device_claim("shared", 2), *m.gang("g", 2, gpus=3, resourceClaims=c.uses("shared")))
    live.start()
    eventually(lambda: live.bound("g") == 2)
    live.create(*(m.pod(name, gpus=gpus, resourceClaims=c.uses("shared")) for name, gpus in (("late", 2), ("big", 8))))
    eventually(lambda: live.bound("late") and live.reason("Pod", "big") == "Unschedulable")
    assert users(live, "shared") == ["g-0", "g-1", "late"]
    assert {node_of(live, pod) for pod in users(live, "shared")} == {pool for pool, _ in devices(live, "shared")}


def test_preemption_frees_devices(live):
    live.nodes(1, devices=8)
    live.create(*claimant("small", 2, priorityClassName="low"), *claimant("large", 6, priorityClassName="low"))
    live.start()
    eventually(lambda: live.bound("small") and live.bound("large"))
    live.create(*claimant("urgent", 4, priorityClassName="high"))
    eventually(lambda: live.bound("urgent"))
    assert (live.checker.evicted, len(devices(live, "urgent"))) == ({"large"}, 4)


@pytest.mark.parametrize("killed", [False, True], ids=["running", "killed"])
def test_an_abandoned_gang_gives_its_devices_back(live, killed):
    live.nodes(1, devices=8)
    live.create(
        c.volume_claim("never", metadata={"annotations": {PROVISION_AFTER: "1h"}}),
        m.pod_group("g", 2),
        *claimant("g-0", 4, group="g"),
        *claimant("g-1", 4, group="g", volumes=c.mounts("never")),
    )
    operator = live.start()
    eventually(lambda: devices(live, "g-0"))
    if killed:
        live.stop(operator, signal.SIGKILL)
        live.kubectl("-n", "muster-system", "delete", "lease/muster-main")  # To spare the wait for it.
    live.delete("Pod", "g-1")
    live.create(*claimant("rival", 8))
    if killed:
        live.start()
    eventually(lambda: live.bound("rival"))
    assert (devices(live, "g-0"), users(live, "g-0"), live.bound("g")) == (set(), [], 0)


def test_a_cluster_without_the_device_api_still_schedules(live):
    live.nodes(1)
    live.proxy.inject("/apis/resource.k8s.io/", status=404)
    live.create(m.pod("plain", gpus=1), *claimant("needy", 1))
    live.start()
    eventually(lambda: live.bound("plain") and live.reason("Pod", "needy"))
    assert not live.bound("needy")
