"""Volume claims, the volumes and classes that could serve them, and the plans for those that are unbound."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from fractions import Fraction
from typing import NamedTuple

from muster.api import selector
from muster.api.names import ZONE_LABEL
from muster.api.objects import NodeSelector, NodeSelectorTerm, Quantities, Requirement
from muster.api.quantity import parse_quantity
from muster.api.storage import (
    Attached,
    Attachment,
    Driver,
    PersistentVolume,
    StorageCapacity,
    StorageClass,
    StorageNode,
    VolumeClaim,
    attached_as,
    driver_of,
)
from muster.cluster.nodes import Node
from muster.cluster.pods import Key, Pod
from muster.cluster.reach import Reach
from muster.cluster.users import Users

NO_PROVISIONER = "kubernetes.io/no-provisioner"
_MANY_NODES = frozenset(("ReadWriteMany", "ReadOnlyMany"))
_BETA = "failure-domain.beta.kubernetes.io/"
_ZONE_LABELS = (ZONE_LABEL, "topology.kubernetes.io/region", f"{_BETA}zone", f"{_BETA}region")


class Intent(NamedTuple):
    """For an unbound claim: an existing volume, or if that is empty, provisioning for the node."""

    node: str
    volume: str


def _size(quantities: Quantities) -> Fraction:
    return parse_quantity(quantities.get("storage", 0))


def class_of(source: VolumeClaim | PersistentVolume) -> str:
    beta = source.metadata.annotations.storage_class
    return source.spec.storage_class_name if beta is None else beta


def is_bound(claim: VolumeClaim) -> bool:
    return bool(claim.spec.volume_name) and claim.metadata.annotations.bind_completed is not None


def _terms(volume: PersistentVolume) -> list[selector.Selector]:
    affinity = volume.spec.node_affinity.required
    return (
        [term.match_expressions for term in affinity.node_selector_terms if term.match_expressions]
        if affinity
        else [()]
    )


def reaches(volume: PersistentVolume, *, ephemeral: bool) -> Iterator[NodeSelector]:
    """Its node affinity, and its zone labels as selectors. A node that has no such label at all is in every zone."""
    if volume.spec.node_affinity.required:
        yield NodeSelector(tuple(map(NodeSelectorTerm, _terms(volume))))
    for key in () if ephemeral else _ZONE_LABELS:  # kube-scheduler does not read the labels of an ephemeral one.
        if key in volume.metadata.labels and all(
            values := tuple(map(str.strip, volume.metadata.labels[key].split("__")))
        ):
            terms = (
                (Requirement(key, "In", values),),
                (
                    Requirement(key, "DoesNotExist"),
                    Requirement(key.replace(_BETA, "topology.kubernetes.io/"), "In", values),
                ),
                tuple(Requirement(each, "DoesNotExist") for each in _ZONE_LABELS),
            )
            yield NodeSelector(tuple(map(NodeSelectorTerm, terms)))


class Volumes:
    def __init__(self) -> None:
        self.claims: dict[Key, VolumeClaim] = {}
        self.volumes: dict[str, PersistentVolume] = {}
        self.classes: dict[str, StorageClass] = {}
        self.capacities: dict[Key, StorageCapacity] = {}
        self.drivers: dict[str, Driver] = {}
        self.nodes: dict[str, StorageNode] = {}
        self.attachments: dict[str, Attachment] = {}
        self.users = Users()
        self.intents: dict[Key, Intent] = {}
        self.failed_on: dict[Key, tuple[str, ...]] = {}
        """The nodes for which a claim's provisioning has failed."""
        self.promised: dict[Key, str] = {}
        """The volume whose claimRef names each claim."""
        self._named_by: dict[str, Key] = {}
        self._seated: dict[Key, int] = {}
        self._last: dict[Key, Intent] = {}
        self._taken: set[str] = set()
        self._available: defaultdict[str, Reach[str]] = defaultdict(Reach)
        self._capacity: defaultdict[str, Reach[Key]] = defaultdict(Reach)
        self._attached: dict[str, set[str]] = {}

    # Events

    def put_claim(self, key: Key, old: VolumeClaim | None, new: VolumeClaim | None) -> bool:
        """True if the place of its pods is no longer good."""
        if old and self._named_by.get(old.spec.volume_name) == key:
            del self._named_by[old.spec.volume_name]
        if new and new.spec.volume_name:
            self._named_by[new.spec.volume_name] = key
        if new is None or is_bound(new):
            self.failed_on.pop(key, None)
            self._last.pop(key, None)
            return new is None
        if old and (node := old.metadata.annotations.selected_node) and not new.metadata.annotations.selected_node:
            self.failed_on[key] = (*self.failed_on.get(key, ())[-15:], node)
            return True
        return False

    def put_volume(self, name: str, old: PersistentVolume | None, new: PersistentVolume | None) -> list[Key]:
        """Returns the claims that it is or was meant for."""
        keys = [(ref.namespace, ref.name) for each in (old, new) if each and (ref := each.spec.claim_ref)]
        if old:
            self._available[class_of(old)].discard(name)
            if old.spec.claim_ref and self.promised.get(keys[0]) == name:
                del self.promised[keys[0]]
        if new and not new.metadata.deletion_timestamp:
            if new.spec.claim_ref is None and new.status.phase == "Available":
                self._available[class_of(new)].add(name, _terms(new))
            elif new.spec.claim_ref and new.status.phase not in ("Released", "Failed"):
                self.promised[keys[-1]] = name
        return [self._named_by[name], *keys] if name in self._named_by else keys

    def put_capacity(self, key: Key, old: StorageCapacity | None, new: StorageCapacity | None) -> None:
        if old:
            self._capacity[old.storage_class_name].discard(key)
        if new and new.node_topology is not None:
            self._capacity[new.storage_class_name].add(key, [selector.from_object(new.node_topology)])

    def put_attachment(self, name: str, old: Attachment | None, new: Attachment | None) -> None:
        if old:
            self._attached[old.spec.node_name].remove(name)
            if not self._attached[old.spec.node_name]:
                del self._attached[old.spec.node_name]
        if new:
            self._attached.setdefault(new.spec.node_name, set()).add(name)

    # What a claim means for a pod

    def fault(self, pod: Pod, key: Key) -> str:
        """Completes "PersistentVolumeClaim NAME ...", if no node would do."""
        claim = self.claims.get(key)
        if claim is None:
            return "does not exist"
        if claim.metadata.deletion_timestamp or claim.status.phase == "Lost":
            return "is being deleted" if claim.metadata.deletion_timestamp else "has lost its volume"
        assert pod.claims is not None
        if key in pod.claims.generated and not pod.owns(claim.metadata):
            return "was not made for this pod"
        if is_bound(claim):
            return "" if claim.spec.volume_name in self.volumes else "is bound to a volume that does not exist"
        kind = self.classes.get(class_of(claim))
        delayed = kind and kind.volume_binding_mode == "WaitForFirstConsumer" and not claim.spec.volume_name
        return "" if delayed else "is not bound yet"

    def likeness(self, key: Key) -> Hashable:
        """Equal for claims that any node would serve equally well."""
        claim = self.claims[key]
        spec, attached = claim.spec, self.attached_for(key)
        if self.users.is_shared(key) or key in self.failed_on or (key in self.promised and not is_bound(claim)):
            return key, is_bound(claim), claim.metadata.annotations.selected_node
        if is_bound(claim):
            return attached and attached[0]
        labels = spec.selector and selector.from_object(spec.selector)
        terms = spec.access_modes, spec.volume_mode, spec.volume_attributes_class_name, labels
        return class_of(claim), _size(spec.resources.requests), claim.metadata.annotations.selected_node, terms

    def unbound(self, pod: Pod) -> list[Key]:
        """The smallest first, so that each takes the smallest volume that serves."""
        keys = [
            k for k in (pod.claims.volumes if pod.claims else ()) if k in self.claims and not is_bound(self.claims[k])
        ]
        return sorted(keys, key=lambda key: _size(self.claims[key].spec.resources.requests))

    def is_exclusive_and_used(self, key: Key) -> bool:
        return key in self._seated and key in self.claims and "ReadWriteOncePod" in self.claims[key].spec.access_modes

    # Unbound claims

    def plan(self, pod: Pod, node: Node) -> dict[Key, Intent] | None:
        """How the pod's unbound claims could all be served on the node."""
        found: dict[Key, Intent] = {}
        for key in self.unbound(pod):
            intent = self._intent(key, node, {each.volume for each in found.values()})
            if intent is None:
                return None
            found[key] = intent
        return found

    def _intent(self, key: Key, node: Node, chosen: set[str]) -> Intent | None:
        claim, labels, shared = self.claims[key], node.facts.labels, self.intents.get(key)
        if shared and not shared.volume:
            # It is made for the first pod's node. Whether the others can reach it is checked once it exists.
            near = shared.node == node.name or not _MANY_NODES.isdisjoint(claim.spec.access_modes)
            return shared if near and self._can_provision(claim, node) else None
        if pinned := claim.metadata.annotations.selected_node:
            return Intent(node.name, "") if pinned == node.name and self._can_provision(claim, node) else None
        meant = self.volumes.get(shared.volume if shared else self.promised.get(key, ""))
        if meant and self._suits(meant, claim):
            if any(selector.matches(term, labels) for term in _terms(meant)):
                return Intent(node.name, meant.metadata.name)
            return Intent(node.name, "") if not shared and self._can_provision(claim, node) else None
        names = (n for n in self._available[class_of(claim)].near(labels) if n not in chosen and n not in self._taken)
        if suitable := [name for name in names if self._suits(self.volumes[name], claim)]:
            last = self._last.get(key)
            if last and last.node == node.name and last.volume in suitable:
                return last
            return Intent(node.name, min(suitable, key=self._worth))
        return Intent(node.name, "") if self._can_provision(claim, node) else None

    def _worth(self, name: str) -> tuple[Fraction, int, str]:
        spec = self.volumes[name].spec
        return _size(spec.capacity), len(spec.access_modes), name

    def _suits(self, volume: PersistentVolume, claim: VolumeClaim) -> bool:
        has, wants = volume.spec, claim.spec
        if (
            _size(has.capacity) < _size(wants.resources.requests)
            or (has.volume_mode, class_of(volume)) != (wants.volume_mode, class_of(claim))
            or has.volume_attributes_class_name != wants.volume_attributes_class_name
        ):
            return False
        if ref := has.claim_ref:
            return (ref.namespace, ref.name) == (claim.metadata.namespace, claim.metadata.name) and ref.uid in (
                "",
                claim.metadata.uid,
            )
        labels = selector.from_object(wants.selector) if wants.selector else ()
        return set(wants.access_modes) <= set(has.access_modes) and selector.matches(labels, volume.metadata.labels)

    def _can_provision(self, claim: VolumeClaim, node: Node) -> bool:
        kind, labels = self.classes.get(class_of(claim)), node.facts.labels
        if kind is None or kind.provisioner in ("", NO_PROVISIONER):
            return False
        terms = [term.match_label_expressions for term in kind.allowed_topologies]
        if terms and not any(term and all(labels.get(each.key) in each.values for each in term) for term in terms):
            return False
        driver = self.drivers.get(kind.provisioner)
        if driver is None or not driver.spec.storage_capacity:
            return True
        reports = (self.capacities[key] for key in self._capacity[kind.metadata.name].near(labels))
        sizes = (each.capacity if each.maximum_volume_size is None else each.maximum_volume_size for each in reports)
        return any(size is not None and parse_quantity(size) >= _size(claim.spec.resources.requests) for size in sizes)

    def seat(self, pod: Pod, node: Node, delta: int) -> None:
        assert pod.claims is not None
        for key in pod.claims.volumes:
            self._seated[key] = self._seated.get(key, 0) + delta
            if not self._seated[key]:
                del self._seated[key]
                if intent := self.intents.pop(key, None):
                    self._taken.discard(intent.volume)
        if delta > 0 and not pod.node_name:
            for key, intent in (self.plan(pod, node) or {}).items():
                self.intents[key] = self._last[key] = self.intents.get(key, intent)
                self._taken.add(intent.volume)

    # Attachments

    def attached_for(self, key: Key) -> Attached | None:
        claim = self.claims.get(key)
        if claim is None:
            return None
        if volume := self.volumes.get(claim.spec.volume_name):
            return attached_as(volume.spec)
        kind = self.classes.get(class_of(claim))
        return (driver_of(kind.provisioner), "/".join(key)) if kind else None

    def attached_by(self, pod: Pod) -> set[Attached]:
        if pod.claims is None:
            return set()
        return set(filter(None, (*map(self.attached_for, pod.claims.volumes), *map(attached_as, pod.claims.disks))))

    def can_attach(self, pod: Pod, node: Node, *, with_leftovers: bool) -> bool:
        drivers = self.nodes[node.name].spec.drivers or () if node.name in self.nodes else ()
        limits = {each.name: each.allocatable.most for each in drivers if each.allocatable.most is not None}
        wanted = {each for each in self.attached_by(pod) if each[0] in limits} if limits else set()
        if not wanted:
            return True
        there = set[Attached]().union(*map(self.attached_by, node.pods.values()))
        # As in kube-scheduler, a leftover attachment of one of the pod's own volumes takes a place of its own.
        new = Counter(driver for driver, _ in wanted - there)
        for name in self._attached.get(node.name, ()) if with_leftovers else ():
            spec = self.attachments[name].spec
            if (volume := self.volumes.get(spec.source.persistent_volume_name)) and volume.spec.csi:
                there.add((spec.attacher, volume.spec.csi.volume_handle))
        return all(sum(each[0] == driver for each in there) + new[driver] <= limits[driver] for driver in new)
