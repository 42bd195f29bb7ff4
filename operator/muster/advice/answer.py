"""The answer to "why is my job waiting?"."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

from msgspec import Struct

from muster.advice import obstacles
from muster.advice.books import Books
from muster.advice.changes import Change, changes
from muster.advice.subject import Subject, group_keys, resolve
from muster.api.duration import format_duration, format_instant
from muster.api.events import Event
from muster.api.fields import find_condition
from muster.api.names import DEFAULT_QUEUE, SCHEDULER
from muster.api.quantity import format_amount, format_amounts, parse_quota
from muster.api.reasons import Reason, Wait, plural
from muster.cluster.groups import Group, Purpose
from muster.cluster.pods import ACTIVE, UNPLACED, Pod, State, seniority
from muster.engine import order, quota
from muster.engine.explain import Explainer
from muster.engine.plan import Plan
from muster.engine.statuses import FARTHEST_ESTIMATE

EVICTIONS = ("Preempted", "Reclaimed", "Consolidated", "GangTimeout", "MaxRuntime")
_FOR_ROOM = Reason.UNSCHEDULABLE, Reason.HELD_FOR_OTHERS, Reason.WAITING_FOR_IDLE_ROOM
_FOR_QUOTA = Reason.QUEUE_LIMIT, Reason.PRIORITY_CLASS_LIMIT, Reason.NOT_WITHIN_GUARANTEE
# The leader alone knows of its tokens and of the binds that were refused.
_KNOWN_TO_THE_LEADER = Reason.RATE_LIMITED, Reason.CYCLE_LIMIT, Reason.BIND_FAILED


class Like(Struct, omit_defaults=True):
    """Waiting pods that ask for the same."""

    count: int
    each: dict[str, str]
    role: str = ""


class Eviction(Struct):
    at: str
    reason: str
    message: str


class Answer(Struct, rename="camel", omit_defaults=True, kw_only=True):
    not_running: str = ""
    subject: str
    namespace: str
    state: str
    """Waiting, Growing (only pods beyond its minimum wait), Running, Ended, Absent, or NotMuster."""
    reason: str = ""
    message: str = ""
    recomputed: str = ""
    """What the engine makes of the cluster as it is now, if that is not what the condition says."""
    about: str = ""
    """Which group the rest is about, if the subject is not that group."""
    asked: list[Like] = []
    terms: list[str] = []
    queue: str = ""
    position: int | None = None
    waiting_in_queue: int | None = None
    limits: list[obstacles.Limit] = []
    nodes: dict[str, list[obstacles.Cause]] = {}
    """By pool."""
    preemption: str = ""
    estimated_start: str = ""
    start_note: str = ""
    evicted: Eviction | None = None
    changes: list[Change] = []


def explain(
    books: Books,
    namespace: str,
    name: str,
    events: Sequence[Event] = (),
    *,
    whole: bool = True,
    has_time: Callable[[], bool] = lambda: True,
) -> Answer:
    """`whole`: whether the books have the whole cluster. If not, the answer is what Muster has written."""
    subject = resolve(books, namespace, name, {e.involved_object.name for e in events if e.reason in EVICTIONS})
    groups = [books.cluster.groups[key] for key in group_keys(books, subject)]
    uids = {pod.metadata.uid for pod in subject.pods}
    waiting = sorted((pod for each in groups for pod in each.pods(*UNPLACED) if pod.uid in uids), key=seniority)
    answer = Answer(subject=str(subject), namespace=namespace, state="Waiting")
    answer.evicted = _last_eviction(subject, groups, events)
    if not waiting:
        answer.state, answer.reason, answer.message = _not_waiting(subject, groups)
        return answer

    # Of a group's members, one that is at fault tells most.
    pod = min(waiting, key=lambda each: (each.group != waiting[0].group, each.state is not State.FAULTY))
    assert pod.group is not None
    group = books.cluster.groups[pod.group]
    which = f"{'pod' if group.key.lone_uid else 'podgroup'}/{group.key.name}"
    if len(groups) > 1:
        answer.about = f"{which}, the oldest that waits ({len(waiting):,} of {plural(len(uids), 'pod')} wait)"
    elif group.key.name != subject.name:
        answer.about = which
    answer.reason, answer.message = _written(group, pod, events, of_pod=subject.kind == "pod")
    if subject.kind != "pod" and group.step and group.step.purpose is Purpose.ELASTIC:
        answer.state = "Growing"
    _describe(answer, books, group, whole)
    if whole:
        _work_out(answer, books, group, pod, has_time)
    if not answer.reason:
        answer.reason, answer.message = "Queued", answer.recomputed or "Muster has not given it a reason yet."
        answer.recomputed = ""
    return answer


def _not_waiting(subject: Subject, groups: list[Group]) -> tuple[str, str, str]:
    live = [pod for pod in subject.pods if pod.status.phase not in ("Succeeded", "Failed")]
    unbound = [pod for pod in live if not pod.spec.node_name and not pod.metadata.deletion_timestamp]
    if unbound:
        message = f"Its schedulerName is {unbound[0].spec.scheduler_name}, so Muster leaves it alone."
        return (
            "NotMuster",
            "",
            f"{message} Set schedulerName: {SCHEDULER}, or pass --scheduler-name if Muster serves it.",
        )
    resource = groups[0].resource if len(groups) == 1 and subject.kind != "pod" else None
    scheduled = find_condition(resource.status.conditions, "Scheduled") if resource else None
    if scheduled and scheduled.status != "True":
        return "Waiting", scheduled.reason, scheduled.message
    if bound := [pod for pod in live if not pod.metadata.deletion_timestamp]:
        message = f"{plural(len(bound), 'pod is', 'pods are')} bound."
        if starting := [pod for pod in bound if pod.status.phase == "Pending"]:
            name, node = starting[0].metadata.name, starting[0].spec.node_name
            message += f" The kubelet of {node} has yet to start {name}: see kubectl describe pod {name}."
        return "Running", "", message
    if subject.pods:
        return "Ended", "", "Its pods are terminating." if live else "Its pods have ended."
    if subject.kind == "pod":
        return "Absent", "", "It no longer exists."
    return "Absent", "", f"It has no pods. If it should have, see kubectl describe {subject}."


def _last_eviction(subject: Subject, groups: list[Group], events: Sequence[Event]) -> Eviction | None:
    found = []
    for status in (group.resource.status for group in groups if group.resource):
        if mark := status.eviction:
            found.append(Eviction(format_instant(mark.at), mark.reason, mark.message))
    # An evicted pod is gone, and all that ties it to its workload is the form of its name.
    suffix = "" if subject.kind == "pod" else r"(-\d+|(-\d+|-[a-z0-9]{8,10})?-[a-z0-9]{5})?"
    own, names = re.compile(re.escape(subject.name) + suffix), {group.key.name for group in groups}
    for event in events if not found else ():
        if event.reason in EVICTIONS and (own.fullmatch(name := event.involved_object.name) or name in names):
            found.append(Eviction(event.last_timestamp or "", event.reason, event.message))
    for status in (group.resource.status for group in groups if group.resource and not found):
        if earlier := find_condition(status.conditions, "Preempted"):
            found.append(Eviction("", earlier.reason, earlier.message))
    return max(found, key=lambda each: each.at, default=None)


def _written(group: Group, pod: Pod, events: Sequence[Event], *, of_pod: bool) -> tuple[str, str]:
    """A pod's condition leaves out the figures. They are on its PodGroup, or else in an event."""
    own = pod.condition if pod.condition and pod.condition.status != "True" else None
    scheduled = find_condition(group.resource.status.conditions, "Scheduled") if group.resource else None
    if scheduled and scheduled.status != "True" and not (of_pod and own and own.reason != scheduled.reason):
        return scheduled.reason, scheduled.message
    if own is None:
        return "", ""
    members = {each.uid for each in group.pods(*UNPLACED)}
    told = [each for each in events if each.involved_object.uid in members and each.reason == own.reason]
    return own.reason, max(told, key=lambda each: each.last_timestamp or "").message if told else own.message


