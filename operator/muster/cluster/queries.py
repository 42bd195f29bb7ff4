"""Which pods each affinity query is about, found through label indexes in both directions."""

from collections import Counter

from muster.api.selector import matches
from muster.cluster.pods import NO_MATCHES, Pod
from muster.cluster.shapes import PodQuery

Mark = tuple[str, str | None]
"""A label's key and value, or with None, any value. The key "" stands for the namespace."""

MOST_ALIKE = 2000
"""Queries under one mark. Each pod that has the mark is tested against them all."""
_SPARE_KEYS = 64


def _anchors(query: PodQuery) -> list[frozenset[Mark]]:
    """Sets of marks, of which a matching pod must have one. The narrowest come first."""
    selector = query.selector or ()
    return [
        *(frozenset((each.key, value) for value in each.values) for each in selector if each.operator == "In"),
        *(frozenset([(each.key, None)]) for each in selector if each.operator == "Exists"),
        frozenset(("", name) for name in (query.namespaces if query.namespace_selector is None else [None])),
    ]


class Queries:
    def __init__(self) -> None:
        self.namespace_labels: dict[str, dict[str, str]] = {}
        self.in_namespace: dict[str, dict[str, Pod]] = {}
        self._users: Counter[PodQuery] = Counter()
        self._anchor: dict[PodQuery, frozenset[Mark]] = {}
        self._anchored: dict[Mark, set[PodQuery]] = {}
        # Only keys that some query has anchored on are indexed, which is few or none.
        self._keys: set[str] = set()
        self._seen: set[str] = set()
        """The label keys of the pods, and of some that have gone."""
        self._most_keys = _SPARE_KEYS
        self._marked: dict[Mark, dict[str, Pod]] = {}

    def _marks(self, pod: Pod) -> list[Mark]:
        if not self._keys:
            return []
        return [(key, value) for key in pod.labels if key in self._keys for value in (pod.labels[key], None)]

    def index(self, pod: Pod) -> None:
        self.in_namespace.setdefault(pod.namespace, {})[pod.uid] = pod
        self._seen.update(pod.labels)
        for mark in self._marks(pod):
            self._marked.setdefault(mark, {})[pod.uid] = pod
        if len(self._seen) + len(self._keys) > self._most_keys:
            self._forget_keys()

    def _forget_keys(self) -> None:
        """Those that no pod or query has any more. It reads every pod, so the more there are, the rarer it is."""
        labels = [pod.labels for pods in self.in_namespace.values() for pod in pods.values()]
        self._seen = set[str]().union(*labels)
        self._keys &= self._seen | {key for key, _ in self._anchored}
        self._most_keys = 2 * (len(self._seen) + len(self._keys)) + len(labels) // 16 + _SPARE_KEYS

    def unindex(self, pod: Pod) -> None:
        del self.in_namespace[pod.namespace][pod.uid]
        if not self.in_namespace[pod.namespace]:
            del self.in_namespace[pod.namespace]
        for mark in self._marks(pod):
            del self._marked[mark][pod.uid]
            if not self._marked[mark]:
                del self._marked[mark]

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
        marks = *self._marks(pod), ("", pod.namespace), ("", None)
        candidates = set[PodQuery]().union(*(self._anchored.get(mark, ()) for mark in marks))
        return frozenset(query for query in candidates if self.is_about(query, pod)) or NO_MATCHES

    def _crowd(self, anchor: frozenset[Mark]) -> int:
        return max((len(self._anchored.get(mark, ())) for mark in anchor), default=0)

    def _best_anchor(self, query: PodQuery) -> frozenset[Mark]:
        *narrow, wide = _anchors(query)
        return min(narrow, key=self._crowd, default=wide)

    def is_one_too_many(self, query: PodQuery) -> bool:
        return query not in self._users and self._crowd(self._best_anchor(query)) >= MOST_ALIKE

    def acquire(self, query: PodQuery) -> list[Pod]:
        """Count one more pod that states the query. If it is the first, returns the pods that the query is about."""
        self._users[query] += 1
        if self._users[query] > 1:
            return []
        anchor = self._anchor[query] = self._best_anchor(query)
        for mark in anchor:
            self._index_key(mark[0])
            self._anchored.setdefault(mark, set()).add(query)
        return self._pods_of(query, anchor)

    def release(self, query: PodQuery) -> list[Pod]:
        """The reverse of `acquire`."""
        self._users[query] -= 1
        if self._users[query]:
            return []
        del self._users[query]
        for mark in (anchor := self._anchor.pop(query)):
            self._anchored[mark].remove(query)
            if not self._anchored[mark]:
                del self._anchored[mark]
        return self._pods_of(query, anchor)

    def _index_key(self, key: str) -> None:
        if key and key not in self._keys:
            self._keys.add(key)
            # A key that no pod has needs no search.
            for pods in self.in_namespace.values() if key in self._seen else ():
                for pod in pods.values():
                    if key in pod.labels:
                        for value in (pod.labels[key], None):
                            self._marked.setdefault((key, value), {})[pod.uid] = pod

    def _pods_of(self, query: PodQuery, anchor: frozenset[Mark]) -> list[Pod]:
        sources: list[dict[str, Pod]] = []
        for key, value in sorted(anchor):
            if key:
                sources.append(self._marked.get((key, value), {}))
            else:
                sources += self.in_namespace.values() if value is None else [self.in_namespace.get(value, {})]
        return [pod for pods in sources for pod in pods.values() if self.is_about(query, pod)]
