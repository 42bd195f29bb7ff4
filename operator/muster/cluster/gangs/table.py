"""Which group a pod is in. Each entry recognises one way of saying so, and the first that does decides."""

import hashlib
import re
from collections.abc import Callable, Mapping
from typing import Annotated, Any, TypeVar

import msgspec

from muster.api import kinds, objects, workloads
from muster.api.fields import NAME
from muster.api.kinds import Kind
from muster.api.names import DEFAULT_QUEUE, MIN_MEMBER_ANNOTATION, POD_GROUP_LABEL, QUEUE_LABEL, ROLE_LABEL
from muster.api.reasons import Reason, Wait
from muster.cluster.gangs import sizes
from muster.cluster.gangs.terms import Gang, Marks, Membership, OwnerKey, Refused, Source, count

T = TypeVar("T", bound=objects.Object)

_BUILT_IN: dict[tuple[str, str], Kind[workloads.Owner]] = {
    (kind.api_version, kind.name): kind for kind in (kinds.JOBS, kinds.REPLICA_SETS, kinds.STATEFUL_SETS)
}
_TRAINING = {
    (k.api_version, k.name): k for k in (kinds.PYTORCH_JOBS, kinds.TF_JOBS, kinds.MPI_JOBS, kinds.OLD_MPI_JOBS)
}
_KUBEFLOW, _JOB_SET, _LWS = "training.kubeflow.org/", "jobset.sigs.k8s.io/", "leaderworkerset.sigs.k8s.io/"
_KAI_QUEUE = "kai.scheduler/queue"
OWNER_LABELS = QUEUE_LABEL, _KAI_QUEUE
"""The labels that are read from an owner. No others are kept."""


class Lookup:
    """One pod's view of the owners. It notes what was asked for."""

    def __init__(
        self,
        marks: Marks,
        labels: Mapping[str, str],
        known: Mapping[OwnerKey, Any],
        problems: Mapping[Kind[objects.Object], str],
    ) -> None:
        self.marks, self.labels, self.notes = marks, labels, marks.notes
        self._known, self._problems = known, problems
        self.reads: list[OwnerKey] = []
        self.group = ""
        """Set as soon as it is known, so that a running pod keeps its group when its owner cannot be read."""
        self.owner: objects.Object | None = None
        self.unheard_of = False
        self.superseded = False
        """Another object has its controller's name."""

    def find(self, kind: Kind[T], name: str) -> T | None:
        self.reads.append(key := (kind, self.marks.namespace, name))
        found: T | None = self._known.get(key)
        reference = self.marks.owner
        if found and (reference.kind, reference.name) == (kind.name, name) and reference.uid != found.metadata.uid:
            self.superseded = True
            return None
        self.owner = found or self.owner
        return found

    def need(self, name: str, *options: Kind[T]) -> tuple[OwnerKey, T]:
        for kind in options:
            if found := self.find(kind, name):
                return self.reads[-1], found
        # Of several versions, one that is read tells most, then one that is served.
        problem = min(self._problems.get(kind, "") for kind in options) or "it does not exist"
        raise Refused(
            Reason.POD_GROUP_NOT_FOUND, f"{options[0].name} {name} would say what its gang is, but {problem}."
        )

    def controller(self) -> tuple[Kind[workloads.Owner] | None, str]:
        reference = self.marks.owner
        kind, suffix = (
            _BUILT_IN.get((reference.api_version, reference.kind)),
            f"-{self.labels.get('pod-template-hash')}",
        )
        if kind is kinds.REPLICA_SETS and reference.name.endswith(suffix):
            return kinds.DEPLOYMENTS, reference.name.removesuffix(suffix)
        return kind, reference.name

    def is_forbidden(self, kind: Kind[objects.Object]) -> bool:
        return kind in self._problems

    def name(self, *parts: str) -> None:
        """Other systems allow names that a PodGroup may not have."""
        text = "-".join(filter(None, parts))
        safe = re.sub("[^a-z0-9]+", "-", text.lower()).strip("-")[:200] or "group"
        valid = len(text) <= 253 and re.fullmatch(NAME, text)
        self.group = text if valid else f"{safe}-{hashlib.sha256(text.encode()).hexdigest()[:8]}"

    def by(
        self,
        read: Callable[..., Gang],
        name: str,
        *options: Kind[objects.Object],
        role: str = "",
        detail: str | None = None,
    ) -> Membership:
        return Membership(role=role, source=Source(read, self.need(name, *options)[0], detail))


Entry = Callable[[Lookup], Membership | None]


def _with_minimum(pod: Lookup, text: str, annotation: str) -> Membership:
    (kind, name), label = pod.controller(), pod.labels.get(POD_GROUP_LABEL, "")
    if label or name:
        pod.name(label or name)
    wanted = None if text == "all" else count(text, annotation, ', or "all"')
    if kind is None and wanted is None:
        raise Refused(
            Reason.INVALID_SPEC,
            f'{annotation} may be "all" only under a Job, Deployment, ReplicaSet or StatefulSet. Give a number.',
        )
    if not pod.group and wanted != 1:
        raise Refused(
            Reason.INVALID_SPEC, f"It has {annotation} and no owner. Name its group with the label {POD_GROUP_LABEL}."
        )
    return Membership(source=Source(sizes.annotated, pod.need(name, kind)[0] if kind else None, (wanted, bool(label))))