def _describe(answer: Answer, books: Books, group: Group, whole: bool) -> None:
    waiting = list(group.pods(*UNPLACED))
    for (role, shape), count in Counter((pod.role, pod.shape) for pod in waiting).items():
        answer.asked.append(Like(count, format_amounts(shape.request | {"pods": 0}), role))
    spec, running = group.spec, group.count(*ACTIVE)
    runtime = min(group.max_runtime, group.stated_runtime)
    terms = (
        spec and f"a minimum of {plural(group.minimum.size, 'pod')}",
        running and f"{running:,} bound",
        group.priority_class and f"priority class {group.priority_class}",
        not group.preemptible and "not preemptible",
        runtime < FARTHEST_ESTIMATE and f"maxRuntime {format_duration(runtime)}",
        spec and spec.topology and spec.topology.required and f"all in one {spec.topology.required}",
        f"submitted {format_duration(max(0, books.now - group.submitted))} ago",
    )
    answer.terms = [each for each in terms if isinstance(each, str) and each]
    status = group.resource.status if group.resource else None
    if status:
        answer.position, answer.estimated_start = status.position, status.estimated_start or ""
    # A policy's rule may give it a queue, and not everyone may read those.
    answer.queue = (
        group.queue if whole else (status and status.queue) or ("" if group.queue == DEFAULT_QUEUE else group.queue)
    )
    if whole or not answer.queue:
        return
    queue = books.cluster.queues.named(answer.queue)
    answer.waiting_in_queue = queue.resource.status.pending_groups if queue.resource else None
    needed = quota.total_request(waiting[: max(1, group.minimum.size - running)])
    for each in queue.path:
        used = parse_quota(each.resource.status.allocated) if each.resource else {}
        for resource, limit in each.limit.items():
            if resource in needed and used.get(resource, 0) + needed[resource] > limit:
                figures = (format_amount(resource, n) for n in (limit, used.get(resource, 0), needed[resource]))
                answer.limits.append(obstacles.Limit(each.name, resource, *figures))


