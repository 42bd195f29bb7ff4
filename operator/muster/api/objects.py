"""The fields of Kubernetes objects that scheduling reads. The decoder skips all others without building them."""

from datetime import UTC, datetime

from msgspec import Raw, Struct, field

from muster.api import names

Quantities = dict[str, str | int]

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


class Part(Struct, rename="camel", frozen=True, omit_defaults=True, gc=False):
    """Parts that hold no dict or list are hashable, and serve as cache keys."""


class OwnerReference(Part, frozen=True):
    uid: str = ""
    kind: str = ""
    controller: bool = False
    name: str = ""
    api_version: str = ""


class Annotations(Part, frozen=True):
    stamp: str | None = field(default=None, name=names.STAMP_ANNOTATION)
    min_member: str | None = field(default=None, name=names.MIN_MEMBER_ANNOTATION)
    preemptible: str | None = field(default=None, name=names.PREEMPTIBLE_ANNOTATION)
    max_runtime: str | None = field(default=None, name=names.MAX_RUNTIME_ANNOTATION)
    unavailable_from: str | None = field(default=None, name=names.UNAVAILABLE_ANNOTATION)
    shard: str | None = field(default=None, name=names.SHARD_ANNOTATION)
    volcano_group: str | None = field(default=None, name="scheduling.k8s.io/group-name")
    volcano_min_member: str | None = field(default=None, name="scheduling.volcano.sh/group-min-member")
    volcano_queue: str | None = field(default=None, name="scheduling.volcano.sh/queue-name")
    volcano_task: str | None = field(default=None, name="volcano.sh/task-spec")
    volcano_preemptable: str | None = field(default=None, name="volcano.sh/preemptable")
    kai_group: str | None = field(default=None, name="pod-group-name")
    kai_required: str | None = field(default=None, name="kai.scheduler/topology-required-placement")
    kai_preferred: str | None = field(default=None, name="kai.scheduler/topology-preferred-placement")
    kai_segments: str | None = field(default=None, name="kai.scheduler/segment-topology-required-placement")
    kai_gpu_fraction: str | None = field(default=None, name="gpu-fraction")
    kai_gpu_memory: str | None = field(default=None, name="gpu-memory")
    kueue_group: str | None = field(default=None, name="kueue.x-k8s.io/pod-group-name")
    kueue_count: str | None = field(default=None, name="kueue.x-k8s.io/pod-group-total-count")
    kueue_required: str | None = field(default=None, name="kueue.x-k8s.io/podset-required-topology")
    kueue_preferred: str | None = field(default=None, name="kueue.x-k8s.io/podset-preferred-topology")
    yunikorn_app: str | None = field(default=None, name="yunikorn.apache.org/app-id")
    yunikorn_queue: str | None = field(default=None, name="yunikorn.apache.org/queue")
    yunikorn_groups: str | None = field(default=None, name="yunikorn.apache.org/task-groups")
    yunikorn_group: str | None = field(default=None, name="yunikorn.apache.org/task-group-name")
    lws_exclusive: str | None = field(default=None, name="leaderworkerset.sigs.k8s.io/exclusive-topology")
    selected_node: str | None = field(default=None, name=names.SELECTED_NODE_ANNOTATION)
    bind_completed: str | None = field(default=None, name="pv.kubernetes.io/bind-completed")
    storage_class: str | None = field(default=None, name="volume.beta.kubernetes.io/storage-class")


NO_ANNOTATIONS = Annotations()


class Meta(Part, frozen=True):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    creation_timestamp: datetime = datetime.fromtimestamp(0, UTC)
    deletion_timestamp: datetime | None = None
    labels: dict[str, str] = {}
    annotations: Annotations = NO_ANNOTATIONS
    owner_references: tuple[OwnerReference, ...] = ()


class Object(Part, frozen=True):
    metadata: Meta


class Custom(Object, frozen=True):
    """One of Muster's own resources. Its spec and status are left to the pydantic models."""

    spec: Raw = Raw(b"{}")
    status: Raw = Raw(b"{}")


class Requirement(Part, frozen=True):
    key: str
    operator: str
    values: tuple[str, ...] = ()


class LabelSelector(Part, frozen=True):
    match_labels: dict[str, str] = {}
    match_expressions: tuple[Requirement, ...] = ()


class NodeSelectorTerm(Part, frozen=True):
    match_expressions: tuple[Requirement, ...] = ()
    match_fields: tuple[Requirement, ...] = ()


class NodeSelector(Part, frozen=True):
    node_selector_terms: tuple[NodeSelectorTerm, ...] = ()


class WeightedNodeTerm(Part, frozen=True):
    weight: int
    preference: NodeSelectorTerm = NodeSelectorTerm()


class NodeAffinity(Part, frozen=True):
    required: NodeSelector | None = field(default=None, name=_REQUIRED)
    preferred: tuple[WeightedNodeTerm, ...] = field(default=(), name=_PREFERRED)


class PodAffinityTerm(Part, frozen=True):
    topology_key: str = ""
    label_selector: LabelSelector | None = None
    namespaces: tuple[str, ...] = ()
    namespace_selector: LabelSelector | None = None


class WeightedPodTerm(Part, frozen=True):
    weight: int
    pod_affinity_term: PodAffinityTerm


