"""Seeded faults, on the real control plane and against the engine alone."""

import logging
import os
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from tests.support import chaos, engine_chaos

FAULTS = 200
ENGINE_FAULTS = 40


def _seeds(usual):
    return [int(each) for each in os.environ.get("SEEDS", "").split()] or usual


def _live(seed):
    logs = Path(tempfile.mkdtemp(prefix=f"muster-chaos-{seed}-"))
    logging.basicConfig(filename=logs / "harness.log", force=True)
    outcome = chaos.run(seed, FAULTS, logs)
    print(
        f"seed {seed}: {FAULTS} faults in {outcome.seconds:.0f} s; {outcome.binds} binds,"
        f" {outcome.evictions} evictions, {outcome.jobs} jobs finished; {outcome.recovery:.0f} s to recover",
        f"  logs: {logs}",
        *(f"  FAILED: {problem}" for problem in outcome.problems),
        sep="\n",
        flush=True,
    )
    return not outcome.problems


def live():
    with ProcessPoolExecutor(int(os.environ.get("AT_ONCE", os.cpu_count()))) as pool:
        if not all(list(pool.map(_live, _seeds(range(1, 6))))):
            sys.exit("The chaos run failed.")


def _engine(seed):
    try:
        world = engine_chaos.run(seed, ENGINE_FAULTS)
    except Exception as error:
        print(f"seed {seed} FAILED: {error!r:.300}", flush=True)
        return 1, 0, 0
    return 0, len(world.binds), len(world.evicted)


def engine():
    seeds, began = _seeds(range(1000)), time.monotonic()
    with ProcessPoolExecutor() as pool:
        failed, binds, evictions = map(sum, zip(*pool.map(_engine, seeds), strict=True))
    print(
        f"{len(seeds):,} seeds of {ENGINE_FAULTS} faults in {time.monotonic() - began:.0f} s:"
        f" {binds:,} binds, {evictions:,} evictions, {failed} failed"
    )
    if failed:
        sys.exit("The chaos run failed.")
