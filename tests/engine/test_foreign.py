"""Manifests written for other schedulers.

Kubernetes' own gangs (scheduling.k8s.io) are tested on objects only: the local API server is too old to serve them.
"""

import json

import pytest

from tests.support import manifests as m
from tests.support.world import World

VOLCANO, KAI = "scheduling.volcano.sh/v1beta1", "scheduling.run.ai/v2alpha2"
IN_VOLCANO, IN_KAI = {"scheduling.k8s.io/group-name": "g"}, {"pod-group-name": "g"}
KUEUE, YUNIKORN = "kueue.x-k8s.io/", "yunikorn.apache.org/"
IN_KUEUE, OF_THREE = {f"{KUEUE}pod-group-name": "g"}, {f"{KUEUE}pod-group-total-count": "3"}
TASKS = {f"{YUNIKORN}task-groups": json.dumps([{"name": "a", "minMember": 3, "minResource": {"cpu": "1"}}])}
TASK = {f"{YUNIKORN}task-group-name": "a"}
NATIVE = {"schedulingGroup": {"podGroupName": "g"}}


def rows(table):
    return pytest.mark.parametrize("row", table.values(), ids=list(table))


def group(version, **spec):
    return m.workload(version, "PodGroup", "g", **spec)


def native(version="v1beta1", **spec):
    return group(f"scheduling.k8s.io/{version}", schedulingPolicy={"gang": {"minCount": 3}}, **spec)


def pods(number=3, first=0, **fields):
    return m.pods("p", number, first, gpus=1, **fields)


def job(annotations):
    manifest = m.workload("batch/v1", "Job", "g", annotations=annotations, parallelism=5)
    manifest["metadata"]["uid"] = "g"
    return manifest


@pytest.fixture
def world():
    world = World(("muster", "volcano", "kai-scheduler", "yunikorn"))
    world.apply(m.queue("team"), m.priority_class("high", 100))
    return world


# The objects, with three pods last; the queue; and the fields of the derived PodGroup.
GANGS = {
    "Volcano": (
        [
            group(VOLCANO, minMember=3, queue="team", priorityClassName="high", minTaskMember={"ps": 1}),
            *pods(1, schedulerName="volcano", annotations=IN_VOLCANO | {"volcano.sh/task-spec": "ps"}),
            *pods(2, 1, schedulerName="volcano", annotations=IN_VOLCANO),
        ],
        "team",
        {"roles": {"ps": 1}, "priorityClassName": "high"},
    ),
    "Volcano, with a soft topology": (
        [group(VOLCANO, minMember=3, queue="default", networkTopology={"mode": "soft"}), *pods(annotations=IN_VOLCANO)],
        "default",
        {},
    ),
    "Volcano, from the owner": (
        [
            job({"scheduling.volcano.sh/group-min-member": "3"}),
            *pods(owner="g", annotations={"scheduling.volcano.sh/queue-name": "team"}),
        ],
        "team",
        {},
    ),
    "KAI": (
        [
            group(
                KAI,
                minSubGroup=1,
                queue="team",
                preemptibility="preemptible",
                subGroups=[{"name": "a", "minMember": 3}],
                topologyConstraint={"preferredTopologyLevel": m.HOST},
            ),
            *pods(schedulerName="kai-scheduler", annotations=IN_KAI, labels={"kai.scheduler/subgroup-name": "a"}),
        ],
        "team",
        {"roles": {"a": 3}, "preemptible": True, "topology": {"preferred": [m.HOST]}},
    ),
    "KAI, from the owner": (
        [job({"kai.scheduler/batch-min-member": "3"}), *pods(owner="g", labels={"kai.scheduler/queue": "team"})],
        "team",
        {},
    ),
    "YuniKorn": (
        pods(schedulerName="yunikorn", annotations=TASK | TASKS, labels={"applicationId": "g", "queue": "root.a.team"}),
        "team",
        {"roles": {"a": 3}},
    ),
    "YuniKorn, where one pod lists the task groups": (
        [
            *pods(2, annotations=TASK, labels={f"{YUNIKORN}app-id": "g"}),
            *pods(1, 2, annotations=TASK | TASKS, labels={f"{YUNIKORN}app-id": "g"}),
        ],
        "default",
        {"roles": {"a": 3}},
    ),
    "YuniKorn, before a RayJob's submitter exists": (
        pods(
            labels={f"{YUNIKORN}app-id": "g"},
            annotations=TASK
            | dict.fromkeys(TASKS, '[{"name": "a", "minMember": 3}, {"name": "submittergroup", "minMember": 1}]'),
        ),
        "default",
        {"roles": {"a": 3}},
    ),
    "coscheduling": (
        [group("scheduling.x-k8s.io/v1alpha1", minMember=3), *pods(labels={"scheduling.x-k8s.io/pod-group": "g"})],
        "default",
        {},
    ),
    "Kueue": (pods(labels=IN_KUEUE | {f"{KUEUE}queue-name": "team"}, annotations=OF_THREE), "team", {}),
    "Kueue, with a LocalQueue only": (
        pods(labels={f"{KUEUE}queue-name": "local"}, annotations=IN_KUEUE | OF_THREE),
        "default",
        {},
    ),
    "Kubernetes v1alpha1": (
        [
            m.workload(
                "scheduling.k8s.io/v1alpha1",
                "Workload",
                "g",
                podGroups=[{"name": "a", "policy": {"gang": {"minCount": 3}}}],
            ),
            *pods(workloadRef={"name": "g", "podGroup": "a", "podGroupReplicaKey": "0"}),
        ],
        "default",
        {},
    ),
    "Kubernetes v1alpha2": ([native("v1alpha2"), *pods(**NATIVE)], "default", {}),
    "Kubernetes v1beta1": (
        [native(priorityClassName="high"), *pods(**NATIVE)],
        "default",
        {"priorityClassName": "high"},
    ),
}


