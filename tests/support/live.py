"""One test's use of the real control plane."""

import contextlib
import json
import signal
import time
import urllib.error
import urllib.request

from muster.kube.client import MERGE_PATCH, ApiError
from muster.sandbox.session import collection
from tests.support import manifests as m

# The wait before a reason is written, and a sweep more.
QUIET = 2.5
# Each kind's version, and whether it is namespaced.
KINDS = {
    "Pod": ("v1", True),
    "Event": ("v1", True),
    "PersistentVolumeClaim": ("v1", True),
    "Node": ("v1", False),
    "Namespace": ("v1", False),
    "PersistentVolume": ("v1", False),
    "Job": ("batch/v1", True),
    "Deployment": ("apps/v1", True),
    "StatefulSet": ("apps/v1", True),
    "ResourceClaim": ("resource.k8s.io/v1", True),
    "ResourceSlice": ("resource.k8s.io/v1", False),
    "PodGroup": ("muster.dev/v1alpha1", True),
    "Queue": ("muster.dev/v1alpha1", False),
    "SchedulingPolicy": ("muster.dev/v1alpha1", False),
}


def eventually(check, timeout=40):
    """The first true result."""
    deadline = time.monotonic() + timeout
    while not (result := check()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.1)
    return result


class Live:
    def __init__(self, plane, session, proxy, checker, name):
        self.plane, self.session, self.proxy, self.checker = plane, session, proxy, checker
        self.kubectl = plane.kubectl
        self.kubeconfig = plane.write_kubeconfig("proxied", plane.muster_token, proxy.url)
        self.operators = []
        self.may_leave_partial_gangs = False
        self._log = name

    def start(self, *arguments, wait=True, proxy=None):
        """Muster, under the shipped ServiceAccount, behind the common proxy or one of its own."""
        kubeconfig = (
            self.plane.write_kubeconfig("own", self.plane.muster_token, proxy.url) if proxy else self.kubeconfig
        )
        operator = self.plane.start_muster("--lease-duration=6", *arguments, kubeconfig=kubeconfig, name=self._log)
        self.operators.append(operator)
        if wait:
            self.plane.wait_until_ready(operator)
        return operator

    def stop(self, operator, how=signal.SIGTERM):
        operator.process.send_signal(how)
        return operator.process.wait(40)

    @property
    def log(self):
        return self.plane.processes.log(self._log) if self.operators else ""

    def http(self, operator, path):
        try:
            with urllib.request.urlopen(operator.url + path, timeout=10) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()
        except OSError:
            return 0, ""

    def create(self, *manifests):
        self.session.create(manifests, at_once=1 if len(manifests) < 50 else 16)

    def apply(self, *manifests):
        self.kubectl("apply", "-f", "-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": manifests}))

    def nodes(self, count, gpus=8, first=1, **fields):
        self.create(*(m.node(f"n{index}", gpus, **fields) for index in range(first, first + count)))

    @staticmethod
    def _path(kind, name, namespace):
        version, namespaced = KINDS[kind]
        scope = {"namespace": namespace} if namespaced else {}
        return collection({"kind": kind, "apiVersion": version, "metadata": scope}) + (f"/{name}" if name else "")

    def get(self, kind, name="", namespace="default"):
        return self.session.send("GET", self._path(kind, name, namespace))

    def patch(self, kind, name, patch, part=""):
        self.session.send("PATCH", self._path(kind, name, "default") + part, patch, MERGE_PATCH)

    def delete(self, kind, name):
        self.session.send("DELETE", self._path(kind, name, "default"), {"propagationPolicy": "Background"})

    def pods(self, name, namespace="default"):
        """Those with this name, or this name and a suffix."""
        pods = self.get("Pod", namespace=namespace)["items"]
        return [pod for pod in pods if name in (pod["metadata"]["name"], pod["metadata"]["name"].rpartition("-")[0])]

    def bound(self, name, namespace="default"):
        pods = [pod for pod in self.pods(name, namespace) if pod["status"]["phase"] in ("Pending", "Running")]
        return sum(bool(pod["spec"].get("nodeName")) and "deletionTimestamp" not in pod["metadata"] for pod in pods)

    def status(self, kind, name, namespace="default"):
        return self.get(kind, name, namespace).get("status", {})

    def condition(self, kind, name, namespace="default", of=("PodScheduled", "Scheduled", "Ready")):
        conditions = {each["type"]: each for each in self.status(kind, name, namespace).get("conditions", [])}
        return next((conditions[each] for each in of if each in conditions), {})

    def reason(self, kind, name, namespace="default"):
        return self.condition(kind, name, namespace).get("reason")

    def events(self, name):
        return [each["reason"] for each in self.get("Event")["items"] if each["involvedObject"]["name"] == name]

    def wait_until_quiet(self):
        eventually(lambda: not self.proxy.writes(since=time.monotonic() - QUIET) and self.proxy.writes(), timeout=90)

    def clean_up(self):
        for operator in self.operators:
            operator.process.kill()
            operator.process.wait()
        now = {"gracePeriodSeconds": 0, "propagationPolicy": "Background"}
        for namespace in {"default"} | {
            pod["metadata"]["namespace"] for pod in self.session.send("GET", "/api/v1/pods")["items"]
        }:
            for group, plural in NAMESPACED:
                self.session.send("DELETE", f"/{group}/namespaces/{namespace}/{plural}", now)
        for path in CLUSTER_WIDE:
            self.session.send("DELETE", path, now)
        # A controller may have been in the middle of replacing a pod.
        eventually(
            lambda: self.session.send("DELETE", "/api/v1/namespaces/default/pods", now) and not self.get("Pod")["items"]
        )
        for kind in ("PersistentVolumeClaim", "PersistentVolume", "ResourceClaim", "ResourceSlice"):
            eventually(lambda kind=kind: not purge(self.session, self._path(kind, "", "default")))
        self.session.send("DELETE", "/apis/storage.k8s.io/v1/storageclasses?fieldSelector=metadata.name!=standard")


def purge(session, path):
    """Delete a collection, finalizers or not. Returns what it held."""
    items = session.send("DELETE", path, {"gracePeriodSeconds": 0})["items"] or []
    for item in items:
        if item["metadata"].get("finalizers"):
            with contextlib.suppress(ApiError):  # Its controller was quicker.
                session.send(
                    "PATCH", f"{path}/{item['metadata']['name']}", {"metadata": {"finalizers": None}}, MERGE_PATCH
                )
    return items


NAMESPACED = [
    ("apis/batch/v1", "cronjobs"),
    ("apis/batch/v1", "jobs"),
    ("apis/apps/v1", "statefulsets"),
    ("apis/apps/v1", "deployments"),
    ("apis/apps/v1", "replicasets"),
    ("api/v1", "pods"),
    ("api/v1", "events"),
    ("apis/resource.k8s.io/v1", "resourceclaimtemplates"),
    ("apis/policy/v1", "poddisruptionbudgets"),
    ("apis/muster.dev/v1alpha1", "podgroups"),
]
CLUSTER_WIDE = [
    "/api/v1/nodes",
    "/apis/muster.dev/v1alpha1/queues",
    "/apis/muster.dev/v1alpha1/schedulingpolicies",
    "/apis/coordination.k8s.io/v1/namespaces/muster-system/leases",
]
