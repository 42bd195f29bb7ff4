"""Whom to evict so that a step fits.

Take the cheapest candidates until the step fits, then give them back from the most precious down, keeping each that the
step can do without. So no victim could be spared, and a precious one goes only if all the cheaper ones would not do.
That order is blind to sums (two cheap victims may cost more than one dearer), and to budgets and queues' dues, so the
search is run again with each victim spared first, while its steps last.
"""

from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple

from muster.api.duration import Instant
from muster.cluster.budgets import Budget
from muster.cluster.groups import Group, Step
from muster.cluster.nodes import Mask, Node
from muster.cluster.pods import Pod
from muster.cluster.queues import Queue
from muster.engine import quota
from muster.engine.plan import Attempt
from muster.engine.victims import offers
from muster.engine.victims.offers import Offer
from muster.engine.victims.trial import Trial
from muster.engine.victims.units import Core, Unit, size_of, units_of

DOMAINS = 4
RERUNS = 40
RERUN_STEPS = 4000
"""Candidates looked at over all reruns. A result that breaks a rule gets a few reruns however many there are."""
RERUNS_WHEN_INVALID = 3


_seat = attrgetter("node")


class Candidate(NamedTuple):
    """In the order of harm."""

    forbidden: bool
    """A group that must stay, offered only so that the search may choose which of its pods are the elastic ones."""
    tier: int
    """Scavengers' elastic pods, scavengers, elastic pods, whole groups."""
    priority: int
    cost: float
    """Work lost, for each unit of room that the step could use."""
    serial: int
    unit: Unit
    queue: Queue


class Result(NamedTuple):
    invalid: bool
    below: int
    """Queues that it pushes below what they are due."""
    harm: list[tuple[tuple[int, int], float]]
    """Work lost in each tier and priority, the worst first."""
    victims: list[Candidate]
    placement: dict[Pod, Node]


