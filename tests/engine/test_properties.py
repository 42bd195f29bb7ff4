"""Random histories. The checks read the stored objects, not Muster's books."""

from collections import Counter
from copy import deepcopy

from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from muster.api.names import DEFAULT_POOL
from muster.cluster import leadership
from muster.cluster.pods import State
from muster.cluster.queues import Account
from muster.engine.plan import Plan
from muster.engine.shares import Claim, divide
from tests.support import manifests as m
from tests.support.manifests import GPU, ZONE
from tests.support.world import World

PARENT = {"a": "top", "b": "top", "c": None, "top": None}
QUIRKS = [
    {},
    {},
    {"nodeSelector": {ZONE: "x"}},
    {"labels": {"app": "shy"}, "affinity": m.apart_from({"app": "shy"})},
    {"labels": {"app": "shy"}},
    {"initContainers": [m.container("side", ports=[{"hostPort": 80}], restartPolicy="Always")]},
]
pod_fields = st.builds(
    lambda gpus, quirk: {"gpus": gpus} | quirk, st.sampled_from([1, 2, 4, 8]), st.sampled_from(QUIRKS)
)
node_names = st.sampled_from(["n1", "n2", "n3", "n4"])


def gpus_of(pod):
    return int(pod["spec"]["containers"][0]["resources"]["requests"][GPU])


def books(cluster):
    """All that the books say, without what depends on the order of events."""
    nodes = cluster.nodes
    return (
        {
            name: (
                node.used,
                node.foreign,
                set(node.pods),
                {r: nodes.free[r][node.index] for r in node.facts.allocatable},
            )
            for name, node in nodes.by_name.items()
            if node.present or node.pods
        },
        {
            key: {nodes.at(index).name: n for index, n in counts.items()}
            for key, counts in cluster.occupancy.tallies.counts.items()
        },
        {
            name: queue.total[DEFAULT_POOL]
            for name, queue in cluster.queues.by_name.items()
            if queue.exists or queue.total[DEFAULT_POOL] != Account()
        },
        {name: [group.key for group in line] for name, line in cluster.lines.by_queue.items()},
        {
            key: (
                group.queue,
                group.priority,
                group.fault,
                group.step and group.step[:2],
                [group.count(s) for s in State],
            )
            for key, group in cluster.groups.items()
        },
    )


