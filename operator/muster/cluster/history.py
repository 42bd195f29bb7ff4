"""Past use: an average of what a queue held, in which each half-life counts half as much as the next."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from muster.api.duration import Instant


@dataclass(slots=True)
class History:
    at: Instant
    average: dict[str, float] = field(default_factory=dict)

    def as_of(self, now: Instant, held: Mapping[str, int], half_life: float) -> dict[str, float]:
        """The average, given what has been held ever since `at`."""
        kept = 0.5 ** (max(0.0, now - self.at) / half_life)
        return {
            resource: self.average.get(resource, 0.0) * kept + held.get(resource, 0) * (1 - kept)
            for resource in self.average.keys() | held.keys()
        }

    def advance(self, now: Instant, held: Mapping[str, int], half_life: float) -> None:
        """Call this before what is held changes."""
        if now > self.at:
            self.average, self.at = self.as_of(now, held, half_life), now