def _muster(pod: Lookup) -> Membership | None:
    if pod.notes.min_member is not None:
        return _with_minimum(pod, pod.notes.min_member, MIN_MEMBER_ANNOTATION)
    pod.group = pod.labels.get(POD_GROUP_LABEL, "")
    if not pod.group:
        return None
    kind, name = pod.controller()
    if kind and (owner := pod.find(kind, name)) and (text := owner.metadata.annotations.min_member) is not None:
        return _with_minimum(pod, text, MIN_MEMBER_ANNOTATION)
    pod.owner = None  # It is not waited for, so its queue label cannot count.
    return Membership()


def _native(pod: Lookup) -> Membership | None:
    if reference := pod.marks.workload:
        pod.name(reference.name, reference.pod_group, reference.pod_group_replica_key)
        key, workload = pod.need(reference.name, kinds.NATIVE_WORKLOADS)
        if sizes.native_spec(workload, reference.pod_group) is None:
            raise Refused(Reason.POD_GROUP_NOT_FOUND, f"Workload {reference.name} has no group {reference.pod_group}.")
        return Membership(source=Source(sizes.native, key, reference.pod_group))
    if link := pod.marks.native_group:
        pod.name(link.pod_group_name)
        return pod.by(sizes.native, link.pod_group_name, *kinds.NATIVE_GROUPS, detail="")
    return None


def _foreign_group(pod: Lookup) -> Membership | None:
    ways = (
        (
            kinds.VOLCANO_GROUPS,
            pod.notes.volcano_group,
            pod.notes.volcano_task or pod.labels.get("volcano.sh/task-spec"),
        ),
        (kinds.KAI_GROUPS, pod.notes.kai_group, pod.labels.get("kai.scheduler/subgroup-name")),
        (kinds.COSCHEDULING_GROUPS, pod.labels.get("scheduling.x-k8s.io/pod-group"), ""),
    )
    for kind, name, role in ways:
        if name:
            pod.name(name)
            return pod.by(sizes.foreign_group, name, kind, role=role or "")
    return None


def _kueue(pod: Lookup) -> Membership | None:
    if not (name := pod.notes.kueue_group or pod.labels.get("kueue.x-k8s.io/pod-group-name")):
        return None
    if pod.marks.owner.kind == "StatefulSet":  # Kueue marks these itself, also if they start in order.
        return None
    pod.name(name)
    size = count(pod.notes.kueue_count, "kueue.x-k8s.io/pod-group-total-count")
    return Membership(source=Source(sizes.stated, None, Gang(size)))


class _TaskGroup(msgspec.Struct, rename="camel"):
    name: str
    min_member: Annotated[int, msgspec.Meta(ge=0)]


def _yunikorn(pod: Lookup) -> Membership | None:
    labels, notes = pod.labels, pod.notes
    if not notes.yunikorn_group:
        return None
    named = (labels.get(key) for key in ("yunikorn.apache.org/app-id", "applicationId", "spark-app-selector"))
    pod.name(next(filter(None, named), "") or notes.yunikorn_app or pod.controller()[1] or "yunikorn")
    if notes.yunikorn_groups is None:  # Only one of the application's pods need list them.
        return Membership(role=notes.yunikorn_group)
    try:
        groups = msgspec.json.decode(notes.yunikorn_groups, type=list[_TaskGroup])
    except (msgspec.DecodeError, RecursionError) as error:
        raise Refused(
            Reason.INVALID_SPEC, f"The annotation yunikorn.apache.org/task-groups is wrong: {error}."
        ) from error
    detail = tuple((each.name, each.min_member) for each in groups), "spark-role" in labels
    return Membership(role=notes.yunikorn_group, source=Source(sizes.task_groups, None, detail))


def _job_set(pod: Lookup) -> Membership | None:
    """Also a TrainJob's."""
    if not (name := pod.labels.get(f"{_JOB_SET}jobset-name")) or pod.marks.owner.kind != "Job":
        return None
    pod.name(name)
    pod.find(kinds.JOBS, pod.marks.owner.name)
    role, (key, owner) = pod.labels.get(f"{_JOB_SET}replicatedjob-name", ""), pod.need(name, kinds.JOB_SETS)
    alone = (
        role if any(job.name == role and sizes.starts_alone(owner, job) for job in owner.spec.replicated_jobs) else ""
    )
    pod.name(name, alone)
    return Membership(role=role, source=Source(sizes.job_set, key, alone))


