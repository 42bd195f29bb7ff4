"""The feeds for the kinds that say what gangs are."""

from functools import lru_cache, partial
from typing import Any

from msgspec.structs import replace

from muster.api import kinds, objects, workloads
from muster.api.kinds import Kind
from muster.cluster.cluster import Cluster
from muster.cluster.feeds import Feed, by_namespace
from muster.cluster.gangs.table import OWNER_LABELS
from muster.cluster.sharing import shared_text


@lru_cache(maxsize=1024)
def _terms(labels: tuple[tuple[str, str], ...], notes: workloads.OwnerAnnotations) -> workloads.OwnerMeta:
    return workloads.OwnerMeta(labels=dict(labels), annotations=notes)


def _trimmed(owner: Any) -> Any:
    """A cluster may have a Job for every pod."""
    meta = owner.metadata
    terms = _terms(tuple((key, meta.labels[key]) for key in OWNER_LABELS if key in meta.labels), meta.annotations)
    return replace(owner, metadata=replace(terms, name=meta.name, uid=meta.uid))


def _essence(owner: Any) -> object:
    return owner and (owner.metadata.uid, owner.metadata.labels, owner.metadata.annotations, owner.spec)


def _note_deadline(cluster: Cluster, old: workloads.Job | None, new: workloads.Job | None) -> bool:
    """True if it has changed."""
    before = cluster.job_ends.pop(old.metadata.uid, None) if old else None
    if new and new.spec.active_deadline_seconds is not None and new.status.start_time:
        cluster.job_ends[new.metadata.uid] = new.status.start_time.timestamp() + new.spec.active_deadline_seconds
    return before != (cluster.job_ends.get(new.metadata.uid) if new else None)


def _put(cluster: Cluster, kind: Kind[objects.Object], name: tuple[str, str], new: Any) -> None:
    owners, key = cluster.owners, (kind, shared_text(name[0]), name[1])
    old = owners.known.pop(key, None)
    if new:
        owners.known[key] = new = _trimmed(new)
    if _essence(old) != _essence(new):
        owners.changed()
        cluster.regroup(owners.readers.get(key, {}).values())
    elif kind is not kinds.JOBS or old is None or old.status == new.status:
        return
    pods = list(owners.readers.get(key, {}).values())
    if kind is kinds.JOBS and _note_deadline(cluster, old, new) and new:
        pods = [pod for pod in cluster.queries.in_namespace.get(name[0], {}).values() if pod.owner == new.metadata.uid]
        cluster.ends_changed(pods)
    cluster.reconsider(cluster.groups[group] for group in {pod.group: None for pod in pods} if group)


def _trouble(cluster: Cluster, kind: Kind[objects.Object], status: int) -> None:
    owners = cluster.owners
    problem = {
        403: f"Muster may not read {kind.resource}. Let its ClusterRole list and watch them",
        500: f"the API server fails to list {kind.resource}",
        404: f"the cluster does not serve {kind.resource} as {kind.api_version}. Install or enable it",
    }.get(status)
    if owners.problems.get(kind) != problem:
        owners.problems.pop(kind, None)
        owners.problems |= {kind: problem} if problem else {}
        owners.changed()
        cluster.regroup(owners.reading(kind))


def owner_feeds(cluster: Cluster) -> dict[Kind[objects.Object], Feed]:
    def feed(kind: Kind[objects.Object]) -> Feed:
        return Feed(
            by_namespace,
            partial(_put, cluster, kind),
            lambda: [key[1:] for key in cluster.owners.known if key[0] is kind],
            partial(_trouble, cluster, kind),
            lambda: any(not pod.node_name for pod in cluster.owners.reading(kind)),
        )

    return {kind: feed(kind) for kind in kinds.OWNERS}
