"""A policy's rules, and what they make of a pod."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple
from weakref import WeakValueDictionary

from muster.api import policy, template
from muster.api.duration import parse_duration
from muster.api.fields import NAME
from muster.api.names import DEFAULT_POOL
from muster.api.selector import Selector, matches
from muster.cluster.shapes import Ruled, Ruling, Shape, Slot

REMEMBERED = 10_000


class Rule(NamedTuple):
    name: str
    when: dict[str, Selector]
    require: dict[str, list[Selector]]
    settings: policy.Settings
    pod_keys: frozenset[str]
    """The pod's labels that it reads."""


def read_rule(rule: policy.Rule, pool: str) -> Rule:
    """Raises ValueError."""
    queues = [each for each in (rule.settings.queue, rule.settings.parent_queue) if each is not None]
    if queues and pool != DEFAULT_POOL:
        raise ValueError(f"only policy {DEFAULT_POOL} may set a queue")
    for each in queues:
        template.checked(each, NAME, "a queue's name")
    when = {"pod": template.parse_selector(rule.when.pod), "namespace": template.parse_selector(rule.when.namespace)}
    if any(template.placeholders(each.key) for selector in when.values() for each in selector):
        raise ValueError("a key in `when` cannot be filled from a label")
    require = {slot: list(map(template.parse_selector, entries)) for slot, entries in rule.require.items()}
    texts = [rule.when.pod, rule.when.namespace, *queues, *(text for each in rule.require.values() for text in each)]
    keys = {key for text in texts for whose, key in template.placeholders(text) if whose == "pod"}
    return Rule(rule.name, when, require, rule.settings, frozenset(keys | {each.key for each in when["pod"]}))


def _filled(entries: Sequence[Selector], labels: template.Labels) -> tuple[Selector, ...]:
    """An entry whose label is missing matches no node."""
    found = []
    for entry in entries:
        with contextlib.suppress(KeyError):
            found.append(template.fill_selector(entry, labels))
    return tuple(found)


def _applies(rule: Rule, labels: template.Labels) -> bool:
    return all(
        any(matches(each, labels[whose]) for each in _filled([when], labels)) for whose, when in rule.when.items()
    )


def _judge(rules: Sequence[Rule], labels: template.Labels) -> Ruled:
    slots: dict[str, Slot] = {}
    trusted: set[str] = set()
    ruled = Ruled()
    for rule in rules:
        if not _applies(rule, labels):
            continue
        for name, entries in rule.require.items():
            if not (rule.pod_keys and name in trusted):  # Anyone can label their own pod.
                slots.pop(name, None)
                trusted.discard(name)
                if entries:
                    slots[name] = Slot(rule.name, _filled(entries, labels))
                    trusted |= set() if rule.pod_keys else {name}
        given = rule.settings
        ruled = ruled._replace(
            preemptible=ruled.preemptible if given.preemptible is None else given.preemptible,
            max_runtime=parse_duration(given.max_runtime) if given.max_runtime else ruled.max_runtime,
            strategy=given.strategy or ruled.strategy,
        )
        with contextlib.suppress(KeyError):
            queue, parent = (template.fill(each or "", labels) for each in (given.queue, given.parent_queue))
            ruled = ruled._replace(queue=queue or ruled.queue, parent_queue=parent or ruled.parent_queue)
    return ruled._replace(slots=tuple(slots.values()))


class Rules:
    """Those of all pools. Pods of one namespace that agree in the labels that some rule reads are judged once."""

    def __init__(self, by_pool: Mapping[str, Sequence[Rule]]) -> None:
        self.by_pool = {pool: rules for pool, rules in by_pool.items() if rules}
        self._keys = sorted({key for rules in by_pool.values() for rule in rules for key in rule.pod_keys})
        self._judged: dict[Hashable, Ruling | None] = {}
        self._rulings: WeakValueDictionary[Hashable, Ruling] = WeakValueDictionary()
        self._shapes: WeakValueDictionary[Hashable, Shape] = WeakValueDictionary()

    def forget(self) -> None:
        self._judged.clear()

    def apply(self, shape: Shape, namespace: str, labels: template.Labels) -> Shape:
        shape, key = shape.unruled or shape, (namespace, *map(labels["pod"].get, self._keys))
        if key not in self._judged:
            if len(self._judged) >= REMEMBERED:
                self.forget()
            found = {pool: each for pool, rules in self.by_pool.items() if (each := _judge(rules, labels)) != Ruled()}
            self._judged[key] = self._rulings.setdefault(tuple(found.items()), Ruling(found)) if found else None
        if (ruling := self._judged[key]) is None:
            return shape
        if (ruled := self._shapes.get((shape, ruling))) is None:
            constraints = shape.constraints._replace(ruling=ruling)
            ruled = self._shapes[shape, ruling] = dataclasses.replace(shape, constraints=constraints, unruled=shape)
        return ruled
