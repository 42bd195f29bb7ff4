"""What the books take up when a term begins, and let go of when it ends."""

from muster.api.duration import Instant
from muster.cluster import vacancies
from muster.cluster.cluster import Cluster
from muster.cluster.holds import Hold, was_holding
from muster.cluster.ledger import Promise, Stage
from muster.cluster.pods import State


def lead(cluster: Cluster, shards: frozenset[str]) -> None:
    before, cluster.shards.led = cluster.shards.led, shards
    cluster.grants.forget()
    for group in cluster.groups.values() if cluster.shards.split else ():
        if before != shards or (group.dispatch and group.dispatch.pending):
            cluster.group(group.key)
            if group.dispatch:
                group.dispatch.pending = None


def resume(cluster: Cluster, now: Instant) -> None:
    """Take up an earlier leader's nominations and holds. Each stands only if its group's next turn confirms it."""
    cluster.settle(now)
    for group in [group for group in cluster.waiting if group.led]:
        if was_holding(group) and not group.hold and (routes := cluster.shards.local(group)):
            cluster.holds.add(Hold(cluster.group(group.key), group.queue, routes[0]))
        stamp = group.run.stamp if group.run and group.is_running else group.stamp("", 0)
        pods = (pod for pod in group.pods(State.WAITING) if pod.nominated in cluster.nodes.by_name)
        cluster.promise(group, {pod: Promise(group.key, pod.nominated, Stage.NOMINATE, stamp) for pod in pods})


def forget_plans(cluster: Cluster) -> None:
    """Keep only what the API server knows."""
    cluster.withdraw(list(cluster.ledger.promises))
    for hold in list(cluster.holds.all):
        cluster.drop_hold(hold)
    cluster.ledger.doomed_twice.clear()
    cluster.pardon(list(cluster.ledger.doomed))
    for group in cluster.groups.values():
        if group.vacancies:
            vacancies.keep(cluster.occupancy, cluster.group(group.key), 0, cluster.now)
