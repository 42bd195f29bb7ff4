"""Gangs from workloads, with the real controller manager."""

import json
import time

from tests.support import manifests as m
from tests.support.live import QUIET, eventually

ALL = {"muster.dev/min-member": "all"}
BRIEF = ALL | {"sandbox.muster.dev/run-for": "300ms"}
VOLCANO = "scheduling.volcano.sh"


def groups(live):
    """The minimum, phase and bound members of each."""
    found = ((each, each.get("status", {})) for each in live.get("PodGroup")["items"])
    return {g["metadata"]["name"]: (g["spec"]["minMember"], s.get("phase"), s.get("bound", 0)) for g, s in found}


def test_jobs_cron_jobs_deployments_and_stateful_sets(live):
    live.nodes(2)
    live.start()
    template = {"spec": m.job("cron", 2, annotations=BRIEF)["spec"]}
    live.create(
        m.job("large", 3, gpus=8, annotations=ALL),
        m.job("waves", 2, completions=5, annotations=BRIEF),
        m.workload("batch/v1", "CronJob", "cron", schedule="0 0 1 1 *", suspend=True, jobTemplate=template),
        m.replicated("Deployment", "web", 2, gpus=1, annotations=ALL),
        m.replicated("StatefulSet", "ordered", 3, annotations=ALL),
        m.replicated("StatefulSet", "parallel", 3, annotations=ALL, spec={"podManagementPolicy": "Parallel"}),
    )
    for run in ("first", "second"):
        live.kubectl("create", "job", run, "--from=cronjob/cron")
    expected = {
        "large": (3, "Pending", 0),
        "first": (2, "Succeeded", 0),
        "second": (2, "Succeeded", 0),
        "web": (2, "Running", 2),
        "ordered": (1, "Running", 3),
        "parallel": (3, "Running", 3),
    }
    eventually(lambda: expected.items() <= groups(live).items())
    eventually(lambda: live.status("Job", "waves").get("succeeded") == 5)
    stamps = [json.loads(pod["metadata"]["annotations"]["muster.dev/bound"])["terms"] for pod in live.pods("waves")]
    assert sorted(terms["size"] for terms in stamps) == [1, 2, 2, 2, 2]

    live.patch("Deployment", "web", {"spec": {"replicas": 4}})
    eventually(lambda: groups(live)["web"] == (4, "Running", 4))
    live.kubectl("rollout", "restart", "deployment/web")
    live.kubectl("rollout", "status", "deployment/web", "--timeout=40s")
    live.patch("Job", "large", {"spec": {"parallelism": 1}})
    for kind, name in (("Job", "waves"), ("Job", "first"), ("StatefulSet", "parallel")):
        live.delete(kind, name)
    left = {"large": (1, "Running", 1), "web": (4, "Running", 4)} | {
        key: expected[key] for key in ("second", "ordered")
    }
    eventually(lambda: groups(live) == left)
    assert live.checker.evicted == set()

    live.wait_until_quiet()
    idle = time.monotonic()
    time.sleep(QUIET)
    assert live.proxy.writes(since=idle) == []


def test_volcanos_manifests_a_late_crd_and_an_owner_that_may_not_be_read(live):
    version = {"name": "v1beta1", "served": True, "storage": True}
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    crd = {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"podgroups.{VOLCANO}"},
        "spec": {
            "group": VOLCANO,
            "scope": "Namespaced",
            "names": {"kind": "PodGroup", "plural": "podgroups"},
            "versions": [version | {"schema": schema}],
        },
    }

    def says(name):
        return " ".join(live.condition("Pod", pod["metadata"]["name"]).get("message", "") for pod in live.pods(name))

    refusal = live.proxy.inject("GET /apis/batch/v1/jobs", status=403)
    live.nodes(1)
    live.create(
        m.queue("team"),
        m.job("job", 2, annotations=ALL),
        *m.pods("v", 2, schedulerName="volcano", annotations={"scheduling.k8s.io/group-name": "v"}),
        m.pod("lone", schedulerName="volcano"),
    )
    live.start("--scheduler-name", "volcano")
    eventually(lambda: "may not read jobs.batch" in says("job") and f"does not serve podgroups.{VOLCANO}" in says("v"))
    assert live.checker.binds == ["lone"]

    refusal.times = 0
    live.create(crd)
    try:
        live.kubectl("wait", "--for=condition=Established", f"crd/podgroups.{VOLCANO}")
        live.create(m.workload(f"{VOLCANO}/v1beta1", "PodGroup", "v", minMember=2, queue="team"))
        eventually(lambda: groups(live) == {"job": (2, "Running", 2), "v": (2, "Running", 2)})
        assert live.status("PodGroup", "v")["queue"] == "team"
    finally:
        live.kubectl("delete", f"crd/podgroups.{VOLCANO}")


def test_a_derived_group_without_an_owner_goes_after_its_last_pod(live):
    live.nodes(1)
    live.start()
    live.create(m.pod("p", group="g", annotations={"muster.dev/min-member": "1"}), m.pod_group("own", 1))
    eventually(lambda: len(live.get("PodGroup")["items"]) == 2)
    live.delete("Pod", "p")
    eventually(lambda: [each["metadata"]["name"] for each in live.get("PodGroup")["items"]] == ["own"])
