"""A group's terms, as the PodGroup that its user would have written."""

from functools import lru_cache

from pydantic import ValidationError

from muster.api import objects, workloads
from muster.api.podgroup import PodGroupSpec, Topology
from muster.api.reasons import Reason, Wait
from muster.cluster.gangs import sizes
from muster.cluster.gangs.owners import Owners
from muster.cluster.gangs.table import named_queue
from muster.cluster.gangs.terms import Gang, Progress, Refused, Source, unsupported
from muster.cluster.groups import Derived, Group
from muster.cluster.pods import LIVE, Pod

_ADMITTED = frozenset(("kueue.x-k8s.io/managed", "kueue.x-k8s.io/podset"))


@lru_cache(maxsize=4096)
def _spec(gang: Gang) -> PodGroupSpec:
    if gang.priority_class.startswith("system-"):
        raise Refused(Reason.INVALID_SPEC, f"A group may not have the priority class {gang.priority_class}.")
    try:
        return PodGroupSpec(
            min_member=max(1, gang.size),
            roles=dict(gang.roles),
            queue=named_queue(gang.queue) or None,
            priority_class_name=gang.priority_class or None,
            preemptible=gang.preemptible,
            topology=Topology(required=gang.required or None, preferred=[gang.preferred] if gang.preferred else [])
            if gang.required or gang.preferred
            else None,
        )
    except ValidationError as error:
        first = error.errors()[0]
        raise Refused(
            Reason.INVALID_SPEC, f"Its gang cannot be a PodGroup ({first['loc'][0]}: {first['msg']})."
        ) from error


def _topology(gang: Gang, owner: workloads.Owner | None, pods: list[Pod]) -> Gang:
    notes = owner.metadata.annotations if owner else workloads.NO_ANNOTATIONS
    unsupported("its workload", {"kai.scheduler/segment-topology-required-placement": notes.kai_segments})
    # Kueue gives the pods that it admits node selectors for their topology.
    kueue = [pod.marks.notes for pod in pods if _ADMITTED.isdisjoint(pod.labels)]
    required = {gang.required or notes.kai_required, *(each.kueue_required for each in kueue)} - {None, ""}
    unsupported("one gang", {"several required topologies": len(required) > 1})
    preferred = min(filter(None, (each.kueue_preferred for each in kueue)), default=None)
    return gang._replace(
        required=required.pop() if required else None, preferred=gang.preferred or notes.kai_preferred or preferred
    )


def _gang(owners: Owners, group: Group, sources: dict[Source, list[Pod]]) -> Gang:
    def jobs() -> list[object]:
        samples = {traits.owner: pods[0] for traits, pods in group.members.items() if traits.state in LIVE}
        return list(filter(None, map(owners.job_of, samples.values())))

    run = group.run
    progress = Progress(
        group.by_role(LIVE), run.minimum.size if run and (run.expected or group.is_running) else 0, jobs
    )
    gangs = []
    for source, pods in sources.items():
        owner = owners.known[source.key] if source.key else None
        gangs.append(_topology(source.read(owner, progress, source.detail), owner, pods))
    largest = max(gangs, key=lambda gang: (gang.size, gang.required or "", gang.preferred or "", gang.roles))
    if len(gangs) > 1:
        details = [
            source.detail for source in sources if source.read is sizes.annotated and isinstance(source.detail, tuple)
        ]
        named = len(details) == len(sources) and all(label for _, label in details)
        if not named and len({(source.read, source.key) for source in sources}) > 1:
            raise Refused(Reason.INVALID_SPEC, f"Two workloads would both be PodGroup {group.key.name}. Rename one.")
        if named and all(wanted is None for wanted, _ in details):
            return largest._replace(size=sum(gang.size for gang in gangs))
    return largest


def _reference(owners: Owners, source: Source, pod: Pod) -> objects.OwnerReference | None:
    if source.key:
        kind, _, name = source.key
        return objects.OwnerReference(owners.known[source.key].metadata.uid, kind.name, False, name, kind.api_version)
    if pod.role == "driver" and "spark-role" in pod.labels:
        return objects.OwnerReference(pod.uid, "Pod", False, pod.name, "v1")
    owner = pod.marks.owner
    return objects.OwnerReference(owner.uid, owner.kind, False, owner.name, owner.api_version) if owner.uid else None


def _sources(group: Group) -> dict[Source, list[Pod]]:
    """Each with one pod of every sort that names it."""
    sources: dict[Source, list[Pod]] = {}
    samples = [pods[0] for traits, pods in group.members.items() if traits.state in LIVE]
    # Pods that are otherwise alike may leave it to one of them to say what the gang is.
    for pod in samples if any(pod.membership.source for pod in samples) else group.pods(*LIVE):
        if source := pod.membership.source:
            sources.setdefault(source, []).append(pod)
    return sources


def derive(owners: Owners, group: Group) -> Wait | None:
    """Once its pods have ended, a group keeps the terms that it had."""
    sources = {} if group.resource and not group.is_derived else _sources(group)
    if not sources:
        group.derived = None if group.resource or not group.members else group.derived
        return None
    try:
        spec = _spec(_gang(owners, group, sources))
    except Refused as refusal:
        return refusal.wait
    references = filter(None, (_reference(owners, source, pod) for source, pods in sources.items() for pod in pods))
    group.derived = Derived(spec, tuple(sorted(set(references), key=lambda each: each.uid)))
    return None
