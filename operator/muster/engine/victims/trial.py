"""One set of victims, as it is being worked out."""

from collections import Counter
from collections.abc import Iterable, Mapping

from muster.api.quantity import Amounts, add
from muster.cluster.budgets import Budget
from muster.cluster.grants import GROUPS
from muster.cluster.groups import Group, Step
from muster.cluster.nodes import Mask, Node
from muster.cluster.pods import Pod
from muster.cluster.queues import Queue
from muster.engine import quota
from muster.engine.placement import place
from muster.engine.plan import Attempt
from muster.engine.victims.gauge import Gauge
from muster.engine.victims.units import Unit

# Pods placed while checking whether victims can be spared. Past this, a victim in the way of the last placement stays.
PLACEMENTS = 20_000


class Trial:
    """An optimistic trial believes the gauge and leaves the nodes alone. An exact one asks the real filters too."""

    def __init__(
        self,
        attempt: Attempt,
        step: Step,
        caps: list[quota.Cap],
        candidates: Mask,
        watched: Iterable[Queue],
        *,
        exact: bool,
    ) -> None:
        self._attempt, self._step, self._candidates, self._exact = attempt, step, candidates, exact
        self._cluster = attempt.plan.cluster
        self._gauge = Gauge(attempt.plan, step, candidates)
        self._placements = 0
        self._entangled = step.is_entangled
        asked = quota.asked_by(step) | {GROUPS: 1}
        self._over = {
            cap: over
            for cap in caps
            if cap.resource in asked and (over := cap.used + asked[cap.resource] - cap.limit) > 0
        }
        # What is left once the victims have made room for all that the step is sure to take.
        self._headroom = {name: max(left, asked.get(name, 0)) for name, left in quota.headroom(caps).items()}
        self.out: dict[Pod, Node] = {}
        self.dead: dict[Group, Unit] = {}
        """The groups that go whole."""
        self.budgets: Counter[Budget] = Counter()
        self.taken: dict[Queue, Amounts] = {queue: {} for queue in watched}
        self.placement: dict[Pod, Node] | None = None
        self._nodes: set[Node] = set()

    @property
    def shortfall(self) -> int:
        return self._gauge.shortfall

    @property
    def may_fit(self) -> bool:
        return not self._gauge.shortfall and not (self._over and max(self._over.values()) > 0)

    def _shift(self, pod: Pod, node: Node, queue: Queue, sign: int) -> None:
        self._gauge.shift(pod, node, sign)
        if self._exact:
            self._attempt.move(pod, None if sign > 0 else node)
        for cap in self._over:
            self._over[cap] -= sign * quota.counted(self._cluster, cap, pod)
        if self._cluster.budgets.by_namespace:
            for budget in self._cluster.budgets.charged_for(pod):
                self.budgets[budget] += sign
        if self.taken and node.pool == self._attempt.plan.pool.name:
            for each in queue.path:
                if each in self.taken and not self._attempt.plan.terms(queue).scavenges:
                    add(self.taken[each], pod.shape.request, sign)

    def take(self, pods: Iterable[Pod], queue: Queue) -> None:
        for pod in pods:
            if pod not in self.out and pod.node:
                self.out[pod] = pod.node
                self._shift(pod, pod.node, queue, 1)

    def set_dead(self, unit: Unit, queue: Queue, dead: bool) -> None:
        if dead != (unit.group in self.dead):
            if dead:
                self.dead[unit.group] = unit
            else:
                del self.dead[unit.group]
            for cap in self._over:
                if cap.resource == GROUPS and cap.queue in queue.path:
                    self._over[cap] -= 1 if dead else -1

    def give_back(self, pods: list[Pod], queue: Queue) -> bool:
        """Spare the pods, if the step still fits."""
        pods = [pod for pod in pods if pod in self.out]  # The others are about to end anyway.
        homes = [(pod, self.out[pod]) for pod in pods]
        for pod, node in homes:
            self._shift(pod, node, queue, -1)
        if self.may_fit and (not self._exact or self._undisturbed(homes) or self._fits_again()):
            for pod in pods:
                del self.out[pod]
            return True
        for pod, node in homes:
            self._shift(pod, node, queue, 1)
        return False

    def _undisturbed(self, homes: list[tuple[Pod, Node]]) -> bool:
        return not any(node in self._nodes or (self._entangled and pod.is_entangled) for pod, node in homes)

    def _fits_again(self) -> bool:
        self._placements += self._step.need.size
        return self._placements <= PLACEMENTS and self.fits()

    def fits(self, also: Iterable[Pod] = ()) -> bool:
        """Whether the real filters agree, with the victims gone; and then whether `also` all have a place."""
        attempt, plan = self._attempt, self._attempt.plan
        start = attempt.checkpoint()
        if not self._exact:
            attempt.lift(list(self.out))
        placed = place(attempt, self._step, self._headroom, self._candidates) if self.may_fit else None
        if placed and all(attempt.place([pod], plan.candidates, plan.placement) for pod in also):
            self.placement = {pod: pod.node for pod in placed if pod.node}
            self._nodes = set(self.placement.values())
        else:
            placed = None
        attempt.roll_back(start)
        return placed is not None

    def below(self, excess: Mapping[Queue, Mapping[str, float]], queue: Queue) -> bool:
        """Whether the victims so far leave the queue below what it is due."""
        return queue in self.taken and all(self.taken[queue].get(r, 0) > over for r, over in excess[queue].items())
