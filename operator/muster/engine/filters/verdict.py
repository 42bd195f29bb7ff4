"""The one interface of a filter."""

from collections.abc import Callable
from typing import NamedTuple

from muster.cluster.cluster import Cluster
from muster.cluster.nodes import CEILING, Counts, Mask, Node
from muster.cluster.pods import Pod


class Verdict(NamedTuple):
    bound: Counts | Mask
    """How many more such pods each node takes. In a mask, True means any number."""
    one: str
    """Completes "1 node ...", for the nodes that take none."""
    many: str
    """Completes "3 nodes ..."."""
    detail: Callable[[Mask], str] | None = None
    """Figures about the nodes that it rules out."""
    coupled: bool = False
    """Placing such a pod on one node can change the answer for others, so the filter is asked again after each."""
    confirm: Callable[[Pod, Node], bool] | None = None
    """An exact test that is too costly to run on every node. It is run on the one that is about to be chosen."""

    @property
    def counts(self) -> Counts:
        return self.bound * CEILING if self.bound.dtype == bool else self.bound  # type: ignore[return-value]


Filter = Callable[[Cluster, Pod], list[Verdict]]
"""No verdict means no objection."""
