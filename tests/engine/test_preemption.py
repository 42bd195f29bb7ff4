import pytest

from muster.engine.cycle import run_cycle
from tests.support import manifests as m
from tests.support.manifests import GPU
from tests.support.world import Crash

HIGH = {"priority": 100}
FIXED = {"annotations": {"muster.dev/preemptible": "false"}}


def run(world, name, pods=1, minimum=None, **fields):
    """A gang if a minimum is given, else lone pods."""
    if minimum:
        world.submit(name, pods, minimum, **fields)
    else:
        world.lone(name, pods, **fields)
    world.settle()
    assert world.bound(name) == pods


def condition(world, group):
    return world.status(group)["conditions"][1]


def test_a_gang_that_cannot_fit_evicts_nobody(world):
    world.nodes(3)
    world.apply(m.queue("safe", guaranteed={GPU: 16}), m.queue("spot"), m.queue("mine", guaranteed={GPU: 16}))
    run(world, "protected", 2, gpus=8, queue="safe")
    run(world, "spot", gpus=8, queue="spot")
    world.submit("train", 2, gpus=8, queue="mine")
    world.settle()
    assert world.evicted == []
    assert "room for only 1 of 2" in world.message("train")


def test_an_elastic_job_loses_no_more_than_it_must(world):
    world.nodes(1, resources={"cpu": 11})
    run(world, "low", 11, 1, requests={"cpu": 1})
    world.lone("high", requests={"cpu": 1}, **HIGH)
    world.settle()
    assert (len(world.evicted), world.reason("high-0"), world.status("low")["phase"]) == (
        1,
        "WaitingForPreemption",
        "Running",
    )
    world.reap(recreate=True)
    assert (len(world.evicted), world.bound("high"), world.bound("low")) == (1, 1, 10)


def test_a_victim_gang_goes_whole_and_is_told(world):
    world.nodes(1, resources={"cpu": 5})
    run(world, "low", 3, 3, requests={"cpu": 1})
    world.submit("high", 3, requests={"cpu": 1}, **HIGH)
    world.settle()
    assert (sorted(world.evicted), world.bound("high")) == (["low-0", "low-1", "low-2"], 0)
    assert (
        condition(world, "low")["message"] == "Evicted for PodGroup high in queue default, which has a higher priority."
    )
    world.reap(recreate=True)
    assert (world.bound("high"), condition(world, "low")["status"]) == (3, "True")
    world.end("high-0")
    world.settle(5)
    assert (world.bound("low"), condition(world, "low")["reason"]) == (3, "Recovered")


@pytest.mark.parametrize("restart", [False, True])
def test_a_recreated_victim_cannot_take_the_freed_room(world, restart):
    world.nodes(1)
    world.apply(m.queue("a", weight=100), m.queue("b", guaranteed={GPU: 8}))
    run(world, "v", 2, gpus=4, queue="a", namespace="other", priority=1000)
    world.lone("p", gpus=8, queue="b")
    world.settle()
    assert world.told["v-0"].startswith("Evicted for a job in queue b")
    world.recreate(world.pods("v-0")[0])
    world.delete("Pod", "v-0")
    if restart:
        world.restart()
    world.settle(1)
    assert world.bound("v") == world.bound("p") == 0
    world.reap(recreate=True)
    assert (len(world.evicted), world.bound("p")) == (2, 1)


@pytest.mark.parametrize("fields", [{"schedulerName": "other", "nodeName": "n1"}, FIXED, HIGH])
def test_protected_pods_are_left_alone(world, fields):
    world.nodes(1)
    world.apply(m.queue("default", guaranteed={GPU: 8}))
    run(world, "v", gpus=8, **fields)
    world.edit(
        "Pod",
        "v-0",
        metadata={"annotations": world.pods("v")[0]["metadata"]["annotations"] | {"muster.dev/preemptible": "true"}},
    )
    world.restart()
    world.lone("p", gpus=8, **HIGH)
    world.settle()
    assert world.evicted == []


@pytest.mark.parametrize(("fields", "policy"), [({"preemptionPolicy": "Never"}, {}), ({}, {"priority": False})])
def test_preemption_can_be_turned_off(world, fields, policy):
    world.nodes(1)
    world.apply(m.policy(preemption=policy))
    run(world, "v", gpus=8)
    world.lone("p", gpus=8, **HIGH, **fields)
    world.settle()
    assert (world.evicted, world.reason("p-0")) == ([], "Unschedulable")


