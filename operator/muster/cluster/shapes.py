"""What a pod asks for, interned: batch pods come in few shapes, so most work is done once for each."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from hashlib import sha256
from typing import NamedTuple
from weakref import WeakValueDictionary

import msgspec

from muster.api import objects, selector
from muster.api.duration import parse_lifetime
from muster.api.names import MAX_RUNTIME_ANNOTATION, PREEMPTIBLE_ANNOTATION
from muster.api.quantity import Amounts
from muster.api.reasons import Reason, Wait
from muster.api.requests import effective_request, is_sidecar, resize_is_infeasible
from muster.api.selector import Selector
from muster.cluster.sharing import sharer

SPARE_SPELLINGS = 10_000
PREEMPTIBLE = {"true": True, "false": False, "preemptible": True, "non-preemptible": False}


class Slot(NamedTuple):
    rule: str
    entries: tuple[Selector, ...]
    """A node must match one."""


class Ruled(NamedTuple):
    """What one pool's rules make of a pod."""

    slots: tuple[Slot, ...] = ()
    preemptible: bool | None = None
    max_runtime: float = math.inf
    strategy: str = ""
    queue: str = ""
    parent_queue: str = ""


UNRULED = Ruled()


@dataclass(frozen=True, eq=False)
class Ruling:
    by_pool: dict[str, Ruled]


class NodeConstraints(NamedTuple):
    """The part of a shape that depends on nodes alone, so that its answer holds until a node changes."""

    selector: Selector
    affinity: objects.NodeSelector | None
    tolerations: tuple[objects.Toleration, ...]
    reaches: tuple[tuple[str, objects.NodeSelector], ...] = ()
    """The nodes from which each of its bound volumes and allocated devices can be reached, and what that is."""
    ruling: Ruling | None = None

    def ruled(self, pool: str) -> Ruled:
        return self.ruling.by_pool.get(pool, UNRULED) if self.ruling else UNRULED


_shared: Callable[[NodeConstraints], NodeConstraints] = sharer()


class PodQuery(NamedTuple):
    """Which pods a rule is about. Without a selector it is about none."""

    selector: Selector | None
    namespaces: frozenset[str]
    namespace_selector: Selector | None
    also: tuple["PodQuery", ...] = ()
    """Queries that must be about the pod as well."""
    live_only: bool = False


class Term(NamedTuple):
    query: PodQuery
    topology_key: str


class Spread(NamedTuple):
    term: Term
    max_skew: int
    min_domains: int
    required: bool
    honours_affinity: bool
    honours_taints: bool


@dataclass(frozen=True, eq=False, slots=True, weakref_slot=True)
class Shape:
    request: Amounts
    priority: int
    priority_class: str
    may_preempt: bool
    preemptible: bool | None
    constraints: NodeConstraints
    ports: tuple[objects.Port, ...]
    repels: tuple[Term, ...]
    attracts: tuple[Term, ...]
    """All have one query, since a pod counts only if every term is about it."""
    spreads: tuple[Spread, ...]
    likes_nodes: tuple[objects.WeightedNodeTerm, ...]
    likes_pods: tuple[tuple[Term, int], ...]
    """With a weight, which is negative for anti-affinity."""
    fault: Wait | None
    """Set when no node can be chosen for such a pod."""
    claims: tuple[Hashable, ...] = ()
    """Enough about its volume and device claims that pods of one shape are interchangeable."""
    unruled: "Shape | None" = None
    """As it was before the policies' rules."""

    @property
    def awaits(self) -> list[PodQuery]:
        """The pods whose arrival on a node could let such a pod in."""
        return [term.query for term in (*self.attracts[:1], *(each.term for each in self.spreads))]

    @property
    def queries(self) -> list[PodQuery]:
        if not (self.repels or self.attracts or self.spreads or self.likes_pods):
            return []
        return [*self.awaits, *(term.query for term in self.repels), *(term.query for term, _ in self.likes_pods)]


def _term(term: objects.PodAffinityTerm, namespace: str) -> Term:
    labels, namespace_labels = term.label_selector, term.namespace_selector
    own = () if term.namespaces or namespace_labels is not None else (namespace,)
    query = PodQuery(
        None if labels is None else selector.from_object(labels),
        frozenset(term.namespaces or own),
        None if namespace_labels is None else selector.from_object(namespace_labels),
    )
    return Term(query, term.topology_key)


def _jointly(terms: list[Term]) -> tuple[Term, ...]:
    queries = list(dict.fromkeys(term.query for term in terms))
    return tuple(Term(queries[0]._replace(also=tuple(queries[1:])), term.topology_key) for term in terms)


