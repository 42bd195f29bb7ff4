"""The gang of each kind of object. None counts a pod that cannot exist until others have started."""

from collections.abc import Mapping

from muster.api import objects, workloads
from muster.cluster.gangs.terms import Gang, Progress, unsupported
from muster.cluster.shapes import PREEMPTIBLE


def _of_roles(roles: Mapping[str, int]) -> Gang:
    return Gang(sum(roles.values()), tuple(sorted((role, count) for role, count in roles.items() if count > 0)))


def at_once(spec: workloads.JobSpec) -> int:
    return spec.parallelism if spec.completions is None else min(spec.parallelism, spec.completions)


def next_wave(job: workloads.Job) -> int:
    if job.spec.completions is None:  # After the first success it makes no more pods.
        return 1 if job.status.succeeded else job.spec.parallelism
    spans = (each.split("-") for each in job.status.failed_indexes.split(",") if each)
    given_up = sum(int(span[-1]) - int(span[0]) + 1 for span in spans if all(map(str.isdecimal, span)))
    return min(job.spec.parallelism, job.spec.completions - job.status.succeeded - given_up)


def annotated(owner: objects.Object | None, progress: Progress, detail: tuple[int | None, bool]) -> Gang:
    """`detail`: the number or None for all, and whether a label names the group, which other owners may then share."""
    wanted, named = detail
    if isinstance(owner, workloads.Job):
        nominal = owner.spec.parallelism
        # The successes of a run that is under way count as members, and must not lower its minimum as well.
        now = max(next_wave(owner), min(progress.run_size, at_once(owner.spec)))
    elif isinstance(owner, workloads.Replicated):
        nominal = owner.spec.replicas
        now = min(nominal, 1) if owner.spec.pod_management_policy == "OrderedReady" else nominal
    else:
        return Gang(wanted or 1)
    return Gang(now if wanted is None else wanted if named and wanted > nominal else min(wanted, now))


def starts_alone(job_set: workloads.JobSet, job: workloads.ReplicatedJob) -> bool:
    """It comes after others, or in waves, so it is a gang of its own."""
    in_order = job_set.spec.startup_policy.startup_policy_order == "InOrder"
    return in_order or bool(job.depends_on) or (job.template.spec.completions or 0) > job.template.spec.parallelism


def _first_pods(owner: workloads.JobSet, job: workloads.ReplicatedJob, progress: Progress) -> int:
    """Under exclusive placement, a webhook refuses each Job's other pods until its first has a node."""
    notes = owner.metadata.annotations, job.template.metadata.annotations
    leaders_first = any(each.job_set_exclusive and each.job_set_selector is None for each in notes)
    size, followed = at_once(job.template.spec), progress.roles.get(job.name, 0) > job.replicas
    return job.replicas * (min(size, 1) if leaders_first and not followed else size)


def job_set(owner: workloads.JobSet, progress: Progress, alone: str) -> Gang:
    jobs = [job for job in owner.spec.replicated_jobs if (job.name == alone if alone else not starts_alone(owner, job))]
    gang = _of_roles({job.name: _first_pods(owner, job, progress) for job in jobs})
    if alone and any(job.status.succeeded for job in progress.owners()):
        return Gang(max(min(progress.run_size, gang.size), sum(map(next_wave, progress.owners()))))
    return gang


def training(owner: workloads.Training, progress: Progress, _: None) -> Gang:
    spec, policy = owner.spec, owner.spec.run_policy.scheduling_policy or workloads.TrainingScheduling()
    specs = spec.pytorch_replica_specs | spec.tf_replica_specs | spec.mpi_replica_specs
    roles = {role.lower(): each.replicas for role, each in specs.items()}
    late = 0
    if spec.launcher_creation_policy == "WaitForWorkersReady" and "launcher" not in progress.roles:
        late = roles.pop("launcher", 0)
    gang = _of_roles(roles)
    if least := policy.min_available or (spec.elastic_policy and spec.elastic_policy.min_replicas):
        size = min(gang.size, least - late)
        heads = _of_roles({role: count for role, count in roles.items() if role in ("master", "chief", "launcher")})
        gang = gang if size == gang.size else Gang(size, heads.roles)
    return gang._replace(queue=policy.queue, priority_class=policy.priority_class)


