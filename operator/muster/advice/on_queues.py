"""Changes to queues and policies, which take an administrator."""

from collections.abc import Iterator
from functools import partial

from muster.advice.case import Candidate, Case, Proposal, fixed, grain
from muster.advice.edits import Patch, at, merged
from muster.advice.obstacles import exceeded
from muster.api import kinds
from muster.api.quantity import format_amount
from muster.cluster.grants import GROUPS
from muster.cluster.queues import NOT_PREEMPTIBLE
from muster.engine import pacing, quota


def higher_limits(case: Case) -> Iterator[Candidate]:
    asked = case.asked() | {GROUPS: 1}

    def propose(caps: list[quota.Cap], more: int) -> Proposal:
        words, patches = [], dict[str, Patch]()
        for cap in caps:
            amount = cap.used + asked[cap.resource] + more * grain(cap.resource, asked[cap.resource])
            what, path = _field_of(cap)
            text = format_amount(cap.resource, amount)
            figure = f"{amount:,}" if cap.resource == GROUPS else f"{text} {cap.resource}"
            words.append(f"{what} of {figure} on queue {cap.queue.name}")
            patch = at(("spec", *path), amount if cap.resource == GROUPS else text)
            patches[cap.queue.name] = merged(patches.get(cap.queue.name, {}), patch)
        return " and ".join(words), [case.edit(kinds.QUEUES, *each) for each in patches.items()]

    for plan in case.along_routes():
        if over := exceeded(plan, case.group, asked):
            # The groups ahead take their part of a higher limit first.
            ahead = max(_waiting_under(cap) // grain(cap.resource, asked[cap.resource]) for cap in over)
            yield Candidate(partial(propose, over), range(min(ahead, 2**32) + 1))


def pools(case: Case) -> Iterator[Candidate]:
    for pool in case.cluster.pools:
        if pool not in case.queue.granted:
            edit = case.setting(kinds.QUEUES, case.queue.name, "pools", pool, to={})
            yield fixed(f"pool {pool} granted to queue {case.queue.name}", edit)


def new_queue(case: Case) -> Iterator[Candidate]:
    name = case.queue.path[-1].spec.parent if case.queue.exists else case.queue.name
    if name and (edit := case.edit(kinds.QUEUES, name, {"spec": {}})).create:
        yield fixed(f"a queue {name}", edit)


def opened(case: Case) -> Iterator[Candidate]:
    closed = [each.name for each in case.queue.path if each.spec.state != "Open"]
    edits = (case.setting(kinds.QUEUES, name, "state", to="Open") for name in closed)
    yield fixed(f"queue {' and '.join(closed)} open", *edits)


def admitted(case: Case) -> Iterator[Candidate]:
    edits = [
        case.setting(kinds.QUEUES, each.name, "namespaces", to=[*(each.spec.namespaces or ()), case.namespace])
        for each in case.queue.path
        if (each.spec.namespaces is not None or each.spec.namespace_selector)
        and case.namespace not in (each.spec.namespaces or ())
    ]
    yield fixed(f"namespace {case.namespace} admitted to queue {case.queue.name}", *edits)


def larger_burst(case: Case) -> Iterator[Candidate]:
    assert case.group.step is not None
    size = case.group.step.need.size
    for plan in case.along_routes():
        owners = {f"Queue {each.name}": each.name for each in case.queue.path}
        edits = [
            case.setting(kinds.QUEUES, owners[rate.owner], "rateLimit", "burst", to=size)
            if rate.owner in owners
            else case.setting(kinds.POLICIES, plan.pool.name, "limits", "rateLimit", "burst", to=size)
            for rate in pacing.rates(plan, case.group)
            if rate.burst < size
        ]
        yield fixed(f"a burst of {size:,}", *edits)


def longer_lookback(case: Case) -> Iterator[Candidate]:
    place = case.cluster.lines.by_queue[case.queue.name].index(case.group) + 1
    for plan in case.along_routes():
        edit = case.setting(kinds.POLICIES, plan.pool.name, "limits", "maxQueueLookback", to=place)
        yield fixed(f"a maxQueueLookback of {place:,} in pool {plan.pool.name}", edit)


def lower_minimum_size(case: Case) -> Iterator[Candidate]:
    asked = case.asked()
    for plan in case.along_routes():
        unmet = [r for r, least in plan.resolve(plan.pool.minimum_job_size).items() if asked.get(r, 0) < least]
        sizes = {resource: format_amount(resource, asked.get(resource, 0)) for resource in unmet}
        edit = case.setting(kinds.POLICIES, plan.pool.name, "limits", "minimumJobSize", to=sizes)
        figures = ", ".join(f"{amount} {resource}" for resource, amount in sizes.items())
        yield fixed(f"a minimumJobSize of {figures} in pool {plan.pool.name}", edit)


def mended_policy(case: Case) -> Iterator[Candidate]:
    """Only fields whose default is harmless. Dropping a rule or a limit could put work where it must not run."""
    for pool in case.cluster.pools.values():
        for field in ("cyclePeriod", "usageHalfLife", "placement"):
            if pool.fault and f"(spec.{field}" in pool.fault.message:
                edit = case.setting(kinds.POLICIES, pool.name, field, to=None)
                yield fixed(f"the default {field} in policy {pool.name}", edit)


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
