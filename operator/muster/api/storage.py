"""The fields of storage objects that scheduling reads."""

from msgspec import field

from muster.api.objects import Disk, DiskSource, LabelSelector, NodeSelector, Object, Part, Quantities, Resources


class ClaimSpec(Part, frozen=True):
    access_modes: tuple[str, ...] = ()
    resources: Resources = Resources()
    selector: LabelSelector | None = None
    storage_class_name: str = ""
    volume_attributes_class_name: str = ""
    volume_mode: str = "Filesystem"
    volume_name: str = ""


class Phase(Part, frozen=True):
    phase: str = ""


class VolumeClaim(Object, frozen=True):
    spec: ClaimSpec = ClaimSpec()
    status: Phase = Phase()


class Reference(Part, frozen=True):
    namespace: str = ""
    name: str = ""
    uid: str = ""


class VolumeAffinity(Part, frozen=True):
    required: NodeSelector | None = None


class VolumeSpec(DiskSource, frozen=True):
    csi: Disk | None = None
    access_modes: tuple[str, ...] = ()
    capacity: Quantities = {}
    claim_ref: Reference | None = None
    node_affinity: VolumeAffinity = VolumeAffinity()
    storage_class_name: str = ""
    volume_attributes_class_name: str = ""
    volume_mode: str = "Filesystem"


class PersistentVolume(Object, frozen=True):
    spec: VolumeSpec = VolumeSpec()
    status: Phase = Phase()


class TopologyValues(Part, frozen=True):
    key: str
    values: tuple[str, ...] = ()


class TopologyTerm(Part, frozen=True):
    match_label_expressions: tuple[TopologyValues, ...] = ()


class StorageClass(Object, frozen=True):
    provisioner: str = ""
    volume_binding_mode: str = "Immediate"
    allowed_topologies: tuple[TopologyTerm, ...] = ()


class StorageCapacity(Object, frozen=True):
    storage_class_name: str = ""
    node_topology: LabelSelector | None = None
    capacity: str | int | None = None
    maximum_volume_size: str | int | None = None


class DriverSpec(Part, frozen=True):
    storage_capacity: bool = False


class Driver(Object, frozen=True):
    spec: DriverSpec = DriverSpec()


class Allocatable(Part, frozen=True):
    most: int | None = field(default=None, name="count")


class NodeDriver(Part, frozen=True):
    name: str
    allocatable: Allocatable = Allocatable()


class NodeDrivers(Part, frozen=True):
    drivers: tuple[NodeDriver, ...] | None = None


class StorageNode(Object, frozen=True):
    spec: NodeDrivers = NodeDrivers()


class AttachmentSource(Part, frozen=True):
    persistent_volume_name: str = ""


class AttachmentSpec(Part, frozen=True):
    attacher: str = ""
    node_name: str = ""
    source: AttachmentSource = AttachmentSource()


class Attachment(Object, frozen=True):
    spec: AttachmentSpec = AttachmentSpec()


Attached = tuple[str, str]
"""A CSI driver, and one of its volumes."""

_MIGRATED = (
    ("gce_persistent_disk", "kubernetes.io/gce-pd", "pd.csi.storage.gke.io"),
    ("aws_elastic_block_store", "kubernetes.io/aws-ebs", "ebs.csi.aws.com"),
    ("azure_disk", "kubernetes.io/azure-disk", "disk.csi.azure.com"),
    ("cinder", "kubernetes.io/cinder", "cinder.csi.openstack.org"),
    ("vsphere_volume", "kubernetes.io/vsphere-volume", "csi.vsphere.vmware.com"),
    ("portworx_volume", "kubernetes.io/portworx-volume", "pxd.portworx.com"),
)


def driver_of(provisioner: str) -> str:
    """An in-tree plugin's volumes are attached by the CSI driver that replaced it."""
    return next((driver for _, plugin, driver in _MIGRATED if plugin == provisioner), provisioner)


def attached_as(source: DiskSource) -> Attached | None:
    if isinstance(source, VolumeSpec) and source.csi:
        return source.csi.driver, source.csi.volume_handle
    for name, _, driver in _MIGRATED:
        if disk := getattr(source, name):
            return driver, disk.pd_name or disk.volume_id or disk.disk_uri or disk.volume_path
    return None
