"""For a step that does not fit: count on room that is being released, or evict for it."""

import math
from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np

from muster.api.duration import Instant
from muster.cluster.groups import Ask, Group, Minimum, Step
from muster.cluster.ledger import Stage
from muster.cluster.lines import ROOM, VICTIMS, NoVictims
from muster.cluster.nodes import CEILING, Counts, Mask
from muster.cluster.pods import Pod, State
from muster.cluster.queues import Queue
from muster.engine import quota
from muster.engine.actions import consolidate, preempt, reclaim
from muster.engine.choice import choose, smallest_first
from muster.engine.decisions import Evict, Victim
from muster.engine.plan import Plan
from muster.engine.victims import offers
from muster.engine.victims.gauge import most_that_fit
from muster.engine.victims.offers import Offer, Source
from muster.engine.victims.search import Result, Search, by_group

ACTIONS = (reclaim, preempt, consolidate)
NOBODY = Offer("", "", [])
# A search that failed among very many candidates is not repeated at once: this long for each thousand of them.
REST_PER_THOUSAND = 0.05


class Outcome(NamedTuple):
    decision: Evict | None = None
    causes: tuple[Hashable, ...] = ()
    """What could change the answer."""
    note: str = ""


def _sources(plan: Plan, queue: Queue, priority: int) -> list[Source]:
    """Everyone that any step of that queue and priority could evict."""
    return plan.memo(
        ("sources", queue, priority),
        lambda: [each for action in ACTIONS for each in action.sources(plan, queue, priority)],
    )


def revive(plan: Plan) -> None:
    """Wake those who had nobody to evict, and now have."""
    cluster = plan.cluster
    if cluster.lines.hopes_checked != cluster.queues.usage_version:
        cluster.lines.hopes_checked = cluster.queues.usage_version
        for cause in cluster.lines.hopes():
            if _sources(plan, cluster.queues.named(cause.queue), cause.priority):
                cluster.lines.wake(cause)


def make_room(plan: Plan, group: Group, caps: list[quota.Cap]) -> Outcome:
    step, cohort, queue = group.step, group.cohort, plan.cluster.queues.named(group.queue)
    assert step is not None and cohort is not None
    nominees = group.held
    if not nominees:
        if not all(ask.shape.may_preempt for ask in step.asks):
            return Outcome()
        if not _sources(plan, queue, group.priority):
            return Outcome(causes=(NoVictims(queue.name, group.priority),))
        if plan.now < cohort.search_after:
            plan.cluster.lines.nudge(cohort.search_after)
            return Outcome(causes=(VICTIMS,), note=cohort.note)

    note, next_chance, effort = "", math.inf, 0
    for exact, nodes in _choices(plan, step, nominees):
        if not nominees and (hopeless := _hopeless(plan, group, exact, caps)) is not None:
            note = note or hopeless
            continue
        asked = quota.total_request(pod for ask in exact.asks for pod in ask.pods)
        found = (action.offer(plan, group, queue, asked) for action in ACTIONS)
        for offer in _after(NOBODY if nominees else None, found):
            result, search, why_not = _search(plan, group, exact, caps, nodes, offer)
            if result:
                return Outcome(_commit(plan, group, offer, result), (ROOM,))
            note = why_not or note
            next_chance, effort = min(next_chance, search.next_chance), effort + len(search.candidates)

    _failed(plan, group, next_chance, effort)
    return Outcome(causes=(VICTIMS,), note=note)


def _after(first: Offer | None, rest: Iterator[Offer | None]) -> Iterator[Offer]:
    if first:
        yield first
    yield from filter(None, rest)


def _failed(plan: Plan, group: Group, next_chance: Instant, effort: int) -> None:
    cluster = plan.cluster
    assert group.cohort is not None
    group.cohort.search_after = plan.now + effort // 1000 * REST_PER_THOUSAND
    if next_chance < math.inf:
        cluster.alarms.set(next_chance, None)
    if effort:
        plan.ceilings.setdefault((group.queue, group.priority), None)
    cluster.withdraw([pod.uid for pod in group.held])


def _exactly(step: Step, pods: list[Pod]) -> Step:
    asks: dict[Hashable, Ask] = {}
    for pod in pods:
        asks.setdefault((pod.shape, pod.matches), Ask("", [])).pods.append(pod)
    return Step(step.purpose, Minimum(len(pods)), tuple(asks.values()))


def _choices(plan: Plan, step: Step, nominees: list[Pod]) -> Iterator[tuple[Step, Mask]]:
    """Which pods, and where. The nominated nodes go first, so that a plan that was cut short is carried on."""
    nodes = plan.cluster.nodes
    by_role = {role: sum(pod.role == role for pod in nominees) for role in {pod.role for pod in nominees}}
    if len(nominees) == step.need.size and not step.need.less(by_role).size:
        nominated = np.zeros(nodes.size, np.bool_)
        nominated[[pod.node.index for pod in nominees if pod.node]] = True
        yield _exactly(step, nominees), nominated & plan.candidates
    oldest = choose(step.need, step.asks, {})
    yield _exactly(step, oldest), plan.candidates
    if step.has_choice and set(smallest := choose(step.need, smallest_first(nodes, step.asks), {})) != set(oldest):
        yield _exactly(step, smallest), plan.candidates


