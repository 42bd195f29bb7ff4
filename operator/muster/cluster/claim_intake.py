"""The feeds for storage and devices."""

from collections.abc import Callable
from typing import Any

from muster.api import kinds
from muster.api.kinds import Kind
from muster.api.objects import Object
from muster.api.storage import PersistentVolume
from muster.cluster.cluster import Cluster
from muster.cluster.devices import Devices
from muster.cluster.feeds import Feed, by_name, by_namespace, stored
from muster.cluster.lines import CLAIMS
from muster.cluster.pods import Key
from muster.cluster.volumes import Volumes


def claim_feeds(cluster: Cluster) -> dict[Kind[Object], Feed]:
    volumes, devices = cluster.claims.volumes, cluster.claims.devices

    def changed(*_: object) -> None:
        cluster.version += 1
        cluster.nodes.version += 1  # A ranking may have ruled nodes out for this.
        cluster.lines.wake(CLAIMS)

    def then_changed(put: Callable[[Any, Any, Any], None]) -> Callable[[Any, Any, Any], None]:
        def both(key: object, old: object, new: object) -> None:
            put(key, old, new)
            changed()

        return both

    def claim(store: Volumes | Devices) -> Callable[[Key, Any, Any], None]:
        def put(key: Key, old: Any, new: Any) -> None:
            users = store.users.of(key)
            if store.put_claim(key, old, new):
                cluster.spoil(pod.uid for pod in users)
            cluster.rebook(users)

        return then_changed(put)

    def volume(name: str, old: PersistentVolume | None, new: PersistentVolume | None) -> None:
        meant_for = volumes.put_volume(name, old, new)
        if new is None or new.spec.claim_ref:
            for key in [key for key, intent in volumes.intents.items() if intent.volume == name]:
                if new is None or key != meant_for[-1]:  # Somebody else has taken it.
                    cluster.spoil(pod.uid for pod in volumes.users.of(key))
                    meant_for.insert(0, key)
        cluster.rebook({pod: None for key in meant_for for pod in volumes.users.of(key)})

    def storage_class(*_: object) -> None:
        cluster.rebook(volumes.users.waiting())

    def published(*_: object) -> None:
        devices.stale = True

    return {
        kinds.STORAGE_CLASSES: stored(by_name, volumes.classes, then_changed(storage_class)),
        kinds.STORAGE_DRIVERS: stored(by_name, volumes.drivers, changed),
        kinds.STORAGE_NODES: stored(by_name, volumes.nodes, changed),
        kinds.STORAGE_CAPACITIES: stored(by_namespace, volumes.capacities, then_changed(volumes.put_capacity)),
        kinds.ATTACHMENTS: stored(by_name, volumes.attachments, then_changed(volumes.put_attachment)),
        kinds.VOLUMES: stored(by_name, volumes.volumes, then_changed(volume)),
        kinds.VOLUME_CLAIMS: stored(by_namespace, volumes.claims, claim(volumes)),
        kinds.DEVICE_CLASSES: stored(by_name, devices.classes, published),
        kinds.SLICES: stored(by_name, devices.slices, published),
        kinds.DEVICE_CLAIMS: stored(by_namespace, devices.claims, claim(devices)),
    }