def _kubeflow(pod: Lookup) -> Membership | None:
    owner, labels = pod.marks.owner, pod.labels
    kind, name = _TRAINING.get((owner.api_version, owner.kind)), owner.name
    if owner.kind == "Job" and labels.get(f"{_KUBEFLOW}operator-name") == "mpi-operator":  # The launcher.
        kind, name = kinds.MPI_JOBS, labels.get(f"{_KUBEFLOW}job-name", "")
    if kind is None:
        return None
    pod.name(name)
    role = labels.get(f"{_KUBEFLOW}replica-type") or labels.get(f"{_KUBEFLOW}job-role", "")
    return pod.by(sizes.training, name, kind, role=role.lower())


def _ray(pod: Lookup) -> Membership | None:
    """Also a RayJob's and a RayService's."""
    if pod.marks.owner.kind != kinds.RAY_CLUSTERS.name:
        return None
    pod.name(name := pod.marks.owner.name)
    role = "headgroup" if pod.labels.get("ray.io/node-type") == "head" else pod.labels.get("ray.io/group", "")
    return pod.by(sizes.ray_cluster, name, kinds.RAY_CLUSTERS, role=role)


def _leader_worker_set(pod: Lookup) -> Membership | None:
    if not (name := pod.labels.get(f"{_LWS}name")):
        return None
    pod.name(name, pod.labels.get(f"{_LWS}group-index", ""))
    role = "leader" if pod.labels.get(f"{_LWS}worker-index") == "0" else "worker"
    return pod.by(sizes.leader_worker_set, name, kinds.LEADER_WORKER_SETS, role=role)


def _spark(pod: Lookup) -> Membership | None:
    if not (name := pod.labels.get("spark-app-selector")):
        return None
    pod.name(name)
    return Membership(role=pod.labels.get("spark-role", ""), source=Source(sizes.spark))


def _annotated_owner(pod: Lookup) -> Membership | None:
    kind, name = pod.controller()
    if kind is None:
        return None
    if (owner := pod.find(kind, name)) is None:
        if pod.is_forbidden(kind):
            pod.need(name, kind)
        pod.unheard_of = True
        return None
    notes = owner.metadata.annotations
    for text, annotation in (
        (notes.min_member, MIN_MEMBER_ANNOTATION),
        (notes.volcano_min_member, "scheduling.volcano.sh/group-min-member"),
        (notes.kai_min_member, "kai.scheduler/batch-min-member"),
    ):
        if text is not None:
            return _with_minimum(pod, text, annotation)
    return None


TABLE: tuple[Entry, ...] = (
    _muster,
    _native,
    _foreign_group,
    _kueue,
    _yunikorn,
    _job_set,
    _kubeflow,
    _ray,
    _leader_worker_set,
    _spark,
    _annotated_owner,
)


def named_queue(name: str | None) -> str:
    """Another scheduler's default queue is no choice of queue."""
    return "" if not name or name in (DEFAULT_QUEUE, "default-queue") else name


def _queue(pod: Lookup) -> tuple[str, bool]:
    labels, notes, above = pod.labels, pod.notes, pod.owner.metadata.labels if pod.owner else {}
    if own := labels.get(QUEUE_LABEL) or above.get(QUEUE_LABEL):
        return own, False
    # Keys without a domain mean a queue only on pods that are evidently written for that scheduler.
    kai = above.get(_KAI_QUEUE) or labels.get(_KAI_QUEUE)
    kai = kai or (labels.get("project") if pod.marks.scheduler == "kai-scheduler" else "")
    path = labels.get("yunikorn.apache.org/queue") or notes.yunikorn_queue
    path = path or (
        labels.get("queue")
        if pod.marks.scheduler == "yunikorn" or "applicationId" in labels or notes.yunikorn_group
        else ""
    )
    foreign = named_queue(notes.volcano_queue or kai or (path or "").rpartition(".")[2].lower())
    # Under Kueue's own admission this names a LocalQueue, for which Muster need have no queue.
    return (foreign, False) if foreign else (named_queue(labels.get("kueue.x-k8s.io/queue-name")), True)


def identify(pod: Lookup) -> Membership:
    try:
        found = next(filter(None, (entry(pod) for entry in TABLE)), Membership())
    except Refused as refusal:
        found = Membership(fault=refusal.wait)
        if pod.superseded:  # The pods that a replaced workload leaves behind must not count toward the new gang.
            pod.group = ""
    (queue, soft), role = _queue(pod), found.role or pod.labels.get(ROLE_LABEL, "")
    if pod.group and pod.controller()[0] is kinds.JOBS:  # It counts the members that have succeeded.
        pod.find(kinds.JOBS, pod.marks.owner.name)
    return Membership(
        pod.group,
        role,
        queue,
        found.source if pod.group else None,
        found.fault,
        tuple(dict.fromkeys(pod.reads)),
        soft,
        pod.unheard_of,
    )


UNHEARD_OF = Wait(Reason.WAITING_FOR_MEMBERS, "Its owner, which may make it one of a gang, has not been seen yet.")
