"""The members that a Job will not make again, because they have succeeded.

A run counts the successes that Muster sees. This covers the rest: pods that succeeded and were deleted while nobody
watched, and a last wave that is shorter than the minimum.
"""

from collections import Counter

from muster.cluster.gangs.owners import Owners
from muster.cluster.gangs.sizes import at_once, next_wave
from muster.cluster.groups import Group
from muster.cluster.pods import LIVE, State


def counted_by_jobs(owners: Owners, group: Group) -> Counter[str] | None:
    """By role, and no more than the group could never make up for."""
    # A Job that has ended vouches for the group's end, but not for the pods of another.
    states = LIVE if group.active or group.unplaced else (State.SUCCEEDED,)
    jobs = {
        traits.owner: (traits.role, job)
        for traits, pods in group.members.items()
        if traits.state in states and (job := owners.job_of(pods[0])) and job.status.succeeded
    }
    if not jobs:
        return None
    to_come, credit, minimum = Counter(group.by_role(LIVE)), Counter[str](), group.minimum
    spent: Counter[str] = Counter()
    for uid, (role, job) in jobs.items():
        live = sum(len(pods) for traits, pods in group.members.items() if traits.owner == uid and traits.state in LIVE)
        # With more pods than that, the pod watch has yet to show the successes, and they would count twice.
        if live <= (wave := next_wave(job)):
            spent[role] += min(job.status.succeeded, at_once(job.spec) - wave)
            to_come[role] += wave - live
    for role, count in spent.items():
        have = credit + to_come
        credit[role] = minimum.less(have).size - minimum.less(have + Counter({role: count})).size
    return +credit
