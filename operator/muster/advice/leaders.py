"""Whether Muster runs, by its Leases."""

from collections.abc import Collection, Sequence

from muster.api.duration import Instant, format_duration
from muster.api.events import Lease
from muster.api.names import SYSTEM_NAMESPACE

CLOCK_SKEW = 15.0
"""The caller's clock is not the leader's."""


def not_running(leases: Sequence[Lease] | None, shards: Collection[str], now: Instant) -> str:
    """Empty if it runs, or if the Leases may not be read."""
    if leases is None:
        return ""
    specs = {lease.metadata.name.removeprefix("muster-"): lease.spec for lease in leases}
    ages = {shard: now - spec.renew_time.timestamp() for shard, spec in specs.items() if spec.renew_time}
    led = {s for s in ages if specs[s].holder_identity and ages[s] < specs[s].lease_duration_seconds + CLOCK_SKEW}
    if not (idle := sorted(set(shards) - led)):
        return ""
    where = f" for shard {', '.join(idle)}" if len(idle) < len(shards) else ""
    age = min((ages[shard] for shard in idle if shard in ages), default=None)
    since = "it has no Lease" if age is None else f"its Lease was last renewed {format_duration(max(0, age))} ago"
    return f"Muster is not running{where}: {since}. See kubectl -n {SYSTEM_NAMESPACE} get pods."
