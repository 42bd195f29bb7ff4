"""The shapes of the pods that run and wait, from which packing judges what free room is good for."""

from typing import Any

from muster.cluster.groups import Charge, Group
from muster.cluster.pods import Pod
from muster.cluster.shapes import Shape


def net(deltas: dict[Charge, int]) -> dict[Shape, int]:
    gained: dict[Shape, int] = {}
    for charge, delta in deltas.items():
        if isinstance(charge.what, Shape) and charge.column in ("allocated", "wanted"):
            gained[charge.what] = gained.get(charge.what, 0) + delta
    return {shape: delta for shape, delta in gained.items() if delta}


class Census:
    def __init__(self) -> None:
        self.counts: dict[Shape, int] = {}
        self.samples: dict[Shape, Pod] = {}
        self.churn = 0
        """Pods that have come or gone since the summary was made."""
        self.summary: Any = None
        """Kept here by packing."""

    def update(self, group: Group, gained: dict[Shape, int]) -> None:
        for shape, delta in gained.items():
            self.churn += abs(delta)
            self.counts[shape] = self.counts.get(shape, 0) + delta
            if not self.counts[shape]:
                del self.counts[shape]
                self.samples.pop(shape, None)
            elif shape not in self.samples:
                self.samples |= {
                    traits.shape: pods[0] for traits, pods in group.members.items() if traits.shape is shape
                }
