"""Finding nodes for a whole step."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice, zip_longest

import numpy as np

from muster.api.names import HOST_LABEL, ZONE_LABEL
from muster.api.policy import Placement
from muster.api.quantity import Amounts, add
from muster.cluster.cluster import Cluster
from muster.cluster.groups import Ask, Layout, Step
from muster.cluster.nodes import Counts, Mask, Nodes
from muster.cluster.pods import Pod
from muster.engine import topology
from muster.engine.choice import choose, smallest_first, within
from muster.engine.plan import Attempt, Plan
from muster.engine.ranking import Ranking
from muster.engine.victims.units import size_of

REORDERINGS = 4
DOMAINS = 16
DOMAIN_PODS = 2000
"""A small gang tries more required domains than DOMAINS: until it has placed this many pods."""
# The search for a tight fit of unlike pods: the largest gang, the nodes tried for each pod, and the steps in all.
SEARCH_PODS = 16
SEARCH_WIDTH = 6
SEARCH_STEPS = 200

_PACK = Placement()


Where = Callable[[Pod], Mask]
"""The candidate nodes for each pod. It gives one object for one answer, so that rankings can be used again."""


def place_most(attempt: Attempt, step: Step, headroom: Amounts, candidates: Mask) -> list[Pod]:
    """Place as much of the step as one greedy pass can."""
    where, placement = _everyone(candidates), attempt.plan.placement
    asks = _hardest_first(attempt, step, where)[0] if len(step.asks) > 1 else step.asks
    return _greedy(attempt, step, asks, headroom, where, placement)


def place(attempt: Attempt, step: Step, headroom: Amounts, candidates: Mask) -> list[Pod] | None:
    """Place all of the step, or nothing."""
    start = attempt.checkpoint()
    for where in _near(attempt, step, step.layout, candidates) if step.layout else _scopes(attempt, step, candidates):
        if placed := _place_within(attempt, step, headroom, where):
            if not over_headroom(attempt.plan.cluster, placed, headroom):
                return placed
            attempt.roll_back(start)
    return None


def over_headroom(cluster: Cluster, placed: list[Pod], headroom: Amounts) -> Amounts | None:
    """What the pods take, if it is too much. How many devices some claims take is known only once they are placed."""
    total: Amounts = {}
    for pod in placed if headroom else ():
        if pod.claims:
            add(total, pod.shape.request)
            add(total, cluster.claims.devices.beyond_request(pod))
    return total if any(amount > headroom.get(name, amount) for name, amount in total.items()) else None


def _everyone(candidates: Mask) -> Where:
    return lambda _: candidates


def main_ask(nodes: Nodes, step: Step) -> tuple[Ask, int]:
    """The ask that takes the most room, and how many of its pods the step needs at least."""
    ask = max(step.asks, key=lambda ask: size_of(nodes, ask.shape.request) * len(ask.pods))
    others = sum(len(other.pods) for other in step.asks) - len(ask.pods)
    return ask, max(step.need.size - others, min(dict(step.need.roles).get(ask.role, 0), len(ask.pods)))


def _near(attempt: Attempt, step: Step, layout: Layout, candidates: Mask) -> Iterator[Where]:
    """Domains are measured in pods of the main ask. Other members may fit beside those, or take a place each."""
    plan, nodes = attempt.plan, attempt.plan.cluster.nodes
    candidates, (main, least) = topology.allowed(nodes, layout, candidates), main_ask(nodes, step)
    pod, size = main.pods[0], step.need.size
    room = plan.ranking(pod, candidates, plan.placement).room.clip(min=0)
    if any(key == HOST_LABEL and query in pod.matches for query, key in pod.shape.repels):
        room = room.clip(max=1)  # Its members keep off each other's nodes.
    measured = room if least else candidates.astype(np.int64)
    tries = max(DOMAINS, DOMAIN_PODS // size)
    for domain in islice(topology.domains(nodes, layout, measured, least, len(main.pods)), tries):
        inside = domain & candidates
        # Where the elastic pods fit too comes first, or they would spill out of a domain that just holds the minimum.
        counts = dict.fromkeys((len(main.pods) if step.has_choice else least or 1, least or 1, size))
        options = [topology.closest(nodes, layout, room * inside, count) for count in counts]
        for masks in zip_longest(*options):
            yield from (_everyone(mask & inside) for mask in masks if mask is not None)
        if len(step.asks) > 1:
            for mask in options[list(counts).index(least or 1)]:
                yield _either(lambda other: other.shape is pod.shape, mask & inside, inside)
        yield from _scopes(attempt, step, inside)


def _either(test: Callable[[Pod], bool], then: Mask, otherwise: Mask) -> Where:
    return lambda pod: then if test(pod) else otherwise


def _scopes(attempt: Attempt, step: Step, candidates: Mask) -> Iterator[Where]:
    """Mostly anywhere. But where members follow each other or share a claim, the first may pick too small a domain."""
    plan = attempt.plan
    if step.need.size == 1:
        yield _everyone(candidates)
        return
    claims, nodes = plan.cluster.claims, plan.cluster.nodes
    firsts = [ask.pods[0] for ask in step.asks if ask.pods[0].claims]
    shares_volume = any(claims.volumes.users.is_shared(key) for pod in firsts for key in claims.volumes.unbound(pod))
    if shares_volume:  # It may well come out zonal, and then it cannot be moved.
        yield from _together(plan, step, nodes.column(ZONE_LABEL).codes, candidates)
    yield _everyone(candidates)
    if shares_volume or any(
        claims.devices.users.is_shared(key) for pod in firsts for key in claims.devices.unallocated(pod)
    ):
        yield from _together(plan, step, np.arange(1, nodes.size + 1), candidates)
    terms = [t for ask in step.asks for t in ask.shape.attracts if any(t.query in a.pods[0].matches for a in step.asks)]
    if not terms:
        return

    def follows(pod: Pod) -> bool:
        return any(term in pod.shape.attracts or term.query in pod.matches for term in terms)

    codes = max((plan.cluster.nodes.column(key) for _, key in terms), key=lambda column: len(column.values)).codes
    tied = [ask for ask in step.asks if follows(ask.pods[0])]
    needed = step.need.size - sum(len(ask.pods) for ask in step.asks if not follows(ask.pods[0]))
    for domain in roomy_domains(plan, tied, needed, codes, candidates)[:DOMAINS]:
        yield _either(follows, candidates & (codes == domain), candidates)


def _together(plan: Plan, step: Step, codes: Counts, candidates: Mask) -> Iterator[Where]:
    for domain in roomy_domains(plan, step.asks, step.need.size, codes, candidates)[:DOMAINS]:
        yield _everyone(candidates & (codes == domain))


def roomy_domains(plan: Plan, asks: Sequence[Ask], needed: int, codes: Counts, candidates: Mask) -> list[int]:
    """The domains that may hold so many of these pods, the roomiest first."""
    rooms = [plan.ranking(ask.pods[0], candidates, plan.placement).room.clip(0, len(ask.pods)) for ask in asks]
    sums = [np.bincount(codes, room) for room in rooms]
    enough = np.sum([each.clip(max=len(ask.pods)) for each, ask in zip(sums, asks, strict=True)], axis=0) >= max(
        1, needed
    )
    return [int(domain) for domain in np.argsort(-np.sum(sums, axis=0), kind="stable") if domain and enough[domain]]


def _place_within(attempt: Attempt, step: Step, headroom: Amounts, where: Where) -> list[Pod] | None:
    """Like pods need one greedy pass.

    For unlike pods that pass can take the only node that another member could use, so other orders are tried, and for
    a small gang, other nodes.
    """
    lone = step.need.size == 1 and len(step.asks) == 1
    asks, places = (list(step.asks), 1) if lone else _hardest_first(attempt, step, where)
    if places < step.need.size:
        return None
    start = attempt.checkpoint()
    for order, placement in _orders(attempt, step, asks):
        for _ in range(min(REORDERINGS, len(asks))):
            placed = _greedy(attempt, step, order, headroom, where, placement)
            if len(placed) == step.need.size:
                return placed
            # Whoever was left out goes first next time.
            order = sorted(order, key=lambda ask: ask.pods[min(len(ask.pods), step.need.size) - 1].node is not None)
            attempt.roll_back(start)
    if len(asks) > 1 and step.need.size <= SEARCH_PODS:
        pods = within(attempt.plan.cluster.nodes, step._replace(asks=tuple(asks)), headroom)
        if pods and any(islice(_search(attempt, pods, where), SEARCH_STEPS)):
            return pods
        attempt.roll_back(start)
    return None


def _hardest_first(attempt: Attempt, step: Step, where: Where) -> tuple[list[Ask], int]:
    """The asks with the fewest places first, and an upper bound on the pods that fit."""
    plan, placement = attempt.plan, attempt.plan.placement
    asks = step.asks if len(step.asks) == 1 else smallest_first(plan.cluster.nodes, step.asks)[::-1]
    places = [plan.ranking(ask.pods[0], where(ask.pods[0]), placement).places(step.need.size) for ask in asks]
    bound = sum(min(count, len(ask.pods)) for count, ask in zip(places, asks, strict=True))
    # One that must be near other members can go only after them.
    late = [any(term.query not in ask.pods[0].matches for term in ask.shape.attracts) for ask in asks]
    return [asks[index] for index in sorted(range(len(asks)), key=lambda index: (late[index], places[index]))], bound


def _orders(attempt: Attempt, step: Step, hardest: list[Ask]) -> Iterator[tuple[Sequence[Ask], Placement]]:
    placement = attempt.plan.placement
    unlike = len(hardest) > 1
    if unlike and step.has_choice:
        yield step.asks, placement
    yield hardest, placement
    if unlike and step.has_choice:
        yield smallest_first(attempt.plan.cluster.nodes, hardest), _PACK
    if unlike and placement != _PACK:
        yield hardest, _PACK


def _greedy(
    attempt: Attempt, step: Step, asks: Sequence[Ask], headroom: Amounts, where: Where, placement: Placement
) -> list[Pod]:
    return choose(step.need, asks, headroom, lambda pods: attempt.place(pods, where(pods[0]), placement))


def _search(attempt: Attempt, pods: list[Pod], where: Where) -> Iterator[bool]:
    """Depth-first over each pod's best nodes. Yields at every step: True when all are placed."""
    yield not pods
    if pods:
        start, pod = attempt.checkpoint(), pods[0]
        for node in Ranking(attempt.plan.cluster, pod, attempt.plan.narrow(pod, where(pod)), _PACK).alternatives(
            pod, SEARCH_WIDTH
        ):
            attempt.move(pod, node)
            yield from _search(attempt, pods[1:], where)
            attempt.roll_back(start)