def _spread(constraint: objects.SpreadConstraint, meta: objects.Meta) -> Spread:
    chosen = None
    if constraint.label_selector is not None:
        own = selector.from_labels({key: meta.labels[key] for key in constraint.match_label_keys if key in meta.labels})
        chosen = selector.from_object(constraint.label_selector) + own
    # Here an empty selector counts no pods.
    query = PodQuery(chosen or None, frozenset([meta.namespace]), None, live_only=True)
    return Spread(
        Term(query, constraint.topology_key),
        constraint.max_skew,
        constraint.min_domains,
        constraint.when_unsatisfiable == "DoNotSchedule",
        constraint.node_affinity_policy == "Honor",
        constraint.node_taints_policy == "Honor",
    )


def _host_ports(spec: objects.PodSpec) -> tuple[objects.Port, ...]:
    containers = (*spec.containers, *filter(is_sidecar, spec.init_containers))
    return tuple(
        objects.Port(port.host_port, port.host_ip or "0.0.0.0", port.protocol)
        for container in containers
        for port in container.ports
        if port.host_port > 0
    )


def _invalid(pod: objects.Pod) -> Wait | None:
    if (text := pod.metadata.annotations.max_runtime) is not None:
        try:
            parse_lifetime(text)
        except ValueError as error:
            return Wait(Reason.INVALID_SPEC, f"The annotation {MAX_RUNTIME_ANNOTATION} is wrong: {error}.")
    if (value := pod.metadata.annotations.preemptible) in (None, "true", "false"):
        return None
    return Wait(
        Reason.INVALID_SPEC, f'The annotation {PREEMPTIBLE_ANNOTATION} is {value!r:.64}. It must be "true" or "false".'
    )


def _unsupported(pod: objects.Pod) -> Wait | None:
    if pod.metadata.annotations.kai_segments:
        return Wait(
            Reason.UNSUPPORTED, "Muster cannot evaluate kai.scheduler/segment-topology-required-placement. Remove it."
        )
    if not (pod.metadata.annotations.kai_gpu_fraction or pod.metadata.annotations.kai_gpu_memory):
        return None
    return Wait(
        Reason.UNSUPPORTED,
        "Muster cannot evaluate gpu-fraction or gpu-memory. Ask for a whole GPU, or use a device claim.",
    )


def _preemptible(meta: objects.Meta) -> bool | None:
    notes, labels = meta.annotations, meta.labels
    said = notes.preemptible or notes.volcano_preemptable or labels.get("volcano.sh/preemptable")
    return PREEMPTIBLE.get(said or labels.get("kai.scheduler/preemptibility", ""))


class Shapes:
    def __init__(self) -> None:
        self._by_source: WeakValueDictionary[bytes, Shape] = WeakValueDictionary()
        self._by_content: WeakValueDictionary[object, Shape] = WeakValueDictionary()
        self._encode = msgspec.msgpack.Encoder().encode

    def of(self, pod: objects.Pod) -> Shape:
        """Equal shapes are one object, however their pods spell them."""
        spec, status = pod.spec, pod.status
        source = self._encode(
            (
                msgspec.structs.replace(spec, node_name="", scheduling_gates=(), volumes=(), resource_claims=()),
                [
                    pod.metadata.labels.get(key)
                    for each in spec.topology_spread_constraints
                    for key in each.match_label_keys
                ],
                pod.metadata.namespace,
                _unsupported(pod),
                _preemptible(pod.metadata),
                pod.metadata.annotations.preemptible,
                pod.metadata.annotations.max_runtime,
                status.container_statuses,
                status.init_container_statuses,
                status.resources,
                status.allocated_resources,
                resize_is_infeasible(status),
            )
        )
        shape = self._by_source.get(digest := sha256(source).digest())
        if shape is None:
            # A spelling lives as long as its shape, and every job may have a container name of its own.
            if len(self._by_source) > 2 * len(self._by_content) + SPARE_SPELLINGS:
                self._by_source.clear()
            shape = self._by_source[digest] = self._build(pod)
        return shape

    def _build(self, pod: objects.Pod) -> Shape:
        spec, affinity, namespace = pod.spec, pod.spec.affinity, pod.metadata.namespace
        request = effective_request(pod)
        rest = (
            spec.priority,
            spec.priority_class_name,
            spec.preemption_policy != "Never",
            _preemptible(pod.metadata),
            _shared(
                NodeConstraints(
                    selector.from_labels(spec.node_selector), affinity.node_affinity.required, spec.tolerations
                )
            ),
            _host_ports(spec),
            tuple(_term(term, namespace) for term in affinity.pod_anti_affinity.required),
            _jointly([_term(term, namespace) for term in affinity.pod_affinity.required]),
            tuple(_spread(each, pod.metadata) for each in spec.topology_spread_constraints),
            affinity.node_affinity.preferred,
            tuple(
                (_term(each.pod_affinity_term, namespace), sign * each.weight)
                for sign, rules in ((1, affinity.pod_affinity), (-1, affinity.pod_anti_affinity))
                for each in rules.preferred
            ),
            _invalid(pod) or _unsupported(pod),
        )
        return self._by_content.setdefault((*request.items(), rest), Shape(request, *rest))
