"""Which pods each affinity query is about, found through label indexes in both directions."""

from collections import Counter
from collections.abc import Iterable

from muster.api.objects import Requirement
from muster.api.selector import matches
from muster.cluster.pods import NO_MATCHES, Pod
from muster.cluster.shapes import PodQuery

Label = tuple[str, str]


def _anchor(query: PodQuery) -> Requirement | None:
    """A requirement that lists the values a matching pod must have."""
    return next((each for each in query.selector or () if each.operator == "In"), None)


class Queries:
    def __init__(self) -> None:
        self.namespace_labels: dict[str, dict[str, str]] = {}
        self.in_namespace: dict[str, dict[str, Pod]] = {}
        self._users: Counter[PodQuery] = Counter()
        self._anchored: dict[Label, set[PodQuery]] = {}
        self._unanchored: set[PodQuery] = set()
        # Only keys that some query has anchored on are indexed, which is few or none.
        self._keys: set[str] = set()
        self._labelled: dict[Label, dict[str, Pod]] = {}

    def _labels(self, pod: Pod) -> list[Label]:
        return [(key, pod.labels[key]) for key in self._keys.intersection(pod.labels)] if self._keys else []

    def index(self, pod: Pod) -> None:
        self.in_namespace.setdefault(pod.namespace, {})[pod.uid] = pod
        for label in self._labels(pod):
            self._labelled.setdefault(label, {})[pod.uid] = pod

    def unindex(self, pod: Pod) -> None:
        del self.in_namespace[pod.namespace][pod.uid]
        if not self.in_namespace[pod.namespace]:
            del self.in_namespace[pod.namespace]
        for label in self._labels(pod):
            del self._labelled[label][pod.uid]
            if not self._labelled[label]:
                del self._labelled[label]

    def is_about(self, query: PodQuery, pod: Pod) -> bool:
        if query.selector is None or not matches(query.selector, pod.labels):
            return False
        if (query.live_only and pod.ends_at is not None) or not all(self.is_about(each, pod) for each in query.also):
            return False
        if pod.namespace in query.namespaces:
            return True
        labels = self.namespace_labels.get(pod.namespace, {})
        return query.namespace_selector is not None and matches(query.namespace_selector, labels)

    def about(self, pod: Pod) -> frozenset[PodQuery]:
        if not self._users:
            return NO_MATCHES
        candidates = self._unanchored.union(*(self._anchored.get(label, ()) for label in self._labels(pod)))
        return frozenset(query for query in candidates if self.is_about(query, pod)) or NO_MATCHES

    def acquire(self, query: PodQuery) -> list[Pod]:
        """Count one more pod that states the query. Returns the pods whose matches this changes."""
        self._users[query] += 1
        if self._users[query] > 1:
            return []
        if anchor := _anchor(query):
            self._index_key(anchor.key)
            for value in anchor.values:
                self._anchored.setdefault((anchor.key, value), set()).add(query)
        else:
            self._unanchored.add(query)
        return self._pods_of(query)

    def release(self, query: PodQuery) -> list[Pod]:
        """The reverse of `acquire`."""
        self._users[query] -= 1
        if self._users[query]:
            return []
        del self._users[query]
        self._unanchored.discard(query)
        if anchor := _anchor(query):
            for label in {(anchor.key, value) for value in anchor.values}:
                self._anchored[label].remove(query)
                if not self._anchored[label]:
                    del self._anchored[label]
        return self._pods_of(query)

    def _index_key(self, key: str) -> None:
        if key not in self._keys:
            self._keys.add(key)
            for pods in self.in_namespace.values():
                for pod in pods.values():
                    if key in pod.labels:
                        self._labelled.setdefault((key, pod.labels[key]), {})[pod.uid] = pod

    def _pods_of(self, query: PodQuery) -> list[Pod]:
        sources: Iterable[dict[str, Pod]]
        if anchor := _anchor(query):
            sources = [self._labelled.get((anchor.key, value), {}) for value in set(anchor.values)]
        elif query.namespace_selector is None:
            sources = [self.in_namespace.get(namespace, {}) for namespace in query.namespaces]
        else:
            sources = self.in_namespace.values()
        return [pod for pods in sources for pod in pods.values() if self.is_about(query, pod)]
