import signal
import time

import pytest

from tests.support import manifests as m
from tests.support.live import eventually

LOW, HIGH = {"priorityClassName": "low"}, {"priorityClassName": "high"}


def running(live, name, count):
    eventually(lambda: sum(pod["status"]["phase"] == "Running" for pod in live.pods(name)) == count)


def test_a_job_is_preempted_told_and_not_charged_a_failure(live):
    live.nodes(1)
    live.create(m.policy(preemption={"maxGracePeriod": "3s"}))
    live.start()
    ignore = {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}
    spec = {"backoffLimit": 0, "podFailurePolicy": {"rules": [ignore]}}
    live.create(
        m.pod_group("low", 2),
        m.job("low", 2, group="low", gpus=4, job_spec=spec, terminationGracePeriodSeconds=600, **LOW),
    )
    running(live, "low", 2)
    live.create(m.pod("high", gpus=8, annotations={"sandbox.muster.dev/run-for": "2s"}, **HIGH))
    eventually(lambda: live.reason("Pod", "high") == "WaitingForPreemption")
    assert live.status("Pod", "high")["nominatedNodeName"] == "n1"
    eventually(lambda: live.bound("high") and "Preempted" in live.events("low"))
    assert "for pod high" in live.condition("PodGroup", "low", of=["Preempted"])["message"]
    first_writes = [each.url.rpartition("/")[2] for each in live.proxy.writes("podgroups/low|eviction")]
    assert first_writes[first_writes.index("eviction") - 1] == "status"
    running(live, "low", 2)
    assert (len(live.proxy.writes("/eviction")), live.status("Job", "low").get("failed", 0)) == (2, 0)


def test_a_lone_victim_costs_one_request_and_its_event_follows_the_bind(live):
    live.nodes(1)
    live.create(m.pod("victim", gpus=8, **LOW))
    live.start()
    running(live, "victim", 1)
    began = time.monotonic()
    live.create(m.pod("high", gpus=8, **HIGH))
    eventually(lambda: live.events("victim") == ["Preempted"])
    assert [each.url.rpartition("/")[2] for each in live.proxy.writes(since=began)] == [
        "status",
        "eviction",
        "binding",
        "events",
    ]


def test_a_real_disruption_budget_holds_and_is_named(live):
    live.nodes(3)
    live.create(*(m.pod(f"low-{index}", gpus=8, labels={"app": "low"}, **LOW) for index in range(3)))
    live.create(m.budget("keep-two", {"app": "low"}, minAvailable=2))
    live.start()
    running(live, "low", 3)
    live.create(*m.gang("two", 2, gpus=8, **HIGH))
    eventually(lambda: "keep-two" in live.condition("PodGroup", "two").get("message", ""))
    assert live.proxy.writes("/eviction") == []
    live.create(m.pod("one", gpus=8, **HIGH))
    eventually(lambda: live.bound("one"))
    assert live.bound("low") == 2


def test_a_refused_eviction_leads_to_another_victim_and_never_to_a_delete(live):
    live.nodes(2)
    live.create(m.pod("cheap", gpus=8), m.pod("dear", gpus=8, **LOW))
    live.proxy.inject(
        "cheap/eviction", status=429, message="Cannot evict pod as it would violate the pod's disruption budget."
    )
    live.start()
    running(live, "cheap", 1)
    live.create(m.pod("high", gpus=8, **HIGH))
    eventually(lambda: live.bound("high"))
    assert (live.bound("cheap"), live.proxy.writes("DELETE")) == (1, [])


def test_evictions_not_yet_sent_are_dropped_with_their_preemptor(live):
    live.nodes(1)
    live.create(m.pod("victim", gpus=8, **LOW))
    live.start()
    running(live, "victim", 1)
    slow = live.proxy.inject("PATCH .*/high/status", delay=2, times=1)
    live.create(m.pod("high", gpus=8, **HIGH))
    eventually(lambda: slow.hits)
    live.delete("Pod", "high")
    time.sleep(3)
    assert (live.proxy.writes("/eviction"), live.bound("victim")) == ([], 1)