class History(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.world = world = World()
        self.serial = 0
        self.succeeded = []
        world.nodes(2, labels={ZONE: "x"})
        for name in PARENT:
            self.set_queue(name, 1, None, 0)
        carry_out = world.carry_out
        world.carry_out = lambda decision: self.check_decision(decision, carry_out)

    def name(self):
        self.serial += 1
        return f"j{self.serial}"

    def stored(self, kind):
        return [each for (its_kind, _), each in self.world.objects.items() if its_kind == kind]

    def on_nodes(self):
        pods = [pod for pod in self.stored("Pod") if pod["spec"].get("nodeName")]
        return [pod for pod in pods if pod.get("status", {}).get("phase") not in ("Succeeded", "Failed")]

    def check_decision(self, decision, carry_out):
        before = len(self.world.binds)
        carry_out(decision)
        for name in self.world.binds[before:]:
            self.check_bind(self.world.objects["Pod", name])

    def check_bind(self, pod):
        world, labels = self.world, pod["metadata"]["labels"]
        node = world.objects["Node", pod["spec"]["nodeName"]]
        others = [p for p in self.on_nodes() if p is not pod and p["spec"]["nodeName"] == pod["spec"]["nodeName"]]
        assert gpus_of(pod) + sum(map(gpus_of, others)) <= int(node["status"]["allocatable"][GPU])
        assert not node.get("spec", {}).get("unschedulable")
        assert pod["spec"].get("nodeSelector", {}).items() <= node["metadata"]["labels"].items()
        for other in others:
            assert not ("initContainers" in pod["spec"] and "initContainers" in other["spec"])
            for one, two in ((pod, other), (other, pod)):
                assert not ("affinity" in one["spec"] and two["metadata"]["labels"].get("app") == "shy")

        used, charged = Counter(), list(filter(world.is_charged, self.on_nodes()))
        for each in charged:
            queue = each["metadata"]["labels"].get("muster.dev/queue")
            used.update(dict.fromkeys((queue, PARENT.get(queue)), gpus_of(each)))
        queue = labels["muster.dev/queue"]
        for name in filter(None, (queue, PARENT[queue])):
            assert used[name] <= world.objects["Queue", name]["spec"].get("limit", {}).get(GPU, used[name])

        beside = [each for each in charged if each["metadata"]["labels"].get("muster.dev/queue") == queue]
        if pod["spec"]["priority"] == 2 and ("SchedulingPolicy", "default") in world.objects:
            limit = world.objects["SchedulingPolicy", "default"]["spec"]["limits"]["priorityClassLimits"]["p2"][GPU]
            assert sum(gpus_of(each) for each in beside if each["spec"]["priority"] == 2) <= limit
        live = [each["metadata"]["name"] for each in beside if "deletionTimestamp" not in each["metadata"]]
        most = world.objects["Queue", queue]["spec"].get("maxRunningGroups")
        if most is not None and "muster.dev/pod-group" not in labels:
            assert len({name.partition("-")[0] for name in live}) <= most

        if group := labels.get("muster.dev/pod-group"):
            counted = world.bound(group) + len(self.succeeded_in(group))
            assert counted >= world.objects["PodGroup", group]["spec"]["minMember"]

    def succeeded_in(self, group):
        return [name for name in self.succeeded if name.startswith(f"{group}-")]

    @rule(
        name=node_names, gpus=st.sampled_from([4, 8]), zone=st.sampled_from("xy"), cordoned=st.sampled_from([0, 0, 1])
    )
    def set_node(self, name, gpus, zone, cordoned):
        self.world.apply(m.node(name, gpus, {ZONE: zone}) | {"spec": {"unschedulable": bool(cordoned)}})

    @rule(
        name=st.sampled_from(list(PARENT)),
        weight=st.integers(0, 3),
        limit=st.none() | st.integers(0, 20),
        guaranteed=st.integers(0, 12),
    )
    def set_queue(self, name, weight, limit, guaranteed):
        limits = {} if limit is None else {GPU: limit}
        self.world.apply(m.queue(name, parent=PARENT[name], weight=weight, limit=limits, guaranteed={GPU: guaranteed}))

    @rule(
        members=st.lists(pod_fields, min_size=1, max_size=4),
        spare=st.integers(0, 2),
        queue=st.sampled_from("abc"),
        priority=st.integers(0, 2),
    )
    def submit_gang(self, members, spare, queue, priority):
        name = self.name()
        self.world.apply(m.pod_group(name, max(1, len(members) - spare), queue=queue))
        for index, fields in enumerate(members):
            self.world.apply(
                m.pod(
                    f"{name}-{index}",
                    group=name,
                    queue=queue,
                    priority=priority,
                    priorityClassName=f"p{priority}",
                    owner=name,
                    **fields,
                )
            )

    @rule(fields=pod_fields, queue=st.sampled_from("abc"), count=st.integers(1, 4), priority=st.integers(0, 2))
    def submit_lone(self, fields, queue, count, priority):
        self.world.lone(self.name(), count, queue=queue, priority=priority, priorityClassName=f"p{priority}", **fields)

    @rule(fields=pod_fields, node=node_names)
    def another_scheduler_binds(self, fields, node):
        self.world.lone(self.name(), nodeName=node, schedulerName="other", **fields)

    @rule(
        index=st.integers(0, 50),
        fate=st.sampled_from(["Succeeded", "Failed", "terminate", "delete"]),
        replace=st.booleans(),
    )
    def lose_pod(self, index, fate, replace):
        if not (pods := self.on_nodes()):
            return
        pod = pods[index % len(pods)]
        name = pod["metadata"]["name"]
        if fate == "delete":
            self.world.delete("Pod", name)
        elif fate == "terminate":
            self.world.terminate(name)
        else:
            self.world.end(name, phase=fate)
            if fate == "Succeeded":
                self.succeeded.append(name)
        if replace and pod["spec"]["schedulerName"] == "muster":
            self.world.recreate(pod)

    @rule(kind=st.sampled_from(["Node", "Queue"]), index=st.integers(0, 3))
    def delete(self, kind, index):
        if found := self.stored(kind):
            self.world.delete(kind, found[index % len(found)]["metadata"]["name"])

    @rule(
        reclaim=st.sampled_from(["Guaranteed", "FairShare"]),
        running=st.none() | st.integers(0, 3),
        high=st.integers(0, 16),
    )
    def set_limits(self, reclaim, running, high):
        self.world.apply(m.policy(preemption={"reclaim": reclaim}, limits={"priorityClassLimits": {"p2": {GPU: high}}}))
        if ("Queue", "c") in self.world.objects:
            self.world.edit("Queue", "c", spec={"maxRunningGroups": running})

    @rule()
    def victims_go(self):
        self.world.reap()

    @rule()
    def restart(self):
        self.world.restart()

    @rule(seconds=st.sampled_from([1, 1, 1, 700]))
    def schedule(self, seconds):
        world = self.world
        world.settle(seconds)
        waiting = [p["metadata"] for p in self.stored("Pod") if not p["spec"].get("nodeName")]
        assert {each["name"] for each in waiting if "deletionTimestamp" not in each} == set(world.waits)

        # Nothing that could start was left asleep.
        decided = len(world.binds), len(world.evicted)
        world.cluster.lines.wake_all()
        world.settle()
        assert (len(world.binds), len(world.evicted)) == decided

    @rule()
    def the_books_equal_those_from_a_fresh_list(self):
        world = self.world
        world.settle(1)
        followed = world.cluster
        world.restart()
        for cluster in (followed, world.cluster):
            leadership.forget_plans(cluster)
            cluster.settle(world.now)
        assert books(followed) == books(world.cluster)

    @rule(moves=st.lists(st.tuples(st.integers(0, 50), st.integers(0, 4)), max_size=8))
    def an_attempt_leaves_no_trace(self, moves):
        cluster = self.world.cluster
        plan = Plan(cluster, self.world.now)
        before = repr(books(cluster)[2:]), deepcopy(books(cluster)[:2])
        pods, nodes = list(cluster.pods.values()), [None, *cluster.nodes.by_name.values()]
        with plan.attempt() as attempt:
            for pod, node in moves if pods else ():
                attempt.move(pods[pod % len(pods)], nodes[node % len(nodes)])
        assert (repr(books(cluster)[2:]), books(cluster)[:2]) == before

    @invariant()
    def no_pod_is_bound_twice(self):
        assert len(set(self.world.binds)) == len(self.world.binds)


TestHistory = History.TestCase
TestHistory.settings = settings(stateful_step_count=40)

amounts = st.integers(0, 1000)


@given(amounts, st.lists(st.builds(Claim, amounts, amounts, st.floats(0.001, 1000)), max_size=8))
def test_shares_use_the_capacity_and_no_more(capacity, claims):
    shares = divide(capacity, claims)
    assert abs(sum(shares) - min(capacity, sum(claim.demand for claim in claims))) < 1e-6
    assert all(0 <= share <= claim.demand + 1e-9 for share, claim in zip(shares, claims, strict=True))
