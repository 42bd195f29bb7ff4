"""Several replicas, each a real process."""

import re
import signal
import time
from collections import Counter

from tests.support import manifests as m
from tests.support.live import QUIET, eventually
from tests.support.proxy import Proxy
from tests.support.shards import layout, only, shards_of

THREE = ("main", "b", "c")
DISPATCH = r"PATCH .*/podgroups/"
PATIENT = "--lease-duration=12"  # Three replicas, the proxy and the control plane share the machine.


def holders(live):
    leases = live.session.send("GET", "/apis/coordination.k8s.io/v1/namespaces/muster-system/leases")["items"]
    return {each["metadata"]["name"].removeprefix("muster-"): each["spec"]["holderIdentity"] for each in leases}


def led(live, replica):
    return len(re.findall(r"\nmuster_leader\S+ 1", live.http(replica, "/metrics")[1]))


def spread(live, replicas, counts):
    eventually(lambda: sorted(led(live, each) for each in replicas) == counts)


def start(live, count):
    replicas = [live.start(PATIENT, wait=False) for _ in range(count)]
    for each in replicas:
        live.plane.wait_until_ready(each)
    return replicas


def every_shard_binds(live, name, shards):
    live.create(*(m.pod(f"{name}-{shard}", **only(shard)) for shard in shards))
    eventually(lambda: sorted(shards_of(live.pods(name))) == sorted(shards))


def test_groups_are_dispatched_kept_together_and_moved_to_where_there_is_room(live):
    live.create(*layout(("main", "b"), 4))
    live.create(*(m.pod(f"burst-{index}") for index in range(40)))
    spread(live, start(live, 2), [1, 1])
    eventually(lambda: live.bound("burst") == 40)
    assert min(Counter(shards_of(live.pods("burst")))[shard] for shard in ("main", "b")) >= 10

    since = time.monotonic()
    live.create(*m.gang("pinned", 3, **only("b")), m.pod("alone", **only("b")))
    eventually(lambda: live.bound("pinned") == 3 and live.bound("alone"))
    assert live.proxy.writes(f"{DISPATCH}|PATCH .*/alone/", since) == []
    assert "shard" not in live.status("PodGroup", "pinned")

    live.create(m.job("job", 12), *(each for index in range(6) for each in m.gang(f"gang{index}", 4)))
    names = {"job": 12} | {f"gang{index}": 4 for index in range(6)}
    eventually(lambda: all(live.bound(name) == size for name, size in names.items()))
    assert [len(set(shards_of(live.pods(name)))) for name in names] == [1] * 7

    live.create(*m.gang("main", 4, gpus=8, **only("main")), *m.gang("b", 4, gpus=8, **only("b")))
    eventually(lambda: live.bound("main") == live.bound("b") == 4)
    live.create(*m.gang("stuck", 2, gpus=8))
    eventually(lambda: live.reason("PodGroup", "stuck") == "Unschedulable")
    [other] = {"main", "b"} - {live.status("PodGroup", "stuck")["shard"]}
    for index in range(4):
        live.delete("Pod", f"{other}-{index}")
    eventually(lambda: shards_of(live.pods("stuck")) == [other] * 2)
    assert live.status("PodGroup", "stuck")["shard"] == other


def test_three_replicas_share_a_queues_limit_and_then_fall_silent(live):
    live.create(*layout(THREE, 4, limit={m.GPU: 20}, state="Paused"))
    live.create(*(m.pod(f"{shard}-{index}", gpus=1, **only(shard)) for index in range(16) for shard in THREE))
    spread(live, start(live, 3), [1, 1, 1])
    live.proxy.inject("/binding", delay=0.5)  # So that no shard sees another's binds before it has decided its own.
    live.patch("Queue", "default", {"spec": {"state": "Open"}})
    eventually(lambda: len(live.checker.binds) == 20)

    # What one shard no longer uses passes to the others.
    busiest = Counter(name.partition("-")[0] for name in live.checker.binds).most_common(1)[0][0]
    for pod in sorted(live.pods(busiest), key=lambda pod: "nodeName" in pod["spec"]):
        live.delete("Pod", pod["metadata"]["name"])
    eventually(lambda: sum(map(live.bound, THREE)) == 20)
    eventually(lambda: live.status("Queue", "default").get("pendingGroups") == 12)
    live.wait_until_quiet()
    before, since = holders(live), time.monotonic()
    time.sleep(QUIET)
    assert (live.proxy.writes(since=since), holders(live)) == ([], before)
    grants = live.status("Queue", "default")["shards"]
    assert {shard: grants.get(shard, {}).get(m.GPU, 0) for shard in THREE} == {each: live.bound(each) for each in THREE}


def test_a_rolling_update_under_load_leaves_no_gang_half_bound_and_a_kill_is_survived(live):
    live.create(*layout(THREE, 4))
    replicas = start(live, 2)
    spread(live, replicas, [1, 2])
    slow = live.proxy.inject("/binding", delay=0.5)
    for total in (300, 600):
        replicas.append(live.start(PATIENT))
        spread(live, replicas, [1, 1, 1])
        # More than can be sent at once, so that every replica is in the middle of a gang.
        hits, new = slow.hits, {f"g{total}{shard}": shard for shard in THREE}
        live.create(*(pod for name, shard in new.items() for pod in m.gang(name, 100, **only(shard))[1:]))
        live.create(*(m.pod_group(name, 100) for name in new))
        eventually(lambda hits=hits: slow.hits > hits + 96)
        before = holders(live)
        assert live.stop(replicas.pop(0)) == 0
        # No Lease changes hands while a gang of its shard is partly bound.
        moved = [shard for shard, holder in holders(live).items() if holder != before[shard]]
        assert moved and all(live.bound(name) in (0, 100) for name, shard in new.items() if shard in moved)
        eventually(lambda total=total: len(live.checker.binds) == total)
    assert len(live.proxy.writes("/binding")) == 600
    assert "Lost the Lease" not in live.log

    live.proxy.faults.clear()
    spread(live, replicas, [1, 2])
    live.stop(replicas.pop(0), signal.SIGKILL)
    every_shard_binds(live, "after", THREE)
    [survivor] = set(holders(live).values())
    eventually(lambda: {each["status"]["leader"] for each in live.get("SchedulingPolicy")["items"]} == {survivor})

    live.delete("SchedulingPolicy", "c")
    eventually(lambda: holders(live) == {"main": survivor, "b": survivor, "c": ""})
    every_shard_binds(live, "merged", THREE)


def test_a_replica_frozen_in_the_middle_of_a_gang_starts_no_request_when_it_wakes(live):
    live.create(*layout(("main", "b"), 1))
    own = Proxy(live.plane)
    live.session.wait(own.start())
    try:
        frozen = live.start(proxy=own)
        spread(live, [frozen, live.start()], [1, 1])
        slow = own.inject("/binding", delay=1.5)
        live.create(*m.gang("main", 60, **only("main")), *m.gang("b", 60, **only("b")))
        eventually(lambda: slow.hits == 48)
        frozen.process.send_signal(signal.SIGSTOP)
        eventually(lambda: live.bound("main") == live.bound("b") == 60)

        own.inject("PUT .*/leases", status=500)  # Or it would win a shard back, and have a right to write.
        woke = time.monotonic()
        frozen.process.send_signal(signal.SIGCONT)
        eventually(lambda: "Lost the Lease" in live.log)
        every_shard_binds(live, "after", ("main", "b"))
        assert own.writes(since=woke) == []
        own.faults.clear()
        eventually(lambda: led(live, frozen) == 1)
    finally:
        live.session.wait(own.stop())
