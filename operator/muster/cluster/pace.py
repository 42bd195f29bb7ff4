"""How much has started lately. This alone is not stored: a new leader begins with full buckets."""

from __future__ import annotations

from dataclasses import dataclass, field

from muster.api.duration import Instant
from muster.api.quantity import Amounts
from muster.cluster.groups import Group


@dataclass(slots=True)
class Bucket:
    """Kept as the tokens that are missing, so that a new rate or burst applies at once and forgives nothing."""

    spent: float = 0.0
    at: Instant = 0.0
    saved_for: Group | None = None

    def refill(self, now: Instant, per_second: float) -> None:
        if now > self.at:
            self.spent, self.at = max(0.0, self.spent - (now - self.at) * per_second), now


@dataclass(slots=True)
class Pace:
    """For one pool, or for the queues' own rates in one shard."""

    buckets: dict[tuple[str, ...], Bucket] = field(default_factory=dict)
    period_began: Instant = 0.0
    started: Amounts = field(default_factory=dict)
    """In this cycle period."""