def _hopeless(plan: Plan, group: Group, step: Step, caps: list[quota.Cap]) -> str | None:
    """The words, if the step would not fit even with everything gone that its queue and priority could ever evict.

    That is worked out once such a step has failed, and then serves all others, whatever they ask for.
    """
    cluster, key = plan.cluster, (group.queue, group.priority)
    asked = quota.total_request(pod for ask in step.asks for pod in ask.pods)
    if any(asked.get(cap.resource, 0) > cap.limit for cap in caps):
        return ""
    if (
        most_that_fit(plan, step, plan.candidates, {r: cluster.nodes.allocatable(r) for r in cluster.nodes.free})
        < step.need.size
    ):
        return ""
    if key not in plan.ceilings:
        return None
    known = plan.ceilings[key]
    if known is None or len(known[1]["pods"]) != cluster.nodes.size:
        known = plan.ceilings[key] = cluster.version, _ceiling(plan, cluster.queues.named(group.queue), group.priority)
    if (most := most_that_fit(plan, step, plan.candidates, known[1])) == step.need.size:
        return None
    if known[0] != cluster.version:
        cluster.lines.nudge(plan.now)  # The ceiling is from earlier in this cycle.
    return _too_few(most, step)


def _too_few(most: int, step: Step) -> str:
    return f"Evicting all that it may would make room for only {most:,} of {step.need.size:,}." if most else ""


def _ceiling(plan: Plan, queue: Queue, priority: int) -> dict[str, Counts]:
    nodes = plan.cluster.nodes
    free: dict[str, list[int]] = {resource: row.tolist() for resource, row in nodes.free.items()}
    groups = (group for source in set(_sources(plan, queue, priority)) for group in offers.groups_of(plan, source))
    running = (pod for group in groups for pod in group.pods(State.BOUND))
    for pod in (*running, *plan.cluster.running.releasing.values()):
        for resource, amount in pod.shape.request.items():
            if pod.node and resource in free:
                free[resource][pod.node.index] += amount
    return {resource: np.array([min(each, CEILING) for each in row], np.int64) for resource, row in free.items()}


def _search(
    plan: Plan, group: Group, step: Step, caps: list[quota.Cap], nodes: Mask, offer: Offer
) -> tuple[Result | None, Search, str]:
    cluster = plan.cluster
    releasing = list(cluster.running.releasing.values())
    caps = [cap._replace(used=cap.used - sum(quota.counted(cluster, cap, pod) for pod in releasing)) for cap in caps]
    if not any(ask.pods[0].is_entangled for ask in step.asks):
        releasing = [pod for pod in releasing if pod.node and nodes[pod.node.index]]
    with plan.attempt() as attempt:
        attempt.lift([*group.held, *releasing])
        search = Search(attempt, step, caps, nodes, offer)
        if result := search.run():
            return result, search, ""
        if cluster.budgets.by_namespace and (
            unheeding := Search(attempt, step, caps, nodes, offer, heed_budgets=False).run()
        ):
            pods = [pod for each in unheeding.victims for pod in each.unit.pods]
            if budget := offers.budget_in_the_way(plan, pods, offers.budgets_spoken_for(plan)):
                return None, search, f"Evictions would make room, but {offers.naming(budget, group)} forbids them."
        return None, search, _too_few(step.need.size - search.shortfall, step) if search.shortfall else ""


def _commit(plan: Plan, group: Group, offer: Offer, result: Result) -> Evict | None:
    def places(pairs: Iterator[tuple[Pod, object]]) -> list[tuple[int, int]]:
        return sorted((id(pod.shape), id(node)) for pod, node in pairs)

    if not result.victims and places(iter(result.placement.items())) == places((pod, pod.node) for pod in group.held):
        return None
    victims = []
    for other, (queue, pods) in by_group(result).items():
        kind = "pod" if group.key.lone_uid else "PodGroup"
        whom = f"{kind} {group.key.name}" if other.key.namespace == group.key.namespace else "a job"
        scavenged = queue.scavenges and queue.name != group.queue
        reason, why = ("Reclaimed", "since a scavenger has only idle room") if scavenged else offer[:2]
        message = f"Evicted for {whom} in queue {group.queue}, {why}."
        victims.append(Victim(other.key, tuple(pod.uid for pod in pods), reason, message))
        plan.cluster.doom(pods)
    with plan.attempt() as attempt:
        for pod, node in result.placement.items():
            attempt.move(pod, node)
        attempt.keep()
    plan.promise(group, list(result.placement), Stage.NOMINATE)
    return Evict(tuple(pod.uid for pod in result.placement), tuple(victims))
