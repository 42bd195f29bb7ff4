"""What can change between the choice of a device and the bind."""

import msgspec
import pytest

from muster.engine.cycle import run_cycle
from muster.sandbox.driver import DEVICE_CLASS, DRIVER, resource_slice
from tests.support import claims as c
from tests.support import manifests as m


def equip(world, nodes=1):
    world.nodes(nodes)
    world.apply(DEVICE_CLASS, *(resource_slice(f"n{index + 1}", 4) for index in range(nodes)))


def ask(world, name, devices, **fields):
    world.now += 1
    world.apply(c.device_claim(name, devices), m.pod(name, resourceClaims=c.uses(name), **fields))


def allocated(world, claim):
    allocation = world.objects["ResourceClaim", claim]["status"]["allocation"]
    return [each["device"] for each in allocation["devices"]["results"]]


def meanwhile(world, change):
    """Between a cycle's decisions and their writes."""
    decisions = [decision for batch in run_cycle(world.cluster, world.now) for decision in batch]
    change()
    for decision in decisions:
        world.carry_out(decision)
    world.settle()


def test_a_plan_keeps_its_device_although_a_nominee_counts_on_it(world):
    equip(world)
    for name, devices, priority in (("keep", 1, 9), ("gap", 1, 0), ("low", 2, 0)):
        ask(world, name, devices, priority=priority)
        world.settle()
    world.delete("Pod", "gap")
    world.delete("ResourceClaim", "gap")
    ask(world, "x", 1, priority=9)
    ask(world, "preemptor", 2, priority=8)
    meanwhile(world, lambda: world.edit("Pod", "x"))
    assert (allocated(world, "keep"), allocated(world, "x"), world.bound("x")) == (["gpu-0"], ["gpu-1"], 1)


def test_pods_that_share_a_nominees_claim_wait_until_its_devices_are_free(world):
    equip(world)
    for name, priority in (("keep", 9), ("low", 0)):
        ask(world, name, 2, priority=priority)
        world.settle()
    world.apply(c.device_claim("shared", 2), *m.pods("p", 3, priority=5, resourceClaims=c.uses("shared")))
    world.settle()
    assert (world.evicted, world.bound("p")) == (["low"], 0)
    assert "status" not in world.objects["ResourceClaim", "shared"]
    world.reap()
    world.delete("ResourceClaim", "low")
    world.settle(1)
    assert (world.bound("p"), allocated(world, "shared")) == (3, ["gpu-2", "gpu-3"])


def test_a_device_that_was_withdrawn_while_a_gang_waited_is_not_allocated(world):
    equip(world)
    world.lone("busy", gpus=8)
    world.settle()
    ask(world, "g-0", 2, group="g")
    world.apply(m.pod_group("g", 2), m.pod("g-1", group="g", gpus=8))
    world.settle(400)
    fewer = resource_slice("n1", 4)
    del fewer["spec"]["devices"][0]
    world.apply(fewer)
    world.delete("Pod", "busy-0")
    world.settle(1)
    assert allocated(world, "g-0") == ["gpu-1", "gpu-2"]


def test_a_pod_is_not_bound_to_a_device_that_somebody_else_has_allocated_meanwhile(world):
    def rival():
        allocation = msgspec.to_builtins(world.cluster.claims.devices.allocation(("default", "p")))
        world.apply(c.device_claim("theirs") | {"status": {"allocation": allocation}})

    equip(world)
    ask(world, "p", 1)
    meanwhile(world, rival)
    assert (world.bound("p"), world.reason("p")) == (0, "WaitingForDevices")


@pytest.mark.parametrize(("edited", "bound"), [("other", 1), ("q", 0)])
def test_only_an_edit_of_its_own_queue_drops_a_plan(world, edited, bound):
    equip(world)
    world.apply(m.queue("q"))
    ask(world, "p", 1, queue="q")
    meanwhile(world, lambda: world.apply(m.queue(edited, limit={DRIVER: 0})))
    assert world.bound("p") == bound


def test_a_shared_claim_stays_charged_once_whatever_happens_to_its_pods(world):
    equip(world)
    world.apply(m.queue("q"), c.device_claim("shared", 4), *m.pods("p", 4, queue="q", resourceClaims=c.uses("shared")))
    world.settle()
    for change in (lambda name: world.edit("Pod", name), lambda name: world.end(name)):
        for name in world.binds[:3]:
            change(name)
            world.settle()
            assert world.queue_status("q").allocated[DRIVER] == "4"


@pytest.mark.parametrize("claim", "ab")
def test_packing_outlasts_a_claim_that_becomes_shared(world, claim):
    equip(world, 2)
    for name in "ab":
        ask(world, name, 1)
        world.settle()
    world.apply(m.pod("second", resourceClaims=c.uses(claim)))
    world.nodes(1)
    world.settle()
    assert world.placed("second") == world.placed(claim)
