"""Which pods name each claim."""

from collections.abc import Iterable

from muster.cluster.pods import Key, Pod


class Users:
    def __init__(self) -> None:
        self._pods: dict[Key, dict[str, Pod]] = {}

    def of(self, key: Key) -> list[Pod]:
        return list(self._pods.get(key, {}).values())

    def is_shared(self, key: Key) -> bool:
        return len(self._pods.get(key, ())) > 1

    def waiting(self) -> list[Pod]:
        return list({pod: None for pods in self._pods.values() for pod in pods.values() if not pod.node_name})

    def replace(self, uid: str, old: Iterable[Key], new: Iterable[Key], pod: Pod | None) -> list[Pod]:
        """Returns the other pods whose claim has become shared, or has ceased to be."""
        shared = {key: self.is_shared(key) for key in (*old, *new)}
        for key in old:
            del self._pods[key][uid]
            if not self._pods[key]:
                del self._pods[key]
        for key in new if pod else ():
            assert pod is not None
            self._pods.setdefault(key, {})[uid] = pod
        changed = (key for key, before in shared.items() if before != self.is_shared(key))
        return [other for key in changed for other in self.of(key) if other is not pod]