def _work_out(answer: Answer, books: Books, group: Group, pod: Pod, has_time: Callable[[], bool]) -> None:
    cluster = books.cluster
    if group in (line := order.line(Plan(cluster, books.now), cluster.queues.named(group.queue))):
        answer.position, answer.waiting_in_queue = line.index(group) + 1, len(line)
    if answer.reason in _KNOWN_TO_THE_LEADER:
        return
    books.schedule()
    story = next((each for each in Explainer(cluster).stories(books.now, group.queue) if each.group is group), None)
    wait: Wait | None = dict(story.pods(cluster)).get(pod, story.wait) if story else None
    if wait is None:
        answer.recomputed = "Nothing is in its way." if books.stage_of([pod.uid]) else ""
        return
    if answer.reason in ("", wait.reason):
        answer.reason, answer.message = wait.reason.value, wait.message
    elif wait.reason not in _KNOWN_TO_THE_LEADER:
        answer.recomputed = f"{wait.reason}: {wait.message}"
    if (step := group.step) and wait.reason in (*_FOR_ROOM, *_FOR_QUOTA):
        plan = Plan(cluster, books.now)
        for there in (plan.along(group, route) for route in group.routes):
            answer.limits += [each for each in obstacles.limits(there, group, step) if each not in answer.limits]
            if wait.reason in _FOR_ROOM:
                answer.nodes[there.pool.name] = obstacles.nodes_by_cause(there, step)
        answer.preemption = obstacles.why_no_preemption(plan.along(group, group.routes[0]), group, step)
        _estimate(answer, books, group)
    answer.changes = changes(books, group, wait.reason, has_time)


def _estimate(answer: Answer, books: Books, group: Group) -> None:
    estimate = group.hold.estimate if group.hold else None
    if estimate and estimate < books.now + FARTHEST_ESTIMATE:
        answer.estimated_start = answer.estimated_start or format_instant(estimate)
    elif group.hold and group.hold.room:
        answer.start_note = "Unknown: room is held for it, but the pods in its way have no maxRuntime."
    elif group.hold:
        answer.start_note = "Unknown: quota is held for it as it comes free."
    else:
        answer.start_note = "Unknown: there is an estimate only while room is held for it."