def test_work_that_is_not_preemptible_runs_only_inside_the_guarantee(world):
    world.nodes(2)
    world.apply(m.queue("q", guaranteed={GPU: 4}))
    world.lone("inside", 2, gpus=4, queue="q", **FIXED)
    world.submit("nowhere", 1, spec={"preemptible": False})
    world.lone("typo", annotations={"muster.dev/preemptible": "no"})
    world.settle()
    assert world.binds == ["inside-0"]
    assert [world.reason(each) for each in ("inside-1", "nowhere", "typo-0")] == ["NotWithinGuarantee"] * 2 + [
        "InvalidSpec"
    ]


def test_min_runtime_is_inherited_and_ends_by_itself(world):
    world.nodes(1)
    world.apply(m.queue("top", minRuntime="10m"), m.queue("q", parent="top"))
    run(world, "v", gpus=8, queue="q")
    world.lone("p", gpus=8, queue="q", **HIGH)
    world.settle(590)
    assert world.evicted == []
    world.settle(10)
    assert world.evicted == ["v-0"]


@pytest.mark.parametrize(("size", "evictions"), [(2, 0), (1, 1)])
def test_a_disruption_budget_is_planned_for(world, size, evictions):
    world.nodes(3)
    run(world, "low", 3, gpus=8, labels={"app": "low"})
    world.apply(m.budget("keep-two", {"app": "low"}, allowed=1))
    world.submit("high", size, gpus=8, **HIGH)
    world.settle()
    assert len(world.evicted) == evictions
    assert evictions or "PodDisruptionBudget keep-two" in world.message("high")
    world.delete("PodDisruptionBudget", "keep-two")
    world.settle()
    assert len(world.evicted) == size


def test_a_budget_is_spent_once_and_dearer_victims_make_up_the_rest(world):
    world.nodes(4)
    run(world, "dear", gpus=8, priority=50)
    run(world, "cheap", 3, gpus=8, labels={"app": "cheap"})
    world.apply(m.budget("one", {"app": "cheap"}, allowed=1))
    world.submit("high", 2, gpus=8, **HIGH)
    world.settle()
    assert sorted(name[:-2] for name in world.evicted) == ["cheap", "dear"]


def test_the_order_of_harm(world):
    world.nodes(6)
    world.apply(m.queue("idle", weight=0))
    run(world, "old", gpus=8, priority=1)
    world.now += 3600
    run(world, "mid", gpus=8, priority=2)
    run(world, "young", gpus=8, priority=1)
    run(world, "elastic", 2, 1, gpus=8, priority=50)
    run(world, "scavenger", gpus=8, queue="idle", priority=1000)
    for index in range(6):
        world.lone(f"high{index}", gpus=8, **HIGH)
        world.settle()
    assert [name[:-2] for name in world.evicted] == ["scavenger", "elastic", "young", "old", "mid", "elastic"]


def test_one_small_victim_goes_rather_than_a_large_young_gang(world):
    world.nodes(3)
    run(world, "small", 8, gpus=1)
    world.now += 60
    run(world, "large", 2, 2, gpus=8)
    world.lone("p", gpus=1, **HIGH)
    world.settle()
    assert [name[:-2] for name in world.evicted] == ["small"]


def test_any_pod_of_an_elastic_group_may_be_the_one_to_go(world):
    world.nodes(3)
    run(world, "g", 3, 2, gpus=8)
    world.lone("p", gpus=8, nodeSelector={m.HOST: world.placed("g-0")[0]}, **HIGH)
    world.settle()
    assert world.evicted == ["g-0"]


def test_an_elastic_pod_does_not_evict_a_minimum(world):
    world.nodes(2)
    run(world, "low", gpus=8)
    world.submit("high", 2, 1, gpus=8, **HIGH)
    world.settle()
    assert (world.bound("high"), world.evicted) == (1, [])


PORT = {"containers": [m.container(ports=[{"hostPort": 80}])]}


@pytest.mark.parametrize(
    ("victim", "preemptor", "terms"),
    [
        (PORT, PORT, {}),
        ({"labels": {"app": "v"}}, {"affinity": m.apart_from({"app": "v"}, m.ZONE)}, {}),
        ({"affinity": m.apart_from({"app": "p"}, m.ZONE)}, {"labels": {"app": "p"}}, {}),
        ({"gpus": 2}, {"gpus": 2}, {"limit": {GPU: 2}}),
        ({"priority": -1}, {}, {"maxRunningGroups": 3}),
    ],
    ids=["port", "anti-affinity", "their anti-affinity", "limit", "running groups"],
)
def test_it_frees_whatever_is_in_the_way_and_no_more(world, victim, preemptor, terms):
    world.nodes(1, labels={m.ZONE: "a"})
    world.apply(m.queue("default", **terms))
    run(world, "v", **victim)
    run(world, "bystander", 2)
    world.lone("p", **preemptor, **HIGH)
    world.settle()
    world.reap(recreate=True)
    assert (world.evicted, world.bound("p")) == (["v-0"], 1)


