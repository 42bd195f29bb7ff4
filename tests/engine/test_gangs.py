import pytest

from muster.engine.cycle import run_cycle
from tests.support import manifests as m

GATE = [{"name": "example.com/hold"}]


def test_interleaved_gangs_do_not_deadlock(world):
    world.nodes(4)
    for pair in zip(m.gang("a", 4, gpus=8), m.gang("b", 4, gpus=8), strict=True):
        for manifest in pair:
            world.apply(manifest)
            world.settle()
    assert (world.bound("a"), world.bound("b")) == (4, 0)
    world.end("a-0", "a-1", "a-2", "a-3")
    world.settle()
    assert world.bound("b") == 4
    assert (world.status("a")["phase"], world.status("b")["phase"]) == ("Succeeded", "Running")


def test_a_gated_member_holds_the_gang_and_no_room(world):
    world.nodes(4)
    world.submit("g", 3, 4, gpus=8)
    world.apply(m.pod("g-3", group="g", gpus=8, schedulingGates=GATE))
    world.settle()
    assert world.message("g") == "3 of 4 pods are ready. 1 has a scheduling gate."
    assert not world.binds and not world.cluster.ledger.promises
    world.edit("Pod", "g-3", spec={"schedulingGates": []})
    world.settle()
    assert world.bound("g") == 4


def test_a_terminating_pod_takes_room_and_is_no_member(world):
    world.nodes(3)
    world.submit("g", 3, gpus=8)
    world.settle()
    world.terminate("g-0")
    world.delete("Pod", "g-1", "g-2")
    world.apply(*(m.pod(f"g-{index}", group="g", gpus=8) for index in (3, 4, 5)))
    world.settle()
    assert world.bound("g") == 0
    world.delete("Pod", "g-0")
    world.settle()
    assert world.bound("g") == 3


def test_each_role_needs_its_minimum(world):
    world.nodes(1)
    world.submit("g", 5, 3, gpus=2, role="worker", spec={"roles": {"launcher": 1, "worker": 2}})
    world.settle()
    assert world.bound("g") == 0
    assert "1 launcher" in world.message("g")
    world.now += 5
    world.apply(m.pod("launcher", group="g", role="launcher", gpus=2))
    world.settle()
    assert (world.bound("launcher"), world.bound("g")) == (1, 3)


def test_every_minimum_goes_before_any_elastic_pod(world):
    world.nodes(1)
    world.submit("big", 8, 2, gpus=1, priority=100)
    world.submit("small", 4, gpus=1)
    world.settle()
    assert (world.bound("big"), world.bound("small")) == (4, 4)
    assert world.status("big")["phase"] == "Running"


def test_a_member_with_few_choices_is_not_crowded_out_by_its_own_gang(world):
    world.nodes(1, labels={"disk": "fast"})
    world.nodes(1)
    world.submit("g", 1, 2, gpus=8)
    world.apply(m.pod("g-1", group="g", gpus=2, nodeSelector={"disk": "fast"}))
    world.settle()
    assert (world.placed("g-0"), world.placed("g-1")) == (["n2"], ["n1"])


@pytest.mark.parametrize("strategy", ["Pack", "Spread"])
@pytest.mark.parametrize("sizes", [(2, 2, 8, 8), (5, 4, 3, 3, 3, 2), (1, 9, 1, 9)])
def test_unlike_members_that_fit_exactly_are_bound(world, sizes, strategy):
    world.nodes(2, gpus=10)
    world.apply(m.policy(placement={"strategy": strategy}), m.pod_group("g", len(sizes)))
    world.apply(*(m.pod(f"g-{index}", group="g", gpus=gpus) for index, gpus in enumerate(sizes)))
    world.settle()
    assert world.bound("g") == len(sizes)


def test_the_minimum_is_made_of_the_members_that_fit(world):
    world.nodes(1)
    world.submit("g", 1, 2, gpus=8)
    world.now += 1
    world.apply(m.pod("g-1", group="g", gpus=4), m.pod("g-2", group="g", gpus=4))
    world.settle()
    assert world.binds == ["g-1", "g-2"]


def test_groups_that_cannot_start_block_nobody_and_use_no_quota(world):
    world.nodes(2)
    world.apply(m.queue("a"), m.queue("b", limit={m.GPU: 8}))
    world.lone("low", 1000, gpus=1, queue="a", nodeSelector={m.HOST: "n1"})
    world.apply(*(m.pod_group(f"empty{index}", 4, queue="b") for index in range(50)))
    world.lone("nowhere", gpus=8, queue="b", nodeSelector={m.HOST: "none"})
    world.lone("high", gpus=8, queue="b", nodeSelector={m.HOST: "n2"})
    world.cycle()
    assert world.bound("high") == 1


