"""Which of a group's waiting pods make up its step."""

from collections.abc import Callable, Hashable, Sequence
from itertools import groupby
from operator import attrgetter

from muster.api.quantity import Amounts
from muster.cluster.groups import Ask, Minimum, Step
from muster.cluster.nodes import Nodes
from muster.cluster.pods import Pod


def affordable(headroom: Amounts, request: Amounts, wanted: int) -> int:
    """How many of the wanted pods stay within the headroom. A resource that it leaves out is unlimited."""
    for resource, left in headroom.items():
        if resource in request:
            wanted = min(wanted, max(0, left // request[resource]))
    return wanted


def choose(need: Minimum, asks: Sequence[Ask], headroom: Amounts, take: Callable[[list[Pod]], int] = len) -> list[Pod]:
    """Fill the need from the asks in order, as far as the headroom allows. `take` may accept only some of a batch."""
    by_role = dict(need.roles)
    any_role = need.size - sum(by_role.values())
    headroom = dict(headroom)
    chosen: list[Pod] = []
    for ask in asks:
        request, for_role = ask.shape.request, by_role.get(ask.role, 0)
        if count := affordable(headroom, request, min(len(ask.pods), for_role + any_role)):
            count = take(ask.pods[:count])
            chosen += ask.pods[:count]
            by_role[ask.role] = max(0, for_role - count)
            any_role -= max(0, count - for_role)
            for resource in headroom:
                headroom[resource] -= request.get(resource, 0) * count
    return chosen


def smallest_first(nodes: Nodes, asks: Sequence[Ask]) -> list[Ask]:
    """By the part of the largest node that one pod takes."""
    largest = nodes.largest
    return sorted(
        asks, key=lambda ask: sum(n / (largest.get(resource) or 1) for resource, n in ask.shape.request.items())
    )


def within(nodes: Nodes, step: Step, headroom: Amounts) -> list[Pod] | None:
    """A whole step that stays within the headroom, if there is one."""
    chosen = choose(step.need, step.asks, headroom)
    if len(chosen) < step.need.size and len(step.asks) > 1:
        chosen = choose(step.need, smallest_first(nodes, step.asks), headroom)
    return chosen if len(chosen) == step.need.size else None


def exactly(step: Step, pods: list[Pod]) -> Step:
    """The step with no choice of pods left, and no preference for nodes."""
    asks: dict[Hashable, Ask] = {}
    for kind, like in groupby(pods, attrgetter("shape", "matches")):
        asks.setdefault(kind, Ask("", [])).pods.extend(like)
    layout = step.layout._replace(preferred=()) if step.layout and step.layout.required else None
    return Step(step.purpose, Minimum(len(pods)), tuple(asks.values()), layout)
