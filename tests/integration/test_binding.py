import signal
import time

import pytest

from tests.support import manifests as m
from tests.support.live import eventually


@pytest.mark.parametrize(
    "fault", [{"status": 403}, {"status": 409}, {"status": 500}, {"drop": "request"}, {"drop": "reply"}], ids=str
)
def test_one_failed_bind_keeps_its_place_and_the_gang_completes(live, fault):
    live.nodes(4)
    live.create(*m.gang("g", 4, gpus=8, priorityClassName="high"), m.pod("rival", gpus=8))
    injected = live.proxy.inject("g-2/binding", times=1, **fault)
    live.start()
    eventually(lambda: live.bound("g") == 4 and live.reason("Pod", "rival") == "Unschedulable")
    assert injected.hits == 1


@pytest.mark.parametrize("status", [403, 500])
def test_a_pod_that_is_always_refused_shows_the_error_and_gives_way(live, status):
    live.nodes(1)
    live.create(
        m.pod("p", gpus=4, priorityClassName="high"),
        m.pod("q", gpus=8, annotations={"sandbox.muster.dev/run-for": "1s"}),
    )
    live.proxy.inject("/p/binding", status=status)
    live.start()
    eventually(lambda: live.reason("Pod", "p") == "BindFailed")
    assert f"{status} injected fault" in live.condition("Pod", "p")["message"]
    assert live.checker.binds == ["q"]
    assert "Scheduled" not in live.events("p")


def test_throttled_binds_wait_as_long_as_they_are_told(live):
    live.nodes(1)
    live.create(m.pod("p"))
    live.proxy.inject("/binding", status=429, times=2)
    live.start()
    eventually(lambda: live.bound("p"))
    first, second, third = (request.at for request in live.proxy.writes("/binding"))
    assert second - first >= 0.99 and third - second >= 0.99


def test_a_plan_that_another_scheduler_spoils_is_dropped_before_any_bind(live):
    live.nodes(2, resources={"cpu": 4})
    live.nodes(1, first=4, resources={"cpu": 4})
    live.nodes(1, first=3, resources={"cpu": 1})
    blockers = m.gang("blocker", 48, nodeSelector={m.HOST: "n3"}, priorityClassName="high")
    live.create(*blockers, *m.gang("g", 2, requests={"cpu": 3}), m.pod("g-2", group="g", requests={"cpu": 3}))
    slow = live.proxy.inject(r"blocker-\d+/binding", delay=3)
    live.start()
    eventually(lambda: slow.hits == 48)
    for node in ("n1", "n2"):
        live.create(m.pod(f"foreign-{node}", requests={"cpu": 2}, nodeName=node, schedulerName="default-scheduler"))
    eventually(lambda: live.reason("PodGroup", "g") == "Unschedulable")
    assert live.proxy.writes("/g-./binding") == []


def test_a_member_that_the_kubelet_refuses_is_replaced_elsewhere(live):
    live.nodes(2, resources={"cpu": 4})
    slow = live.proxy.inject("/binding", delay=2, times=2)
    live.start()
    live.create(m.pod_group("g", 2), m.job("g", 2, group="g", requests={"cpu": 3}))
    eventually(lambda: slow.hits == 2)
    live.create(m.pod("foreign", requests={"cpu": 2}, nodeName="n1", schedulerName="default-scheduler"))
    eventually(lambda: any(pod["status"].get("reason") == "OutOfcpu" for pod in live.pods("g")))
    # Nothing can fence a request that is already on its way.
    assert live.checker.broken.pop().endswith("overcommits cpu of node n1")
    live.nodes(1, first=3, resources={"cpu": 4})
    eventually(lambda: live.bound("g") == 2)


def test_a_gang_cut_short_by_a_kill_is_completed_first(live):
    live.nodes(63)
    live.create(*m.gang("g", 500, gpus=1))
    live.proxy.inject("/binding", skip=200, delay=600)
    operator = live.start()
    eventually(lambda: live.bound("g") == 200)
    live.stop(operator, signal.SIGKILL)
    live.proxy.faults.clear()
    live.create(*m.gang("rival", 300, gpus=1, priorityClassName="high"))
    live.start()
    eventually(lambda: len(live.checker.binds) >= 500, timeout=90)
    assert (live.bound("g"), live.bound("rival")) == (500, 0)


def test_sigterm_finishes_the_gang_being_bound_and_hands_over_at_once(live):
    live.nodes(2)
    live.create(*m.gang("g", 150, priorityClassName="high"), *m.gang("later", 10))
    slow = live.proxy.inject("/binding", delay=1.5)
    operator = live.start()
    eventually(lambda: slow.hits)
    assert live.stop(operator) == 0
    assert (live.bound("g"), live.bound("later")) == (150, 0)
    assert (
        live.kubectl("-n", "muster-system", "get", "lease/muster-main", "-o", "jsonpath={.spec.holderIdentity}") == ""
    )


def test_only_the_leader_writes_and_it_stops_at_its_deadline(live):
    live.nodes(1)
    first = live.start()
    second = live.start()
    assert ['muster_leader{shard="main"} 1.0' in live.http(each, "/metrics")[1] for each in (first, second)] == [
        True,
        False,
    ]
    live.proxy.inject("/leases", status=500)
    eventually(lambda: 'muster_leader{shard="main"} 0.0' in live.http(first, "/metrics")[1])
    live.create(m.pod("p"), m.queue("q"))
    time.sleep(2)
    assert live.proxy.writes() == []
    live.proxy.faults.clear()
    eventually(lambda: live.bound("p"))
    assert len(live.proxy.writes("/binding")) == 1


def test_a_leader_frozen_past_its_lease_starts_nothing_when_it_wakes(live):
    live.nodes(1)
    frozen = live.start()
    live.start()
    frozen.process.send_signal(signal.SIGSTOP)
    live.create(m.pod("p"))
    eventually(lambda: live.bound("p"))
    frozen.process.send_signal(signal.SIGCONT)
    eventually(lambda: "Lost the Lease" in live.log)
    assert len(live.proxy.writes("/binding")) == 1
