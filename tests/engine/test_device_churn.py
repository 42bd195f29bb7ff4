"""Pods, claims and devices change at random between turns, and claims are written late."""

import random
from collections import Counter, deque
from itertools import count

from hypothesis import example, given
from hypothesis import strategies as st

from muster.cluster.audit import audit
from muster.cluster.ledger import Stage
from muster.engine.cycle import run_cycle
from muster.engine.decisions import Prepare
from muster.sandbox.driver import DEVICE_CLASS, DRIVER, resource_slice
from tests.support import claims as c
from tests.support import manifests as m
from tests.support.world import World

NODES = "n1", "n2"


class Churn(World):
    def __init__(self, seed):
        super().__init__()
        self.dice, self.jobs, self.unwritten = random.Random(seed), count(), deque()
        self.nodes(len(NODES))
        self.apply(DEVICE_CLASS, m.queue("a"), m.queue("b"), *(resource_slice(node, 4) for node in NODES))

    def carry_out(self, decision):
        if isinstance(decision, Prepare):
            self.unwritten.extend(decision._replace(uids=(uid,)) for uid in decision.uids)
        else:
            super().carry_out(decision)

    def write(self):
        decision = self.unwritten.popleft() if self.unwritten else None
        if decision and self.cluster.ledger.stands(decision.uids[0], Stage.PREPARE):
            self._prepare(decision)

    def submit_job(self):
        pick, name = self.dice.choice, f"j{next(self.jobs)}"
        size, shared, devices, grouped = pick([1, 2, 3]), pick([0, 1]), pick([1, 2, 4]), pick([0, 1])
        fields = {"queue": pick("ab"), "priority": pick([0, 5]), "group": name if grouped else None}
        self.apply(*[m.pod_group(name, self.dice.randint(1, size))] * grouped)
        for pod in (f"{name}-{index}" for index in range(size)):
            claim = name if shared else pod
            self.apply(c.device_claim(claim, devices), m.pod(pod, resourceClaims=c.uses(claim), **fields))

    def change_pod(self):
        if pods := self.all("Pod"):
            name = self.dice.choice(pods)["metadata"]["name"]
            self.dice.choice([self.edit, self.delete])("Pod", name)

    def replace_device(self):
        published = resource_slice(self.dice.choice(NODES), 5)
        del published["spec"]["devices"][self.dice.randrange(5)]
        self.apply(published)

    def edit_queue(self):
        self.apply(m.queue(self.dice.choice("ab"), **{self.dice.choice(["limit", "guaranteed"]): {DRIVER: 6}}))

    def tidy(self):
        """What the kubelet, the claim controller and Muster's sweep of dropped plans do."""
        self.delete(
            "Pod", *(pod["metadata"]["name"] for pod in self.all("Pod") if "deletionTimestamp" in pod["metadata"])
        )
        users = self.cluster.pods.keys() - self.cluster.claims.abandoned.keys()
        for claim in self.all("ResourceClaim"):
            before = claim.get("status", {}).get("reservedFor", [])
            if (rest := [each for each in before if each["uid"] in users]) != list(before):
                self.apply(claim | {"status": claim["status"] | {"reservedFor": rest} if rest else {}})

    def step(self):
        self.now += self.dice.choice([0, 0, 1, 100])
        self.dice.choice(
            [self.submit_job, self.change_pod, self.replace_device, self.edit_queue, self.tidy, self.write]
        )()
        self.write()
        assert not any(audit(self.cluster)), next(filter(None, audit(self.cluster)))
        allocations = filter(None, (claim.get("status", {}).get("allocation") for claim in self.all("ResourceClaim")))
        uses = Counter((each["pool"], each["device"]) for one in allocations for each in one["devices"]["results"])
        assert max(uses.values(), default=1) == 1, "a device is allocated twice"


@given(st.integers(0, 2**32))
@example(1608)
def test_no_device_is_allocated_twice_and_the_books_stay_true(seed):
    world = Churn(seed)
    for _ in range(40):
        for decisions in run_cycle(world.cluster, world.now):
            for decision in decisions:
                world.carry_out(decision)
            if world.dice.random() < 0.3:
                world.step()
        world.step()