def test_it_frees_the_pod_count(world):
    world.nodes(1, resources={"pods": 3})
    run(world, "v", 3)
    world.lone("p", **HIGH)
    world.settle()
    assert len(world.evicted) == 1


@pytest.mark.parametrize("scheduler", ["muster", "other"])
def test_room_being_released_is_used_until_its_pod_is_stuck(world, scheduler):
    world.nodes(2)
    world.lone("leaving", gpus=8, nodeName="n1", schedulerName=scheduler)
    run(world, "v", gpus=8)
    world.terminate("leaving-0", grace=30)
    world.lone("p", gpus=8, **HIGH)
    world.settle()
    world.settle(85)
    assert (world.evicted, world.reason("p-0")) == ([], "WaitingForPreemption")
    world.settle(5)
    assert world.evicted == ["v-0"]


@pytest.mark.parametrize("gang", [False, True])
@pytest.mark.parametrize("after", [0, 1, 3])
def test_a_crash_between_two_evictions_changes_nothing(world, gang, after):
    world.nodes(2)
    run(world, "a", 4, 4 if gang else None, gpus=2, owner="job")
    run(world, "b", 4, 4 if gang else None, gpus=2, owner="job")
    world.lone("p", gpus=8, **HIGH)
    world.crash_after = after
    with pytest.raises(Crash):
        world.settle()
    world.restart()
    world.reap(recreate=True)
    world.reap(recreate=True)
    assert (sorted(world.evicted), world.bound("p"), world.bound("b")) == (["b-0", "b-1", "b-2", "b-3"], 1, 0)


def test_reclaim_honours_a_guarantee_and_no_more(world):
    world.nodes(2)
    world.apply(m.queue("a", guaranteed={GPU: 4}), m.queue("b", guaranteed={GPU: 6}))
    run(world, "a", 16, gpus=1, queue="a")
    world.lone("b", 16, gpus=1, queue="b")
    world.lone("cpu", requests={"cpu": 96}, queue="b")
    for _ in range(3):
        world.reap(recreate=True)
    assert (len(world.evicted), world.bound("b")) == (6, 6)


@pytest.mark.parametrize(("mode", "bound"), [("FairShare", 8), ("Guaranteed", 0), ("Never", 0)])
def test_fair_share_is_reclaimed_of_the_usable_nodes(world, mode, bound):
    world.nodes(4)
    for name in ("n3", "n4"):
        world.edit("Node", name, spec={"unschedulable": True})
    world.apply(
        m.policy(preemption={"reclaim": mode}),
        m.queue("a"),
        m.queue("b", guaranteed={GPU: 8} if mode == "Never" else {}),
    )
    run(world, "a", 16, gpus=1, queue="a")
    world.lone("b", 8, gpus=1, queue="b")
    for _ in range(3):
        world.reap(recreate=True)
    assert (world.bound("b"), len(world.evicted)) == (bound, bound)


def test_neither_of_two_jobs_above_their_share_evicts_the_other(world):
    world.nodes(1, gpus=10)
    world.apply(m.policy(preemption={"reclaim": "FairShare"}))
    for name in "ab":
        world.apply(m.queue(name, guaranteed={GPU: 5}, limit={GPU: 10}))
        world.lone(name, gpus=6, queue=name)
    world.settle()
    assert (world.binds, world.evicted) == (["a-0"], [])


@pytest.mark.parametrize(("other", "victim"), [(True, "far"), (False, "near")])
def test_a_queue_is_pushed_below_its_guarantee_only_when_nothing_else_serves(world, other, victim):
    world.nodes(2)
    world.apply(
        m.queue("near", guaranteed={GPU: 7}),
        m.queue("far", guaranteed={} if other else {GPU: 8}),
        m.queue("me", guaranteed={GPU: 8}),
    )
    run(world, "far", gpus=8, queue="far", priority=50)
    run(world, "near", gpus=8, queue="near")
    world.lone("p", gpus=8, queue="me")
    world.settle()
    assert world.evicted == [f"{victim}-0"]


def test_nothing_is_taken_from_a_queue_once_it_is_down_to_its_guarantee(world):
    world.nodes(1)
    world.apply(m.queue("a", guaranteed={GPU: 6}), m.queue("b", guaranteed={GPU: 4}))
    run(world, "a", 8, gpus=1, queue="a")
    world.lone("p", gpus=4, queue="b")
    world.settle()
    assert world.evicted == []


