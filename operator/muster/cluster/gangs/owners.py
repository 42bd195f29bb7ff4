"""The objects that say what gangs are, and the pods that depend on each."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from muster.api import objects, workloads
from muster.api.duration import Instant
from muster.api.kinds import JOBS, Kind
from muster.cluster.gangs.table import UNHEARD_OF, Lookup, identify
from muster.cluster.gangs.terms import Marks, Membership, OwnerKey
from muster.cluster.pods import Pod
from muster.cluster.sharing import sharer

_shared: Callable[[Membership], Membership] = sharer()


class Owners:
    def __init__(self) -> None:
        self.known: dict[OwnerKey, Any] = {}
        self.problems: dict[Kind[objects.Object], str] = {}
        """Why a kind cannot be read. It completes "..., but"."""
        self.patience = 0.0
        """Seconds for which a new pod waits to hear of its owner. Two watches may deliver in either order."""
        self.heard_at: Callable[[Kind[objects.Object]], Instant] = lambda _: math.inf
        """When a kind's watch last showed that it works. The silence of one that hangs says nothing."""
        self.readers: dict[OwnerKey, dict[str, Pod]] = {}
        self._last: tuple[Marks, Mapping[str, str], Membership] | None = None

    def changed(self) -> None:
        self._last = None

    def identify(self, pod: Pod, now: Instant) -> Membership:
        if self._last is None or self._last[:2] != (pod.marks, pod.labels):
            found = identify(Lookup(pod.marks, pod.labels, self.known, self.problems))
            self._last = pod.marks, pod.labels, _shared(found)
        found = self._last[2]
        if found.patient and min(now, self.heard_at(found.reads[-1][0])) < self.gives_up(pod):
            return found._replace(fault=UNHEARD_OF)
        return found

    def job_of(self, pod: Pod) -> workloads.Job | None:
        job = self.known.get((JOBS, pod.namespace, pod.marks.owner.name))
        return job if job and job.metadata.uid == pod.owner else None

    def gives_up(self, pod: Pod) -> Instant:
        return pod.created + self.patience if self.patience else 0.0

    def index(self, pod: Pod) -> None:
        for key in pod.membership.reads:
            self.readers.setdefault(key, {})[pod.uid] = pod

    def unindex(self, pod: Pod) -> None:
        for key in pod.membership.reads:
            del self.readers[key][pod.uid]
            if not self.readers[key]:
                del self.readers[key]

    def reading(self, kind: Kind[objects.Object]) -> Iterator[Pod]:
        return (pod for key, pods in self.readers.items() if key[0] is kind for pod in pods.values())
