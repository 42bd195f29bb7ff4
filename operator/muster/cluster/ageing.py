"""`order: Shortest`. A group counts as submitted later by a handicap that grows with its size and its run time.

Waiting is thus the ageing: nothing submitted more than LONGEST after a group can pass it.
"""

import math

from muster.cluster.groups import Group
from muster.cluster.nodes import Nodes

DAY = 86400.0
LONGEST = 7 * DAY
SCALE = 64 * DAY
"""With the two roots, chosen on the Lublin trace. Weighing size more leaves the large jobs, and idle nodes, to the end."""
UNSTATED = DAY
"""The run time assumed for a group that gives none."""


def handicap(nodes: Nodes, group: Group) -> float:
    assert group.step is not None
    step, offered = group.step, nodes.offered
    parts = [
        max(min(amount, 1e30) / (offered.get(resource) or math.inf) for resource, amount in ask.shape.request.items())
        * len(ask.pods)
        for ask in step.asks
    ]
    part = sum(parts) * min(1, step.need.size / sum(len(ask.pods) for ask in step.asks))
    seconds = min(group.max_runtime, max(ask.pods[0].life.active_deadline for ask in step.asks))
    days = (UNSTATED if seconds == math.inf else seconds) / DAY
    return min(LONGEST, SCALE * math.sqrt(math.sqrt(part) * days))
