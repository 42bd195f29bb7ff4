"""Everything that a pod takes by being on a node. The filters read it; events and attempts change it."""

from collections import Counter

from muster.cluster.claims import Claims
from muster.cluster.nodes import Counts, Node, Nodes
from muster.cluster.pods import Pod
from muster.cluster.shapes import PodQuery, Term
from muster.cluster.tallies import Tallies


def _count_key(index: dict[PodQuery, Counter[str]], term: Term, delta: int) -> None:
    keys = index.setdefault(term.query, Counter())
    keys += {term.topology_key: delta}
    if not keys:
        del index[term.query]


class Occupancy:
    def __init__(self, nodes: Nodes) -> None:
        self.nodes = nodes
        self.tallies = Tallies()
        self.claims = Claims(nodes)
        self.repelled_by: dict[PodQuery, Counter[str]] = {}
        """The topology keys under which placed pods keep each query's pods away."""
        self.weighed_by: dict[PodQuery, Counter[str]] = {}
        """The same, for those that would rather have them near or far."""

    def seat(self, pod: Pod, node: Node | None) -> None:
        """Move the pod to a node, or off its node."""
        if pod.node is not node:
            if pod.node is not None:
                self._count(pod, pod.node, -1)
            if node is not None:
                self._count(pod, node, 1)
            pod.node = node

    def hand_over(self, old: Pod, new: Pod) -> None:
        """A newer version of a pod keeps its seat, if it takes the same. Most events change nothing on the node."""
        if old.node and old.shape is new.shape and not (old.claims or new.claims):
            node = old.node
            node.pods[new.uid], new.node, new.matches, old.node = new, node, old.matches, None

    def rematch(self, pod: Pod, matches: frozenset[PodQuery]) -> None:
        if pod.node and matches is not pod.matches:
            for query in matches ^ pod.matches:
                self.tallies.add(("matching", query), pod.node.index, 1 if query in matches else -1)
        pod.matches = matches

    def _count(self, pod: Pod, node: Node, delta: int) -> None:
        self.nodes.charge(node, pod, delta)
        for port in pod.shape.ports:
            self.tallies.add(("port", port.protocol, port.host_port, port.host_ip), node.index, delta)
            self.tallies.add(("port", port.protocol, port.host_port, None), node.index, delta)
        for query in pod.matches:
            self.tallies.add(("matching", query), node.index, delta)
        for term in pod.shape.repels:
            self.tallies.add(("repelling", term), node.index, delta)
            _count_key(self.repelled_by, term, delta)
        for term, weight in pod.shape.likes_pods:
            self.tallies.add(("weighing", term), node.index, delta * weight)
            _count_key(self.weighed_by, term, delta)
        if pod.claims:
            self.claims.seat(pod, node, delta)

    def listening(self, protocol: str, port: int, address: str | None) -> Counts:
        """Pods that use a host port on one address, or on any if it is None."""
        return self.tallies.array(("port", protocol, port, address), self.nodes.size)

    def matching(self, query: PodQuery) -> Counts:
        return self.tallies.array(("matching", query), self.nodes.size)

    def repelling(self, term: Term) -> Counts:
        return self.tallies.array(("repelling", term), self.nodes.size)

    def weighing(self, term: Term) -> Counts:
        return self.tallies.array(("weighing", term), self.nodes.size)
