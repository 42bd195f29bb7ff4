"""Nodes as arrays: one row for each resource, one slot for each node."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, Any, NamedTuple, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from muster.api import objects
from muster.api.names import DEFAULT_POOL
from muster.api.quantity import Amounts, add, parse_all, round_up
from muster.cluster.pods import Pod
from muster.cluster.sharing import shared_text

Mask = NDArray[np.bool_]
Counts = NDArray[np.int64]
Floats = NDArray[np.float64]
T = TypeVar("T")

# Rows hold int64, and `1E` CPU does not fit one. Sums stay exact in Python integers; only the rows are clamped.
CEILING = 2**62
MEMO_SIZE = 4096
NOTHING: dict[str, Counts] = {}
_DOWN = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")


class NodeFacts(NamedTuple):
    labels: dict[str, str]
    taints: tuple[objects.Taint, ...]
    cordoned: bool
    allocatable: Amounts
    unavailable_from: str | None = None

    @classmethod
    def of(cls, node: objects.Node) -> NodeFacts:
        amounts = round_up(parse_all(node.status.allocatable))
        allocatable = {shared_text(name): min(amount, CEILING - 1) for name, amount in amounts.items() if amount > 0}
        return cls(
            {shared_text(key): shared_text(value) for key, value in node.metadata.labels.items()},
            node.spec.taints,
            node.spec.unschedulable,
            allocatable,
            node.metadata.annotations.unavailable_from,
        )

    @property
    def closes(self) -> float:
        """When its maintenance begins. A time that cannot be read may have passed."""
        if self.unavailable_from is None:
            return math.inf
        try:
            return msgspec.convert(self.unavailable_from, Annotated[datetime, msgspec.Meta(tz=True)]).timestamp()  # type: ignore[no-any-return]
        except msgspec.ValidationError:
            return -math.inf


_ABSENT = NodeFacts({}, (), False, {})


@dataclass(eq=False, slots=True)
class Node:
    """Also stands for a node that pods name but that does not exist, so that event order does not matter."""

    name: str
    index: int
    facts: NodeFacts = _ABSENT
    stated: NodeFacts = _ABSENT
    """`facts` adds its devices, by class."""
    devices: Amounts = field(default_factory=dict)
    pool: str = DEFAULT_POOL
    also_selected_by: tuple[str, ...] = ()
    """Younger policies."""
    used: Amounts = field(default_factory=dict)
    foreign: Amounts = field(default_factory=dict)
    pods: dict[str, Pod] = field(default_factory=dict)

    @property
    def present(self) -> bool:
        return self.facts is not _ABSENT


class Column(NamedTuple):
    """One label over all nodes. `values[codes[node.index]]` is the node's value; code 0 means no such label."""

    codes: Counts
    values: list[str | None]