def test_a_departments_guarantee_is_reclaimed_for_its_teams(world):
    world.nodes(2)
    world.apply(m.queue("dept", guaranteed={GPU: 8}), m.queue("team", parent="dept"), m.queue("other"))
    run(world, "v", 2, gpus=8, queue="other")
    world.lone("p", 2, gpus=8, queue="team")
    world.settle()
    assert len(world.evicted) == 1


def test_a_scavenger_takes_only_idle_room_and_asks_for_no_nodes(world):
    world.nodes(1)
    world.apply(
        m.policy(preemption={"reclaim": "Never"}), m.queue("a"), m.queue("idle", parent="a", weight=0), m.queue("z")
    )
    world.lone("s", 9, gpus=1, queue="idle", priority=1000)
    world.lone("first", 4, gpus=1, queue="z")
    world.settle()
    assert (world.bound("s"), world.evicted, world.reason("s-8")) == (4, [], "WaitingForIdleRoom")
    world.lone("second", gpus=2)
    world.settle()
    world.reap(recreate=True)
    assert (len(world.evicted), world.bound("second")) == (2, 1)


@pytest.mark.parametrize(("consolidate", "owner", "moves"), [(True, "job", 2), (True, None, 0), (False, "job", 0)])
def test_consolidation_moves_small_jobs_that_have_another_place(world, consolidate, owner, moves):
    world.nodes(3)
    world.apply(m.policy(preemption={"consolidate": consolidate}))
    for node, sizes in (("n1", (4, 2, 1)), ("n2", (4, 2)), ("n3", (4, 2, 1))):
        for other in ("n1", "n2", "n3"):
            world.edit("Node", other, spec={"unschedulable": other != node})
        for size in sizes:
            run(world, f"{node}x{size}", gpus=size, owner=owner)
    world.apply(*(m.node(name) | {"spec": {}} for name in ("n1", "n2", "n3")))
    world.lone("p", gpus=4)
    world.settle()
    world.reap(recreate=True)
    assert (len(world.evicted), len(world.waits)) == (moves, 0 if moves else 1)


def test_those_who_could_not_preempt_are_woken_when_they_can(world):
    world.nodes(1)
    world.apply(m.queue("a"), m.queue("b"))
    run(world, "v", gpus=8, queue="a")
    world.lone("p", gpus=8, queue="b")
    world.settle()
    world.edit("Queue", "b", spec={"guaranteed": {GPU: 8}})
    world.settle()
    assert world.evicted == ["v-0"]


@pytest.mark.parametrize(
    ("failing", "easier"),
    [
        ({"gpus": 1, "requests": {"cpu": 64}}, {"gpus": 2, "requests": {"cpu": 1}}),
        ({"pods": 10, "gpus": 1}, {"pods": 10, "minimum": 1, "gpus": 1}),
        ({"gpus": 1, "spec": {"preemptible": False}}, {"gpus": 1}),
        ({"gpus": 1, "queue": "full"}, {"gpus": 1}),
        ({"gpus": 1, "labels": {"app": "shunned"}}, {"gpus": 1}),
    ],
    ids=["incomparable", "minimum", "preemptibility", "queue", "labels"],
)
def test_one_failure_does_not_hide_a_group_that_could_preempt(world, failing, easier):
    world.nodes(1)
    world.apply(m.queue("full", limit={GPU: 0}))
    shy = m.apart_from({"app": "shunned"})
    world.lone("foreign", requests={"cpu": 90}, nodeName="n1", schedulerName="other", affinity=shy)
    run(world, "v", 8, gpus=1)
    for name, fields in (("failing", failing), ("easier", easier)):
        world.submit(name, **({"pods": 1} | fields), **HIGH)
    world.settle()
    world.reap()
    assert (world.bound("failing"), world.bound("easier")) == (0, 1)


def test_room_left_over_from_a_large_victim_goes_to_those_who_had_failed(world):
    world.nodes(1)
    world.apply(m.queue("a"))
    run(world, "v", gpus=8)
    world.lone("earlier", gpus=4, queue="a")
    world.settle()
    world.lone("p", gpus=4, **HIGH)
    world.settle()
    world.reap()
    assert (world.bound("earlier"), world.bound("p")) == (1, 1)


