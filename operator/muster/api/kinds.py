"""The kinds that Muster reads and writes, and where the API serves them."""

from dataclasses import dataclass
from typing import Generic, TypeVar
from urllib.parse import quote

from muster.api import devices, objects, storage, workloads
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
    owner: bool = False
    """It only says what some pods' gang is. If Muster may not read it, those pods alone wait."""
    free_form: bool = False
    """Muster keeps a field of it that may hold any JSON."""

    @property
    def resource(self) -> str:
        """As RBAC and kubectl name it."""
        return f"{self.plural}.{self.api_version.rpartition('/')[0]}".rstrip(".")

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
DEVICE_CLASSES = Kind("DeviceClass", _DEVICES, "deviceclasses", devices.DeviceClass, optional=True, free_form=True)
SLICES = Kind("ResourceSlice", _DEVICES, "resourceslices", devices.ResourceSlice, optional=True)
DEVICE_CLAIMS = Kind("ResourceClaim", _DEVICES, "resourceclaims", devices.ResourceClaim, optional=True, free_form=True)


def _owner(name: str, api_version: str, kind: type[T_co]) -> Kind[T_co]:
    return Kind(name, api_version, f"{name.lower()}s", kind, optional=True, owner=True)


JOBS = _owner("Job", "batch/v1", workloads.Job)
DEPLOYMENTS = _owner("Deployment", "apps/v1", workloads.Replicated)
REPLICA_SETS = _owner("ReplicaSet", "apps/v1", workloads.Replicated)
STATEFUL_SETS = _owner("StatefulSet", "apps/v1", workloads.Replicated)
JOB_SETS = _owner("JobSet", "jobset.x-k8s.io/v1alpha2", workloads.JobSet)
PYTORCH_JOBS = _owner("PyTorchJob", "kubeflow.org/v1", workloads.Training)
TF_JOBS = _owner("TFJob", "kubeflow.org/v1", workloads.Training)
MPI_JOBS = _owner("MPIJob", "kubeflow.org/v2beta1", workloads.Training)
OLD_MPI_JOBS = _owner("MPIJob", "kubeflow.org/v1", workloads.Training)
RAY_CLUSTERS = _owner("RayCluster", "ray.io/v1", workloads.RayCluster)
LEADER_WORKER_SETS = _owner("LeaderWorkerSet", "leaderworkerset.x-k8s.io/v1", workloads.LeaderWorkerSet)
VOLCANO_GROUPS = _owner("PodGroup", "scheduling.volcano.sh/v1beta1", workloads.ForeignGroup)
KAI_GROUPS = _owner("PodGroup", "scheduling.run.ai/v2alpha2", workloads.ForeignGroup)
COSCHEDULING_GROUPS = _owner("PodGroup", "scheduling.x-k8s.io/v1alpha1", workloads.ForeignGroup)
NATIVE_WORKLOADS = _owner("Workload", "scheduling.k8s.io/v1alpha1", workloads.NativeWorkload)
NATIVE_GROUPS = tuple(
    _owner("PodGroup", f"scheduling.k8s.io/{each}", workloads.NativeGroup) for each in ("v1beta1", "v1alpha2")
)
OWNERS: tuple[Kind[objects.Object], ...] = (
    *(JOBS, DEPLOYMENTS, REPLICA_SETS, STATEFUL_SETS, JOB_SETS, PYTORCH_JOBS, TF_JOBS, MPI_JOBS, OLD_MPI_JOBS),
    *(
        RAY_CLUSTERS,
        LEADER_WORKER_SETS,
        VOLCANO_GROUPS,
        KAI_GROUPS,
        COSCHEDULING_GROUPS,
        NATIVE_WORKLOADS,
        *NATIVE_GROUPS,
    ),
)
