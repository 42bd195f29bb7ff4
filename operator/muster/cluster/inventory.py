"""The devices that drivers publish, as arrays. It is built afresh when a slice or a class changes."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from muster.api import cel
from muster.api.devices import Device, DeviceSelector, ResourceSlice, SliceSpec
from muster.cluster.nodes import Counts, Mask, Node, Nodes
from muster.cluster.selection import in_any_term

DeviceId = tuple[str, str, str]
"""Driver, pool and name."""
Selectors = tuple[DeviceSelector, ...]
MOST_MASKS = 256


class Entry(NamedTuple):
    source: SliceSpec
    device: Device
    complete: bool
    """Whether all of its pool's slices are known."""

    @property
    def id(self) -> DeviceId:
        return self.source.driver, self.source.pool.name, self.device.name


def _unsupported(source: SliceSpec, device: Device) -> str:
    used = {
        "perDeviceNodeSelection": source.per_device_node_selection,
        "taints": any(taint.effect in ("NoSchedule", "NoExecute") for taint in device.taints),
        "consumesCounters": device.consumes_counters,
        "bindingConditions": device.binding_conditions,
        "bindsToNode": device.binds_to_node,
        "allowMultipleAllocations": device.allow_multiple_allocations,
    }
    return next((name for name, present in used.items() if present), "")


class Inventory:
    def __init__(self, nodes: Nodes, slices: Iterable[ResourceSlice]) -> None:
        self._nodes = nodes
        pools: dict[tuple[str, str], list[SliceSpec]] = {}
        for each in slices:
            pools.setdefault((each.spec.driver, each.spec.pool.name), []).append(each.spec)
        self.entries: list[Entry] = []
        self.index: dict[DeviceId, int] = {}
        self.unsupported: dict[str, list[Entry]] = {}
        """By the field that keeps Muster from allocating them."""
        self._local: dict[str, list[int]] = {}
        self._remote: list[tuple[SliceSpec, range]] = []
        for pool in sorted(pools):
            newest = max(source.pool.generation for source in pools[pool])
            current = [source for source in pools[pool] if source.pool.generation == newest]
            for source in current:
                self._include(source, len(current) >= source.pool.resource_slice_count)
        self.held = np.zeros(len(self.entries), np.int64)
        self.lingering = np.zeros(len(self.entries), np.int64)
        """Still allocated, to claims whose pods are gone."""
        self._masks: dict[Selectors, Mask] = {}

    def _include(self, source: SliceSpec, complete: bool) -> None:
        first = len(self.entries)
        for device in source.devices:
            entry = Entry(source, device, complete)
            if field := _unsupported(source, device):
                self.unsupported.setdefault(field, []).append(entry)
            elif self.index.setdefault(entry.id, len(self.entries)) == len(self.entries):
                self.entries.append(entry)
        if source.node_name:
            self._local.setdefault(source.node_name, []).extend(range(first, len(self.entries)))
        else:
            self._remote.append((source, range(first, len(self.entries))))

    def matching(self, selectors: Selectors) -> Mask:
        if selectors not in self._masks:
            mask = self.matching(selectors[:-1]).copy() if selectors else np.ones(len(self.entries), np.bool_)
            if selectors:
                test = cel.compiled(selectors[-1].cel.expression).matches
                entries = map(self.entries.__getitem__, np.flatnonzero(mask).tolist())
                mask[mask] = [test(entry.source.driver, entry.device) for entry in entries]
            if len(self._masks) >= MOST_MASKS:
                self._masks.clear()
            self._masks[selectors] = mask
        return self._masks[selectors]

    def _reach(self, source: SliceSpec) -> Mask:
        nodes, chosen = self._nodes, source.node_selector
        return nodes.memo(chosen, lambda: in_any_term(nodes, chosen)) if chosen else nodes.present

    def near(self, node: Node) -> list[int]:
        remote = (index for source, indexes in self._remote if self._reach(source)[node.index] for index in indexes)
        return [*self._local.get(node.name, ()), *remote]

    def by_node(self, devices: Mask) -> Counts:
        """How many of these devices each node can reach."""
        nodes = self._nodes

        def homes() -> Counts:
            found = (nodes.by_name.get(entry.source.node_name) for entry in self.entries)
            return np.fromiter((node.index if node and node.present else nodes.size for node in found), np.int64)

        counts = np.bincount(nodes.memo(self, homes)[devices], minlength=nodes.size + 1)[:-1]
        for source, indexes in self._remote:
            counts += self._reach(source) * np.count_nonzero(devices[indexes.start : indexes.stop])
        return counts
