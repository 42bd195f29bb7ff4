"""The words for a step that finds no room."""

import math

import numpy as np

from muster.api.reasons import Reason, Wait, plural
from muster.cluster.cluster import Cluster
from muster.cluster.groups import Group, Route, Step
from muster.cluster.nodes import CEILING, Mask
from muster.cluster.pods import Pod
from muster.engine import quota, topology
from muster.engine.choice import choose
from muster.engine.filters import NODE_FILTERS, ROOM_FILTERS, eligible
from muster.engine.filters.verdict import Verdict
from muster.engine.placement import main_ask, over_headroom, place_most
from muster.engine.plan import Plan
from muster.engine.victims.gauge import room_for

MOST_CAUSES = 5


def diagnose(plan: Plan, group: Group) -> Wait | None:
    """None if it fits by now."""
    step, cluster = group.step, plan.cluster
    assert step is not None
    with plan.attempt() as attempt:
        attempt.lift(group.held)
        caps, (candidates, domain) = quota.caps(plan, group), _best_domain(plan, step)
        if domain and not candidates.any():
            return Wait(Reason.UNSCHEDULABLE, domain)
        placed = place_most(attempt, step, quota.headroom(caps), candidates)
        if len(placed) == step.need.size:
            asked = over_headroom(cluster, placed, quota.headroom(caps))
            return quota.over_limit_by(caps, asked) if asked else None
        left = [pod for pod in choose(step.need, step.asks, {}) if pod.node is None][: step.need.size - len(placed)]
        causes = causes_by_node(cluster, left[0], plan.narrow(left[0], candidates))
        if (closing := plan.territory & ~plan.candidates).any():
            words = "unavailable for maintenance before it would end"
            causes.append((Verdict(closing, f"is {words}", f"are {words}"), closing))
        sentences = [f"{len(placed):,} of {plural(step.need.size, 'pod fits', 'pods fit')}{domain}.", _counted(causes)]
    if wait := _not_granted(plan, group):
        return wait
    if len(cluster.queues.named(group.queue).granted) > 1:
        sentences[0] = f"In pool {plan.route.pool_of(left[0].shape)}, {sentences[0]}"
    sentences.append(_remedy(cluster, left, candidates))
    subject = "this pod" if step.need.size == 1 else "the gang"
    briefs = tuple(f"No room for {subject}: nodes {verdict.many}." for verdict, _ in causes)
    briefs = briefs or (f"No room for {subject}: there are no nodes.",)
    return Wait(Reason.UNSCHEDULABLE, " ".join(filter(None, sentences)), briefs)


def _not_granted(plan: Plan, group: Group) -> Wait | None:
    """Whether it would fit no pool that its queue may use even if that were empty, and would fit another."""
    step, cluster = group.step, plan.cluster
    assert step is not None
    granted, nodes = cluster.queues.named(group.queue).granted, cluster.nodes
    whole = nodes.when_empty

    def would_fit(*pools: str) -> bool:
        """Like pods share a pool."""
        most = (max(int(room.sum(where=nodes.in_pool(each))) for each in pools) for room in rooms)
        return sum(min(len(ask.pods), n) for ask, n in zip(step.asks, most, strict=True)) >= step.need.size

    if len(granted) == len(cluster.pools):
        return None
    route, anywhere = plan.route, plan.along(group, Route(plan.pool.name))
    rooms = [room_for(anywhere, ask, nodes.present, whole) for ask in step.asks]
    pool = (
        None
        if would_fit(*granted)
        else next((p for p in cluster.pools if p not in granted and would_fit(p, *granted)), None)
    )
    plan.along(group, route)
    message = (
        f"It needs pool {pool}, which queue {group.queue} may not use. Ask an administrator to add it to spec.pools."
    )
    return Wait(Reason.POOL_NOT_ALLOWED, message) if pool else None


def _best_domain(plan: Plan, step: Step) -> tuple[Mask, str]:
    """The nodes to speak of, and the words for them."""
    nodes, layout = plan.cluster.nodes, step.layout
    if layout is None or not layout.required:
        return plan.candidates, ""
    candidates, (codes, values) = topology.allowed(nodes, layout, plan.candidates), nodes.column(layout.required)
    if not candidates.any():
        return candidates, f"No node has the label {layout.required}, which the group's topology requires."
    room = plan.ranking(main_ask(nodes, step)[0].pods[0], candidates, plan.placement).room.clip(min=0)
    best = int(np.bincount(codes, room + candidates / (nodes.size + 1)).argmax())
    which = "where its members run" if layout.homes else "the best domain"
    return candidates & (codes == best), f" in {layout.required}={values[best]}, {which}"


def causes_by_node(cluster: Cluster, pod: Pod, candidates: Mask) -> list[tuple[Verdict, Mask]]:
    """Each node under the first rule that it fails. Want of room comes first: those nodes are the nearest misses."""
    remaining = candidates.copy()
    causes: list[tuple[Verdict, Mask]] = []
    for filters in (NODE_FILTERS, ROOM_FILTERS):
        found: dict[str, tuple[Verdict, Mask]] = {}
        for verdict in (verdict for check in filters for verdict in check(cluster, pod)):
            ruled_out = remaining & (verdict.bound <= 0)
            for index in np.flatnonzero(remaining & ~ruled_out) if verdict.confirm else ():
                ruled_out[index] = verdict.confirm and not verdict.confirm(pod, cluster.nodes.at(int(index)))
            if ruled_out.any():
                remaining &= ~ruled_out
                found[verdict.many] = verdict, ruled_out | found.get(verdict.many, (verdict, ruled_out))[1]
        causes = sorted(found.values(), key=lambda cause: -np.count_nonzero(cause[1])) + causes
    return causes


def _counted(causes: list[tuple[Verdict, Mask]]) -> str:
    parts: list[str] = []
    for verdict, nodes in causes[:MOST_CAUSES]:
        count = int(np.count_nonzero(nodes))
        part = f"{f'{count:,}' if parts else plural(count, 'node')} {verdict.one if count == 1 else verdict.many}"
        parts.append(f"{part} ({verdict.detail(nodes)})" if verdict.detail else part)
    if others := sum(int(np.count_nonzero(nodes)) for _, nodes in causes[MOST_CAUSES:]):
        parts.append(f"{others:,} fail other rules")
    return f"{', '.join(parts)}." if parts else "There are no nodes."


def _remedy(cluster: Cluster, pods: list[Pod], candidates: Mask) -> str:
    """How many more nodes of a kind that exists would hold these pods."""
    nodes = cluster.nodes
    by_shape: dict[object, list[Pod]] = {}
    for pod in pods:
        by_shape.setdefault(pod.shape, []).append(pod)
    suitable, needed = candidates, np.zeros(nodes.size)
    for like in by_shape.values():
        shape = like[0].shape
        exclusive = shape.ports or any(term.query in like[0].matches for term in shape.repels)
        each = np.full(nodes.size, 1 if exclusive else CEILING)
        for resource, amount in shape.request.items():
            each = np.minimum(each, nodes.allocatable(resource) // min(amount, CEILING))
        allowed = eligible(cluster, like[0]) & candidates
        if allowed.any() and not each[allowed].any():
            return "No node that it may use is large enough: ask for less, or add a larger node."
        suitable = suitable & allowed & (each > 0)
        needed += np.ceil(len(like) / each.clip(min=1))
    if not suitable.any():
        return ""
    index = int(np.where(suitable, needed, math.inf).argmin())
    more = "One more node" if needed[index] == 1 else f"{int(needed[index]):,} more nodes"
    return f"{more} like {nodes.at(index).name} would do."