@pytest.mark.parametrize("restart", [False, True])
def test_a_broken_gang_gets_the_next_free_room(world, restart):
    world.nodes(2)
    world.submit("g", 2, gpus=8)
    world.settle()
    world.edit("Node", "n2", spec={"unschedulable": True})
    world.delete("Pod", "g-1")
    world.lone("rival", gpus=8, priority=1000, preemptionPolicy="Never")
    world.apply(m.pod("g-2", group="g", gpus=8))
    world.settle()
    if restart:
        world.restart()
    world.edit("Node", "n2", spec={"unschedulable": False})
    world.settle()
    assert (world.bound("g"), world.bound("rival")) == (2, 0)


def test_room_is_kept_for_a_repair_that_needs_several_nodes(world):
    world.nodes(3)
    world.submit("g", 3, gpus=8)
    world.settle()
    world.delete("Pod", "g-1", "g-2")
    world.lone("small", 4, gpus=8)
    world.settle()
    world.apply(m.pod("g-3", group="g", gpus=8), m.pod("g-4", group="g", gpus=8))
    world.end("small-0")
    world.settle()
    assert (world.bound("g"), world.bound("small")) == (1, 1)
    world.end("small-1")
    world.settle()
    assert (world.bound("g"), world.bound("small")) == (3, 0)


def test_small_jobs_do_not_take_a_repairs_room_one_gpu_at_a_time(world):
    world.nodes(3)
    world.submit("g", 2, gpus=8)
    world.lone("small", 16, gpus=1)
    world.settle()
    world.edit("Node", "n2", spec={"unschedulable": True})
    world.delete("Pod", "g-1")
    world.apply(m.pod("g-2", group="g", gpus=8))
    for index in range(8):
        world.end(f"small-{index}")
        world.settle()
    assert world.placed("g") == ["n1", "n3"]


def test_two_repairs_do_not_each_hold_half(world):
    world.nodes(6)
    for name in "ab":
        world.submit(name, 3, gpus=8)
    world.settle()
    for name, spare in (("b", "x1"), ("a", "x2")):
        for pod in world.pods(name)[1:]:
            world.delete("Node", pod["spec"]["nodeName"])
            world.delete("Pod", pod["metadata"]["name"])
            world.recreate(pod)
        world.apply(m.node(spare))
        world.settle()
    assert world.bound("a") == 3


@pytest.mark.parametrize(("gap", "bound"), [(10, 2), (40, 1)])
def test_a_lost_members_room_is_kept_briefly_for_its_replacement(world, gap, bound):
    world.nodes(2)
    world.submit("g", 2, gpus=8, owner="job")
    world.lone("rival", gpus=8)
    world.settle()
    world.end("g-1", phase="Failed")
    world.settle()
    world.settle(gap)
    world.recreate(world.pods("g-1")[0])
    world.settle()
    assert world.bound("g") == bound


def test_room_freed_in_mid_cycle_goes_to_whoever_is_first(world):
    world.nodes(1)
    world.lone("running", gpus=8, nodeName="n1", schedulerName="other")
    world.lone("high", gpus=8, priority=100)
    world.settle()
    world.lone("cpu", priority=50)
    world.lone("low", 8, gpus=1)
    for decisions in run_cycle(world.cluster, world.now):
        for decision in decisions:
            world.carry_out(decision)
        world.end("running-0")
    assert world.binds == ["cpu-0", "high-0"]


@pytest.mark.parametrize("restart", [False, True])
def test_a_recreated_pod_group_starts_afresh(world, restart):
    world.nodes(1)
    world.submit("g", 3, owner="job")
    world.settle()
    world.end("g-0", "g-1")
    world.terminate("g-2")
    world.settle(10)
    world.delete("PodGroup", "g")
    world.apply(m.pod_group("g", 3), m.pod("g-3", group="g", owner="job"))
    if restart:
        world.restart()
    world.settle()
    assert world.reason("g") == "WaitingForMembers"


@pytest.mark.parametrize("text", ["", "{}", "[1]", '{"x":' + "[" * 5000 + "]" * 5000 + "}"], ids=len)
def test_a_malformed_stamp_is_ignored(world, text):
    world.nodes(1)
    world.lone("odd", gpus=8, nodeName="n1", annotations={"muster.dev/bound": text})
    world.lone("p", gpus=1)
    world.settle()
    assert world.reason("p-0") == "Unschedulable"


def test_a_refused_member_keeps_its_place_and_the_retry_completes_the_gang(world):
    world.nodes(4)
    world.refused = {"g-2"}
    world.submit("g", 4, gpus=8)
    world.lone("rival", gpus=8)
    world.settle()
    world.settle()
    assert (world.bound("g"), world.reason("g")) == (3, "BindFailed")
    world.refused = set()
    world.settle(5)
    assert (world.bound("g"), world.bound("rival")) == (4, 0)


def test_a_pod_that_is_always_refused_does_not_keep_the_node(world):
    world.nodes(1)
    world.refused = {"p-0"}
    world.lone("p", gpus=8, priority=100)
    world.lone("q", gpus=8, priority=10)
    world.settle()
    assert world.binds == ["q-0"]
    assert "403 denied by policy" in world.message("p-0")


