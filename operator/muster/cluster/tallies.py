"""Counts of pods by node, kept as pods come and go, so that no placement scans pods."""

from collections.abc import Hashable

import numpy as np

from muster.cluster.nodes import Counts

# Every running Deployment may have tallies, but only those that a waiting pod reads need an array.
MAX_ARRAYS = 128


class Tallies:
    def __init__(self) -> None:
        self.counts: dict[Hashable, dict[int, int]] = {}
        self._arrays: dict[Hashable, Counts] = {}

    def add(self, key: Hashable, index: int, delta: int) -> None:
        counts = self.counts.setdefault(key, {})
        if count := counts.get(index, 0) + delta:
            counts[index] = count
        else:
            del counts[index]
            if not counts:
                del self.counts[key]
        array = self._arrays.get(key)
        if array is not None:
            if index < len(array):
                array[index] = count
            else:
                del self._arrays[key]

    def array(self, key: Hashable, size: int) -> Counts:
        """The count on each node. Callers must not modify it."""
        array = self._arrays.pop(key, None)
        if array is None or len(array) != size:
            counts = self.counts.get(key, {})
            array = np.zeros(size, np.int64)
            array[list(counts)] = list(counts.values())
            if len(self._arrays) >= MAX_ARRAYS:
                del self._arrays[next(iter(self._arrays))]
        self._arrays[key] = array
        return array
