"""What holds room, indexed for the victim search."""

from muster.cluster.groups import Group
from muster.cluster.pods import ACTIVE, Pod


class Running:
    def __init__(self) -> None:
        self.by_queue: dict[str, dict[int, dict[Group, None]]] = {}
        """The preemptible groups that run, by queue and priority."""
        self.releasing: dict[str, Pod] = {}
        """Pods of any scheduler whose room is on its way to being free."""

    def update(self, group: Group) -> bool:
        """True if the group is or was a possible victim."""
        old, new = group.listed_as, None
        for charge in group.charges:
            if (charge.column, charge.what) == ("groups", "running"):
                terms = next(
                    (traits.stamp for traits in group.members if traits.state in ACTIVE and traits.stamp), group
                )
                new = (charge.queue, terms.priority) if terms.preemptible else None
        if old != new:
            if old:
                priorities = self.by_queue[old[0]]
                del priorities[old[1]][group]
                if not priorities[old[1]]:
                    del priorities[old[1]]
                if not priorities:
                    del self.by_queue[old[0]]
            if new:
                self.by_queue.setdefault(new[0], {}).setdefault(new[1], {})[group] = None
            group.listed_as = new
        return bool(old or new)
