"""What holds room, indexed for the victim search."""

from collections.abc import Callable

from muster.cluster.groups import Group
from muster.cluster.pods import ACTIVE, Pod
from muster.cluster.sharing import sharer

Listing = tuple[tuple[str, str, int], ...]
_NOWHERE: Listing = ()
_shared: Callable[[Listing], Listing] = sharer()


class Running:
    def __init__(self) -> None:
        self.by_queue: dict[tuple[str, str], dict[int, dict[Group, None]]] = {}
        """The preemptible groups that run, by pool and queue, and then by priority."""
        self.releasing: dict[str, Pod] = {}
        """Pods of any scheduler whose room is on its way to being free."""

    def update(self, group: Group) -> bool:
        """True if the group is or was a possible victim."""
        old, new = group.listed_as, _NOWHERE
        if group.active:
            stamp = None
            pools: dict[str, None] = {}
            for traits in group.members:
                if traits.state in ACTIVE:
                    stamp, pools[traits.pool] = stamp or traits.stamp, None
            if (terms := stamp or group).preemptible:
                [queue] = [charge.queue for charge in group.charges if charge.what == "running"]
                new = tuple([(pool, queue, terms.priority) for pool in pools])
        if old != new:
            for pool, queue, priority in old:
                priorities = self.by_queue[pool, queue]
                del priorities[priority][group]
                if not priorities[priority]:
                    del priorities[priority]
                if not priorities:
                    del self.by_queue[pool, queue]
            for pool, queue, priority in new:
                self.by_queue.setdefault((pool, queue), {}).setdefault(priority, {})[group] = None
            group.listed_as = _shared(new)
        return bool(old or new)
