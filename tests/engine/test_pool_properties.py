"""Random runs with pools, rules, run times and holds."""

import copy
import random
from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import manifests as m
from tests.support.world import World

POOLS = ("default", "x", "y")


class Run:
    def __init__(self, seed):
        self.random, self.world, self.serial = random.Random(seed), World(), 0
        self.pools = POOLS[: self.random.choice([1, 3, 3])]
        self.guarantees = self.random.choice([0, 0.4])
        for name in self.pools:
            self.set_policy(name)
        for name in "abc":
            self.set_queue(name)
        for index in range(5):
            self.set_node(f"n{index}")

    def some(self, chance, **fields):
        return {key: value for key, value in fields.items() if self.random.random() < chance}

    def gpus(self):
        return {m.GPU: self.random.choice([4, 8, 16, 24])}

    def set_policy(self, name=None):
        pick = self.random.choice
        rules = [
            {"name": "fenced", "require": {"fence": ["!fence"]}},
            {"name": "pinned", "when": {"pod": "zone"}, "require": {"zone": ["zone={pod.zone}"]}},
            {"name": "timed", "set": {"maxRuntime": "10m", "strategy": "Spread"}},
        ]
        spec = {
            "reservation": {"after": pick(["0s", "0s", "2m"]), "maxGroups": pick([0, 1, 1, 2])},
            "rules": [rule for rule in rules if self.random.random() < 0.3],
        }
        name = name or pick(self.pools)
        self.world.apply(m.policy(name, nodeSelector={"matchLabels": {"pool": name}}, **spec))

    def delete_policy(self):
        if ("SchedulingPolicy", name := self.random.choice(self.pools)) in self.world.objects:
            self.world.delete("SchedulingPolicy", name)

    def set_queue(self, name=None):
        terms = {
            pool: self.some(0.25, limit=self.gpus()) | self.some(self.guarantees, guaranteed=self.gpus())
            for pool in POOLS
        }
        spec = self.some(0.25, limit=self.gpus()) | self.some(0.1, weight=0)
        self.world.apply(m.queue(name or self.random.choice("abc"), pools=self.some(0.7, **terms), **spec))

    def set_node(self, name=None):
        pick = self.random.choice
        labels = {"pool": pick(POOLS), "zone": pick("pq")} | self.some(0.15, fence="up")
        self.world.apply(m.node(name or f"n{pick(range(6))}", 8, labels))

    def submit(self):
        pick, self.serial = self.random.choice, self.serial + 1
        name, size = f"j{self.serial}", pick([1, 1, 2, 3])
        fields = {"queue": pick("abc"), "priority": pick([0, 0, 0, 1]), "owner": name}
        fields |= self.some(0.6, annotations={"muster.dev/max-runtime": pick(["1m", "5m", "30m"])})
        fields |= self.some(0.2, labels={"zone": pick("pq")})
        if pick([True, False]):
            self.world.lone(name, size, gpus=pick([1, 2, 4, 8]), **fields)
        else:
            head = [m.pod(f"{name}-head", group=name, gpus=1, **fields)] * pick([0, 0, 1])
            self.world.submit(name, size, size + len(head) - pick([0, 0, size > 1]), gpus=pick([2, 4, 8]), **fields)
            self.world.apply(*head)

    def running(self):
        return [
            each for (kind, _), each in self.world.objects.items() if kind == "Pod" and each["spec"].get("nodeName")
        ]

    def finish(self):
        if pods := self.running():
            job = self.random.choice(pods)["metadata"]["name"].partition("-")[0]
            self.world.delete("Pod", *(pod["metadata"]["name"] for pod in self.world.pods(job)))

    def wait(self):
        self.world.now += self.random.choice([10, 70, 400])

    def pool_of(self, pod):
        pool = self.world.objects["Node", pod["spec"]["nodeName"]]["metadata"]["labels"]["pool"]
        return pool if ("SchedulingPolicy", pool) in self.world.objects else "default"

    def check_bind(self, pod):
        objects, pool, labels = self.world.objects, self.pool_of(pod), pod["metadata"]["labels"]
        queue = objects["Queue", labels["muster.dev/queue"]]["spec"]
        assert pool == "default" or pool in queue["pools"]
        node = objects["Node", pod["spec"]["nodeName"]]["metadata"]["labels"]
        rules = [rule["name"] for rule in objects.get(("SchedulingPolicy", pool), {}).get("spec", {}).get("rules", ())]
        assert "fenced" not in rules or "fence" not in node
        assert "pinned" not in rules or labels.get("zone", node["zone"]) == node["zone"]
        used = Counter()
        for other in filter(self.world.is_charged, self.running()):
            if other["metadata"]["labels"]["muster.dev/queue"] == labels["muster.dev/queue"]:
                used[self.pool_of(other)] += int(other["spec"]["containers"][0]["resources"]["requests"][m.GPU])
        assert used.total() <= queue.get("limit", {}).get(m.GPU, 99)
        assert used[pool] <= queue["pools"].get(pool, {}).get("limit", {}).get(m.GPU, 99)

    def step(self):
        world, before = self.world, len(self.world.binds)
        edits = [self.set_policy, self.delete_policy, self.set_queue, self.set_node]
        estimates = {hold: hold.estimate for hold in world.cluster.holds.all if hold.estimate}
        action = self.random.choice(
            [*[self.submit] * 10, *[self.finish] * 4, *[self.wait] * 3, *[world.reap] * 3, *edits]
        )
        action()
        world.settle(1)
        world.settle(1)
        for name in world.binds[before:]:
            self.check_bind(world.objects["Pod", name])
        new = [world.objects["Pod", name] for name in world.binds[before:]]
        queues = [world.objects["Queue", name]["spec"] for name in "abc"]
        yields = any("guaranteed" in terms for queue in queues for terms in queue["pools"].values())
        yields |= bool(world.cluster.nominated) or any(pod["spec"]["priority"] for pod in new)
        if action == self.submit and new and not yields:
            for hold, estimate in estimates.items():
                assert hold.group.hold is hold and hold.estimate <= max(estimate, world.now), (
                    "backfill delayed a holder"
                )

        done = list(world.binds), list(world.evicted)
        holders = sum(hold.room is not None for hold in world.cluster.holds.all)
        if self.random.random() < 0.2 and not world.cluster.holds.all and not world.cluster.ledger.promises:
            twin = World()
            twin.now, twin.objects = world.now, copy.deepcopy(world.objects)
            twin.restart()
            twin.settle()
            assert (twin.binds, twin.evicted) == ([], []), "a new process does more"
        world.cluster.lines.wake_all()
        world.settle()
        assert (world.binds, world.evicted) == done, "a group slept through its chance"
        assert sum(hold.room is not None for hold in world.cluster.holds.all) <= holders, "a turn to hold was missed"
        waiting = {pod.name for pod in world.cluster.pods.values() if not pod.node_name}
        assert waiting <= world.waits.keys(), "a pod has no reason"


@settings(max_examples=10)
@given(st.integers(0, 2**32))
def test_binds_keep_to_grants_rules_and_limits_and_no_chance_is_missed(seed):
    run = Run(seed)
    for _ in range(40):
        run.step()
