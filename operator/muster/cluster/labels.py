"""A pod's labels, in half the room of a dict. The pods of a workload have the same keys, but seldom all the values."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from muster.cluster.sharing import shared_text


@lru_cache(maxsize=1024)
def _positions(*keys: str) -> dict[str, int]:
    return {shared_text(key): position for position, key in enumerate(keys)}


class Labels(Mapping[str, str]):
    __slots__ = ("_positions", "_values")

    def __init__(self, labels: Mapping[str, str]) -> None:
        self._positions = _positions(*labels)
        self._values = tuple(map(shared_text, labels.values()))

    def are(self, labels: Mapping[str, str]) -> bool:
        """These very labels, in this order."""
        return self._values == tuple(labels.values()) and self._positions is _positions(*labels)

    def __getitem__(self, key: str) -> str:
        return self._values[self._positions[key]]

    def __iter__(self) -> Iterator[str]:
        return iter(self._positions)

    def __len__(self) -> int:
        return len(self._values)

    # Mapping's own versions of these three are several times slower.

    def get(self, key: str, default: Any = None) -> Any:
        return self._values[self._positions[key]] if key in self._positions else default

    def __contains__(self, key: object) -> bool:
        return key in self._positions

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Labels) and self._positions is other._positions:
            return self._values == other._values
        return isinstance(other, Mapping) and len(self) == len(other) and all(self.get(k) == other[k] for k in other)
