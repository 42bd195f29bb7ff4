"""A group that could run in several shards is given to one, and moves when only another has room."""

from collections.abc import Sequence

from muster.api.reasons import Wait
from muster.cluster.groups import Group
from muster.cluster.ledger import Stage
from muster.cluster.pods import Pod
from muster.cluster.shards import record_of
from muster.engine.decisions import Decision, Move
from muster.engine.plan import Plan
from muster.engine.victims.gauge import most_that_fit

GROUPS_PER_TURN = 100
ARRIVES_WITHIN = 3.0
REMEMBERED_OWNERS = 10_000


def move(plan: Plan, group: Group, shard: str, placed: Sequence[Pod] = ()) -> Move:
    """`placed`: where a kept attempt found room for it there."""
    assert group.dispatch is not None
    _, version = record_of(group)
    group.dispatch.pending = version, shard
    plan.cluster.reconsider([group])
    if placed:
        plan.promise(group, placed, Stage.MOVE, plan.now + ARRIVES_WITHIN)
    plan.cluster.settle(plan.now)
    return Move(group.key, shard, version)


def _able(plan: Plan, group: Group) -> list[str]:
    """The shards that would hold it if they were empty."""
    step, nodes, of_pool = group.step, plan.cluster.nodes, plan.cluster.shards.of_pool
    assert step is not None
    whole, routes = nodes.when_empty, list(group.routes)
    if step.need.size > 1:
        plans = (plan.along(group, route) for route in routes)
        routes = [
            each.route for each in plans if most_that_fit(each, step, each.territory, whole) >= step.need.size
        ] or routes
    return [of_pool[route.pool] for route in routes]


def _former(plan: Plan, group: Group) -> str:
    """The only shard that its oldest members could use. Before the others came, that one had the group without a
    record, and its binds may be on their way. So it gets the group, and passes it on if it has not begun."""
    assert group.step is not None and group.dispatch is not None
    if group.dispatch.shard or len(group.step.asks) == 1:
        return ""
    found = plan.cluster.routes.of(group, group.step.asks[:1])
    return "" if isinstance(found, Wait) else found[1]


def dispatch(plan: Plan) -> list[Decision]:
    shards = plan.cluster.shards
    moves: list[Decision] = []
    while shards.homeless and len(moves) < GROUPS_PER_TURN:
        group = next(iter(shards.homeless))
        if former := _former(plan, group):
            moves.append(move(plan, group, former))
            continue
        able, owner = _able(plan, group), next(iter(group.members)).owner
        shard = shards.of_owner.pop(owner, "")
        if shard not in able:
            shard = min(able, key=lambda each: shards.load[each])
        if owner:
            shards.of_owner[owner] = shard
            if len(shards.of_owner) > REMEMBERED_OWNERS:
                del shards.of_owner[next(iter(shards.of_owner))]
        moves.append(move(plan, group, shard))
    return moves