class PodAffinity(Part, frozen=True):
    required: tuple[PodAffinityTerm, ...] = field(default=(), name=_REQUIRED)
    preferred: tuple[WeightedPodTerm, ...] = field(default=(), name=_PREFERRED)


class Affinity(Part, frozen=True):
    node_affinity: NodeAffinity = NodeAffinity()
    pod_affinity: PodAffinity = PodAffinity()
    pod_anti_affinity: PodAffinity = PodAffinity()


class SpreadConstraint(Part, frozen=True):
    topology_key: str = ""
    max_skew: int = 1
    when_unsatisfiable: str = "DoNotSchedule"
    label_selector: LabelSelector | None = None
    match_label_keys: tuple[str, ...] = ()
    min_domains: int = 1
    node_affinity_policy: str = "Honor"
    node_taints_policy: str = "Ignore"


class Toleration(Part, frozen=True):
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""


class Taint(Part, frozen=True):
    key: str
    effect: str
    value: str = ""


class Resources(Part, frozen=True):
    requests: Quantities = {}


class Port(Part, frozen=True):
    host_port: int = 0
    host_ip: str = field(default="", name="hostIP")
    protocol: str = "TCP"


class Container(Part, frozen=True):
    name: str = ""
    resources: Resources = Resources()
    ports: tuple[Port, ...] = ()
    restart_policy: str = ""


class Present(Part, frozen=True):
    """A part of which only the presence matters."""


class Disk(Part, frozen=True):
    """The fields that identify a disk, in every kind of volume source that has one."""

    driver: str = ""
    volume_handle: str = ""
    pd_name: str = ""
    volume_id: str = field(default="", name="volumeID")
    disk_uri: str = field(default="", name="diskURI")
    volume_path: str = ""
    iqn: str = ""
    monitors: tuple[str, ...] = ()
    pool: str = ""
    image: str = ""
    read_only: bool = False


class DiskSource(Part, frozen=True):
    gce_persistent_disk: Disk | None = None
    aws_elastic_block_store: Disk | None = None
    azure_disk: Disk | None = None
    cinder: Disk | None = None
    vsphere_volume: Disk | None = None
    portworx_volume: Disk | None = None
    iscsi: Disk | None = None
    rbd: Disk | None = None


class ClaimSource(Part, frozen=True):
    claim_name: str


class Volume(DiskSource, frozen=True):
    name: str = ""
    persistent_volume_claim: ClaimSource | None = None
    ephemeral: Present | None = None


class PodClaim(Part, frozen=True):
    name: str
    resource_claim_name: str = ""


class WorkloadRef(Part, frozen=True):
    name: str = ""
    pod_group: str = ""
    pod_group_replica_key: str = ""


class SchedulingGroup(Part, frozen=True):
    pod_group_name: str = ""


class PodSpec(Part, frozen=True):
    scheduler_name: str = "default-scheduler"
    node_name: str = ""
    scheduling_gates: tuple[Present, ...] = ()
    priority: int = 0
    priority_class_name: str = ""
    preemption_policy: str = "PreemptLowerPriority"
    termination_grace_period_seconds: int = 30
    restart_policy: str = "Always"
    active_deadline_seconds: int | None = None
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    resources: Resources = Resources()
    overhead: Quantities = {}
    node_selector: dict[str, str] = {}
    affinity: Affinity = Affinity()
    tolerations: tuple[Toleration, ...] = ()
    topology_spread_constraints: tuple[SpreadConstraint, ...] = ()
    volumes: tuple[Volume, ...] = ()
    resource_claims: tuple[PodClaim, ...] = ()
    workload_ref: WorkloadRef | None = None
    scheduling_group: SchedulingGroup | None = None


class PodCondition(Part, frozen=True):
    type: str
    status: str = ""
    reason: str = ""
    message: str = ""


class ContainerStatus(Part, frozen=True):
    name: str = ""
    resources: Resources | None = None
    allocated_resources: Quantities = {}


class PodStatus(Part, frozen=True):
    phase: str = "Pending"
    nominated_node_name: str = ""
    start_time: datetime | None = None
    resource_claim_statuses: tuple[PodClaim, ...] = ()
    conditions: tuple[PodCondition, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()
    resources: Resources | None = None
    allocated_resources: Quantities = {}


class Pod(Object, frozen=True):
    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()


class NodeSpec(Part, frozen=True):
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class NodeStatus(Part, frozen=True):
    allocatable: Quantities = {}


class Node(Object, frozen=True):
    spec: NodeSpec = NodeSpec()
    status: NodeStatus = NodeStatus()


class PriorityClass(Object, frozen=True):
    value: int = 0
    global_default: bool = False
    preemption_policy: str = "PreemptLowerPriority"


class BudgetSpec(Part, frozen=True):
    selector: LabelSelector | None = None
    unhealthy_pod_eviction_policy: str = "IfHealthyBudget"


class BudgetStatus(Part, frozen=True):
    observed_generation: int = 0
    disruptions_allowed: int = 0
    current_healthy: int = 0
    desired_healthy: int = 0


class DisruptionBudget(Object, frozen=True):
    spec: BudgetSpec = BudgetSpec()
    status: BudgetStatus = BudgetStatus()
