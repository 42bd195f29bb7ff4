"""For a step that does not fit: count on room that is being released, or evict for it."""

import math
from collections.abc import Hashable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from muster.api.quantity import Amounts
from muster.cluster.groups import Group, Purpose, Step
from muster.cluster.ledger import Stage
from muster.cluster.lines import GRANTS, NODES, ROOM, SETTINGS, VICTIMS, Claimant, Fit
from muster.cluster.nodes import Mask
from muster.cluster.pods import Pod, State
from muster.engine import backfill, quota, topology
from muster.engine.actions import consolidate, preempt, reclaim
from muster.engine.choice import choose, exactly, smallest_first
from muster.engine.decisions import Evict, Victim
from muster.engine.plan import Plan
from muster.engine.victims import ceilings, offers
from muster.engine.victims.gauge import most_that_fit
from muster.engine.victims.offers import Offer, Source
from muster.engine.victims.search import Result, Search, by_group

ACTIONS = (reclaim, preempt, consolidate)
NOBODY = Offer("", "", [])


class Outcome(NamedTuple):
    decision: Evict | None = None
    causes: tuple[Hashable, ...] = ()
    """What could change the answer."""
    note: str = ""


def _sources(plan: Plan, claimant: Claimant) -> list[Source]:
    """Everyone that any step of that queue and priority could evict."""
    queue = plan.cluster.queues.named(claimant.queue)
    return plan.memo(
        claimant, lambda: [each for action in ACTIONS for each in action.sources(plan, queue, claimant.priority)]
    )


def fits_of(plan: Plan, step: Step, under: Claimant | None) -> list[Fit]:
    largest = plan.cluster.nodes.largest
    requests = (ask.shape.request.items() for ask in step.asks)
    return [Fit(*max(request, key=lambda each: each[1] / (largest.get(each[0]) or 1)), under) for request in requests]


def revive(plan: Plan) -> None:
    """Wake those who had nobody to evict, or too few, and now may have enough."""
    lines, version = plan.cluster.lines, plan.cluster.queues.usage_version
    if lines.usage_checked != version:
        lines.usage_checked = version
        lines.nudge(plan.now)
        lines.wake_if_due(plan.now)
        for claimant in lines.claimants():
            if _sources(plan.at(claimant.pool), claimant):
                lines.wake(claimant)
    if lines.ceilings_stale:
        lines.ceilings_stale = False
        for claimant in [each for each in lines.ceilings if each.pool in plan.cluster.pools]:
            ceilings.measure(plan.at(claimant.pool), claimant, _sources(plan.at(claimant.pool), claimant))


def make_room(plan: Plan, group: Group, caps: list[quota.Cap]) -> Outcome:
    cluster, step, cohort = plan.cluster, group.step, group.cohort
    assert step is not None and cohort is not None
    claimant, nominees = Claimant(group.queue, group.priority, plan.pool.name), group.held
    may_evict = group.may_preempt
    outranked = _outranked(plan, group, step) if may_evict else []
    # What is known of the possible victims does not count on these.
    unusual = nominees or outranked or backfill.about_to_end(plan, group)
    if not unusual:
        if not may_evict or not _sources(plan, claimant):
            return Outcome(causes=(claimant,) if may_evict else ())
        if plan.now < cohort.search_after.get(plan.pool.name, 0.0):
            cluster.alarms.set(cohort.search_after[plan.pool.name], None)
            return Outcome(causes=(VICTIMS,), note=cohort.note)

    causes: list[Hashable] = []
    note, effort = "", 0
    for exact, nodes in _choices(plan, step, nominees):
        if hopeless := _hopeless(plan, None if unusual else claimant, exact, caps):
            causes, note = [*causes, *hopeless.causes], note or hopeless.note
            continue
        asked = quota.asked_by(exact)
        found = _offers(plan, group, asked) if may_evict else ()
        for offer in chain([NOBODY] if nominees or outranked else [], found):
            for displaced in [[], outranked] if outranked and offer is NOBODY else [outranked]:
                result, search, why_not = _search(plan, group, exact, caps, nodes, offer, displaced)
                if result and not _is_granted(plan, group, result, displaced):
                    return Outcome(causes=(GRANTS, VICTIMS))
                if result:
                    _displace(plan, displaced, result, everywhere=bool(caps) or exact.is_entangled)
                    return Outcome(_commit(plan, group, offer, result), (ROOM,))
            note, effort = why_not or note, effort + len(search.candidates)
            if search.next_chance < math.inf:
                cluster.alarms.set(search.next_chance, None)
        causes.append(VICTIMS)

    cohort.search_after[plan.pool.name] = plan.now + effort // 1000 * ceilings.REST_PER_THOUSAND
    if effort and claimant not in cluster.lines.ceilings:
        ceilings.measure(plan, claimant, _sources(plan, claimant))
    cluster.withdraw([pod.uid for pod in nominees])
    return Outcome(causes=tuple(causes), note=note)


def _offers(plan: Plan, group: Group, asked: Amounts) -> Iterator[Offer]:
    queue = plan.cluster.queues.named(group.queue)
    borrowers, lower = reclaim.offer(plan, group, queue, asked), preempt.offer(plan, group, queue, asked)
    yield from filter(None, (borrowers, lower))
    if borrowers and lower:
        yield lower._replace(sources=borrowers.sources + lower.sources, excess=borrowers.excess)
    yield from filter(None, [consolidate.offer(plan, group, queue, asked)])