class Nodes:
    def __init__(self) -> None:
        self.by_name: dict[str, Node] = {}
        self.slots: list[Node | None] = []
        self.free: dict[str, Counts] = {}
        self.withheld: dict[str, Counts] = NOTHING
        """Set during a turn: the part of `free` that the group may not use. Negative for room that is yet to come."""
        self.version = 0
        """Rises with every change to the rows."""
        self.edition = 0
        """Rises with every change to the nodes' facts."""
        self._foreign: dict[str, Floats] = {}
        self._vacant: list[int] = []
        self._totals: list[tuple[int, object, dict[str, float]]] = [(-1, None, {})] * 2
        self._memo: dict[Hashable, Any] = {}

    @property
    def size(self) -> int:
        """The length of every row."""
        return len(self.slots)

    def at(self, index: int) -> Node:
        return self.slots[index]  # type: ignore[return-value]

    def named(self, name: str) -> Node:
        node = self.by_name.get(name)
        if node is None:
            if not self._vacant:
                self._grow()
            node = self.by_name[name] = Node(name, self._vacant.pop())
            self.slots[node.index] = node
        return node

    def _grow(self) -> None:
        extra = max(8, self.size // 8)
        self._vacant = list(reversed(range(self.size, self.size + extra)))
        self.slots += [None] * extra
        self.free = {resource: np.pad(row, (0, extra)) for resource, row in self.free.items()}
        self._foreign = {resource: np.pad(row, (0, extra)) for resource, row in self._foreign.items()}
        self._changed()

    def _changed(self) -> None:
        self._memo.clear()
        self.version += 1
        self.edition += 1

    def update(self, name: str, facts: NodeFacts | None) -> bool:
        """Set or delete a node. False when nothing that scheduling reads has changed, as with a heartbeat."""
        node = self.named(name)
        if facts is not None and node.present and facts == node.stated:
            return False
        node.stated = facts or _ABSENT
        self._rewrite(node)
        self.prune(node)
        return True

    def move(self, node: Node, pool: str) -> None:
        node.pool = pool
        self._changed()

    def stock(self, classes: dict[str, Counts]) -> list[Node]:
        """Set how many devices of each class each node can reach. Returns the nodes that changed."""
        rows, changed = {name: row.tolist() for name, row in classes.items()}, []
        for node in self.by_name.values():
            devices = {name: row[node.index] for name, row in rows.items() if row[node.index]}
            if devices != node.devices:
                node.devices = devices
                self._rewrite(node)
                changed.append(node)
        return changed

    def _rewrite(self, node: Node) -> None:
        node.facts = stated = node.stated
        if node.devices and stated is not _ABSENT:
            node.facts = stated._replace(allocatable=node.devices | stated.allocatable)
        for resource in node.facts.allocatable.keys() - self.free.keys():
            self.free[resource] = np.zeros(self.size, np.int64)
            self._foreign[resource] = np.zeros(self.size)
            for other in self.by_name.values():
                self._write(other, resource)
        for resource in self.free:
            self._write(node, resource)
        self._changed()

    def prune(self, node: Node) -> None:
        """Give up the slot of a node that neither exists nor has pods."""
        if not node.present and not node.pods and self.by_name.get(node.name) is node:
            del self.by_name[node.name]
            self.slots[node.index] = None
            self._vacant.append(node.index)

    def _write(self, node: Node, resource: str, foreign: bool = True) -> None:
        free = node.facts.allocatable.get(resource, 0) - node.used.get(resource, 0)
        self.free[resource][node.index] = free if free > -CEILING else -CEILING
        if foreign:
            self._foreign[resource][node.index] = min(node.foreign.get(resource, 0), CEILING)

    def charge(self, node: Node, pod: Pod, times: int) -> None:
        """Take (1) or give back (-1) the pod's room."""
        request = pod.shape.request
        add(node.used, request, times)
        if times > 0:
            node.pods[pod.uid] = pod
        else:
            del node.pods[pod.uid]
        if foreign := pod.group is None:
            add(node.foreign, request, times)
        for resource in request:
            if resource in self.free:
                self._write(node, resource, foreign)
        self.version += 1

    def free_in_all(self, withheld: dict[str, Counts] = NOTHING) -> Mapping[str, float]:
        """Never too low, in spite of floating point."""
        version, under, total = self._totals[bool(withheld)]
        if version != self.version or under is not withheld:
            rows = ((name, row - withheld[name] if name in withheld else row) for name, row in self.free.items())
            total = {name: float(np.add.reduce(np.maximum(row, 0), dtype=float)) * (1 + 1e-12) for name, row in rows}
            self._totals[bool(withheld)] = self.version, withheld, total
        return total

    def memo(self, key: Hashable, compute: Callable[[], T]) -> T:
        """A value that depends only on the nodes' facts, kept until one changes. Callers must not modify it."""
        value: T | None = self._memo.get(key)
        if value is None:
            value = compute()
            if len(self._memo) >= MEMO_SIZE:
                self._memo.clear()
            self._memo[key] = value
        return value

    def where(self, test: Callable[[Node], bool]) -> Mask:
        return np.fromiter((node is not None and node.present and test(node) for node in self.slots), np.bool_)

    @property
    def present(self) -> Mask:
        return self.memo("present", lambda: self.where(lambda _: True))

    @property
    def usable(self) -> Mask:
        """Neither cordoned nor down."""
        return self.memo("usable", lambda: self.where(_usable))

    def in_pool(self, pool: str) -> Mask:
        return self.memo(("pool", pool), lambda: np.asarray(self.memo("pools", self._pool_names) == pool, np.bool_))

    def _pool_names(self) -> NDArray[np.str_]:
        return np.array([node.pool if node and node.present else "" for node in self.slots], np.str_)

    def allocatable(self, resource: str) -> Counts:
        def compute() -> Counts:
            return np.fromiter(
                (node.facts.allocatable.get(resource, 0) if node else 0 for node in self.slots), np.int64
            )

        return self.memo(("allocatable", resource), compute)

    @property
    def when_empty(self) -> dict[str, Counts]:
        """The rows of `free` as they would be with no pods."""
        return {resource: self.allocatable(resource) for resource in self.free}

    @property
    def largest(self) -> Amounts:
        """The most that one node offers of each resource."""
        return self.memo("largest", lambda: {each: int(self.allocatable(each).max()) for each in self.free})

    @property
    def offered(self) -> dict[str, float]:
        """By all nodes together."""
        return self.memo("offered", lambda: {each: self.allocatable(each).sum(dtype=float) for each in self.free})

    @property
    def closing(self) -> tuple[Floats, list[float]]:
        """When each node becomes unavailable, and those times in order."""

        def compute() -> tuple[Floats, list[float]]:
            row = np.fromiter((node.facts.closes if node else math.inf for node in self.slots), np.float64)
            return row, np.unique(row[row < math.inf]).tolist()

        return self.memo("closing", compute)

    def column(self, label: str) -> Column:
        def compute() -> Column:
            codes: dict[str | None, int] = {None: 0}
            found = [codes.setdefault(node.facts.labels.get(label), len(codes)) if node else 0 for node in self.slots]
            return Column(np.array(found, np.int64), list(codes))

        # Pods may name any number of labels that no node has.
        known = self.memo("labels", lambda: {key for node in self.by_name.values() for key in node.facts.labels})
        return self.memo(("column", label if label in known else None), compute)

    def ours(self, resource: str) -> Floats:
        """What other schedulers' pods leave of each node."""
        return self.allocatable(resource) - self._foreign[resource]

    def capacity(self, pool: str) -> dict[str, float]:
        """What queues can share: the usable nodes, plus our pods' room on the others, less other schedulers' pods."""
        capacity = {}
        for resource, free in self.free.items():
            offered = self.ours(resource)
            room = np.where(self.usable, offered, offered - free)
            capacity[resource] = float(room.clip(min=0).sum(where=self.in_pool(pool)))
        return capacity


def _usable(node: Node) -> bool:
    return not node.facts.cordoned and not any(taint.key in _DOWN for taint in node.facts.taints)
