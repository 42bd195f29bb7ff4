"""How the objects of one kind reach the books."""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple, TypeVar

from muster.api.objects import Meta

K = TypeVar("K")
T = TypeVar("T")


class Feed(NamedTuple):
    key: Callable[[Meta], Any]
    put: Callable[[Any, Any], None]
    """Takes the key and the object, or None for an object that is gone."""
    known: Callable[[], Collection[Any]]
    """The keys that the books hold, so that a fresh list can reveal deletions."""
    trouble: Callable[[int], None] = lambda _: None
    """Takes the HTTP status with which an optional kind is unavailable, or 200 once it is listed."""
    awaited: Callable[[], bool] = lambda: False
    """Whether a pod waits for a kind that is unavailable."""
    has: Callable[[Meta], bool] = lambda _: False
    """Whether the books hold this very version, as they mostly do when a kind is listed again."""


def by_name(meta: Meta) -> str:
    return meta.name


def by_namespace(meta: Meta) -> tuple[str, str]:
    return meta.namespace, meta.name


def stored(key: Callable[[Meta], K], store: dict[K, T], changed: Callable[[K, T | None, T | None], None]) -> Feed:
    """Keeps the objects whole, and tells of each one that changes, with its old and new state."""

    def put(name: K, new: T | None) -> None:
        old = store.pop(name, None) if new is None else store.get(name)
        if new is not None:
            store[name] = new
        if old != new:
            changed(name, old, new)

    return Feed(key, put, lambda: store)