class Search:
    def __init__(
        self,
        attempt: Attempt,
        step: Step,
        caps: list[quota.Cap],
        nodes: Mask,
        offer: Offer,
        *,
        heed_budgets: bool = True,
    ) -> None:
        self._attempt, self._step, self._caps, self._nodes, self._offer = attempt, step, caps, nodes, offer
        self._plan, self._heed_budgets = attempt.plan, heed_budgets
        self._spoken_for = offers.budgets_spoken_for(self._plan)
        self.next_chance: Instant = float("inf")
        """When a protection ends."""
        self.shortfall = 0
        """Pods that would find no room even with every candidate gone."""
        self.candidates = sorted(self._gather())
        self._elastic = {each.unit.pods[0]: each for each in self.candidates if not each.unit.whole}

    def _gather(self) -> Iterator[Candidate]:
        plan, offer, nodes = self._plan, self._offer, self._plan.cluster.nodes
        useful = sum(size_of(nodes, ask.shape.request) * len(ask.pods) for ask in self._step.asks)
        budgeted = self._heed_budgets and plan.cluster.budgets.by_namespace
        needed = {t.query for ask in self._step.asks for t in ask.shape.attracts if t.query not in ask.pods[0].matches}
        serial = 0
        for queue, priority in dict.fromkeys(offer.sources):
            for group in offers.groups_of(plan, (queue, priority)):
                if offer.accepts and not offer.accepts(group):
                    continue
                for unit in units_of(nodes, group):
                    if not any(map(_seat, unit.pods)):  # It is about to end anyway.
                        continue
                    forbidden = unit.whole and not (offer.whole_groups or self._plan.terms(queue).scavenges)
                    if (until := offers.protected_until(plan, queue, unit.pods)) > plan.now:
                        forbidden, self.next_chance = True, min(self.next_chance, until)
                    elif budgeted and offers.budget_in_the_way(plan, unit.pods, self._spoken_for):
                        forbidden = True
                    # Taking more victims must never make the step fit worse.
                    forbidden |= bool(needed) and any(pod.matches & needed for pod in unit.pods)
                    if not forbidden or (unit.whole and unit.surplus):
                        serial -= 1
                        tier = unit.whole + (0 if self._plan.terms(queue).scavenges else 2)
                        # Moving a small job is likelier to succeed, whatever it has done so far.
                        cost = unit.size if offer.relocate else unit.work(plan.now) / min(unit.size, useful)
                        yield Candidate(forbidden, tier, priority, cost, serial, unit, queue)

    def run(self) -> Result | None:
        if self._step.layout is None:
            return self._best()
        # The domain that opens first as the cheapest go, and then the next, are searched alone: a gauge over all
        # nodes says nothing about one domain.
        everywhere, codes = self._nodes, self._plan.cluster.nodes.column(self._step.layout.required).codes
        results: list[Result | None] = []
        while len(results) < DOMAINS and (node := self._first_to_open(everywhere)):
            inside = codes == codes[node.index]
            self._nodes, everywhere = everywhere & inside, everywhere & ~inside
            results.append(self._best())
            if any(results) and len(results) * len(self.candidates) > RERUN_STEPS:
                break
        return min(filter(None, results), key=lambda each: each[:3], default=None)

    def _first_to_open(self, nodes: Mask) -> Node | None:
        start = self._attempt.checkpoint()
        trial = Trial(self._attempt, self._step, self._caps, nodes, (), exact=True)
        self._take(trial, exact=True, everything=False)
        self._attempt.roll_back(start)
        return next(iter(trial.placement.values())) if trial.placement else None

    def _best(self) -> Result | None:
        best = self._run(None)
        if best is None or not best.victims:
            return best
        tried: list[tuple[tuple[Candidate, ...], Result]] = [((), best)]
        steps = reruns = 0
        for first, result in tried:
            for victim in (
                [None, *reversed(result.victims)]
                if not first and (best.invalid or best.below)
                else result.victims[::-1]
            ):
                steps, reruns = steps + len(self.candidates), reruns + 1
                spent = reruns > RERUNS or steps > RERUN_STEPS
                if spent and (reruns > RERUNS_WHEN_INVALID or not (best.invalid or best.below)):
                    return None if best.invalid else best
                order = (*first, victim) if victim else first
                if victim not in first and (other := self._run(order)):
                    if victim and victim not in other.victims and (other[:3] < best[:3] or best.invalid or best.below):
                        tried.append((order, other))
                    best = min(best, other, key=lambda each: each[:3])
        return None if best.invalid else best

    def _run(self, first: tuple[Candidate, ...] | None) -> Result | None:
        """With `first`, all candidates are taken and those are given back first. Without, only as many as it takes."""
        for exact in (False, True):
            start = self._attempt.checkpoint()
            trial = Trial(self._attempt, self._step, self._caps, self._nodes, self._offer.excess, exact=exact)
            try:
                taken = self._take(trial, exact, everything=first is not None)
                if taken is None:
                    self.shortfall = trial.shortfall
                    return None
                self._give_back(trial, taken, first or ())
                if trial.fits():
                    return self._judge(trial, taken)
            finally:
                self._attempt.roll_back(start)
        return None

    def _take(self, trial: Trial, exact: bool, everything: bool) -> list[Candidate] | None:
        def take(each: Candidate) -> None:
            if each.unit.whole or each.unit.surplus:
                trial.take(each.unit.pods, each.queue)
            if each.unit.whole:
                trial.set_dead(each.unit, each.queue, True)

        count, next_check = 0, 0
        for each in self.candidates:
            if not everything and trial.may_fit and count >= next_check:
                if not exact or trial.fits():
                    break
                next_check = 2 * count + 1
            take(each)
            count += 1
        else:
            if not trial.may_fit or (exact and not trial.fits()):
                return None
        taken = self.candidates[:count]
        if self._elastic and any(each.unit.whole for each in taken):
            # Other pods of an elastic group than its youngest might do, where a whole group would otherwise go.
            more = [each for each in self.candidates[count:] if each.unit.surplus or not each.unit.whole]
            for each in more:
                take(each)
            taken += more
        return taken

    def _give_back(self, trial: Trial, taken: list[Candidate], first: tuple[Candidate, ...]) -> None:
        for each in first:
            self._spare(trial, each)
        for each in reversed(taken):
            if each.forbidden:
                self._spare(trial, each)
        if trial.budgets or trial.taken:
            for each in reversed(taken):
                if self._strains(trial, each):
                    self._spare(trial, each)
        for each in reversed(taken):
            self._spare(trial, each)

    def _overdrawn(self, trial: Trial, budget: Budget) -> bool:
        return self._heed_budgets and trial.budgets[budget] + self._spoken_for[budget] > budget.allowed

    def _strains(self, trial: Trial, each: Candidate) -> bool:
        budgets = self._plan.cluster.budgets
        if trial.budgets and any(self._overdrawn(trial, b) for pod in each.unit.pods for b in budgets.charged_for(pod)):
            return True
        return not self._plan.terms(each.queue).scavenges and any(
            trial.below(self._offer.excess, queue) for queue in each.queue.path
        )

    def _spare(self, trial: Trial, each: Candidate) -> None:
        unit, queue = each.unit, each.queue
        if not unit.whole:
            if unit.pods[0] in trial.out and unit.group not in trial.dead:
                trial.give_back(unit.pods, queue)
        elif unit.group in trial.dead:
            trial.set_dead(unit, queue, False)
            if not (self._spare_minimum(trial, each) if unit.surplus else trial.give_back(unit.pods, queue)):
                trial.take(unit.pods, queue)
                trial.set_dead(unit, queue, True)

    def _spare_minimum(self, trial: Trial, each: Candidate) -> bool:
        """Any of its pods may make up the minimum, so those that are not in the way do. The rest are then elastic."""
        core = Core(each.unit.group)
        for pod in sorted(each.unit.pods, key=self._elastic.__contains__):
            protected = pod not in self._elastic
            if protected or core.wants(pod):
                if trial.give_back([pod], each.queue):
                    core.add(pod)
                elif protected:
                    return False
        return core.complete

    def _judge(self, trial: Trial, taken: list[Candidate]) -> Result:
        victims = [
            each
            for each in taken
            if (each.unit.group in trial.dead) == each.unit.whole and not trial.out.keys().isdisjoint(each.unit.pods)
        ]
        harm: dict[tuple[int, int], float] = {}
        for each in victims:
            harm[each.tier, each.priority] = harm.get((each.tier, each.priority), 0.0) + each.unit.work(self._plan.now)
        excess, nodes = self._offer.excess, self._plan.cluster.nodes
        invalid = (
            any(each.forbidden for each in victims)
            or any(self._overdrawn(trial, budget) for budget, used in trial.budgets.items() if used)
            or not all(self._above_until_the_last(trial, queue, victims) for queue in excess if trial.taken[queue])
            or (
                self._offer.relocate
                and not trial.fits(sorted(trial.out, key=lambda pod: -size_of(nodes, pod.shape.request)))
            )
        )
        below = sum(trial.below(excess, queue) for queue in excess)
        assert trial.placement is not None
        return Result(invalid, below, sorted(harm.items(), reverse=True), victims, trial.placement)

    def _above_until_the_last(self, trial: Trial, queue: Queue, victims: list[Candidate]) -> bool:
        """Whether there is an order in which each victim is taken from a queue that is still above its due."""
        lasts = (quota.total_request(each.unit.pods) for each in victims if queue in each.queue.path)
        taken, excess = trial.taken[queue], self._offer.excess[queue]
        return any(taken.get(r, 0) - last.get(r, 0) < over for last in lasts for r, over in excess.items())


def by_group(result: Result) -> dict[Group, tuple[Queue, list[Pod]]]:
    groups: dict[Group, tuple[Queue, list[Pod]]] = {}
    for each in result.victims:
        groups.setdefault(each.unit.group, (each.queue, []))[1].extend(each.unit.pods)
    return groups
