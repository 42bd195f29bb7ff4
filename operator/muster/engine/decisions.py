"""What a cycle asks the outside world to do."""

from typing import NamedTuple

from muster.cluster.pods import GroupKey


class Bind(NamedTuple):
    """Bind these pods to the nodes that the ledger promises them."""

    group: GroupKey
    uids: tuple[str, ...]


Decision = Bind
