import time

from tests.support import manifests as m
from tests.support.live import QUIET, eventually

BRIEF = {"sandbox.muster.dev/run-for": "2s"}


def test_kubectl_tells_the_story_and_an_idle_cluster_sees_no_writes(live):
    live.nodes(3)
    live.create(m.policy(), m.queue("vision", guaranteed={m.GPU: 8}, limit={m.GPU: 32}))
    operator = live.start()
    live.create(*m.gang("fits", 2, gpus=8, queue="vision"))
    eventually(lambda: live.bound("fits") == 2)
    live.create(*m.gang("large", 2, gpus=8, queue="vision"), m.pod("lone"), m.pod("stray", queue="typo"))
    eventually(lambda: live.events("large") and live.events("stray"))
    live.wait_until_quiet()

    assert live.kubectl("get", "mq", "--no-headers").split()[:6] == ["vision", "Open", "1", "1", "16/8/32", m.GPU]
    rows = [row.split()[:6] for row in live.kubectl("get", "mpg", "--no-headers").splitlines()]
    assert rows == [
        ["fits", "vision", "2", "2", "Running", "Scheduled"],
        ["large", "vision", "2", "0", "Pending", "Unschedulable"],
    ]
    assert "1 of 2 pods fit" in live.kubectl("describe", "podgroup", "large")
    assert "Queue typo does not exist" in live.kubectl("describe", "pod", "stray")
    assert [live.reason("Pod", f"large-{index}") for index in range(2)] == ["Unschedulable"] * 2
    assert (live.events("fits"), live.events("lone")) == (["Scheduled"], [])
    assert len(live.proxy.writes("pods/(fits|lone)")) == 3
    assert 'muster_binds_total{outcome="bound"} 3.0' in live.http(operator, "/metrics")[1]
    assert live.http(operator, "/healthz")[0] == 200

    idle_since = time.monotonic()
    time.sleep(QUIET)
    live.stop(operator)
    live.start()
    time.sleep(QUIET)
    eventually(lambda: live.proxy.writes(since=idle_since))
    assert [each.url.split("/")[-3] for each in live.proxy.writes(since=idle_since)] == [
        "schedulingpolicies"
    ]  # Its leader.


def test_jobs_run_in_waves_and_deployments_run(live):
    live.nodes(1)
    live.start()
    live.create(m.pod_group("waves", 2), m.job("waves", 2, completions=4, group="waves", gpus=2, annotations=BRIEF))
    template = m.job("web", 1, labels={"app": "web"}, restartPolicy="Always")["spec"]["template"]
    spec = {"replicas": 2, "selector": {"matchLabels": {"app": "web"}}, "template": template}
    live.apply({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec})
    eventually(lambda: live.status("Job", "waves").get("succeeded") == 4)
    eventually(lambda: live.status("PodGroup", "waves").get("phase") == "Succeeded")
    assert live.kubectl("get", "deployment/web", "-o", "jsonpath={.status.readyReplicas}") == "2"


def test_a_succeeded_member_counts_after_its_deletion_and_a_restart(live):
    live.nodes(1, gpus=3)
    operator = live.start()
    live.create(*m.gang("g", 2, 3, gpus=1), m.pod("g-2", group="g", gpus=1, annotations=BRIEF))
    eventually(lambda: live.status("PodGroup", "g").get("run", {}).get("succeeded"))
    live.stop(operator)
    live.delete("Pod", "g-2")
    live.delete("Pod", "g-1")
    live.create(m.pod("g-3", group="g", gpus=1))
    live.start()
    eventually(lambda: live.bound("g") == 2)


def test_a_node_that_helps_nobody_causes_no_pod_writes(live):
    live.nodes(2, gpus=4)
    live.create(*(m.pod(f"p-{index}", gpus=8, requests={"cpu": 4}) for index in range(200)))
    live.start()
    eventually(lambda: len(live.proxy.writes("PATCH")) == 200)
    live.wait_until_quiet()
    live.nodes(3, first=3, resources={"cpu": 1})
    time.sleep(QUIET)
    assert len(live.proxy.writes("PATCH")) == 200


def test_the_kubelet_refuses_what_does_not_fit_and_honours_the_grace_period(live):
    live.nodes(1)
    live.create(
        m.pod("first", gpus=8, nodeName="n1", terminationGracePeriodSeconds=2), m.pod("second", gpus=1, nodeName="n1")
    )
    eventually(lambda: live.status("Pod", "second").get("reason") == "OutOfnvidia.com/gpu")
    eventually(lambda: live.status("Pod", "first")["phase"] == "Running")
    deleted = time.monotonic()
    live.delete("Pod", "first")
    eventually(lambda: not live.pods("first"))
    assert time.monotonic() - deleted >= 2