@rows(GANGS)
@pytest.mark.parametrize("order", [1, -1], ids=["", "backwards"])
def test_a_foreign_gang_starts_whole_in_its_queue(world, row, order):
    manifests, queue, fields = row
    world.cluster.owners.patience = 10
    world.apply(m.namespace("default"), m.node("n1", 2))
    for manifest in manifests[::order]:
        world.apply(manifest)
        world.settle(1)
    assert (world.binds, world.reason("p-0")) == ([], "Unschedulable")
    world.restart()
    world.nodes(1, 1)
    world.settle(1)
    [name] = [name for kind, name in world.objects if kind == "PodGroup"]
    assert (world.bound("p"), world.status(name)["queue"], world.status(name)["phase"]) == (3, queue, "Running")
    assert {key: world.spec(name)[key] for key in fields} == fields


@rows(
    {
        "KAI's PodGroup": [
            group(KAI, minMember=3, topologyConstraint={"requiredTopologyLevel": m.HOST}),
            *pods(annotations=IN_KAI),
        ],
        "KAI's annotation": [
            job({"muster.dev/min-member": "3", "kai.scheduler/topology-required-placement": m.HOST}),
            *pods(owner="g"),
        ],
        "Kueue's pod group": pods(labels=IN_KUEUE, annotations=OF_THREE | {f"{KUEUE}podset-required-topology": m.HOST}),
        "Kueue's annotation in a Job": [
            job({"muster.dev/min-member": "3"}),
            *pods(owner="g", annotations={f"{KUEUE}podset-required-topology": m.HOST}),
        ],
        "Kubernetes": [native(schedulingConstraints={"topology": [{"key": m.HOST}]}), *pods(**NATIVE)],
    }
)
def test_a_required_topology_carries_over(world, row):
    world.nodes(2, 2)
    world.apply(*row)
    world.settle(1)
    assert world.binds == []
    world.nodes(1, 3)
    world.settle(1)
    assert world.placed("p") == ["n3"] * 3


SUB_GROUPS = [{"name": "a", "minMember": 1}, {"name": "b", "minMember": 1}]


