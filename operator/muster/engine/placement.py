"""Finding nodes for a whole step."""

from collections.abc import Iterator, Sequence
from itertools import islice

from muster.api.policy import Placement
from muster.api.quantity import Amounts
from muster.cluster.groups import Ask, Step
from muster.cluster.nodes import Mask
from muster.cluster.pods import Pod
from muster.engine.choice import choose, smallest_first, within
from muster.engine.plan import Attempt
from muster.engine.ranking import Ranking

REORDERINGS = 4
# The search for a tight fit of unlike pods: the largest gang, the nodes tried for each pod, and the steps in all.
SEARCH_PODS = 16
SEARCH_WIDTH = 6
SEARCH_STEPS = 200

_PACK = Placement()


def place_most(attempt: Attempt, step: Step, headroom: Amounts, candidates: Mask) -> list[Pod]:
    """Place as much of the step as one greedy pass can."""
    asks = _hardest_first(attempt, step, candidates)[0] if len(step.asks) > 1 else step.asks
    return _greedy(attempt, step, asks, headroom, candidates, attempt.plan.pool.spec.placement)


def place(attempt: Attempt, step: Step, headroom: Amounts, candidates: Mask) -> list[Pod] | None:
    """Place all of the step, or nothing.

    Like pods need one greedy pass. For unlike pods that pass can take the only node that another member could use, so
    other orders are tried, and for a small gang, other nodes.
    """
    asks, places = _hardest_first(attempt, step, candidates)
    if places < step.need.size:
        return None
    start = attempt.checkpoint()
    for order, placement in _orders(attempt, step, asks):
        for _ in range(min(REORDERINGS, len(asks))):
            placed = _greedy(attempt, step, order, headroom, candidates, placement)
            if len(placed) == step.need.size:
                return placed
            # Whoever was left out goes first next time.
            order = sorted(order, key=lambda ask: ask.pods[min(len(ask.pods), step.need.size) - 1].node is not None)
            attempt.roll_back(start)
    if len(asks) > 1 and step.need.size <= SEARCH_PODS:
        pods = within(attempt.plan.cluster.nodes, step._replace(asks=tuple(asks)), headroom)
        if pods and any(islice(_search(attempt, pods, candidates), SEARCH_STEPS)):
            return pods
        attempt.roll_back(start)
    return None


def _hardest_first(attempt: Attempt, step: Step, candidates: Mask) -> tuple[list[Ask], int]:
    """The asks with the fewest places first, and an upper bound on the pods that fit."""
    plan = attempt.plan
    asks = step.asks if len(step.asks) == 1 else smallest_first(plan.cluster.nodes, step.asks)[::-1]
    places = [plan.ranking(ask.pods[0], candidates, plan.pool.spec.placement).places(step.need.size) for ask in asks]
    bound = sum(min(count, len(ask.pods)) for count, ask in zip(places, asks, strict=True))
    return [asks[index] for index in sorted(range(len(asks)), key=places.__getitem__)], bound


def _orders(attempt: Attempt, step: Step, hardest: list[Ask]) -> Iterator[tuple[Sequence[Ask], Placement]]:
    placement = attempt.plan.pool.spec.placement
    unlike = len(hardest) > 1
    if unlike and step.has_choice:
        yield step.asks, placement
    yield hardest, placement
    if unlike and step.has_choice:
        yield smallest_first(attempt.plan.cluster.nodes, hardest), _PACK
    if unlike and placement != _PACK:
        yield hardest, _PACK


def _greedy(
    attempt: Attempt, step: Step, asks: Sequence[Ask], headroom: Amounts, candidates: Mask, placement: Placement
) -> list[Pod]:
    return choose(step.need, asks, headroom, lambda pods: attempt.place(pods, candidates, placement))


def _search(attempt: Attempt, pods: list[Pod], candidates: Mask) -> Iterator[bool]:
    """Depth-first over each pod's best nodes. Yields at every step: True when all are placed."""
    yield not pods
    if pods:
        start = attempt.checkpoint()
        for node in Ranking(attempt.plan.cluster, pods[0], candidates, _PACK).alternatives(SEARCH_WIDTH):
            attempt.move(pods[0], node)
            yield from _search(attempt, pods[1:], candidates)
            attempt.roll_back(start)