def ray_cluster(owner: workloads.RayCluster, _progress: Progress, _: None) -> Gang:
    roles = {"headgroup": 1}
    for each in owner.spec.worker_group_specs:
        elastic = each.min_replicas > 0 or owner.spec.enable_in_tree_autoscaling
        replicas = each.min_replicas if elastic else min(each.replicas, each.max_replicas)
        roles[each.group_name] = 0 if each.suspend else replicas * each.num_of_hosts
    return _of_roles(roles)


def leader_worker_set(owner: workloads.LeaderWorkerSet, progress: Progress, _: None) -> Gang:
    leader_first = owner.spec.startup_policy == "LeaderReady" or owner.metadata.annotations.lws_exclusive
    workers = 0 if leader_first and "worker" not in progress.roles else owner.spec.leader_worker_template.size - 1
    return _of_roles({"leader": 1, "worker": workers})


def spark(_owner: None, progress: Progress, _: None) -> Gang:
    """In client mode the driver is not one of its pods."""
    return Gang(1, (("driver", 1),) if "driver" in progress.roles else ())


def stated(_owner: None, _progress: Progress, gang: Gang) -> Gang:
    return gang


def task_groups(_owner: None, progress: Progress, detail: tuple[tuple[tuple[str, int], ...], bool]) -> Gang:
    """`detail`: the minimums, and whether it is Spark's. Executors and a RayJob's submitter count once they exist."""
    roles, is_spark = detail
    late = {role for role, _ in roles if is_spark or role == "submittergroup"} - progress.roles.keys()
    return _of_roles({role: count for role, count in roles if role not in late})


def foreign_group(owner: workloads.ForeignGroup, _progress: Progress, _: None) -> Gang:
    spec, levels = owner.spec, owner.spec.topology_constraint
    nested = any(
        each.parent or (each.topology_constraint and each.topology_constraint.required_topology_level)
        for each in spec.sub_groups
    )
    unsupported(
        f"PodGroup {owner.metadata.name}",
        {
            "a hard networkTopology": spec.network_topology and spec.network_topology.mode == "hard",
            "subGroupPolicy": spec.sub_group_policy,
            "a minSubGroup below the number of subGroups": 0 < (spec.min_sub_group or 0) < len(spec.sub_groups),
            "subGroups with a parent or a required topology": nested,
        },
    )
    # Volcano ignores the tasks' minimums if they add up to more than the group's.
    tasks = spec.min_task_member if sum(spec.min_task_member.values()) <= spec.min_member else {}
    roles = _of_roles(tasks | {each.name: each.min_member for each in spec.sub_groups}).roles
    terms = spec.queue, spec.priority_class_name, PREEMPTIBLE.get(spec.preemptibility)
    return Gang(spec.min_member, roles, *terms, levels.required_topology_level, levels.preferred_topology_level)


def native_spec(owner: objects.Object, name: str) -> workloads.NativeGroupSpec | None:
    if isinstance(owner, workloads.NativeWorkload):
        return next((each for each in owner.spec.pod_groups if each.name == name), None)
    return owner.spec if isinstance(owner, workloads.NativeGroup) else None


def native(owner: objects.Object, _progress: Progress, name: str) -> Gang:
    spec = native_spec(owner, name) or workloads.NativeGroupSpec()
    unsupported(
        f"PodGroup {owner.metadata.name}",
        {"resourceClaims": spec.resource_claims, "parentCompositePodGroupName": spec.parent},
    )
    gang, keys = spec.scheduling_policy.gang or spec.policy.gang, spec.scheduling_constraints.topology
    return Gang(
        gang.min_count if gang else 1, priority_class=spec.priority_class_name, required=keys[0].key if keys else None
    )
