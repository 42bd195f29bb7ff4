import pytest

from tests.support import manifests as m
from tests.support.manifests import ZONE

SELECTED = "volume.kubernetes.io/selected-node"
CLASS = "gpu.example.com"


def thing(kind, name, **fields):
    return {"kind": kind, "metadata": {"name": name, "namespace": "default"}, **fields}


def volume(name, zone=None, size="1Gi", **spec):
    terms = [{"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]}]
    spec |= {"nodeAffinity": {"required": {"nodeSelectorTerms": terms}}} if zone else {}
    spec |= {"capacity": {"storage": size}, "storageClassName": "s", "csi": {"driver": "csi", "volumeHandle": name}}
    return thing("PersistentVolume", name, spec=spec, status={"phase": "Available"})


def volume_claim(name, size="1Gi", **spec):
    spec |= {"storageClassName": "s", "resources": {"requests": {"storage": size}}}
    return thing("PersistentVolumeClaim", name, spec=spec)


def storage_class(provisioner="csi", **fields):
    return thing("StorageClass", "s", provisioner=provisioner, volumeBindingMode="WaitForFirstConsumer", **fields)


def mounting(name, claim=None, **fields):
    return m.pod(name, volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": claim or name}}], **fields)


def selected(world, claim):
    return world.objects["PersistentVolumeClaim", claim]["metadata"].get("annotations", {}).get(SELECTED)


@pytest.fixture
def zones(world):
    world.apply(m.node("n1", 8, {ZONE: "a"}), m.node("n2", 8, {ZONE: "b"}))
    return world


def test_a_gang_keeps_its_room_and_is_bound_only_when_all_volumes_are_ready(zones):
    only_b = [{"matchLabelExpressions": [{"key": ZONE, "values": ["b"]}]}]
    zones.apply(storage_class(allowedTopologies=only_b), m.pod_group("g", 2), volume_claim("g-0"), volume_claim("g-1"))
    zones.apply(*(mounting(f"g-{index}", group="g", gpus=4) for index in range(2)))
    zones.lone("later", 2, gpus=8)
    for name in ("g-0", "g-1"):
        zones.settle()
        assert (zones.bound("g"), zones.reason("g"), selected(zones, name)) == (0, "WaitingForVolumes", "n2")
        zones.apply(volume(f"pv-{name}", "b"))
        zones.bind_claim(name, f"pv-{name}")
        zones.restart()
    zones.settle()
    assert (zones.placed("g"), zones.placed("later")) == (["n2", "n2"], ["n1"])


def test_failed_provisioning_is_tried_elsewhere(zones):
    zones.apply(storage_class(), volume_claim("p"), mounting("p"))
    zones.settle()
    assert selected(zones, "p") == "n1"
    zones.edit("PersistentVolumeClaim", "p", metadata={"annotations": {}})
    zones.settle()
    assert selected(zones, "p") == "n2"


def test_existing_volumes_go_to_one_claim_each_the_smallest_first(zones):
    zones.apply(storage_class("kubernetes.io/no-provisioner"), volume("big", "b", "9Gi"), volume("small", "b", "2Gi"))
    zones.apply(*(each(f"p-{index}") for index in range(3) for each in (volume_claim, mounting)))
    zones.settle()
    assert zones.objects["PersistentVolumeClaim", "p-0"]["spec"]["volumeName"] == "small"
    assert zones.placed("p") == ["n2", "n2"] and "no volume for its claims" in zones.message("p-2")


def test_a_missing_claim_is_named_and_a_bound_one_sets_the_zone(zones):
    zones.apply(mounting("p"))
    zones.settle()
    assert zones.message("p") == "PersistentVolumeClaim p does not exist."
    zones.apply(volume("v", "b"), volume_claim("p"))
    zones.bind_claim("p", "v")
    zones.settle()
    assert zones.placed("p") == ["n2"]


@pytest.mark.parametrize("limit", ["ReadWriteOncePod", "attachments"])
def test_preemption_frees_what_only_one_pod_can_have(world, limit):
    world.nodes(1)
    world.apply(thing("CSINode", "n1", spec={"drivers": [{"name": "csi", "allocatable": {"count": 1}}]}))
    for name in ("one", "two"):
        world.apply(volume(name), volume_claim(name, accessModes=["ReadWriteOncePod"]))
        world.bind_claim(name, name)
    world.apply(mounting("low", "one"), m.pod("bystander"))
    world.settle()
    world.apply(mounting("high", "two" if limit == "attachments" else "one", priority=9))
    world.settle()
    world.reap()
    assert (world.evicted, world.bound("high")) == (["low"], 1)


@pytest.fixture
def gpus(world):
    """n1 has 8 devices: four with 40Gi on root 0, four with 80Gi on roots 1 and 2."""
    devices = [
        {
            "name": f"d{index}",
            "attributes": {"root": {"int": max(0, index // 2 - 1)}, "firmware": {"version": f"1.{index + 5}.0"}},
            "capacity": {"memory": {"value": "40Gi" if index < 4 else "80Gi"}},
        }
        for index in range(8)
    ]
    world.nodes(2, gpus=0)
    world.apply(thing("DeviceClass", CLASS, spec={"selectors": cel(f'device.driver == "{CLASS}"')}))
    world.apply(
        thing(
            "ResourceSlice", "n1", spec={"driver": CLASS, "nodeName": "n1", "pool": {"name": "n1"}, "devices": devices}
        )
    )
    return world


def cel(expression):
    return [{"cel": {"expression": expression}}]


LARGE = cel(f'device.capacity["{CLASS}"].memory.compareTo(quantity("64Gi")) >= 0')


def exactly(name="gpu", **fields):
    return {"name": name, "exactly": {"deviceClassName": CLASS, **fields}}


def claiming(world, name, *requests, constraints=(), claim=None, **fields):
    wanted = {"requests": list(requests), "constraints": list(constraints)}
    world.apply(thing("ResourceClaim", claim or name, spec={"devices": wanted}))
    world.apply(m.pod(name, resourceClaims=[{"name": "c", "resourceClaimName": claim or name}], **fields))


def allocated(world, claim):
    allocation = world.objects["ResourceClaim", claim].get("status", {}).get("allocation")
    return allocation and "".join(each["device"][1] for each in allocation["devices"]["results"])


FALLBACK = [
    {"name": name, "deviceClassName": CLASS, "count": n, "selectors": LARGE} for name, n in (("a", 5), ("b", 1))
]
SAME_ROOT = [{"matchAttribute": f"{CLASS}/root"}]


@pytest.mark.parametrize(
    ("requests", "constraints", "devices"),
    [
        ([exactly(count=2)], [], "01"),
        ([exactly(allocationMode="All", selectors=LARGE)], [], "4567"),
        ([exactly(selectors=cel(f'device.attributes["{CLASS}"].firmware.isGreaterThan(semver("1.9.0"))'))], [], "5"),
        ([exactly(selectors=cel('!has(device.attributes["other.com"].x)'))], [], "0"),
        ([exactly(selectors=cel('!has(device.attributes[ "other.com" ].x)'))], [], "0"),
        ([{"name": "gpu", "firstAvailable": FALLBACK}], [], "4"),
        ([exactly("any"), exactly("large", selectors=LARGE)], SAME_ROOT, "45"),
        ([exactly(count=3, selectors=LARGE)], SAME_ROOT, None),
    ],
)
def test_devices_are_chosen_as_the_claim_says(gpus, requests, constraints, devices):
    claiming(gpus, "p", *requests, constraints=constraints)
    gpus.settle()
    assert (allocated(gpus, "p"), gpus.placed("p")) == (devices, ["n1"] if devices else [])


@pytest.mark.parametrize("request_", [exactly(count=4), exactly(allocationMode="All", selectors=LARGE)])
def test_devices_count_against_quota_under_their_class(gpus, request_):
    gpus.apply(m.queue("default", limit={CLASS: 6}))
    claiming(gpus, "first", exactly(count=4))
    claiming(gpus, "second", request_)
    gpus.settle()
    assert (gpus.bound("first"), gpus.reason("second"), allocated(gpus, "second")) == (1, "QueueLimit", None)


def test_a_shared_claim_is_charged_once_for_as_long_as_any_pod_uses_it(gpus):
    gpus.apply(m.queue("default", limit={CLASS: 8}), m.pod_group("g", 3))
    for index in range(3):
        claiming(gpus, f"g-{index}", exactly(count=8), claim="shared", group="g")
    for leaving in ("g-0", "g-1", "g-2"):
        gpus.settle()
        assert (set(gpus.placed("g")), gpus.queue_status("default").allocated[CLASS]) == ({"n1"}, "8")
        gpus.delete("Pod", leaving)


def test_a_preemptor_waits_for_its_victims_devices_and_evicts_no_more(gpus):
    claiming(gpus, "small", exactly(count=4))
    gpus.settle()
    claiming(gpus, "large", exactly(count=2, selectors=LARGE))
    claiming(gpus, "precious", exactly(count=2, selectors=LARGE), priority=5)
    gpus.settle()
    claiming(gpus, "high", exactly(count=2, selectors=LARGE), priority=9)
    gpus.settle()
    gpus.reap()
    assert (gpus.evicted, gpus.reason("high")) == (["large"], "WaitingForPreemption")
    gpus.delete("ResourceClaim", "large")
    gpus.settle()
    assert (gpus.evicted, gpus.bound("high")) == (["large"], 1)


def test_a_field_beyond_those_known_is_named(gpus):
    claiming(gpus, "p", exactly(adminAccess=True))
    gpus.settle()
    assert gpus.reason("p") == "Unsupported" and "adminAccess" in gpus.message("p")
