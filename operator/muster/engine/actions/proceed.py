"""Steps whose claims were being written are bound once all are ready, and planned again if one has failed."""

from msgspec.structs import replace

from muster.api.reasons import Reason
from muster.cluster.groups import Group
from muster.cluster.ledger import Stage
from muster.cluster.pods import Pod, State
from muster.engine.decisions import Bind, Decision
from muster.engine.filters import eligible
from muster.engine.plan import Plan


def proceed(plan: Plan) -> list[Decision]:
    cluster = plan.cluster
    decisions: list[Decision] = []
    if not cluster.preparing:
        return decisions
    groups, cluster.preparing = cluster.preparing, {}
    promises, claims = cluster.ledger.promises, cluster.claims
    for group in groups:
        batches: dict[str, list[Pod]] = {}
        for pod in group.pods(State.PREPARING):
            batches.setdefault(promises[pod.uid].batch[0], []).append(pod)
        for pods in batches.values():
            uids = promises[pods[0].uid].batch
            ready = not any(claims.awaited(pod) or pod.shape.fault for pod in pods)
            if len(pods) < len(uids) or _is_off(plan, group, pods, ready):
                cluster.withdraw([pod.uid for pod in pods])
            elif ready:
                stamp = promises[pods[0].uid].stamp
                if not group.is_running:  # The wait for its claims is not run time.
                    stamp = replace(stamp, timed_from=int(plan.now))
                binding = {pod: promises[pod.uid]._replace(stage=Stage.BIND, stamp=stamp, expires=None) for pod in pods}
                cluster.promise(group, binding)
                decisions.append(Bind(group.key, uids))
    cluster.settle(plan.now)
    return decisions


def _is_off(plan: Plan, group: Group, pods: list[Pod], ready: bool) -> bool:
    cluster, promise = plan.cluster, plan.cluster.ledger.promises[pods[0].uid]
    if group.fault and group.fault.reason not in (Reason.WAITING_FOR_VOLUMES, Reason.WAITING_FOR_DEVICES):
        return True
    if promise.stamp.queue != group.queue or any(pod.uid in cluster.ledger.spoiled for pod in pods):
        return True
    if ready and not cluster.terms_stand(promise):
        return True
    if ready:  # A provisioner may have put a volume elsewhere.
        in_reach = all(pod.node and eligible(cluster, pod)[pod.node.index] for pod in pods)
        return not in_reach or any(map(cluster.claims.devices.is_overtaken, pods))
    return plan.now >= (promise.expires or 0)
