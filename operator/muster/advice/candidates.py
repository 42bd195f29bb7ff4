"""The changes that might let a group start. None is offered until it has been tried."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import msgspec

from muster.advice.books import Books
from muster.advice.edits import Edit, Patch, at, merged
from muster.api import kinds, names, objects
from muster.api.kinds import Kind
from muster.api.quantity import format_amount, is_accelerator, parse_all, round_up
from muster.api.reasons import Reason, plural
from muster.cluster.assess import own_fault
from muster.cluster.grants import GROUPS
from muster.cluster.groups import Group
from muster.cluster.pods import UNPLACED
from muster.cluster.queues import NOT_PREEMPTIBLE
from muster.cluster.selection import tainted, tolerated
from muster.engine import backfill, pacing, quota
from muster.engine.choice import choose
from muster.engine.plan import Plan

Proposal = tuple[str, list[Edit]]
"""Words that complete "With ..., it would start", and the edits."""

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_KUBERNETES_TAINTS = "node.kubernetes.io/"


class Candidate(NamedTuple):
    propose: Callable[[int], Proposal]
    degrees: Sequence[int] = (0,)
    """From the least change to the greatest."""


def _fixed(words: str, *edits: Edit) -> Candidate:
    return Candidate(lambda _: (words, list(edits)))


def _grain(resource: str, amount: int) -> int:
    """The step in which a person would change this amount."""
    steps = (1000, 100) if resource == "cpu" else () if is_accelerator(resource) else (2**30, 2**20)
    return next((step for step in steps if amount > step), 1)


class Candidates:
    def __init__(self, books: Books, group: Group) -> None:
        self._books, self._cluster, self._group = books, books.cluster, group
        self._namespace, self._queue = group.key.namespace, books.cluster.queues.named(group.queue)
        self._waiting = list(group.pods(*UNPLACED))
        self._pods: list[objects.Pod] = [books.find(kinds.PODS, self._namespace, pod.name) for pod in self._waiting]
        self._own_spec = group.resource is not None and not group.is_derived
        self._plan = Plan(books.cluster, books.now)

    def against(self, reason: Reason) -> list[Candidate]:
        """Those that the user can make come first."""
        smaller = self._less_of_a_resource, self._fewer_members
        room = self._shorter, *smaller, self._tolerations, self._looser, self._pools
        limits = *smaller, self._higher_limits
        sources: dict[Reason, Sequence[Callable[[], Iterator[Candidate]]]] = {
            Reason.UNSCHEDULABLE: room,
            Reason.HELD_FOR_OTHERS: room,
            Reason.WAITING_FOR_IDLE_ROOM: room,
            Reason.POOL_NOT_ALLOWED: room,
            Reason.QUEUE_LIMIT: limits,
            Reason.PRIORITY_CLASS_LIMIT: limits,
            Reason.NOT_WITHIN_GUARANTEE: (self._preemptible, *limits),
            Reason.WAITING_FOR_MEMBERS: (self._ungated, self._fewer_members),
            Reason.POD_GROUP_NOT_FOUND: (self._new_group,),
            Reason.QUEUE_NOT_FOUND: (self._new_queue,),
            Reason.QUEUE_INVALID: (self._leaves, self._new_queue),
            Reason.QUEUE_CLOSED: (self._opened,),
            Reason.NAMESPACE_NOT_ALLOWED: (self._admitted,),
            Reason.GANG_EXCEEDS_BURST: (self._fewer_members, self._larger_burst),
            Reason.BEYOND_LOOKBACK: (self._longer_lookback,),
            Reason.BELOW_MINIMUM_SIZE: (self._lower_minimum_size,),
            Reason.POLICY_INVALID: (self._mended_policy,),
            Reason.INVALID_SPEC: (self._without_faulty_fields,),
            Reason.UNSUPPORTED: (self._without_faulty_fields,),
        }
        return [candidate for source in sources.get(reason, ()) for candidate in source()]

    # Edits

    def _edit(self, kind: Kind[objects.Object], name: str, patch: Patch, namespace: str = "") -> Edit:
        missing = self._books.find(kind, namespace, name) is None
        return Edit(kind.api_version, kind.name, [name], patch, namespace, create=missing)

    def _set(self, kind: Kind[objects.Object], name: str, *path: str, to: object) -> Edit:
        return self._edit(kind, name, at(("spec", *path), to), self._namespace if kind is kinds.POD_GROUPS else "")

    def _on_pods(self, patch_of: Callable[[objects.Pod], Patch | None], *, resubmit: bool = True) -> list[Edit]:
        edits: dict[str, Edit] = {}
        for pod in self._pods:
            if patch := patch_of(pod):
                edit = edits.setdefault(repr(patch), Edit("v1", "Pod", [], patch, self._namespace, resubmit=resubmit))
                edit.names.append(pod.metadata.name)
        return list(edits.values())

    def _annotated(self, annotation: str, value: str | None) -> list[Edit]:
        return self._on_pods(lambda _: at(("metadata", "annotations", annotation), value), resubmit=False)

    def _term(self, field: str, value: object, annotation: str) -> list[Edit]:
        """On the PodGroup if the user wrote one, and else on the pods."""
        if self._own_spec:
            return [self._set(kinds.POD_GROUPS, self._group.key.name, field, to=value)]
        return self._annotated(annotation, str(value).lower())

    def _along_routes(self) -> Iterator[Plan]:
        return (self._plan.along(self._group, route) for route in self._group.routes)

    def _asked(self) -> dict[str, int]:
        step = self._group.step
        return quota.total_request(choose(step.need, step.asks, {})) if step else {}

    # The workload

    def _less_of_a_resource(self) -> Iterator[Candidate]:
        requests = {pod.name: pod.shape.request for pod in self._waiting}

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
            return f"{format_amount(resource, most)} {resource} per pod", self._on_pods(partial(patch, resource, most))

        resources = {resource for request in requests.values() for resource in request} - {"pods"}
        for resource in sorted(resources, key=lambda each: (not is_accelerator(each), each)):
            largest = max(request.get(resource, 0) for request in requests.values())
            grain = _grain(resource, largest)
            # No node offers more than this, and the API server accepts requests far beyond what a range can count.
            top = min(largest - 1, self._cluster.nodes.largest.get(resource, 0))
            yield Candidate(partial(propose, resource), range(top // grain * grain, 0, -grain))

    def _fewer_members(self) -> Iterator[Candidate]:
        def propose(size: int) -> Proposal:
            edits = self._term("minMember", size, names.MIN_MEMBER_ANNOTATION)
            return f"a minimum of {plural(size, 'pod')}", edits

        if self._own_spec or self._group.derived:
            yield Candidate(propose, range(min(self._group.minimum.size - 1, len(self._pods)), 0, -1))

    def _shorter(self) -> Iterator[Candidate]:
        def propose(minutes: int) -> Proposal:
            text = "".join(f"{count}{unit}" for count, unit in zip(divmod(minutes, 60), "hm", strict=True) if count)
            return f"a maxRuntime of {text}", self._term("maxRuntime", text, names.MAX_RUNTIME_ANNOTATION)

        ends = (backfill.access_of(plan, self._group).sooner for plan in self._along_routes())
        if (end := max(filter(None, ends), default=-math.inf)) > self._books.now and not self._group.is_running:
            # Two minutes are left for the reader to act in.
            grace = max(pod.life.grace for pod in self._waiting)
            yield Candidate(propose, range(int(end - self._books.now - grace) // 60 - 2, 0, -1))

    def _tolerations(self) -> Iterator[Candidate]:
        def patch(key: str, pod: objects.Pod) -> Patch:
            kept = [each for each in pod.spec.tolerations if not each.key.startswith(_KUBERNETES_TAINTS)]
            return at(("spec", "tolerations"), [*msgspec.to_builtins(kept), {"key": key, "operator": "Exists"}])

        own = self._pods[0].spec.tolerations
        for key in sorted({taint.key for taint in tainted(self._cluster.nodes) if not tolerated(taint, own)}):
            if not key.startswith(_KUBERNETES_TAINTS):  # Those say that the node is unwell.
                yield _fixed(f"a toleration of {key}", *self._on_pods(partial(patch, key)))

    def _looser(self) -> Iterator[Candidate]:
        def without(words: str, path: tuple[str, ...], has: Callable[[objects.PodSpec], Any]) -> Iterator[Candidate]:
            if edits := self._on_pods(lambda pod: at(("spec", *path), None) if has(pod.spec) else None):
                yield _fixed(f"no {words}", *edits)

        def selects(key: str, spec: objects.PodSpec) -> bool:
            return key in spec.node_selector

        if self._own_spec and (spec := self._group.spec) and spec.topology and spec.topology.required:
            edit = self._set(kinds.POD_GROUPS, self._group.key.name, "topology", "required", to=None)
            yield _fixed("no required topology", edit)
        for key in sorted({key for pod in self._pods for key in pod.spec.node_selector}):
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

    def _preemptible(self) -> Iterator[Candidate]:
        yield _fixed("preemptible set to true", *self._term("preemptible", True, names.PREEMPTIBLE_ANNOTATION))

    def _ungated(self) -> Iterator[Candidate]:
        patch = at(("spec", "schedulingGates"), None)
        if edits := self._on_pods(lambda pod: patch if pod.spec.scheduling_gates else None, resubmit=False):
            yield _fixed("its scheduling gates lifted", *edits)

    def _new_group(self) -> Iterator[Candidate]:
        if self._pods[0].metadata.labels.get(names.POD_GROUP_LABEL) == (name := self._group.key.name):
            edit = self._set(kinds.POD_GROUPS, name, "minMember", to=len(self._pods))
            yield _fixed(f"a PodGroup {name} of {plural(len(self._pods), 'pod')}", edit)

    def _leaves(self) -> Iterator[Candidate]:
        def moved_to(queue: str) -> list[Edit]:
            if self._own_spec:
                return [self._set(kinds.POD_GROUPS, self._group.key.name, "queue", to=queue)]
            return self._on_pods(lambda _: at(("metadata", "labels", names.QUEUE_LABEL), queue), resubmit=False)

        for child in self._queue.children:
            yield _fixed(f"queue {child.name}", *moved_to(child.name))

    def _without_faulty_fields(self) -> Iterator[Candidate]:
        faults = {self._group.fault, *(own_fault(self._cluster, pod) for pod in self._waiting)}
        said = " ".join(fault.message for fault in faults if fault)
        for name in sorted({key for pod in self._pods for key in msgspec.to_builtins(pod.metadata.annotations)}):
            if name in said:
                yield _fixed(f"no annotation {name}", *self._annotated(name, None))
        if self._own_spec and "PriorityClass" in said:
            edit = self._set(kinds.POD_GROUPS, self._group.key.name, "priorityClassName", to=None)
            yield _fixed("no priorityClassName", edit)

    # Queues and policies

    def _higher_limits(self) -> Iterator[Candidate]:
        asked = self._asked() | {GROUPS: 1}

        def propose(caps: list[quota.Cap], more: int) -> Proposal:
            words, patches = [], dict[str, Patch]()
            for cap in caps:
                amount = cap.used + asked[cap.resource] + more * _grain(cap.resource, asked[cap.resource])
                what, path = _field_of(cap)
                text = format_amount(cap.resource, amount)
                figure = f"{amount:,}" if cap.resource == GROUPS else f"{text} {cap.resource}"
                words.append(f"{what} of {figure} on queue {cap.queue.name}")
                patch = at(("spec", *path), amount if cap.resource == GROUPS else text)
                patches[cap.queue.name] = merged(patches.get(cap.queue.name, {}), patch)
            return " and ".join(words), [self._edit(kinds.QUEUES, *each) for each in patches.items()]

        for plan in self._along_routes():
            caps = quota.caps(plan, self._group)
            if over := [cap for cap in caps if cap.resource in asked and cap.used + asked[cap.resource] > cap.limit]:
                # The groups ahead take their part of a higher limit first.
                ahead = max(_waiting_under(cap) // _grain(cap.resource, asked[cap.resource]) for cap in over)
                yield Candidate(partial(propose, over), range(min(ahead, 2**32) + 1))

    def _pools(self) -> Iterator[Candidate]:
        for pool in self._cluster.pools:
            if pool not in self._queue.granted:
                edit = self._set(kinds.QUEUES, self._queue.name, "pools", pool, to={})
                yield _fixed(f"pool {pool} granted to queue {self._queue.name}", edit)

    def _new_queue(self) -> Iterator[Candidate]:
        name = self._queue.path[-1].spec.parent if self._queue.exists else self._queue.name
        if name and (edit := self._edit(kinds.QUEUES, name, {"spec": {}})).create:
            yield _fixed(f"a queue {name}", edit)

    def _opened(self) -> Iterator[Candidate]:
        closed = [each.name for each in self._queue.path if each.spec.state != "Open"]
        edits = (self._set(kinds.QUEUES, name, "state", to="Open") for name in closed)
        yield _fixed(f"queue {' and '.join(closed)} open", *edits)

    def _admitted(self) -> Iterator[Candidate]:
        edits = [
            self._set(kinds.QUEUES, each.name, "namespaces", to=[*(each.spec.namespaces or ()), self._namespace])
            for each in self._queue.path
            if (each.spec.namespaces is not None or each.spec.namespace_selector)
            and self._namespace not in (each.spec.namespaces or ())
        ]
        yield _fixed(f"namespace {self._namespace} admitted to queue {self._queue.name}", *edits)

    def _larger_burst(self) -> Iterator[Candidate]:
        assert self._group.step is not None
        size = self._group.step.need.size
        for plan in self._along_routes():
            owners = {f"Queue {each.name}": each.name for each in self._queue.path}
            edits = [
                self._set(kinds.QUEUES, owners[rate.owner], "rateLimit", "burst", to=size)
                if rate.owner in owners
                else self._set(kinds.POLICIES, plan.pool.name, "limits", "rateLimit", "burst", to=size)
                for rate in pacing.rates(plan, self._group)
                if rate.burst < size
            ]
            yield _fixed(f"a burst of {size:,}", *edits)

    def _longer_lookback(self) -> Iterator[Candidate]:
        place = self._cluster.lines.by_queue[self._queue.name].index(self._group) + 1
        for plan in self._along_routes():
            edit = self._set(kinds.POLICIES, plan.pool.name, "limits", "maxQueueLookback", to=place)
            yield _fixed(f"a maxQueueLookback of {place:,} in pool {plan.pool.name}", edit)

    def _lower_minimum_size(self) -> Iterator[Candidate]:
        asked = self._asked()
        for plan in self._along_routes():
            unmet = [r for r, least in plan.resolve(plan.pool.minimum_job_size).items() if asked.get(r, 0) < least]
            sizes = {resource: format_amount(resource, asked.get(resource, 0)) for resource in unmet}
            edit = self._set(kinds.POLICIES, plan.pool.name, "limits", "minimumJobSize", to=sizes)
            figures = ", ".join(f"{amount} {resource}" for resource, amount in sizes.items())
            yield _fixed(f"a minimumJobSize of {figures} in pool {plan.pool.name}", edit)

    def _mended_policy(self) -> Iterator[Candidate]:
        """Only fields whose default is harmless. Dropping a rule or a limit could put work where it must not run."""
        for pool in self._cluster.pools.values():
            for field in ("cyclePeriod", "usageHalfLife", "placement"):
                if pool.fault and f"(spec.{field}" in pool.fault.message:
                    edit = self._set(kinds.POLICIES, pool.name, field, to=None)
                    yield _fixed(f"the default {field} in policy {pool.name}", edit)


def _field_of(cap: quota.Cap) -> tuple[str, tuple[str, ...]]:
    """What to call it, and where it is in the Queue's spec."""
    if cap.resource == GROUPS:
        return "a maxRunningGroups", ("maxRunningGroups",)
    in_pool = ("pools", cap.pool) if cap.pool else ()
    if cap.part == NOT_PREEMPTIBLE:
        terms = cap.queue.spec.pools.get(cap.pool)
        return "a guarantee", (*(in_pool if terms and terms.guaranteed else ()), "guaranteed", cap.resource)
    if cap.part:
        return f"a limit at priority class {cap.part[1]}", ("priorityClassLimits", cap.part[1], cap.resource)
    return "a limit", (*in_pool, "limit", cap.resource)


def _waiting_under(cap: quota.Cap) -> int:
    accounts = cap.queue.total.values()
    return sum(
        each.groups.get("pending", 0) if cap.resource == GROUPS else each.wanted.get(cap.resource, 0)
        for each in accounts
    )
