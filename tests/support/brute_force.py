"""Small random preemptions, and their best answer found by trying everything. It shares no logic with the engine."""

from itertools import chain, combinations, product
from typing import NamedTuple

from tests.support import manifests as m
from tests.support.world import World

CPUS = 16
RESTART_COST = 60


class Resident(NamedTuple):
    name: str
    group: str
    node: str
    gpus: int
    cpus: int
    priority: int
    bound_at: float
    budgeted: bool


class Scenario:
    """Up to four nodes of lone pods, gangs and elastic groups, some under a disruption budget, and one preemptor."""

    def __init__(self, draw):
        self.world = world = World()
        self.nodes = [f"n{index + 1}" for index in range(draw.randint(2, 4))]
        self.residents, self.minimum = [], {}
        world.nodes(len(self.nodes), resources={"cpu": CPUS})
        world.apply(m.policy(preemption={"priority": False}, placement={"strategy": draw.choice(["Pack", "Spread"])}))
        for index in range(9):
            self._fill(draw, f"g{index}")
        self.allowed = draw.randint(0, 2)
        world.apply(m.budget("budget", {"budgeted": "True"}, self.allowed), m.policy())

        shapes = [(draw.choice([2, 4, 6, 8]), draw.choice([1, 4, 8])) for _ in range(draw.choice([1, 1, 2]))]
        self.asked = [draw.choice(shapes) for _ in range(draw.randint(1, 3))]
        world.apply(m.pod_group("p", len(self.asked)))
        for index, (gpus, cpus) in enumerate(self.asked):
            world.apply(m.pod(f"p-{index}", group="p", gpus=gpus, requests={"cpu": cpus}, priority=5))
        world.settle()

    def _fill(self, draw, group):
        world, size = self.world, draw.choice([1, 1, 2, 3])
        gpus, cpus, priority = draw.choice([1, 2, 2, 4, 8]), draw.choice([1, 2, 6]), draw.choice([0, 0, 1, 1, 9])
        budgeted, self.minimum[group] = draw.random() < 0.2, draw.randint(1, size)
        if len(self.residents) + size > 11:
            return
        fields = {"gpus": gpus, "requests": {"cpu": cpus}, "priority": priority, "labels": {"budgeted": str(budgeted)}}
        world.submit(group, size, self.minimum[group], **fields)
        world.settle()
        for pod in world.pods(group):
            if node := pod["spec"].get("nodeName"):
                self.residents.append(
                    Resident(pod["metadata"]["name"], group, node, gpus, cpus, priority, world.now, budgeted)
                )
            else:
                world.delete("Pod", pod["metadata"]["name"])
        world.now += draw.randint(0, 3600)

    def fits(self, gone):
        for nodes in product(self.nodes, repeat=len(self.asked)):
            loads = [(each.node, each.gpus, each.cpus) for each in self.residents if each.name not in gone]
            loads += [(node, *asked) for node, asked in zip(nodes, self.asked, strict=True)]
            on = ([load for load in loads if load[0] == node] for node in nodes)
            if all(sum(x[1] for x in here) <= 8 and sum(x[2] for x in here) <= CPUS for here in on):
                return True
        return False

    def lawful_sets(self):
        """Each group loses nothing, some elastic pods, or everything."""
        options = []
        for group, minimum in self.minimum.items():
            names = [each.name for each in self.residents if each.group == group and each.priority < 5]
            sizes = {0, *range(len(names) - minimum + 1), len(names)}
            options.append([some for size in sizes for some in combinations(names, size)])
        for choice in product(*options):
            gone = frozenset(chain(*choice))
            if sum(each.budgeted for each in self.residents if each.name in gone) <= self.allowed:
                yield gone

    def harm(self, gone):
        """Work lost for each tier and priority, the worst first."""
        lost = {}
        for each in self.residents:
            if each.name in gone:
                key = all(other.name in gone for other in self.residents if other.group == each.group), each.priority
                work = max(each.gpus / 8, each.cpus / CPUS) * (self.world.now - each.bound_at + RESTART_COST)
                lost[key] = lost.get(key, 0) + work
        return sorted(((key, round(work, 3)) for key, work in lost.items()), reverse=True)

    def best(self):
        return next((gone for gone in sorted(self.lawful_sets(), key=self.harm) if self.fits(gone)), None)
