"""Changes that the owner of a job can make."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import msgspec

from muster.advice.case import Candidate, Case, Proposal, fixed, grain
from muster.advice.edits import Edit, Patch, at
from muster.api import kinds, names, objects
from muster.api.quantity import format_amount, is_accelerator, parse_all, round_up
from muster.api.reasons import plural
from muster.cluster.assess import own_fault
from muster.cluster.selection import tainted, tolerated
from muster.engine import backfill

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_KUBERNETES_TAINTS = "node.kubernetes.io/"


def less_of_a_resource(case: Case) -> Iterator[Candidate]:
    requests = {pod.name: pod.shape.request for pod in case.waiting}

    def patch(resource: str, most: int, pod: objects.Pod) -> Patch | None:
        excess = requests[pod.metadata.name].get(resource, 0) - most
        if excess <= 0 or not pod.spec.containers:
            return None
        asks = ((round_up(parse_all(c.resources.requests)).get(resource, 0), c.name) for c in pod.spec.containers)
        amount, container = max(asks)
        less = {resource: format_amount(resource, max(0, amount - excess))}
        resources = {"requests": less} | ({"limits": less} if is_accelerator(resource) else {})
        return {"spec": {"containers": [{"name": container, "resources": resources}]}}

    def propose(resource: str, most: int) -> Proposal:
        return f"{format_amount(resource, most)} {resource} per pod", case.on_pods(partial(patch, resource, most))

    resources = {resource for request in requests.values() for resource in request} - {"pods"}
    for resource in sorted(resources, key=lambda each: (not is_accelerator(each), each)):
        largest = max(request.get(resource, 0) for request in requests.values())
        step = grain(resource, largest)
        # No node offers more than this, and the API server accepts requests far beyond what a range can count.
        top = min(largest - 1, case.cluster.nodes.largest.get(resource, 0))
        yield Candidate(partial(propose, resource), range(top // step * step, 0, -step))


def fewer_members(case: Case) -> Iterator[Candidate]:
    def propose(size: int) -> Proposal:
        edits = case.term("minMember", size, names.MIN_MEMBER_ANNOTATION)
        return f"a minimum of {plural(size, 'pod')}", edits

    if case.own_spec or case.group.derived:
        yield Candidate(propose, range(min(case.group.minimum.size - 1, len(case.pods)), 0, -1))


def shorter(case: Case) -> Iterator[Candidate]:
    def propose(minutes: int) -> Proposal:
        text = "".join(f"{count}{unit}" for count, unit in zip(divmod(minutes, 60), "hm", strict=True) if count)
        return f"a maxRuntime of {text}", case.term("maxRuntime", text, names.MAX_RUNTIME_ANNOTATION)

    ends = (backfill.access_of(plan, case.group).sooner for plan in case.along_routes())
    if (end := max(filter(None, ends), default=-math.inf)) > case.books.now and not case.group.is_running:
        # Two minutes are left for the reader to act in.
        grace = max(pod.life.grace for pod in case.waiting)
        yield Candidate(propose, range(int(end - case.books.now - grace) // 60 - 2, 0, -1))


def tolerations(case: Case) -> Iterator[Candidate]:
    def patch(key: str, pod: objects.Pod) -> Patch:
        kept = [each for each in pod.spec.tolerations if not each.key.startswith(_KUBERNETES_TAINTS)]
        return at(("spec", "tolerations"), [*msgspec.to_builtins(kept), {"key": key, "operator": "Exists"}])

    own = case.pods[0].spec.tolerations
    for key in sorted({taint.key for taint in tainted(case.cluster.nodes) if not tolerated(taint, own)}):
        if not key.startswith(_KUBERNETES_TAINTS):  # Those say that the node is unwell.
            yield fixed(f"a toleration of {key}", *case.on_pods(partial(patch, key)))


def looser(case: Case) -> Iterator[Candidate]:
    def without(words: str, path: tuple[str, ...], has: Callable[[objects.PodSpec], Any]) -> Iterator[Candidate]:
        if edits := case.on_pods(lambda pod: at(("spec", *path), None) if has(pod.spec) else None):
            yield fixed(f"no {words}", *edits)

    def selects(key: str, spec: objects.PodSpec) -> bool:
        return key in spec.node_selector

    if case.own_spec and (spec := case.group.spec) and spec.topology and spec.topology.required:
        edit = case.setting(kinds.POD_GROUPS, case.group.key.name, "topology", "required", to=None)
        yield fixed("no required topology", edit)
    for key in sorted({key for pod in case.pods for key in pod.spec.node_selector}):
        yield from without(f"nodeSelector on {key}", ("nodeSelector", key), partial(selects, key))
    affinities: dict[str, Callable[[objects.PodSpec], Any]] = {
        "nodeAffinity": lambda spec: spec.affinity.node_affinity.required,
        "podAffinity": lambda spec: spec.affinity.pod_affinity.required,
        "podAntiAffinity": lambda spec: spec.affinity.pod_anti_affinity.required,
    }
    for field, has in affinities.items():
        yield from without(f"required {field}", ("affinity", field, _REQUIRED), has)
    field = "topologySpreadConstraints"
    yield from without(field, (field,), lambda spec: spec.topology_spread_constraints)


def preemptible(case: Case) -> Iterator[Candidate]:
    yield fixed("preemptible set to true", *case.term("preemptible", True, names.PREEMPTIBLE_ANNOTATION))


def ungated(case: Case) -> Iterator[Candidate]:
    patch = at(("spec", "schedulingGates"), None)
    if edits := case.on_pods(lambda pod: patch if pod.spec.scheduling_gates else None, resubmit=False):
        yield fixed("its scheduling gates lifted", *edits)


def new_group(case: Case) -> Iterator[Candidate]:
    if case.pods[0].metadata.labels.get(names.POD_GROUP_LABEL) == (name := case.group.key.name):
        edit = case.setting(kinds.POD_GROUPS, name, "minMember", to=len(case.pods))
        yield fixed(f"a PodGroup {name} of {plural(len(case.pods), 'pod')}", edit)


def leaves(case: Case) -> Iterator[Candidate]:
    def moved_to(queue: str) -> list[Edit]:
        if case.own_spec:
            return [case.setting(kinds.POD_GROUPS, case.group.key.name, "queue", to=queue)]
        return case.on_pods(lambda _: at(("metadata", "labels", names.QUEUE_LABEL), queue), resubmit=False)

    for child in case.queue.children:
        yield fixed(f"queue {child.name}", *moved_to(child.name))


def without_faulty_fields(case: Case) -> Iterator[Candidate]:
    faults = {case.group.fault, *(own_fault(case.cluster, pod) for pod in case.waiting)}
    said = " ".join(fault.message for fault in faults if fault)
    for name in sorted({key for pod in case.pods for key in msgspec.to_builtins(pod.metadata.annotations)}):
        if name in said:
            yield fixed(f"no annotation {name}", *case.annotated(name, None))
    if case.own_spec and "PriorityClass" in said:
        edit = case.setting(kinds.POD_GROUPS, case.group.key.name, "priorityClassName", to=None)
        yield fixed("no priorityClassName", edit)
