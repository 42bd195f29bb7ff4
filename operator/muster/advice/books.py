"""A private copy of the scheduler's books, on which changes can be tried."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import msgspec

from muster.advice.edits import Edit, merged
from muster.api import kinds
from muster.api.duration import Instant, format_instant
from muster.api.kinds import Kind
from muster.api.names import SCHEDULER
from muster.api.objects import Object
from muster.cluster import leadership
from muster.cluster.cluster import Cluster
from muster.cluster.intake import Intake
from muster.cluster.ledger import Stage
from muster.cluster.pods import State
from muster.engine.cycle import has_work, run_cycle

Listing = Mapping[Kind[Object], Sequence[Any]]
MOST_CYCLES = 20


class Books:
    def __init__(self, listing: Listing, now: Instant, scheduler_names: Collection[str] = ()) -> None:
        self.listing, self.now, self.cluster = listing, now, Cluster()
        # A pod that Muster has bound tells of a name that it serves.
        served = {pod.spec.scheduler_name for pod in listing.get(kinds.PODS, ()) if pod.metadata.annotations.stamp}
        self._feeds = Intake(self.cluster, {SCHEDULER, *scheduler_names, *served}).feeds
        self._by_name: dict[Kind[Object], dict[tuple[str, str], Object]] = {}
        for kind, feed in self._feeds.items():
            for item in listing.get(kind, ()):
                feed.put(feed.key(item.metadata), item)
        leadership.resume(self.cluster, now)

    def find(self, kind: Kind[Object], namespace: str, name: str) -> Any:
        """As it was listed, or None."""
        if kind not in self._by_name:
            items = self.listing.get(kind, ())
            self._by_name[kind] = {(each.metadata.namespace, each.metadata.name): each for each in items}
        return self._by_name[kind].get((namespace, name))

    def schedule(self) -> None:
        """The decisions stay in the ledger, as if they were on their way."""
        for _ in range(MOST_CYCLES):
            for _decisions in run_cycle(self.cluster, self.now):
                pass
            self.cluster.settle(self.now)
            if not has_work(self.cluster):
                return

    def stage_of(self, uids: Iterable[str]) -> Stage | None:
        """How far these waiting pods have come, if they are to start."""
        promises = self.cluster.ledger.promises
        stages = {promises[uid].stage for uid in uids if uid in promises}
        return next((each for each in (Stage.BIND, Stage.PREPARE, Stage.NOMINATE) if each in stages), None)

    def try_out(self, edits: Sequence[Edit], uids: Collection[str]) -> Stage | None:
        """What the scheduler would do for these pods after the edits, with every other group competing as it does."""
        cluster, originals = self.cluster, []
        leadership.forget_plans(cluster)
        cluster.paces.clear()
        leadership.resume(cluster, self.now)
        if any(edit.resubmit for edit in edits):  # What is submitted anew has not waited.
            for hold in list(cluster.holds.all):
                if any(pod.uid in uids for pod in hold.group.pods(State.WAITING)):
                    cluster.drop_hold(hold)
        for edit in edits:
            kind = next(each for each in self._feeds if (each.api_version, each.name) == (edit.api_version, edit.kind))
            feed = self._feeds[kind]
            for name in edit.names:
                old = self.find(kind, edit.namespace, name)
                new = self._edited(kind, old, name, edit)
                originals.append((feed, feed.key(new.metadata), old))
                feed.put(feed.key(new.metadata), new)
        self.schedule()
        stage = self.stage_of(uids)
        for feed, key, old in originals:
            feed.put(key, old)
        return stage

    def _edited(self, kind: Kind[Object], old: Object | None, name: str, edit: Edit) -> Object:
        manifest = merged(msgspec.json.decode(msgspec.json.encode(old)) or {}, edit.patch)
        if edit.create or edit.resubmit:
            born = {"name": name, "namespace": edit.namespace, "creationTimestamp": format_instant(self.now)}
            manifest = merged(manifest, {"metadata": born, "status": None})
        return msgspec.json.decode(msgspec.json.encode(manifest), type=kind.type)
