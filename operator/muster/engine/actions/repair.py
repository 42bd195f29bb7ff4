"""Gangs that are partly bound get the next free room, before anything else."""

from collections.abc import Iterator

from muster.cluster.groups import Group
from muster.cluster.ledger import Stage
from muster.cluster.lines import ROOM
from muster.engine import quota
from muster.engine.actions.allocate import start
from muster.engine.decisions import Decision
from muster.engine.placement import place_most
from muster.engine.plan import Plan

HOLD_FOR = 600.0


def repair(plan: Plan) -> Iterator[Decision | None]:
    lines = plan.cluster.lines
    for cohort in sorted(lines.repairs, key=lambda cohort: cohort.groups[0].rank or ()):
        if cohort in lines.repairs:
            group = cohort.groups[0]
            bind = None if group.fault else start(plan, group)
            if bind is None:
                lines.sleep(cohort, ROOM)
                _hold(plan, group)
            yield bind


def _hold(plan: Plan, group: Group) -> None:
    """Keep the room of those members that fit. Otherwise smaller jobs would take each node as it came free."""
    assert group.step is not None and group.short_since is not None
    expires = group.short_since + HOLD_FOR
    if expires > plan.now:
        with plan.attempt() as attempt:
            attempt.lift(group.held)
            pods = place_most(attempt, group.step, quota.headroom(quota.caps(plan.cluster, group)), plan.candidates)
            attempt.keep()
        plan.promise(group, pods, Stage.HOLD, expires)
