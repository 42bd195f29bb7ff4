"""What this process has lately done as a leader. The books forget a group once its objects are deleted."""

from collections import deque
from typing import Literal, NamedTuple, get_args

from muster.api.duration import Instant
from muster.cluster.pods import GroupKey

KEPT = 50
Topic = Literal["started", "evicted", "finished"]


class Entry(NamedTuple):
    at: Instant | None
    group: GroupKey
    queue: str
    reason: str
    pods: int = 0
    message: str = ""


class Journal(dict[Topic, deque[Entry]]):
    """Each topic has its own room, so that a burst of binds does not push out the evictions."""

    def __init__(self) -> None:
        super().__init__((topic, deque(maxlen=KEPT)) for topic in get_args(Topic))
