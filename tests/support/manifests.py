"""Objects as users write them, for both the engine's tests and the API server's."""

from muster.sandbox.nodes import GPU, node

__all__ = ["GPU", "HOST", "ZONE", "container", "node"]

HOST = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def container(name="main", requests=None, **fields):
    requests = {resource: str(amount) for resource, amount in (requests or {}).items()}
    limits = {resource: amount for resource, amount in requests.items() if resource not in ("cpu", "memory")}
    return {"name": name, "image": "none", "resources": {"requests": requests, "limits": limits}, **fields}


def pod(name, *, gpus=0, requests=None, group=None, queue=None, role=None, namespace="default", **fields):
    """`labels`, `annotations` and `owner` go into the metadata, and all other fields into the spec."""
    ours = {"muster.dev/pod-group": group, "muster.dev/queue": queue, "muster.dev/role": role}
    metadata = {
        "name": name,
        "namespace": namespace,
        "labels": {key: value for key, value in ours.items() if value} | fields.pop("labels", {}),
        "annotations": dict(fields.pop("annotations", {})),
    }
    if owner := fields.pop("owner", None):
        metadata["ownerReferences"] = [
            {"apiVersion": "batch/v1", "kind": "Job", "name": owner, "uid": owner, "controller": True}
        ]
    spec = {
        "schedulerName": "muster",
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": 0,
        "containers": [container(requests=({GPU: gpus} if gpus else {}) | (requests or {}))],
    }
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec | fields}


def _ours(kind, spec, **metadata):
    return {"apiVersion": "muster.dev/v1alpha1", "kind": kind, "metadata": metadata, "spec": spec}


def pod_group(name, minimum, namespace="default", **spec):
    return _ours("PodGroup", {"minMember": minimum, **spec}, name=name, namespace=namespace)


def queue(name, **spec):
    return _ours("Queue", spec, name=name)


def policy(name="default", **spec):
    return _ours("SchedulingPolicy", spec, name=name)


def namespace(name, labels=None):
    labels = {"kubernetes.io/metadata.name": name} | (labels or {})
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}}


def priority_class(name, value, **fields):
    return {
        "apiVersion": "scheduling.k8s.io/v1",
        "kind": "PriorityClass",
        "metadata": {"name": name},
        "value": value,
        **fields,
    }


def budget(name, labels, allowed=0, **spec):
    """Its status is for the engine's tests. The API server drops it, and the controller writes the real one."""
    return {
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": name, "namespace": "default"},
        "spec": {"selector": {"matchLabels": labels}, **spec},
        "status": {"disruptionsAllowed": allowed},
    }


def gang(name, size, minimum=None, *, spec=None, **fields):
    """A PodGroup, then its pods."""
    group = pod_group(name, minimum or size, fields.get("namespace", "default"), **(spec or {}))
    return [group, *(pod(f"{name}-{index}", group=name, **fields) for index in range(size))]


def job(name, size, *, completions=None, job_spec=None, **fields):
    template = pod(name, **fields)
    template = {
        "metadata": {key: template["metadata"][key] for key in ("labels", "annotations")},
        "spec": template["spec"],
    }
    spec = {"parallelism": size, "completions": completions or size, "template": template} | (job_spec or {})
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name, "namespace": "default"}, "spec": spec}


def workload(api_version, kind, name, labels=None, annotations=None, **spec):
    metadata = {"name": name, "namespace": "default", "labels": labels or {}, "annotations": annotations or {}}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}


def replicated(kind, name, replicas, *, spec=None, **fields):
    """A Deployment, ReplicaSet or StatefulSet."""
    template = job(name, 1, labels={"app": name}, restartPolicy="Always", **fields)["spec"]["template"]
    selector = {"matchLabels": {"app": name}}
    return workload("apps/v1", kind, name, replicas=replicas, selector=selector, template=template, **(spec or {}))


def pods(name, number, first=0, **fields):
    return [pod(f"{name}-{index}", **fields) for index in range(first, first + number)]


def term(labels, key=HOST, **fields):
    return {"labelSelector": {"matchLabels": labels}, "topologyKey": key, **fields}


def apart_from(labels, key=HOST, **fields):
    return {"podAntiAffinity": {REQUIRED: [term(labels, key, **fields)]}}


def node_terms(*terms):
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": list(terms)}}}
