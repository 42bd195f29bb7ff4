"""The fields of Kubernetes objects that scheduling reads. The decoder skips all others without building them."""

from datetime import UTC, datetime

from msgspec import Raw, Struct, field

from muster.api.names import MIN_MEMBER_ANNOTATION, PREEMPTIBLE_ANNOTATION, STAMP_ANNOTATION

Quantities = dict[str, str | int]


class Part(Struct, rename="camel", frozen=True, omit_defaults=True, gc=False):
    """Parts that hold no dict or list are hashable, and serve as cache keys."""


class OwnerReference(Part, frozen=True):
    uid: str = ""
    kind: str = ""
    controller: bool = False


class Annotations(Part, frozen=True):
    stamp: str | None = field(default=None, name=STAMP_ANNOTATION)
    min_member: str | None = field(default=None, name=MIN_MEMBER_ANNOTATION)
    preemptible: str | None = field(default=None, name=PREEMPTIBLE_ANNOTATION)


class Meta(Part, frozen=True):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    creation_timestamp: datetime = datetime.fromtimestamp(0, UTC)
    deletion_timestamp: datetime | None = None
    labels: dict[str, str] = {}
    annotations: Annotations = Annotations()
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


class NodeAffinity(Part, frozen=True):
    required: NodeSelector | None = field(default=None, name="requiredDuringSchedulingIgnoredDuringExecution")


class PodAffinityTerm(Part, frozen=True):
    topology_key: str = ""
    label_selector: LabelSelector | None = None
    namespaces: tuple[str, ...] = ()
    namespace_selector: LabelSelector | None = None


class PodAffinity(Part, frozen=True):
    required: tuple[PodAffinityTerm, ...] = field(default=(), name="requiredDuringSchedulingIgnoredDuringExecution")


class Affinity(Part, frozen=True):
    node_affinity: NodeAffinity = NodeAffinity()
    pod_affinity: PodAffinity = PodAffinity()
    pod_anti_affinity: PodAffinity = PodAffinity()


class SpreadConstraint(Part, frozen=True):
    when_unsatisfiable: str = "DoNotSchedule"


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


class Volume(Part, frozen=True):
    persistent_volume_claim: Present | None = None
    ephemeral: Present | None = None
    gce_persistent_disk: Present | None = None
    aws_elastic_block_store: Present | None = None
    azure_disk: Present | None = None
    cinder: Present | None = None
    vsphere_volume: Present | None = None
    portworx_volume: Present | None = None
    iscsi: Present | None = None
    rbd: Present | None = None


class PodSpec(Part, frozen=True):
    scheduler_name: str = "default-scheduler"
    node_name: str = ""
    scheduling_gates: tuple[Present, ...] = ()
    priority: int = 0
    priority_class_name: str = ""
    preemption_policy: str = "PreemptLowerPriority"
    termination_grace_period_seconds: int = 30
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    resources: Resources = Resources()
    overhead: Quantities = {}
    node_selector: dict[str, str] = {}
    affinity: Affinity = Affinity()
    tolerations: tuple[Toleration, ...] = ()
    topology_spread_constraints: tuple[SpreadConstraint, ...] = ()
    volumes: tuple[Volume, ...] = ()
    resource_claims: tuple[Present, ...] = ()
    workload_ref: Present | None = None
    scheduling_group: Present | None = None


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