@rows(
    {
        "networkTopology": [group(VOLCANO, networkTopology={"highestTierAllowed": 1}), *pods(annotations=IN_VOLCANO)],
        "subGroupPolicy": [group(VOLCANO, subGroupPolicy=[{"name": "a"}]), *pods(annotations=IN_VOLCANO)],
        "a parent": [group(KAI, subGroups=[{"name": "a", "parent": "b"}, {"name": "b"}]), *pods(annotations=IN_KAI)],
        "minSubGroup": [group(KAI, subGroups=SUB_GROUPS, minSubGroup=1), *pods(annotations=IN_KAI)],
        "segment-topology": [
            job({"muster.dev/min-member": "3", "kai.scheduler/segment-topology-required-placement": m.HOST}),
            *pods(owner="g"),
        ],
        "gpu-fraction": pods(annotations={"gpu-fraction": "0.5"}),
        "resourceClaims": [native(resourceClaims=[{"name": "a"}]), *pods(**NATIVE)],
        "parentCompositePodGroupName": [native(parentCompositePodGroupName="all"), *pods(**NATIVE)],
    }
)
def test_a_hard_constraint_without_a_counterpart_is_unsupported(world, row, request):
    world.apply(m.node("n1"), *row)
    world.settle(1)
    assert (world.binds, world.reason("p-0")) == ([], "Unsupported")
    assert request.node.callspec.id in world.message("p-0")


@rows(
    {
        "no foreign group": (pods(annotations=IN_VOLCANO), "PodGroupNotFound"),
        "no such queue": ([group(VOLCANO, queue="lost"), *pods(annotations=IN_VOLCANO)], "QueueNotFound"),
        "an impossible queue": ([group(VOLCANO, queue="A b"), *pods(annotations=IN_VOLCANO)], "InvalidSpec"),
        "a system class": ([native(priorityClassName="system-node-critical"), *pods(**NATIVE)], "InvalidSpec"),
        "task groups that are not JSON": (pods(annotations=TASK | dict.fromkeys(TASKS, "[{")), "InvalidSpec"),
        "no count": (pods(labels=IN_KUEUE), "InvalidSpec"),
    }
)
def test_a_broken_manifest_harms_only_itself(world, row):
    manifests, reason = row
    world.apply(m.node("n1"), *manifests, m.pod("other"))
    world.settle(1)
    assert (world.binds, world.reason("p-0")) == (["other"], reason)


def test_a_basic_policy_is_no_gang(world):
    world.apply(m.node("n1", 2), group("scheduling.k8s.io/v1beta1", schedulingPolicy={"basic": {}}), *pods(**NATIVE))
    world.settle(1)
    assert world.bound("p") == 2


def test_yunikorns_spark_driver_goes_before_its_executors(world):
    tasks = [{"name": "driver", "minMember": 1}, {"name": "a", "minMember": 2}]
    labels = {"spark-app-selector": "Spark_1", "spark-role": "driver"}
    notes = {f"{YUNIKORN}task-groups": json.dumps(tasks), f"{YUNIKORN}task-group-name": "driver"}
    world.apply(m.node("n1"), *pods(1, labels=labels, annotations=notes))
    for index, running in ((1, 1), (2, 1)):
        world.settle(1)
        assert world.bound("p") == running
        world.apply(*pods(1, index, labels=labels | {"spark-role": "executor"}, annotations=TASK))
    world.settle(1)
    assert world.bound("p") == 3


def test_kueue_admits_by_lifting_gates_and_chooses_the_topology_itself(world):
    world.nodes(3, 1)
    notes = OF_THREE | {f"{KUEUE}podset-required-topology": m.HOST}
    gates = [{"name": f"{KUEUE}admission"}]
    world.apply(*pods(labels=IN_KUEUE | {f"{KUEUE}managed": "true"}, annotations=notes, schedulingGates=gates))
    for index in range(3):
        world.settle(1)
        assert (world.binds, world.reason("g")) == ([], "WaitingForMembers")
        world.edit("Pod", f"p-{index}", spec={"schedulingGates": [], "nodeSelector": {m.HOST: f"n{index + 1}"}})
    world.settle(1)
    assert world.placed("p") == ["n1", "n2", "n3"]


def test_a_required_segment_topology_on_a_pod_is_not_ignored(world):
    world.nodes(1)
    world.lone("p", annotations={"kai.scheduler/segment-topology-required-placement": m.HOST})
    world.settle()
    assert world.reason("p-0") == "Unsupported"
