"""The kinds that Muster reads and writes, and where the API serves them."""

from dataclasses import dataclass
from typing import Generic, TypeVar
from urllib.parse import quote

from muster.api import devices, objects, storage
from muster.api.names import API_VERSION

T_co = TypeVar("T_co", bound=objects.Object, covariant=True)


@dataclass(frozen=True, eq=False)
class Kind(Generic[T_co]):
    name: str
    api_version: str
    plural: str
    type: type[T_co]
    optional: bool = False
    """A cluster that does not serve it has none."""

    def path(self, namespace: str = "", name: str = "") -> str:
        root = "/apis/" if "/" in self.api_version else "/api/"
        scope = f"/namespaces/{namespace}" if namespace else ""
        return f"{root}{self.api_version}{scope}/{self.plural}" + (f"/{quote(name, safe='')}" if name else "")


PODS = Kind("Pod", "v1", "pods", objects.Pod)
NODES = Kind("Node", "v1", "nodes", objects.Node)
NAMESPACES = Kind("Namespace", "v1", "namespaces", objects.Object)
EVENTS = Kind("Event", "v1", "events", objects.Object)
LEASES = Kind("Lease", "coordination.k8s.io/v1", "leases", objects.Object)
PRIORITY_CLASSES = Kind("PriorityClass", "scheduling.k8s.io/v1", "priorityclasses", objects.PriorityClass)
BUDGETS = Kind("PodDisruptionBudget", "policy/v1", "poddisruptionbudgets", objects.DisruptionBudget)
JOBS = Kind("Job", "batch/v1", "jobs", objects.Job)
POD_GROUPS = Kind("PodGroup", API_VERSION, "podgroups", objects.Custom)
QUEUES = Kind("Queue", API_VERSION, "queues", objects.Custom)
POLICIES = Kind("SchedulingPolicy", API_VERSION, "schedulingpolicies", objects.Custom)

VOLUME_CLAIMS = Kind("PersistentVolumeClaim", "v1", "persistentvolumeclaims", storage.VolumeClaim)
VOLUMES = Kind("PersistentVolume", "v1", "persistentvolumes", storage.PersistentVolume)
_STORAGE = "storage.k8s.io/v1"
STORAGE_CLASSES = Kind("StorageClass", _STORAGE, "storageclasses", storage.StorageClass, optional=True)
STORAGE_CAPACITIES = Kind(
    "CSIStorageCapacity", _STORAGE, "csistoragecapacities", storage.StorageCapacity, optional=True
)
STORAGE_DRIVERS = Kind("CSIDriver", _STORAGE, "csidrivers", storage.Driver, optional=True)
STORAGE_NODES = Kind("CSINode", _STORAGE, "csinodes", storage.StorageNode, optional=True)
ATTACHMENTS = Kind("VolumeAttachment", _STORAGE, "volumeattachments", storage.Attachment, optional=True)

_DEVICES = "resource.k8s.io/v1"
DEVICE_CLASSES = Kind("DeviceClass", _DEVICES, "deviceclasses", devices.DeviceClass, optional=True)
SLICES = Kind("ResourceSlice", _DEVICES, "resourceslices", devices.ResourceSlice, optional=True)
DEVICE_CLAIMS = Kind("ResourceClaim", _DEVICES, "resourceclaims", devices.ResourceClaim, optional=True)
