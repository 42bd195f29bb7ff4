import pytest

from tests.support import manifests as m


def stuck_gang(world, **fields):
    world.nodes(4)
    world.refused = {"g-2", "g-3"}
    world.submit("g", 4, gpus=8, spec={"gangTimeout": "60s"}, **fields)
    world.settle()


@pytest.mark.parametrize("restart", [None, "with status", "without status"])
def test_a_gang_that_stays_short_is_released_on_time(world, restart):
    stuck_gang(world)
    for _ in range(5):
        world.settle(10)
    if restart == "without status":
        del world.objects["PodGroup", "g"]["status"]
    if restart:
        world.restart()
    world.settle(9)
    assert world.evicted == []
    world.settle(2)
    assert sorted(world.evicted) == ["g-0", "g-1"]
    assert world.status("g")["conditions"][1]["reason"] == "GangTimeout"


def test_a_survivor_is_released_when_repair_stays_impossible(world):
    world.nodes(2)
    world.submit("g", 2, gpus=8, owner="job")
    world.settle()
    world.settle(5000)
    world.edit("Node", "n2", spec={"unschedulable": True})
    world.recreate(world.pods("g-1")[0])
    world.delete("Pod", "g-1")
    world.settle()
    world.settle(599)
    assert world.evicted == []
    world.settle(1)
    assert world.evicted == ["g-0"]


@pytest.mark.parametrize(
    ("change", "released"), [("failed", 3), ("absent", 0), ("succeeded", 0), ("raised", 0), ("replaced", 0)]
)
def test_release_needs_a_member_that_waits_or_has_failed(world, change, released):
    world.nodes(1, gpus=4)
    world.submit("g", 4, gpus=1, owner="job")
    world.settle()
    world.now += 5
    if change == "raised":
        world.edit("PodGroup", "g", spec={"minMember": 5})
        world.apply(m.pod("g-4", group="g", gpus=1, owner="job"))
    elif change != "absent":
        world.end("g-0", phase="Succeeded" if change == "succeeded" else "Failed")
    if change == "replaced":
        world.recreate(world.pods("g-0")[0])
        world.settle()
    if change in ("absent", "replaced"):
        world.delete("Pod", "g-1")
    world.settle()
    world.restart()
    world.settle(700)
    assert len(world.evicted) == released


def test_a_deployments_pods_are_never_released(world):
    stuck_gang(world, owner="web")
    for pod in world.pods("g"):
        pod["metadata"]["ownerReferences"][0]["kind"] = "ReplicaSet"
    world.restart()
    world.settle(700)
    assert world.evicted == []


def test_a_budget_holds_against_the_timeout_and_is_named(world):
    stuck_gang(world, labels={"app": "g"})
    world.apply(m.budget("careful", {"app": "g"}, allowed=1))
    world.settle(61)
    assert world.evicted == []
    assert "PodDisruptionBudget careful" in world.message("g")
    world.apply(m.budget("careful", {"app": "g"}, allowed=2))
    world.settle()
    assert len(world.evicted) == 2
