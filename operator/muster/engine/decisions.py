"""What a cycle asks the outside world to do."""

from typing import NamedTuple

from muster.cluster.pods import GroupKey


class Bind(NamedTuple):
    """Bind these pods to the nodes that the ledger promises them."""

    group: GroupKey
    uids: tuple[str, ...]


class Prepare(NamedTuple):
    """Write the claims of these pods as they are planned. A later cycle binds them, once all are ready."""

    group: GroupKey
    uids: tuple[str, ...]


class Victim(NamedTuple):
    """Pods of one group. Once it is marked, they are all evicted, whatever becomes of the plan."""

    group: GroupKey
    uids: tuple[str, ...]
    reason: str
    message: str
    marked: bool = False


class Evict(NamedTuple):
    """Nominate these pods for the nodes that the ledger promises them, then evict the victims.

    A release has no pods to nominate.
    """

    uids: tuple[str, ...]
    victims: tuple[Victim, ...]


class Move(NamedTuple):
    """Record a shard on the group, if its object is still at this version."""

    group: GroupKey
    shard: str
    version: str
    uids: tuple[str, ...] = ()


Decision = Bind | Prepare | Evict | Move