@pytest.mark.parametrize("forget", [False, True])
def test_a_succeeded_member_counts_for_its_run(world, forget):
    world.nodes(1, gpus=4)
    world.submit("g", 4, gpus=1, owner="job")
    world.settle()
    world.end("g-0")
    world.lone("other", gpus=1)
    world.settle()
    if forget:
        world.delete("Pod", "g-0")
        world.restart()
        world.settle(600)
    assert (world.status("g")["phase"], world.bound("other")) == ("Running", 1)
    world.end("g-1", phase="Failed")
    world.apply(m.pod("g-4", group="g", gpus=1, owner="job"))
    world.settle()
    assert world.bound("g") == 3


@pytest.mark.parametrize("restart", [False, True])
def test_a_jobs_next_wave_starts_as_a_whole_gang(world, restart):
    world.nodes(1)
    world.submit("g", 3, gpus=1, owner="job")
    world.settle()
    for index in range(3):
        assert len(world.binds) == 3
        world.now += 10
        world.end(f"g-{index}")
        world.apply(m.pod(f"g-{index + 3}", group="g", gpus=1, owner="job"))
        if restart:
            world.restart()
        world.settle()
    assert world.binds[3:] == ["g-3", "g-4", "g-5"]


@pytest.mark.parametrize(("first", "second"), [("job", "another"), (None, None)])
def test_a_new_owner_or_a_finished_group_starts_whole(world, first, second):
    world.nodes(1)
    world.submit("g", 3, gpus=1, owner=first)
    world.settle()
    world.end("g-0", "g-1")
    world.end("g-2", phase="Failed")
    world.settle(10)
    assert world.status("g")["phase"] == "Failed"
    for index in range(3, 6):
        assert world.bound("g") == 0
        world.apply(m.pod(f"g-{index}", group="g", gpus=1, owner=second))
        world.settle()
    assert world.bound("g") == 3


def test_elastic_pods_that_outwait_the_minimum_still_run(world):
    world.nodes(1, gpus=4)
    world.submit("g", 6, 4, gpus=1, owner="job")
    world.settle()
    world.end("g-0", "g-1", "g-2", "g-3")
    world.settle(10)
    assert world.bound("g") == 2


def test_a_raised_minimum_is_reached_whole_and_jumps_no_line(world):
    world.nodes(1)
    world.submit("g", 2, gpus=2)
    world.settle()
    world.edit("PodGroup", "g", spec={"minMember": 4})
    world.lone("urgent", gpus=2, priority=10)
    world.apply(m.pod("g-2", group="g", gpus=2), m.pod("g-3", group="g", gpus=2))
    world.settle()
    assert (world.bound("g"), world.bound("urgent")) == (2, 1)


@pytest.mark.parametrize("restart", [False, True])
def test_queue_and_priority_are_fixed_at_the_first_bind(world, restart):
    world.nodes(1)
    world.apply(m.queue("a"), m.queue("b"), m.priority_class("low", 1), m.priority_class("high", 9))
    world.submit("g", 2, gpus=1, spec={"queue": "a", "priorityClassName": "low"})
    world.settle()
    world.edit("PodGroup", "g", spec={"queue": "b", "priorityClassName": "high"}, status={"run": None})
    if restart:
        world.restart()
    world.apply(m.pod("g-2", group="g", gpus=1))
    world.settle()
    assert (world.queue_status("a").allocated[m.GPU], world.queue_status("b").allocated) == ("3", {})
    assert world.status("g")["run"]["priority"] == 1


def test_a_copied_annotation_does_not_charge_another_queue(world):
    world.nodes(1)
    world.apply(m.queue("a"))
    world.lone("real", gpus=1, queue="a")
    world.settle()
    world.lone("copy", gpus=4, nodeName="n1", annotations=world.pods("real")[0]["metadata"]["annotations"])
    world.settle()
    assert world.queue_status("a").allocated[m.GPU] == "1"


def test_a_groups_priority_class_outranks_age(world):
    world.nodes(1)
    world.submit("old", 1, gpus=8, priority=5)
    world.submit("new", 1, gpus=8, spec={"priorityClassName": "high"})
    world.edit("Node", "n1", spec={"unschedulable": True})
    world.settle()
    assert world.reason("new") == "InvalidSpec"
    world.apply(m.priority_class("high", 9))
    world.edit("Node", "n1", spec={"unschedulable": False})
    world.settle()
    assert world.binds == ["new-0"]


def test_missing_and_contradictory_groups_are_named(world):
    world.nodes(1)
    world.apply(m.pod("stray", group="typo"), m.pod_group("g", 2))
    world.apply(m.pod("g-0", group="g", queue="a"), m.pod("g-1", group="g", queue="b"))
    world.settle()
    assert (world.reason("stray"), world.reason("g")) == ("PodGroupNotFound", "InvalidSpec")