def _outranked(plan: Plan, group: Group, step: Step) -> list[Group]:
    """The nominees that this could evict once they ran. Taking their room now costs nobody any work."""
    cluster = plan.cluster
    if not cluster.nominated or step.purpose is Purpose.ELASTIC:
        return []
    queue, asked = cluster.queues.named(group.queue), quota.least_request(step)

    def outranks(other: Group) -> bool:
        if other.queue == group.queue:
            return plan.pool.spec.preemption.priority and other.priority < group.priority
        return reclaim.outranks(plan, group, queue, asked, cluster.queues.named(other.queue))

    here = (other for other in cluster.nominated if other.cohort and other.cohort.route.pool == plan.pool.name)
    return [other for other in here if other.preemptible and not other.is_running and outranks(other)]


def _displace(plan: Plan, nominees: list[Group], result: Result, everywhere: bool) -> None:
    taken = set(result.placement.values())
    for other in nominees:
        if everywhere or any(pod.node in taken for pod in other.held):
            plan.cluster.withdraw([pod.uid for pod in other.held])


def _choices(plan: Plan, step: Step, nominees: list[Pod]) -> Iterator[tuple[Step, Mask]]:
    """Which pods, and where. The nominated nodes go first, so that a plan that was cut short is carried on."""
    nodes = plan.cluster.nodes
    candidates = topology.allowed(nodes, step.layout, plan.candidates) if step.layout else plan.candidates
    by_role = {role: sum(pod.role == role for pod in nominees) for role in {pod.role for pod in nominees}}
    if len(nominees) == step.need.size and not step.need.less(by_role).size:
        nominated = np.zeros(nodes.size, np.bool_)
        nominated[[pod.node.index for pod in nominees if pod.node]] = True
        yield exactly(step, nominees), nominated & candidates
    oldest = choose(step.need, step.asks, {})
    yield exactly(step, oldest), candidates
    if step.has_choice and set(smallest := choose(step.need, smallest_first(nodes, step.asks), {})) != set(oldest):
        yield exactly(step, smallest), candidates


def _hopeless(plan: Plan, claimant: Claimant | None, step: Step, caps: list[quota.Cap]) -> Outcome | None:
    nodes = plan.cluster.nodes
    asked = quota.asked_by(step)
    if any(asked.get(cap.resource, 0) - cap.away > cap.limit for cap in caps):
        return Outcome(causes=(SETTINGS,))
    if most_that_fit(plan, step, plan.candidates, nodes.when_empty) < step.need.size:
        return Outcome(causes=(NODES,))
    ceiling = plan.cluster.lines.ceilings.get(claimant) if claimant else None
    if (
        ceiling
        and ceiling.nodes is nodes.present
        and (most := most_that_fit(plan, step, plan.candidates, ceiling.free)) < step.need.size
    ):
        return Outcome(causes=tuple(fits_of(plan, step, claimant)), note=_too_few(most, step))
    return None


def _too_few(most: int, step: Step) -> str:
    return f"Evicting all that it may would make room for only {most:,} of {step.need.size:,}." if most else ""


def _going_anyway(plan: Plan, group: Group, displaced: list[Group]) -> list[Pod]:
    nominees = (pod for other in displaced for pod in other.held)
    return [*plan.cluster.running.releasing.values(), *nominees, *backfill.about_to_end(plan, group)]


def _is_granted(plan: Plan, group: Group, result: Result, displaced: list[Group]) -> bool:
    """Another shard cannot see a nomination, and could take the queue's limit while the victims end."""
    if not (group.dispatch and result.victims):
        return True
    victims = (pod for each in result.victims for pod in each.unit.pods)
    return quota.is_granted(plan, group, list(result.placement), [*victims, *_going_anyway(plan, group, displaced)])


def _search(
    plan: Plan, group: Group, step: Step, caps: list[quota.Cap], nodes: Mask, offer: Offer, displaced: list[Group]
) -> tuple[Result | None, Search, str]:
    cluster = plan.cluster
    releasing = _going_anyway(plan, group, displaced)
    caps = [cap._replace(used=cap.used - sum(quota.counted(cluster, cap, pod) for pod in releasing)) for cap in caps]
    if not step.is_entangled:
        releasing = [pod for pod in releasing if pod.node and nodes[pod.node.index]]
    with plan.attempt() as attempt, cluster.claims.hoping():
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
        reason, why = offer[:2]
        if queue.name != group.queue and not offer.relocate:
            reason, why = (
                "Reclaimed",
                "since a scavenger has only idle room" if plan.terms(queue).scavenges else reclaim.WHY,
            )
        if len(pods) == other.count(State.BOUND):
            # Its elastic pods go too, even if the plan that doomed them is dropped.
            pods += [pod for pod in other.pods(State.TERMINATING) if pod.uid in plan.cluster.ledger.doomed]
        message = f"Evicted for {whom} in queue {group.queue}, {why}."
        victims.append(Victim(other.key, tuple(pod.uid for pod in pods), reason, message))
        plan.cluster.doom(pods)
    with plan.attempt() as attempt:
        for pod, node in result.placement.items():
            attempt.move(pod, node)
        attempt.keep()
    plan.promise(group, list(result.placement), Stage.NOMINATE)
    plan.cluster.holds.stale = True
    return Evict(tuple(pod.uid for pod in result.placement), tuple(victims))
