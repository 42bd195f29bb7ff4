"""What a pod's volume and device claims add to its shape, and whether they are ready for its bind."""

import dataclasses
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from weakref import WeakValueDictionary

from muster.api.objects import NodeSelector
from muster.api.quantity import add
from muster.api.reasons import Reason, Wait
from muster.cluster.devices import Devices, certain_demand
from muster.cluster.nodes import Node, Nodes
from muster.cluster.pods import Key, Pod
from muster.cluster.shapes import Shape
from muster.cluster.volumes import Volumes, is_bound, reaches


class Claims:
    def __init__(self, nodes: Nodes) -> None:
        self.volumes = Volumes()
        self.devices = Devices(nodes)
        self.hopeful = False
        """Set during a victim search: what is held only until a controller has tidied up counts as free."""
        self.abandoned: dict[str, Pod] = {}
        """Muster's pods that have devices reserved, and no place."""
        self._shapes: WeakValueDictionary[Hashable, Shape] = WeakValueDictionary()

    @contextmanager
    def hoping(self) -> Iterator[None]:
        self.hopeful = True
        try:
            yield
        finally:
            self.hopeful = False

    def replace(self, old: Pod | None, new: Pod | None) -> list[Pod]:
        """Returns the other pods that must be booked again."""
        pod, before, after = new or old, old and old.claims, new and new.claims
        if pod is None or not (before or after):
            return []
        self.abandoned.pop(pod.uid, None)
        others = self.volumes.users.replace(
            pod.uid, before.volumes if before else (), after.volumes if after else (), new
        )
        others += self.devices.users.replace(
            pod.uid, before.devices if before else (), after.devices if after else (), new
        )
        if new is None:
            self.devices.fix(pod, about_to_bind=False)
        return others

    def seat(self, pod: Pod, node: Node, delta: int) -> None:
        self.volumes.seat(pod, node, delta)
        self.devices.seat(pod, node, delta)

    def reserved(self, pod: Pod) -> list[Key]:
        claims = self.devices.claims
        keys = (key for key in (pod.claims.devices if pod.claims else ()) if key in claims)
        return [key for key in keys if any(each.uid == pod.uid for each in claims[key].status.reserved_for)]

    def awaited(self, pod: Pod) -> Wait | None:
        """None once the pod may be bound."""
        if self.volumes.unbound(pod):
            return Wait(Reason.WAITING_FOR_VOLUMES, "Its room is kept for it, and its volumes are being prepared.")
        if pod.claims and len(self.reserved(pod)) < len(pod.claims.devices):
            return Wait(Reason.WAITING_FOR_DEVICES, "Its room is kept for it, and its devices are being allocated.")
        return None

    def shape_of(self, pod: Pod, *, about_to_bind: bool) -> Shape:
        assert pod.claims is not None
        volumes, devices, stated = self.volumes, self.devices, pod.stated
        devices.fix(pod, about_to_bind=about_to_bind)
        request = dict(stated.request)
        for key in pod.claims.devices:
            if key in devices.claims and not devices.users.is_shared(key):
                add(request, certain_demand(devices.claims[key]))
        likeness: list[Hashable] = []
        within: list[tuple[str, NodeSelector]] = []
        fault = None
        if pod.group and not pod.node_name:
            self.abandoned.pop(pod.uid, None)
            if not about_to_bind and self.reserved(pod):
                self.abandoned[pod.uid] = pod
            fault = stated.fault or self._fault(pod)
            for key in pod.claims.volumes if fault is None else ():
                likeness.append(volumes.likeness(key))
                if is_bound(bound := volumes.claims[key]):
                    volume = volumes.volumes[bound.spec.volume_name]
                    within += [("volumes", each) for each in reaches(volume, ephemeral=key in pod.claims.generated)]
            for key in pod.claims.devices if fault is None else ():
                wanted, allocation = devices.claims[key].spec.devices, devices.claims[key].status.allocation
                likeness.append(
                    key if allocation or devices.users.is_shared(key) else (wanted.requests, wanted.constraints)
                )
                if allocation and allocation.node_selector:
                    within.append(("allocated devices", allocation.node_selector))
            likeness += pod.claims.disks
        content = stated, *request.items(), tuple(likeness), tuple(within), fault
        shape = self._shapes.get(content)
        if shape is None:
            constraints = stated.constraints._replace(reaches=tuple(within))
            shape = self._shapes[content] = dataclasses.replace(
                stated, request=request, constraints=constraints, fault=fault, claims=tuple(likeness)
            )
        return shape

    def _fault(self, pod: Pod) -> Wait | None:
        assert pod.claims is not None
        for key in pod.claims.volumes:
            if cause := self.volumes.fault(pod, key):
                return Wait(Reason.WAITING_FOR_VOLUMES, f"PersistentVolumeClaim {key[1]} {cause}.")
        if pod.claims.unnamed:
            return Wait(
                Reason.WAITING_FOR_DEVICES, f"The claim {pod.claims.unnamed} has yet to be made from its template."
            )
        if pod.uid in self.abandoned:
            return Wait(Reason.WAITING_FOR_DEVICES, "The devices of a plan that was dropped are being given back.")
        return next(filter(None, (self.devices.fault(pod, key) for key in pod.claims.devices)), None)
