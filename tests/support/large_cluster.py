"""A busy cluster whose objects are as large as real ones. It keeps none of them: each is made from its number.

Work comes in batches of pods. No batch repeats another's name, label keys, shape, selectors or owner.
"""

import hashlib
from functools import lru_cache
from typing import NamedTuple

import msgspec

from muster.api.duration import format_instant
from muster.api.names import MAX_RUNTIME_ANNOTATION, MIN_MEMBER_ANNOTATION, QUEUE_LABEL, STAMP_ANNOTATION
from muster.api.stamp import Stamp, write_stamp
from tests.support import manifests as m

START = 1_800_000_000
PODS_PER_NODE, TEAMS = 30, 23
SIZES = (4, 8, 8, 16, 16, 32, 21)
MEAN_SIZE = sum(SIZES) // len(SIZES)
GANG, LONE, JOBS, FOREIGN = "gang", "lone", "jobs", "foreign"
"""An indexed Job that is one gang; pods of one Job that are no gang; a Job for each pod; another scheduler's pods."""
MIXED = (GANG, FOREIGN, LONE, GANG, FOREIGN)
_PHASES = "Pending", "Running", "Succeeded"
_TOLERATIONS = [
    {"key": f"node.kubernetes.io/{key}", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
    for key in ("not-ready", "unreachable")
]


def uid(name):
    return hashlib.sha256(name.encode()).hexdigest()[:36]


def _born(name, at=START, **more):
    return {"name": name, "uid": uid(name), "resourceVersion": str(at), "creationTimestamp": format_instant(at), **more}


def _fields(value):
    """As managedFields lists them."""
    if isinstance(value, dict):
        return {f"f:{key}": _fields(each) for key, each in value.items()}
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return {f'k:{{"name":"{each.get("name", each.get("type"))}"}}': {".": {}} | _fields(each) for each in value}
    return {}


def _managed(**parts):
    entry = {"operation": "Update", "apiVersion": "v1", "time": format_instant(START), "fieldsType": "FieldsV1"}
    return [entry | {"manager": name, "fieldsV1": _fields(part)} for name, part in parts.items()]


def node_name(index):
    return f"ip-10-{index // 250}-{index % 250}-17.compute.internal"


def node(index):
    labels = {f"feature.node.kubernetes.io/cpu-cpuid.FLAG{flag}": "true" for flag in range(30)}
    made = m.node(
        node_name(index), labels=labels | {m.ZONE: f"zone-{index % 3}", "example.com/rack": f"r{index // 40}"}
    )
    made["status"]["images"] = [{"names": [f"example.com/image@sha256:{n:064}"], "sizeBytes": 2**30} for n in range(50)]
    made["metadata"] |= _born(node_name(index), managedFields=_managed(kubelet=made))
    return made


def teams():
    for name in (f"team-{index}" for index in range(TEAMS)):
        yield from (each | {"metadata": each["metadata"] | _born(name)} for each in (m.namespace(name), m.queue(name)))


def _raw(value):
    return msgspec.Raw(msgspec.json.encode(value))


def _encoded(fields):
    return {key: _raw(value) for key, value in fields.items()}


@lru_cache(maxsize=2)
def _environment(size):
    """Encoded once. It is most of a pod."""
    variables = [{"name": f"SETTING_{index}", "value": "x" * 64} for index in range(size // 100)]
    return _raw(variables)


def _spec(batch):
    requests = {"cpu": "1", "memory": f"{2**20 + batch.number}Ki"}
    requests |= {m.GPU: "1"} if batch.sort == GANG and batch.number % 3 == 0 else {}
    token = f"kube-api-access-{batch.number}"
    sources = [{"serviceAccountToken": {"path": "token"}}, {"configMap": {"name": "kube-root-ca.crt"}}]
    volumes = [
        {"name": token, "projected": {"defaultMode": 420, "sources": sources}},
        {"name": "settings", "configMap": {"name": batch.name}},
        {"name": "scratch", "emptyDir": {"medium": "Memory"}},
    ]
    mounts = [{"name": each["name"], "mountPath": f"/var/run/{each['name']}"} for each in volumes]
    common = {"image": f"example.com/train@sha256:{batch.number:064}", "volumeMounts": mounts}
    spec = {
        "schedulerName": "default-scheduler" if batch.sort == FOREIGN else "muster",
        "restartPolicy": "Always" if batch.sort == FOREIGN else "Never",
        "containers": [
            m.container("main", requests, env=_environment(batch.env), command=["python", "train.py"], **common),
            m.container("logs", {"cpu": "100m", "memory": "64Mi"}, ports=[{"containerPort": 9090}], **common),
        ],
        "initContainers": [m.container("fetch", {"cpu": "100m"}, **common)],
        "volumes": volumes,
        "serviceAccountName": "default",
        "tolerations": _TOLERATIONS,
        "nodeSelector": {"example.com/model": batch.name} if batch.waits else {"kubernetes.io/os": "linux"},
    }
    if batch.number % 11 == 0:
        spec["affinity"] = m.apart_from({f"example.com/{batch.name}": "apart"})
    return spec


def _status(spec):
    def of(container):
        return {
            "name": container["name"],
            "image": container["image"],
            "imageID": container["image"],
            "containerID": f"containerd://{0:064}",
            "state": {"running": {"startedAt": format_instant(START)}},
            "ready": True,
            "restartCount": 0,
            "resources": container["resources"],
            "allocatedResources": container["resources"]["requests"],
            "volumeMounts": container["volumeMounts"],
        }

    stages = "PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled"
    return {
        "phase": "Running",
        "conditions": [
            {"type": each, "status": "True", "lastTransitionTime": format_instant(START)} for each in stages
        ],
        "startTime": format_instant(START),
        "podIP": "10.1.2.3",
        "qosClass": "Burstable",
        "containerStatuses": list(map(of, spec["containers"])),
        "initContainerStatuses": list(map(of, spec["initContainers"])),
    }


@lru_cache(maxsize=64)
def _parts(batch):
    status = _status(spec := _spec(batch))
    managed = _managed(controller={"spec": spec}, kubelet={"status": status})
    return _encoded(spec), _encoded(status), _raw(managed)


class Batch(NamedTuple):
    number: int
    sort: str
    env: int
    """Bytes of it in each pod."""

    @property
    def name(self):
        return f"experiment-{self.number:07}"

    @property
    def size(self):
        return SIZES[self.number % len(SIZES)]

    @property
    def team(self):
        return f"team-{self.number % TEAMS}"

    @property
    def waits(self):
        """No node suits it."""
        return self.sort != FOREIGN and self.number % 19 == 0

    def _owner(self, index):
        name = f"{self.name}-{index}" if self.sort == JOBS else self.name
        version, kind = ("apps/v1", "ReplicaSet") if self.sort == FOREIGN else ("batch/v1", "Job")
        return {"apiVersion": version, "kind": kind, "name": name, "uid": uid(name), "controller": True}

    def _labels(self, owner):
        job = {"job-name": owner["name"], "controller-uid": owner["uid"]}
        labels = job | {f"batch.kubernetes.io/{key}": value for key, value in job.items()}
        if self.sort == FOREIGN:
            labels = {"app.kubernetes.io/instance": self.name, "pod-template-hash": owner["uid"][:8]}
        return labels | {QUEUE_LABEL: self.team, "app.kubernetes.io/name": "train", f"example.com/{self.name}": "apart"}

    def owners(self):
        for owner in map(self._owner, range(self.size if self.sort == JOBS else 1)):
            notes = {MIN_MEMBER_ANNOTATION: "all"} if self.sort == GANG else {}
            size, labels = 1 if self.sort == JOBS else self.size, self._labels(owner)
            yield {
                "apiVersion": owner["apiVersion"],
                "kind": owner["kind"],
                "metadata": _born(owner["name"], namespace=self.team, labels=labels, annotations=notes),
                "spec": {"parallelism": size, "completions": size, "template": {"spec": _parts(self)[0]}},
                "status": {"startTime": format_instant(START)},
            }

    def pod_name(self, index):
        return f"{self.name}-{index}-x7k2p"

    def pod(self, index, created, node="", stamp=None, phase="Running"):
        (spec, status, managed), name, owner = _parts(self), self.pod_name(index), self._owner(index)
        labels, notes = self._labels(owner), {}
        if self.sort in (GANG, LONE):
            labels["batch.kubernetes.io/job-completion-index"] = str(index)
        if self.number % 2 and self.sort != FOREIGN:
            notes[MAX_RUNTIME_ANNOTATION] = f"{86_400 + self.number}s"
        metadata = _born(name, created, namespace=self.team, labels=labels, annotations=notes, ownerReferences=[owner])
        if stamp:
            notes[STAMP_ANNOTATION] = write_stamp(metadata["uid"], created, stamp)
        return {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": metadata
            | {"managedFields": managed, "resourceVersion": f"{created}{_PHASES.index(phase) if node else ''}"},
            "spec": spec | {"nodeName": node},
            "status": status | {"phase": phase} if node and phase != "Pending" else {"phase": "Pending"},
        }

    def found(self, nodes):
        """Its pods, as a scheduler that starts finds them."""
        created = START - self.number
        limit = 86_400.0 + self.number if self.number % 2 else None
        for index in range(self.size):
            first, size = (0, self.size) if self.sort == GANG else (index, 1)
            stamp = Stamp(uid(self.pod_name(first))[-12:], created, self.team, 0, size, max_runtime=limit)
            node = "" if self.waits else node_name((self.number * 37 + index) % nodes)
            yield self.pod(index, created, node, stamp if node and self.sort != FOREIGN else None)
