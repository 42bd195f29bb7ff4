"""`order: Shortest`. A group counts as submitted later by a handicap that grows with its size and its run time.

Waiting is thus the ageing: nothing submitted more than LONGEST + FOR_SIZE after a group can pass it.
"""

import math

from muster.cluster.groups import Group
from muster.cluster.nodes import Nodes

DAY = 86400.0
# Chosen on the Lublin trace. Weighing size more leaves the large jobs, and with them idle nodes, to the end.
SCALE, LONGEST, FOR_SIZE = 64 * DAY, 7 * DAY, DAY / 4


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
    root = math.sqrt(min(part, 1))
    return min(LONGEST, SCALE * math.sqrt(root * min(seconds / DAY, 1e9))) + FOR_SIZE * root
