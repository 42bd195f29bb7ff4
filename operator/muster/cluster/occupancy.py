"""Everything that a pod takes by being on a node. The filters read it; events and attempts change it."""

from collections import Counter

from muster.cluster.nodes import Counts, Node, Nodes
from muster.cluster.pods import Pod
from muster.cluster.shapes import PodQuery, Term
from muster.cluster.tallies import Tallies


class Occupancy:
    def __init__(self, nodes: Nodes) -> None:
        self.nodes = nodes
        self.tallies = Tallies()
        self.repelled_by: dict[PodQuery, Counter[str]] = {}
        """The topology keys under which placed pods keep each query's pods away."""

    def seat(self, pod: Pod, node: Node | None) -> None:
        """Move the pod to a node, or off its node."""
        if pod.node is not node:
            if pod.node is not None:
                self._count(pod, pod.node, -1)
            if node is not None:
                self._count(pod, node, 1)
            pod.node = node

    def _count(self, pod: Pod, node: Node, delta: int) -> None:
        self.nodes.charge(node, pod, delta)
        for port in pod.shape.ports:
            self.tallies.add(("port", port.protocol, port.host_port, port.host_ip), node.index, delta)
            self.tallies.add(("port", port.protocol, port.host_port, None), node.index, delta)
        for query in pod.matches:
            self.tallies.add(("matching", query), node.index, delta)
        for term in pod.shape.repels:
            self.tallies.add(("repelling", term), node.index, delta)
            keys = self.repelled_by.setdefault(term.query, Counter())
            keys += {term.topology_key: delta}
            if not keys:
                del self.repelled_by[term.query]

    def listening(self, protocol: str, port: int, address: str | None) -> Counts:
        """Pods that use a host port on one address, or on any if it is None."""
        return self.tallies.array(("port", protocol, port, address), self.nodes.size)

    def matching(self, query: PodQuery) -> Counts:
        return self.tallies.array(("matching", query), self.nodes.size)

    def repelling(self, term: Term) -> Counts:
        return self.tallies.array(("repelling", term), self.nodes.size)
