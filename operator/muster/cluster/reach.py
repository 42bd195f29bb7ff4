"""Things that only some nodes can reach, found from a node's labels without looking at them all."""

from collections.abc import Iterator, Mapping
from typing import Generic, TypeVar

from muster.api.selector import Selector, matches

T = TypeVar("T")


class Reach(Generic[T]):
    def __init__(self) -> None:
        self._terms: dict[T, list[Selector]] = {}
        self._by_label: dict[str, dict[str, dict[T, None]]] = {}

    def __bool__(self) -> bool:
        return bool(self._terms)

    def _lists(self, item: T) -> Iterator[dict[T, None]]:
        for term in self._terms.get(item, ()):
            anchor = next((each for each in term if each.operator == "In"), None)
            for value in anchor.values if anchor else ("",):
                yield self._by_label.setdefault(anchor.key if anchor else "", {}).setdefault(value, {})

    def add(self, item: T, terms: list[Selector]) -> None:
        """A node must match one of the terms."""
        self._terms[item] = terms
        for each in self._lists(item):
            each[item] = None

    def discard(self, item: T) -> None:
        for each in self._lists(item):
            each.pop(item, None)
        self._terms.pop(item, None)

    def near(self, labels: Mapping[str, str]) -> Iterator[T]:
        for key, values in self._by_label.items():
            for item in values.get(labels.get(key, ""), ()):
                if any(matches(term, labels) for term in self._terms[item]):
                    yield item
