"""`python -m benchmarks [NAME...]`"""

import os
import sys

from benchmarks import (
    backfill,
    chaos,
    commands,
    dashboard,
    engine,
    latency,
    packing,
    parity,
    pools,
    preemption,
    rates,
    scale,
    workloads,
)

BENCHMARKS = {
    "like-pods": lambda: rates.race("like pods", workloads.like_pods(), with_floor=True),
    "like-gangs": lambda: rates.race("like gangs", workloads.like_gangs(), with_floor=True),
    "mixed-gangs": lambda: rates.race("mixed gangs", workloads.mixed_gangs(), with_floor=True),
    "spread": lambda: rates.race("spread", workloads.spread()),
    "affinity": lambda: rates.race("affinity", workloads.affinity()),
    "anti-affinity": lambda: rates.race("anti-affinity", workloads.anti_affinity()),
    "devices": lambda: rates.race("devices", *workloads.devices()),
    "parity": parity.probe,
    "latency": latency.race,
    "many-queues": rates.many_queues,
    "annotated-jobs": rates.annotated_jobs,
    "held-by-quota": engine.held_by_quota,
    "preemption": preemption.race,
    "preemption-quality": preemption.quality,
    "large-preemption": engine.large_preemption,
    "flood": engine.flood,
    "topology": engine.topology,
    "hopeless-preemptors": engine.hopeless_preemptors,
    "takeover": pools.takeover,
    "many-pools": pools.many_pools,
    "shards": pools.shards,
    "commands": commands.race,
    "scale": scale.at_rest,
    "scale-churn": scale.churning,
    "scale-live": scale.live,
    "dashboard": dashboard.measure,
}

# These read public traces, which are not part of the project.
if TRACES := os.environ.get("TRACES"):
    BENCHMARKS["packing"] = lambda: packing.race(TRACES)
    BENCHMARKS["backfill"] = lambda: backfill.compare(TRACES)
    BENCHMARKS["simulator"] = lambda: backfill.whole_trace(TRACES)

# Last, since a failed seed ends the run.
BENCHMARKS |= {"engine-chaos": chaos.engine, "chaos": chaos.live}

if unknown := set(sys.argv[1:]) - BENCHMARKS.keys():
    sys.exit(f"No benchmark is named {', '.join(sorted(unknown))}. There are: {', '.join(BENCHMARKS)}.")
for name in sys.argv[1:] or BENCHMARKS:
    BENCHMARKS[name]()
