"""The fields of workloads, and of other schedulers' groups, that say what their gangs are."""

from datetime import datetime

from msgspec import field

from muster.api.objects import Annotations, Meta, Object, Part, Present


class OwnerAnnotations(Annotations, frozen=True):
    """With those that are not read from pods."""

    kai_min_member: str | None = field(default=None, name="kai.scheduler/batch-min-member")
    job_set_exclusive: str | None = field(default=None, name="alpha.jobset.sigs.k8s.io/exclusive-topology")
    job_set_selector: str | None = field(default=None, name="alpha.jobset.sigs.k8s.io/node-selector")


NO_ANNOTATIONS = OwnerAnnotations()


class OwnerMeta(Meta, frozen=True):
    annotations: OwnerAnnotations = NO_ANNOTATIONS


class Owner(Object, frozen=True):
    metadata: OwnerMeta


class JobSpec(Part, frozen=True):
    parallelism: int = 1
    completions: int | None = None
    active_deadline_seconds: int | None = None


class JobStatus(Part, frozen=True):
    start_time: datetime | None = None
    succeeded: int = 0
    failed_indexes: str = ""


class Job(Owner, frozen=True):
    spec: JobSpec = JobSpec()
    status: JobStatus = JobStatus()


class Replicas(Part, frozen=True):
    replicas: int = 1


class ReplicatedSpec(Replicas, frozen=True):
    pod_management_policy: str = ""


class Replicated(Owner, frozen=True):
    """A Deployment, a ReplicaSet or a StatefulSet."""

    spec: ReplicatedSpec = ReplicatedSpec()


class TemplateMeta(Part, frozen=True):
    annotations: OwnerAnnotations = NO_ANNOTATIONS


class JobTemplate(Part, frozen=True):
    metadata: TemplateMeta = TemplateMeta()
    spec: JobSpec = JobSpec()


class ReplicatedJob(Replicas, frozen=True):
    name: str = ""
    depends_on: tuple[Present, ...] = ()
    template: JobTemplate = JobTemplate()


class StartupPolicy(Part, frozen=True):
    startup_policy_order: str = ""


class JobSetSpec(Part, frozen=True):
    replicated_jobs: tuple[ReplicatedJob, ...] = ()
    startup_policy: StartupPolicy = StartupPolicy()


class JobSet(Owner, frozen=True):
    spec: JobSetSpec = JobSetSpec()


class TrainingScheduling(Part, frozen=True):
    min_available: int | None = None
    queue: str = ""
    priority_class: str = ""


class RunPolicy(Part, frozen=True):
    scheduling_policy: TrainingScheduling | None = None


class ElasticPolicy(Part, frozen=True):
    min_replicas: int | None = None


class TrainingSpec(Part, frozen=True):
    pytorch_replica_specs: dict[str, Replicas] = {}
    tf_replica_specs: dict[str, Replicas] = {}
    mpi_replica_specs: dict[str, Replicas] = {}
    run_policy: RunPolicy = RunPolicy()
    elastic_policy: ElasticPolicy | None = None
    launcher_creation_policy: str = ""


class Training(Owner, frozen=True):
    spec: TrainingSpec = TrainingSpec()


class RayWorkers(Part, frozen=True):
    group_name: str = ""
    replicas: int = 0
    min_replicas: int = 0
    max_replicas: int = 2**31
    num_of_hosts: int = 1
    suspend: bool = False


class RaySpec(Part, frozen=True):
    worker_group_specs: tuple[RayWorkers, ...] = ()
    enable_in_tree_autoscaling: bool = False


class RayCluster(Owner, frozen=True):
    spec: RaySpec = RaySpec()


class LeaderWorkerTemplate(Part, frozen=True):
    size: int = 1


class LeaderWorkerSpec(Part, frozen=True):
    leader_worker_template: LeaderWorkerTemplate = LeaderWorkerTemplate()
    startup_policy: str = ""


class LeaderWorkerSet(Owner, frozen=True):
    spec: LeaderWorkerSpec = LeaderWorkerSpec()


class NetworkTopology(Part, frozen=True):
    mode: str = "hard"


class TopologyLevels(Part, frozen=True):
    required_topology_level: str = ""
    preferred_topology_level: str = ""


class SubGroup(Part, frozen=True):
    name: str = ""
    min_member: int = 0
    parent: str | None = None
    topology_constraint: TopologyLevels | None = None


class ForeignGroupSpec(Part, frozen=True):
    """Volcano's, KAI's and coscheduling's."""

    min_member: int = 1
    queue: str = ""
    priority_class_name: str = ""
    min_task_member: dict[str, int] = {}
    network_topology: NetworkTopology | None = None
    sub_group_policy: tuple[Present, ...] = ()
    preemptibility: str = ""
    sub_groups: tuple[SubGroup, ...] = ()
    min_sub_group: int | None = None
    topology_constraint: TopologyLevels = TopologyLevels()


class ForeignGroup(Owner, frozen=True):
    spec: ForeignGroupSpec = ForeignGroupSpec()


class MinCount(Part, frozen=True):
    min_count: int = 1


class NativePolicy(Part, frozen=True):
    gang: MinCount | None = None


class TopologyKey(Part, frozen=True):
    key: str = ""


class NativeConstraints(Part, frozen=True):
    topology: tuple[TopologyKey, ...] = ()


class NativeGroupSpec(Part, frozen=True):
    name: str = ""
    scheduling_policy: NativePolicy = NativePolicy()
    policy: NativePolicy = NativePolicy()
    """Its name inside a Workload."""
    priority_class_name: str = ""
    scheduling_constraints: NativeConstraints = NativeConstraints()
    resource_claims: tuple[Present, ...] = ()
    parent: str | None = field(default=None, name="parentCompositePodGroupName")


class NativeGroup(Owner, frozen=True):
    spec: NativeGroupSpec = NativeGroupSpec()


class NativeWorkloadSpec(Part, frozen=True):
    pod_groups: tuple[NativeGroupSpec, ...] = ()


class NativeWorkload(Owner, frozen=True):
    spec: NativeWorkloadSpec = NativeWorkloadSpec()
