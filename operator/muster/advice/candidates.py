"""The changes that might cure each reason. None is offered until it has been tried."""

from collections.abc import Callable, Iterator, Sequence

from muster.advice import on_queues, on_workload
from muster.advice.case import Candidate, Case
from muster.api.reasons import Reason

_SMALLER = on_workload.less_of_a_resource, on_workload.fewer_members
_FOR_ROOM = on_workload.shorter, *_SMALLER, on_workload.tolerations, on_workload.looser, on_queues.pools
_FOR_QUOTA = *_SMALLER, on_queues.higher_limits
_SOURCES: dict[Reason, Sequence[Callable[[Case], Iterator[Candidate]]]] = {
    Reason.UNSCHEDULABLE: _FOR_ROOM,
    Reason.HELD_FOR_OTHERS: _FOR_ROOM,
    Reason.WAITING_FOR_IDLE_ROOM: _FOR_ROOM,
    Reason.POOL_NOT_ALLOWED: _FOR_ROOM,
    Reason.QUEUE_LIMIT: _FOR_QUOTA,
    Reason.PRIORITY_CLASS_LIMIT: _FOR_QUOTA,
    Reason.NOT_WITHIN_GUARANTEE: (on_workload.preemptible, *_FOR_QUOTA),
    Reason.WAITING_FOR_MEMBERS: (on_workload.ungated, on_workload.fewer_members),
    Reason.POD_GROUP_NOT_FOUND: (on_workload.new_group,),
    Reason.QUEUE_NOT_FOUND: (on_queues.new_queue,),
    Reason.QUEUE_INVALID: (on_workload.leaves, on_queues.new_queue),
    Reason.QUEUE_CLOSED: (on_queues.opened,),
    Reason.NAMESPACE_NOT_ALLOWED: (on_queues.admitted,),
    Reason.GANG_EXCEEDS_BURST: (on_workload.fewer_members, on_queues.larger_burst),
    Reason.BEYOND_LOOKBACK: (on_queues.longer_lookback,),
    Reason.BELOW_MINIMUM_SIZE: (on_queues.lower_minimum_size,),
    Reason.POLICY_INVALID: (on_queues.mended_policy,),
    Reason.INVALID_SPEC: (on_workload.without_faulty_fields,),
    Reason.UNSUPPORTED: (on_workload.without_faulty_fields,),
}


def candidates(case: Case, reason: Reason) -> list[Candidate]:
    """Those that the user can make come first."""
    return [candidate for source in _SOURCES.get(reason, ()) for candidate in source(case)]
