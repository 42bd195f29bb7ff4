"""Room that is promised to pods which the API does not yet show as bound."""

from enum import Enum
from typing import NamedTuple

from muster.api.duration import Instant
from muster.api.stamp import Stamp
from muster.cluster.pods import GroupKey

FIRST_BACKOFF = 1.0
LONGEST_BACKOFF = 60.0


class Stage(Enum):
    HOLD = "hold"
    """Kept for a gang that cannot be bound yet. Planned afresh whenever the gang is tried."""
    NOMINATE = "nominate"
    """Kept for a preemptor until its victims are gone."""
    PREPARE = "prepare"
    """Kept until the claims of the whole step are ready."""
    MOVE = "move"
    """Counted briefly for a group that was sent to another shard, so that no more are sent for the same room."""
    BIND = "bind"
    """A bind is on its way. It has no expiry: only the API can settle whether it took effect."""


class Promise(NamedTuple):
    owner: GroupKey
    node: str
    stage: Stage
    stamp: Stamp
    expires: Instant | None = None
    batch: tuple[str, ...] = ()
    """While claims are prepared: the pods that are bound together with this one, or not at all."""
    settings: int = 0
    """The version of its queue under which it was made."""


class Refusal(NamedTuple):
    """The API's answer to a pod's last bind or eviction."""

    message: str
    tries: int
    until: Instant


class Ledger:
    def __init__(self) -> None:
        self.promises: dict[str, Promise] = {}
        self.spoiled: set[str] = set()
        """Pods whose promised place has met something unplanned. A bind that has not left must not."""
        self.doomed: dict[str, Instant] = {}
        """Pods whose eviction is decided but not yet seen, and since when."""
        self.doomed_twice: set[str] = set()
        """Elastic pods whose whole group was doomed after them. They go unless both decisions are dropped."""
        self.refusals: dict[str, Refusal] = {}

    def stands(self, uid: str, stage: Stage) -> bool:
        """Whether the writes of this stage should still be sent."""
        return uid in self.promises and self.promises[uid].stage is stage and uid not in self.spoiled

    def nomination(self, uid: str) -> Promise | None:
        promise = self.promises.get(uid)
        return promise if promise and promise.stage is Stage.NOMINATE else None

    def still_needs_room(self, nominees: tuple[str, ...]) -> bool:
        """A later turn may have taken their place, or evicted their gang. A release has no nominees."""
        return not nominees or any(map(self.nomination, nominees))

    def refuse(self, uid: str, message: str, now: Instant) -> Refusal:
        count = self.refusals[uid].tries + 1 if uid in self.refusals else 1
        backoff = min(FIRST_BACKOFF * 2 ** min(count - 1, 10), LONGEST_BACKOFF)
        self.refusals[uid] = Refusal(message, count, now + backoff)
        return self.refusals[uid]

    def forget(self, uid: str) -> None:
        self.promises.pop(uid, None)
        self.spoiled.discard(uid)
        self.refusals.pop(uid, None)
        self.doomed.pop(uid, None)
        self.doomed_twice.discard(uid)
