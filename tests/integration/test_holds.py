import time

import pytest

from muster.sandbox.processes import SandboxError
from tests.support import manifests as m
from tests.support.live import eventually

RUN_FOR, MAX_RUNTIME = "sandbox.muster.dev/run-for", "muster.dev/max-runtime"


def test_a_large_gang_starts_under_a_stream_of_small_jobs(live):
    """The starvation case, with seconds for minutes."""
    live.nodes(4)
    live.create(m.policy(reservation={"after": "2s"}))
    live.start()
    stated = {MAX_RUNTIME: "14s"}
    live.create(*(m.pod(f"first-{i}", gpus=1, annotations=stated | {RUN_FOR: f"{4 + i % 8}s"}) for i in range(32)))
    eventually(lambda: len(live.checker.binds) == 32)
    live.create(*m.gang("never", 5, gpus=8), *m.gang("big", 4, gpus=8))
    assert eventually(lambda: live.status("PodGroup", "big").get("estimatedStart"))
    live.create(m.pod("brief", gpus=1, annotations={MAX_RUNTIME: "2s", RUN_FOR: "1s"}))
    reasons = set()
    for index in range(150):
        live.create(m.pod(f"stream-{index}", gpus=1, annotations=stated | {RUN_FOR: "10s"}))
        reasons.add(live.reason("Pod", "stream-0"))
        if "big-0" in live.checker.binds:
            break
        time.sleep(0.3)
    eventually(lambda: live.bound("big") == 4)
    assert [name for name in live.checker.binds[32:] if not name.startswith("big")] == ["brief"]
    assert "HeldForOthers" in reasons
    assert "holding" not in live.status("PodGroup", "never")


def test_max_runtime_and_windows(live):
    with pytest.raises(SandboxError, match=r"spec\.maxRuntime.*above 0"):
        live.apply(m.pod_group("bad", 1, maxRuntime="0s"))
    closed = m.node("n2")
    closed["metadata"]["annotations"]["muster.dev/unavailable-from"] = "next week"
    live.create(m.node("n1"), closed, *m.gang("slow", 2, gpus=4, spec={"maxRuntime": "2s"}))
    live.start()
    eventually(lambda: "MaxRuntime" in live.events("slow") and live.events("n2") == ["InvalidAnnotation"])
    assert live.checker.evicted == {"slow-0", "slow-1"}