def test_a_kill_between_two_evictions_ends_as_if_it_had_not_happened(live):
    live.nodes(3)
    live.create(m.pod_group("gang", 4), m.job("gang", 4, group="gang", gpus=2))
    operator = live.start()
    running(live, "gang", 4)
    live.create(*(m.pod(f"lone-{index}", gpus=2, **LOW) for index in range(8)))
    running(live, "lone", 8)
    live.proxy.inject("gang-.*/eviction$", skip=2, delay=600)
    live.proxy.inject("lone-.*/eviction$", skip=1, delay=600)
    live.create(*m.gang("high", 2, gpus=8, **HIGH))
    eventually(lambda: (live.bound("gang"), live.bound("lone")) == (2, 7))
    live.stop(operator, signal.SIGKILL)
    live.proxy.faults.clear()
    live.start()
    eventually(lambda: live.bound("high") == 2)
    assert (live.bound("gang"), live.bound("lone"), len(live.checker.evicted)) == (0, 4, 8)


def test_a_gang_whose_bind_always_fails_is_released_on_time_across_a_restart(live):
    live.may_leave_partial_gangs = True
    live.nodes(4)
    live.create(*m.gang("g", 4, gpus=8, spec={"gangTimeout": "12s"}))
    live.proxy.inject("g-2/binding", status=403)
    operator = live.start()
    eventually(lambda: live.reason("PodGroup", "g") == "BindFailed")
    began = live.proxy.writes("/binding")[0].at
    time.sleep(max(0, began + 6 - time.monotonic()))
    live.stop(operator)
    live.start()
    eventually(
        lambda: live.condition("PodGroup", "g", of=["Preempted"]).get("reason") == "GangTimeout" and not live.bound("g")
    )
    # A clock that began again at the restart would run to 18 s or more.
    assert 10.5 < live.proxy.writes("/eviction")[0].at - began < 17.5


def test_a_gang_whose_budget_refuses_after_all_is_not_marked(live):
    live.nodes(2)
    live.create(*m.gang("cheap", 2, gpus=4, labels={"app": "cheap"}), m.pod("dear", gpus=8, **LOW))
    live.create(m.budget("stale", {"app": "cheap"}, minAvailable=0))
    live.proxy.inject("cheap-./eviction", status=429, message="It would violate the pod's disruption budget.")
    live.start()
    running(live, "cheap", 2)
    eventually(lambda: live.kubectl("get", "pdb/stale", "-o=jsonpath={.status.disruptionsAllowed}") == "2")
    live.create(m.pod("high", gpus=8, **HIGH))
    eventually(lambda: live.bound("high"))
    assert (live.bound("cheap"), live.status("PodGroup", "cheap").get("eviction")) == (2, None)


@pytest.mark.parametrize("denied", ["high-1/binding", "gang-1/eviction", "lone-1/eviction"])
def test_nobody_is_evicted_while_admission_would_refuse_a_part_of_the_plan(live, denied):
    live.nodes(2)
    live.create(*m.gang("gang", 2, gpus=4, **LOW), m.pod("lone-0", gpus=4, **LOW))
    live.create(m.pod("lone-1", gpus=4, labels={"protected": "yes"}, **LOW))
    live.start()
    running(live, "gang", 2)
    running(live, "lone", 2)
    policy = live.proxy.inject(denied, status=422, message="ValidatingAdmissionPolicy denied request")
    live.create(*m.gang("high", 2, gpus=8, **HIGH))
    eventually(lambda: policy.hits >= 2)
    assert (live.proxy.writes("/eviction"), live.status("PodGroup", "gang").get("eviction")) == ([], None)
    assert (live.bound("gang"), live.bound("lone"), live.bound("high")) == (2, 2, 0)
    live.proxy.faults.clear()
    eventually(lambda: live.bound("high") == 2)


def test_like_pods_that_may_not_be_evicted_are_left_alone_together(live):
    live.nodes(2)
    live.create(
        *m.pods("kept", 8, gpus=1, nodeSelector={m.HOST: "n1"}),
        m.pod("dear", gpus=8, nodeSelector={m.HOST: "n2"}, **LOW),
    )
    policy = live.proxy.inject("kept-./eviction", status=403)
    live.start()
    running(live, "kept", 8)
    running(live, "dear", 1)
    live.create(m.pod("high", gpus=8, **HIGH))
    eventually(lambda: live.bound("high"))
    assert (live.bound("kept"), live.bound("dear"), policy.hits) == (8, 0, 1)
