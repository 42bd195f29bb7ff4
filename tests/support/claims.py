"""Storage and device objects, as the API server takes them."""

from muster.sandbox.driver import DRIVER
from muster.sandbox.provisioner import PROVISIONER

STORAGE, RESOURCE = "storage.k8s.io/v1", "resource.k8s.io/v1"


def manifest(version, kind, name, namespace=None, metadata=None, **fields):
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {}) | (metadata or {})
    return {"apiVersion": version, "kind": kind, "metadata": metadata, **fields}


def node_selector(key, *values):
    return {"nodeSelectorTerms": [{"matchExpressions": [{"key": key, "operator": "In", "values": list(values)}]}]}


def topologies(key, *values):
    return [{"matchLabelExpressions": [{"key": key, "values": list(values)}]}]


def storage_class(name, provisioner=PROVISIONER, mode="WaitForFirstConsumer", **fields):
    return manifest(STORAGE, "StorageClass", name, provisioner=provisioner, volumeBindingMode=mode, **fields)


def volume_claim(name, of="standard", size=1, metadata=None, namespace="default", **spec):
    usual = {
        "storageClassName": of,
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": f"{size}Gi"}},
    }
    return manifest("v1", "PersistentVolumeClaim", name, namespace, metadata, spec=usual | spec)


def volume(name, of, size=1, metadata=None, driver=PROVISIONER, **spec):
    usual = {
        "storageClassName": of,
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": f"{size}Gi"},
        "csi": {"driver": driver, "volumeHandle": name},
    }
    return manifest("v1", "PersistentVolume", name, None, metadata, spec=usual | spec)


def mounts(*claims):
    return [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in claims]


def device_claim(name, count=1, namespace="default", **devices):
    usual = {"requests": [{"name": "gpus", "exactly": {"deviceClassName": DRIVER, "count": count}}]}
    return manifest(RESOURCE, "ResourceClaim", name, namespace, spec={"devices": usual | devices})


def uses(*claims):
    return [{"name": name, "resourceClaimName": name} for name in claims]