def test_queues_above_their_shares_of_other_resources_do_not_evict_each_other(world):
    world.nodes(3, resources={"cpu": 10, "memory": "10Gi"})
    world.apply(m.policy(preemption={"reclaim": "FairShare"}), m.queue("a"), m.queue("b"))
    for queue, held, wanted in (("a", {"cpu": 10}, {"memory": "10Gi"}), ("b", {"memory": "10Gi"}, {"cpu": 10})):
        world.lone(f"{queue}held", 3, queue=queue, requests=held)
        world.submit(f"{queue}more", 4, queue=queue, requests=wanted)
    for queue in "ab":
        world.lone(queue, queue=queue, gpus=8, nodeSelector={m.HOST: "n1"})
        world.settle()
    for _ in range(5):
        world.reap(recreate=True)
    assert world.evicted == []


def test_a_groups_priority_class_that_never_preempts_is_obeyed(world):
    world.nodes(1)
    world.apply(m.priority_class("polite", 100, preemptionPolicy="Never"))
    run(world, "low", gpus=8)
    world.submit("g", 1, gpus=8, spec={"priorityClassName": "polite"})
    world.settle()
    assert (world.evicted, world.reason("g")) == ([], "Unschedulable")


def test_nobody_is_moved_to_free_quota(world):
    world.nodes(3)
    world.apply(m.policy(preemption={"consolidate": True}), m.queue("q", limit={GPU: 8}))
    run(world, "small", gpus=2, queue="q", owner="s")
    world.lone("big", gpus=8, queue="q")
    world.settle()
    assert (world.evicted, world.reason("big-0")) == ([], "QueueLimit")


def test_a_gang_whose_repair_has_evicted_is_not_released(world):
    world.nodes(3)
    world.apply(m.queue("default", minRuntime="60s"))
    run(world, "g", 2, 2, gpus=8, spec={"gangTimeout": "60s"}, **HIGH)
    run(world, "low", gpus=8)
    lost = world.objects["Pod", "g-1"]
    world.delete("Node", lost["spec"]["nodeName"])
    world.delete("Pod", "g-1")
    world.recreate(lost)
    world.settle()
    world.settle(61)
    world.reap()
    assert (world.evicted, world.bound("g")) == (["low-0"], 2)


def test_reclaim_and_preemption_serve_one_gang_together(world):
    world.nodes(2)
    world.apply(m.queue("a", guaranteed={GPU: 24}), m.queue("b"))
    run(world, "own", gpus=8, queue="a")
    run(world, "borrower", gpus=8, queue="b")
    world.submit("g", 2, gpus=8, queue="a", **HIGH)
    world.settle()
    assert "higher priority" in world.told["own-0"] and "borrowed" in world.told["borrower-0"]


@pytest.mark.parametrize("claim", [{"queue": "b", "priority": 100}, {"queue": "a"}], ids=["priority", "guarantee"])
def test_a_stronger_claim_takes_a_nominees_room_without_a_second_eviction(world, claim):
    world.nodes(1)
    world.apply(m.queue("a", guaranteed={GPU: 8}), m.queue("b"))
    run(world, "low", gpus=8, queue="b")
    for name, terms in (("middle", {"queue": "b", "priority": 50}), ("strong", claim)):
        world.lone(name, gpus=8, **terms)
        world.settle()
    world.reap()
    assert (world.binds, world.evicted) == (["low-0", "strong-0"], ["low-0"])


def test_a_preemption_that_is_begun_outlasts_the_lookback(world):
    world.nodes(1)
    world.apply(m.policy(limits={"maxQueueLookback": 1}))
    run(world, "low", gpus=8)
    for name, terms in (("middle", {"gpus": 8, "priority": 50}), ("huge", {"gpus": 16, "priority": 100})):
        world.lone(name, **terms)
        world.settle()
    world.reap(recreate=True)
    assert world.bound("middle") == 1


def test_a_pod_created_on_a_node_cannot_protect_itself(world):
    world.nodes(1)
    world.apply(m.queue("a", guaranteed={GPU: 8}), m.queue("b", weight=0))
    world.lone("squatter", gpus=8, queue="b", nodeName="n1", **FIXED)
    world.lone("owner", gpus=8, queue="a")
    world.settle()
    assert world.evicted == ["squatter-0"]


def test_a_gang_goes_whole_though_the_plan_for_its_elastic_pod_is_dropped(world):
    world.nodes(1)
    run(world, "victim", 4, 3, gpus=2)
    world.lone("a", gpus=2, **HIGH)
    world.lone("b", gpus=6, **HIGH)
    first, second = [decision for batch in run_cycle(world.cluster, world.now) for decision in batch]
    world.delete("Pod", "a-0")
    world.cluster.pardon(first.victims[0].uids)
    world.carry_out(second)
    world.reap()
    assert (world.bound("victim"), world.bound("b")) == (0, 1)
