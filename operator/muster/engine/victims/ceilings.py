"""Skipping hopeless searches soundly.

A ceiling is the room that each node would have with everything gone that one queue and priority could ever evict. A
step that does not fit under it needs no search, whatever it asks for, and sleeps until the ceiling rises on a node that
could take one of its pods. Comparing steps with each other instead would have to get every dimension right.
"""

from collections.abc import Iterable

import numpy as np

from muster.cluster.lines import Ceiling, Claimant
from muster.cluster.nodes import CEILING
from muster.cluster.pods import State
from muster.engine.plan import Plan
from muster.engine.victims.offers import Source, groups_of

REST_PER_THOUSAND = 0.05
"""Seconds before work that looked at very many pods is repeated, for each thousand of them."""


def measure(plan: Plan, claimant: Claimant, sources: Iterable[Source]) -> None:
    """Work out the ceiling afresh, and wake those whom it may now admit."""
    cluster, nodes = plan.cluster, plan.cluster.nodes
    groups = (group for source in set(sources) for group in groups_of(plan, source))
    pods = [*(pod for group in groups for pod in group.pods(State.BOUND)), *cluster.running.releasing.values()]
    gained: dict[str, dict[int, int]] = {resource: {} for resource in nodes.free}
    for pod in pods:
        for resource, amount in pod.shape.request.items():
            if pod.node and resource in gained:
                gained[resource][pod.node.index] = gained[resource].get(pod.node.index, 0) + amount
    free = {resource: row.copy() for resource, row in nodes.free.items()}
    for resource, amounts in gained.items():
        free[resource][list(amounts)] += np.array([min(each, CEILING) for each in amounts.values()], np.int64)

    old, cluster.lines.ceilings[claimant] = cluster.lines.ceilings.get(claimant), Ceiling(free, nodes.present)
    cluster.lines.rest_until(plan.now + len(pods) // 1000 * REST_PER_THOUSAND)
    risen = nodes.present
    if old and old.nodes is nodes.present:
        risen = np.any([row > old.free[resource] for resource, row in free.items()], axis=0)
    if risen.any():
        cluster.lines.wake_if_fits(claimant, {resource: int(row[risen].max()) for resource, row in free.items()})
