"""Device claims, and which devices they hold or are about to."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from muster.api import cel
from muster.api.devices import (
    MOST_CONSUMERS,
    Allocation,
    Alternative,
    Config,
    DeviceClass,
    ResourceClaim,
    ResourceSlice,
    Result,
    Results,
    Wanted,
)
from muster.api.objects import NodeSelector, NodeSelectorTerm, Requirement
from muster.api.quantity import Amounts, add
from muster.api.reasons import Reason, Wait
from muster.cluster.allocator import Allocator, Pick, covers
from muster.cluster.inventory import Inventory, Selectors
from muster.cluster.nodes import Counts, Mask, Node, Nodes
from muster.cluster.pods import Key, Pod
from muster.cluster.users import Users

# A class counts as a resource of its own name, unless that would be one of these.
_BUILT_IN = ("cpu", "memory", "pods", "ephemeral-storage")


def _alternatives(wanted: Wanted) -> dict[str, Alternative]:
    return {name: each for request in wanted.requests for name, each in request.alternatives.items()}


def certain_demand(claim: ResourceClaim) -> Amounts:
    """By class, the devices that it takes on any node."""
    total: Amounts = {}
    for request in claim.spec.devices.requests:
        if (exact := request.exactly) and not exact.admin_access and exact.device_class_name not in _BUILT_IN:
            add(total, {exact.device_class_name: 1 if exact.allocation_mode == "All" else exact.count})
    return total


class Devices:
    def __init__(self, nodes: Nodes) -> None:
        self._nodes = nodes
        self.claims: dict[Key, ResourceClaim] = {}
        self.classes: dict[str, DeviceClass] = {}
        self.slices: dict[str, ResourceSlice] = {}
        self.users = Users()
        self.inventory = Inventory(nodes, ())
        self.stale = False
        self.planned: dict[Key, Allocation] = {}
        """For the claims of pods that have a place, until the API shows an allocation."""
        self.holders: dict[Key, dict[str, Pod]] = {}
        """The pods on nodes that use each claim."""
        self.tentative: dict[Key, None] = {}
        """The plans that count on devices which are not free yet."""
        self._payers: dict[Key, str] = {}
        self._fixed: dict[str, dict[Key, Allocation]] = {}
        """The plans of the pods that are about to be bound. They may be half written, and must not change."""
        self._last: dict[Key, tuple[Node, Allocation]] = {}
        self._counted: dict[Key, tuple[Counts, list[int]]] = {}

    def take_stock(self) -> dict[str, Counts]:
        """Returns how many devices of each class each node can reach."""
        if self.stale:
            self.inventory, self.stale = Inventory(self._nodes, self.slices.values()), False
            self._counted.clear()
            self._last.clear()
            for key in self.claims:
                self._count(key)
        inventory, classes = self.inventory, (each for each in self.classes.items() if each[0] not in _BUILT_IN)
        return {name: inventory.by_node(inventory.matching(each.spec.selectors)) for name, each in classes}

    def put_claim(self, key: Key, old: ResourceClaim | None, new: ResourceClaim | None) -> bool:
        """True if the place of its pods is no longer good."""
        planned, allocation = self.planned.get(key), new.status.allocation if new else None
        gone = new is None or (old is not None and old.metadata.uid != new.metadata.uid)
        if gone or allocation:
            self._drop_plan(key)
            self._last.pop(key, None)
        self._count(key)
        if allocation is None:
            return gone or bool(old and old.status.allocation)
        return planned is not None and planned.devices.results != allocation.devices.results

    def allocation(self, key: Key) -> Allocation | None:
        return (self.claims[key].status.allocation or self.planned.get(key)) if key in self.claims else None

    def _indexes(self, allocation: Allocation) -> list[int]:
        index = self.inventory.index
        ids = ((each.driver, each.pool, each.device) for each in allocation.devices.results if not each.admin_access)
        return [index[each] for each in ids if each in index]

    def _count(self, key: Key) -> None:
        if counted := self._counted.pop(key, None):
            counted[0][counted[1]] -= 1
        if allocation := self.allocation(key):
            consumers = self.claims[key].status.reserved_for
            # The claim controller frees it once its pods are gone, but only if it was reserved for pods.
            going = key not in self.holders and consumers and all(each.resource == "pods" for each in consumers)
            counted = self._counted[key] = (
                self.inventory.lingering if going else self.inventory.held,
                self._indexes(allocation),
            )
            counted[0][counted[1]] += 1

    def fault(self, pod: Pod, key: Key) -> Wait | None:
        claim, subject = self.claims.get(key), f"ResourceClaim {key[1]}"
        assert pod.claims is not None
        if claim is None or claim.metadata.deletion_timestamp:
            return Wait(Reason.WAITING_FOR_DEVICES, f"{subject} {'is being deleted' if claim else 'does not exist'}.")
        if key in pod.claims.generated and not pod.owns(claim.metadata):
            return Wait(Reason.INVALID_SPEC, f"{subject} was not made for this pod.")
        if claim.status.allocation:
            return None
        alternatives = _alternatives(claim.spec.devices).values()
        for each in alternatives:
            if each.device_class_name not in self.classes:
                return Wait(Reason.WAITING_FOR_DEVICES, f"DeviceClass {each.device_class_name} does not exist.")
        if field := self._unsupported(claim.spec.devices, alternatives):
            return Wait(Reason.UNSUPPORTED, f"Muster cannot evaluate {field}, in {subject}. Use another scheduler.")
        return None

    def _unsupported(self, wanted: Wanted, alternatives: Iterable[Alternative]) -> str:
        used = {"distinctAttribute": any(each.distinct_attribute for each in wanted.constraints)}
        for each in alternatives:
            fields = {"adminAccess": each.admin_access, "tolerations": each.tolerations, "capacity": each.capacity}
            used |= {name: True for name, present in fields.items() if present}
            programs = [cel.compiled(selector.cel.expression) for selector in self.selectors(each)]
            used |= {f"a selector ({program.unsupported})": True for program in programs if program.unsupported}
            if self.inventory.unsupported and not self.inventory.matching(self.selectors(each)).any():
                for name, entries in self.inventory.unsupported.items():
                    if any(all(p.matches(e.source.driver, e.device) for p in programs) for e in entries):
                        used[f"devices with {name}"] = True
        return ", ".join(name for name, present in used.items() if present)

    def selectors(self, wanted: Alternative) -> Selectors:
        kind = self.classes.get(wanted.device_class_name)
        return (kind.spec.selectors if kind else ()) + wanted.selectors

    def free(self, *, hopeful: bool) -> Mask:
        held = self.inventory.held
        return np.logical_not(held if hopeful else held | self.inventory.lingering)

    def is_full(self, key: Key, pod: Pod) -> bool:
        consumers = self.claims[key].status.reserved_for if key in self.claims else ()
        return len({*(each.uid for each in consumers), *self.holders.get(key, ()), pod.uid}) > MOST_CONSUMERS

    def unallocated(self, pod: Pod) -> list[Key]:
        return [
            key for key in (pod.claims.devices if pod.claims else ()) if key in self.claims and not self.allocation(key)
        ]

    def pick(self, keys: list[Key], node: Node, *, hopeful: bool, regardless: bool = False) -> list[Pick] | None:
        held, lingering, near = self.inventory.held, self.inventory.lingering, self.inventory.near(node)
        free = {index for index in near if regardless or not (held[index] or (lingering[index] and not hopeful))}
        return Allocator(self.inventory, [self.claims[k].spec.devices for k in keys], near, free, self.selectors).run()

    def seat(self, pod: Pod, node: Node, delta: int) -> None:
        assert pod.claims is not None
        for key in pod.claims.devices:
            if delta > 0:
                self.holders.setdefault(key, {})[pod.uid] = pod
            else:
                del self.holders[key][pod.uid]
                if not self.holders[key]:
                    del self.holders[key]
                    self._drop_plan(key)
        if delta > 0 and not pod.node_name:
            fixed = self._fixed.get(pod.uid, {})
            self.planned |= {key: fixed[key] for key in self.unallocated(pod) if key in fixed}
            if keys := self.unallocated(pod):
                self._plan(keys, node)
        for key in pod.claims.devices:
            self._count(key)

    def fix(self, pod: Pod, *, about_to_bind: bool) -> None:
        if not about_to_bind:
            self._fixed.pop(pod.uid, None)
        elif pod.claims and pod.uid not in self._fixed:
            self._fixed[pod.uid] = {key: self.planned[key] for key in pod.claims.devices if key in self.planned}

    def is_overtaken(self, pod: Pod) -> bool:
        """Whether a device that was chosen for it has since gone, or been allocated by somebody else."""
        for key, allocation in self._fixed.get(pod.uid, {}).items():
            indexes = self._indexes(allocation)
            if len(indexes) < len(allocation.devices.results):
                return True
            if (self.inventory.held[indexes] + self.inventory.lingering[indexes] > 1).any():
                others = (each.status.allocation for other, each in self.claims.items() if other != key)
                if any(not set(indexes).isdisjoint(self._indexes(each)) for each in others if each):
                    return True
        return False

    def _payer(self, key: Key) -> str | None:
        """The one holder that is charged for the claim."""
        holders, payer = self.holders.get(key, {}), self._payers.get(key)
        return payer if payer in holders else next(iter(holders), None)

    def payers(self, pod: Pod) -> list[Pod]:
        """Call this once the pod is booked or gone. Returns those that are charged for its claims from now on."""
        found = []
        for key in pod.claims.devices if pod.claims else ():
            if payer := self._payer(key):
                self._payers[key] = payer
                found.append(self.holders[key][payer])
            else:
                self._payers.pop(key, None)
        return found

    def _plan(self, keys: list[Key], node: Node) -> None:
        inventory = self.inventory
        last = {key: self._last[key][1] for key in keys if key in self._last and self._last[key][0] is node}
        indexes = [index for allocation in last.values() for index in self._indexes(allocation)]
        if len(last) == len(keys) and not (inventory.held[indexes].any() or inventory.lingering[indexes].any()):
            self.planned |= last
            return
        # A nominee is seated while its victims still hold their devices. It is planned again before it is bound.
        for hopeful, regardless in ((False, False), (True, False), (True, True)):
            if (picks := self.pick(keys, node, hopeful=hopeful, regardless=regardless)) is not None:
                for index, key in enumerate(keys):
                    self.planned[key] = self._allocation(key, [pick for pick in picks if pick.claim == index], node)
                    self._last[key] = node, self.planned[key]
                self.tentative |= dict.fromkeys(keys if hopeful else ())
                return

    def _drop_plan(self, key: Key) -> None:
        self.planned.pop(key, None)
        self.tentative.pop(key, None)

    def firm_up(self) -> list[Pod]:
        """Plan the shared claims of nominees again, which none of them can do alone. Returns those that it helps."""
        helped: list[Pod] = []
        for key in [key for key in self.tentative if self.users.is_shared(key)]:
            self._drop_plan(key)
            self._count(key)
            if node := next(iter(self.holders[key].values())).node:
                self._plan([key], node)
            self._count(key)
            helped += [] if key in self.tentative else self.holders[key].values()
        return helped

    def _allocation(self, key: Key, picks: list[Pick], node: Node) -> Allocation:
        wanted, entries = self.claims[key].spec.devices, [self.inventory.entries[pick.device] for pick in picks]
        alternatives, chosen = _alternatives(wanted), list(dict.fromkeys(pick.request for pick in picks))
        classes = ((name, self.classes.get(alternatives[name].device_class_name)) for name in chosen)
        config = [
            Config((name,), each.opaque, "FromClass") for name, kind in classes if kind for each in kind.spec.config
        ]
        config += [
            Config(each.requests, each.opaque, "FromClaim")
            for each in wanted.config
            if any(covers(each.requests, name) for name in chosen)
        ]
        # The API server allows a slice's selector only one term.
        terms = [each.source.node_selector.node_selector_terms[0] for each in entries if each.source.node_selector]
        reach = NodeSelectorTerm(
            tuple(dict.fromkeys(each for term in terms for each in term.match_expressions)),
            tuple(dict.fromkeys(each for term in terms for each in term.match_fields)),
        )
        if any(entry.source.node_name for entry in entries):
            reach = NodeSelectorTerm(match_fields=(Requirement("metadata.name", "In", (node.name,)),))
        results = tuple(Result(pick.request, *entry.id) for pick, entry in zip(picks, entries, strict=True))
        return Allocation(
            Results(results, tuple(config)), None if reach == NodeSelectorTerm() else NodeSelector((reach,))
        )

    def beyond_request(self, pod: Pod) -> Amounts:
        """What a placed pod is charged for, and its shape could not say: shared claims, `All`, `firstAvailable`."""
        total: Counter[str] = Counter()
        for key in pod.claims.devices if pod.claims else ():
            if self._payer(key) == pod.uid and (allocation := self.allocation(key)):
                asked = _alternatives(self.claims[key].spec.devices)
                results = (
                    each for each in allocation.devices.results if not each.admin_access and each.request in asked
                )
                total.update(asked[each.request].device_class_name for each in results)
        return {name: more for name, count in total.items() if (more := count - pod.shape.request.get(name, 0)) > 0}
