"""Each kind of workload, with its owner object and the pods that its controller would make."""

import json
from itertools import permutations

import pytest
import yaml
from click.testing import CliRunner

from muster.cli.main import main
from tests.support import manifests as m
from tests.support.world import World

MIN = "muster.dev/min-member"
ALL = {MIN: "all"}
KUBEFLOW, JOBSET, LWS = "training.kubeflow.org/", "jobset.sigs.k8s.io/", "leaderworkerset.sigs.k8s.io/"
EXCLUSIVE = {"alpha.jobset.sigs.k8s.io/exclusive-topology": m.HOST}


def rows(table):
    return pytest.mark.parametrize("row", table.values(), ids=list(table))


def made(kind, name, role, number, labels=None, **fields):
    """A controller, and pods of one GPU each. All are named w-<something>."""
    version = kind.rpartition("/")[0]
    controller = m.workload(version, kind.rpartition("/")[2], name)
    return [(controller, m.pod(f"w-{role}{index}", gpus=1, labels=labels or {}, **fields)) for index in range(number)]


def job(name="w", annotations=None, **spec):
    return m.workload("batch/v1", "Job", name, annotations=annotations, **spec)


def of_job(number, role="", **fields):
    return made("batch/v1/Job", "w", role, number, **fields)


def apps(kind, replicas, annotations=ALL, **spec):
    return m.workload("apps/v1", kind, "w", annotations=annotations, replicas=replicas, **spec)


def of_deployment(number, revision="abc"):
    return made("apps/v1/ReplicaSet", f"w-{revision}", revision, number, {"pod-template-hash": revision})


def replicated_job(name, replicas, parallelism, completions=None, **fields):
    spec = {"parallelism": parallelism, "completions": completions or parallelism}
    return {"name": name, "replicas": replicas, "template": {"spec": spec}, **fields}


def job_set(*jobs, **fields):
    return m.workload("jobset.x-k8s.io/v1alpha2", "JobSet", "w", replicatedJobs=jobs, **fields)


def of_job_set(role, replicas, each, batch=""):
    labels = {f"{JOBSET}jobset-name": "w", f"{JOBSET}replicatedjob-name": role}
    jobs = (made("batch/v1/Job", f"w-{role}-{i}", f"{role}{batch}{i}", each, labels) for i in range(replicas))
    return [pod for pods in jobs for pod in pods]


def training(kind, key, roles, version="v1", **spec):
    specs = {role: {"replicas": number} for role, number in roles.items()}
    return m.workload(f"kubeflow.org/{version}", kind, "w", **{f"{key}ReplicaSpecs": specs}, **spec)


def of_training(kind, **roles):
    each = (made(f"kubeflow.org/v1/{kind}", "w", r, n, {f"{KUBEFLOW}replica-type": r}) for r, n in roles.items())
    return [pod for pods in each for pod in pods]


def mpi(**spec):
    return training("MPIJob", "mpi", {"Launcher": 1, "Worker": 2}, "v2beta1", **spec)


def of_mpi(role, number):
    labels = {f"{KUBEFLOW}operator-name": "mpi-operator", f"{KUBEFLOW}job-name": "w", f"{KUBEFLOW}job-role": role}
    controller = ("batch/v1/Job", "w-launcher") if role == "launcher" else ("kubeflow.org/v2beta1/MPIJob", "w")
    return made(*controller, role, number, labels)


def ray(*groups, **spec):
    return m.workload("ray.io/v1", "RayCluster", "w", workerGroupSpecs=groups, **spec)


def of_ray(workers):
    head = made("ray.io/v1/RayCluster", "w", "head", 1, {"ray.io/node-type": "head", "ray.io/group": "headgroup"})
    return head + made("ray.io/v1/RayCluster", "w", "g", workers, {"ray.io/node-type": "worker", "ray.io/group": "g"})


def lws(**fields):
    return m.workload("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", "w", leaderWorkerTemplate={"size": 3}, **fields)


def of_lws(*indexes):
    labels = {f"{LWS}name": "w", f"{LWS}group-index": "0"}
    each = (
        made("apps/v1/StatefulSet", "w-0" if i else "w", f"i{i}", 1, labels | {f"{LWS}worker-index": str(i)})
        for i in indexes
    )
    return [pod for pods in each for pod in pods]


def spawn(world, pods):
    for controller, pod in pods:
        world.spawn(controller, pod)


def start(owner, pods, gpus=16):
    world = World()
    world.nodes(1, gpus)
    world.apply(owner)
    spawn(world, pods)
    world.settle(1)
    return world


PYTORCH = {"Master": 1, "Worker": 3}
# The owner, the pods of its minimum, the group's name, and its roles.
KINDS = {
    "a Job annotated on its pods": (job(parallelism=3), of_job(3, annotations=ALL), "w", {}),
    "a Job annotated on itself": (job(annotations=ALL, parallelism=3), of_job(3), "w", {}),
    "a Job with a number": (job(annotations={MIN: "2"}, parallelism=5), of_job(2), "w", {}),
    "a Job with a number above its size": (job(annotations={MIN: "9"}, parallelism=2), of_job(2), "w", {}),
    "a Job with few completions": (job(annotations=ALL, parallelism=8, completions=3), of_job(3), "w", {}),
    "a Job whose pods name the group": (job(annotations=ALL, parallelism=2), of_job(2, group="g"), "g", {}),
    "a Deployment": (apps("Deployment", 3), of_deployment(3), "w", {}),
    "a ReplicaSet": (apps("ReplicaSet", 2), made("apps/v1/ReplicaSet", "w", "", 2), "w", {}),
    "a parallel StatefulSet": (
        apps("StatefulSet", 3, podManagementPolicy="Parallel"),
        made("apps/v1/StatefulSet", "w", "", 3),
        "w",
        {},
    ),
    "a JobSet, or a TrainJob's": (
        job_set(replicated_job("a", 1, 1), replicated_job("b", 2, 4, 2)),
        of_job_set("a", 1, 1) + of_job_set("b", 2, 2),
        "w",
        {"a": 1, "b": 4},
    ),
    "a PyTorchJob": (
        training("PyTorchJob", "pytorch", PYTORCH),
        of_training("PyTorchJob", master=1, worker=3),
        "w",
        {"master": 1, "worker": 3},
    ),
    "an elastic PyTorchJob": (
        training("PyTorchJob", "pytorch", {"Worker": 4}, elasticPolicy={"minReplicas": 2}),
        of_training("PyTorchJob", worker=2),
        "w",
        {},
    ),
    "a PyTorchJob with minAvailable": (
        training("PyTorchJob", "pytorch", PYTORCH, runPolicy={"schedulingPolicy": {"minAvailable": 2}}),
        of_training("PyTorchJob", master=1, worker=1),
        "w",
        {"master": 1},
    ),
    "a TFJob": (
        training("TFJob", "tf", {"PS": 1, "Worker": 2, "Evaluator": 0}),
        of_training("TFJob", ps=1, worker=2),
        "w",
        {"ps": 1, "worker": 2},
    ),
    "an MPIJob": (mpi(), of_mpi("launcher", 1) + of_mpi("worker", 2), "w", {"launcher": 1, "worker": 2}),
    "the training operator's MPIJob": (
        training("MPIJob", "mpi", {"Launcher": 1, "Worker": 2}),
        of_training("MPIJob", launcher=1, worker=2),
        "w",
        {"launcher": 1, "worker": 2},
    ),
    "a RayCluster, or a RayJob's": (
        ray({"groupName": "g", "replicas": 2, "numOfHosts": 2}, {"groupName": "h", "replicas": 2, "suspend": True}),
        of_ray(4),
        "w",
        {"headgroup": 1, "g": 4},
    ),
    "a RayCluster that scales": (
        ray({"groupName": "g", "replicas": 5, "minReplicas": 1}, enableInTreeAutoscaling=True),
        of_ray(1),
        "w",
        {"headgroup": 1, "g": 1},
    ),
    "a LeaderWorkerSet": (lws(), of_lws(0, 1, 2), "w-0", {"leader": 1, "worker": 2}),
}


@rows(KINDS)
def test_a_workload_starts_whole_or_not_at_all(row):
    owner, pods, group, roles = row
    world = start(owner, pods[:-1], gpus=len(pods) - 1)
    assert (world.bound("w"), world.reason(group)) == (0, "WaitingForMembers")
    spawn(world, pods[-1:])
    world.settle(1)
    assert (world.bound("w"), world.reason(group)) == (0, "Unschedulable")
    world.nodes(1, 1)
    world.settle(1)
    assert (world.bound("w"), world.status(group)["phase"]) == (len(pods), "Running")
    assert (world.spec(group)["minMember"], world.spec(group).get("roles", {})) == (len(pods), roles)
    [reference] = world.objects["PodGroup", group]["metadata"]["ownerReferences"]
    assert reference["uid"] == world.objects[owner["kind"], "w"]["metadata"]["uid"]

    before = json.dumps(list(world.objects.values()))
    world.restart()
    world.settle(1)
    assert json.dumps(list(world.objects.values())) == before


@rows(KINDS)
def test_the_order_of_events_does_not_matter(row):
    owner, pods, group, _ = row
    settled = start(owner, pods, gpus=len(pods) - 1)
    parts = [[each for (kind, _), each in settled.objects.items() if kind == k] for k in (owner["kind"], "Pod", "Node")]
    for order in permutations(parts):
        world = World()
        world.apply(m.namespace("default"))
        world.cluster.owners.patience = 10
        for part in order:
            world.apply(*part)
            world.settle(1)
        assert (world.binds, world.spec(group)) == ([], settled.spec(group))


# The owner, and the pods that appear once the earlier ones run.
STAGES = {
    "an ordered StatefulSet": (
        apps("StatefulSet", 2, podManagementPolicy="OrderedReady"),
        *(made("apps/v1/StatefulSet", "w", each, 1) for each in "ab"),
    ),
    "a launcher after its workers": (
        mpi(launcherCreationPolicy="WaitForWorkersReady"),
        of_mpi("worker", 2),
        of_mpi("launcher", 1),
    ),
    "a leader first": (lws(startupPolicy="LeaderReady"), of_lws(0), of_lws(1, 2)),
    "an exclusive LeaderWorkerSet": (lws(annotations={f"{LWS}exclusive-topology": m.HOST}), of_lws(0), of_lws(1, 2)),
    "a JobSet in order": (
        job_set(replicated_job("a", 1, 2), replicated_job("b", 2, 1), startupPolicy={"startupPolicyOrder": "InOrder"}),
        of_job_set("a", 1, 2),
        of_job_set("b", 2, 1),
    ),
    "a TrainJob's initializer": (
        job_set(replicated_job("a", 1, 1), replicated_job("b", 1, 3, dependsOn=[{"name": "a", "status": "Complete"}])),
        of_job_set("a", 1, 1),
        of_job_set("b", 1, 3),
    ),
    "an exclusive JobSet": (
        job_set(replicated_job("a", 2, 3), annotations=EXCLUSIVE),
        of_job_set("a", 2, 1),
        of_job_set("a", 2, 2, "x"),
    ),
}


@rows(STAGES)
def test_no_gang_waits_for_pods_that_cannot_exist_yet(row):
    owner, *stages = row
    world, running = start(owner, []), 0
    for pods in stages:
        spawn(world, pods[:-1])
        world.settle(1)
        assert world.bound("w") == running
        spawn(world, pods[-1:])
        world.settle(1)
        running += len(pods)
        assert world.bound("w") == running
        world.restart()


def test_sparks_executors_are_elastic_members_of_their_drivers_group(world):
    world.nodes(1, 3)
    labels = {"spark-app-selector": "spark-1f"}
    world.apply(driver := m.pod("w-driver", gpus=1, labels=labels | {"spark-role": "driver"}))
    world.settle(1)
    world.spawn(driver, *m.pods("w", 4, gpus=1, labels=labels | {"spark-role": "executor"}))
    world.settle(1)
    assert (world.bound("w"), world.spec("spark-1f")["roles"]) == (3, {"driver": 1})
    assert [each["name"] for each in world.objects["PodGroup", "spark-1f"]["metadata"]["ownerReferences"]] == [
        "w-driver"
    ]


def test_a_workflow_makes_a_group_for_each_run_and_a_plain_job_makes_none():
    world = start(job(parallelism=3), of_job(1))
    for run, number in (("one", 2), ("two", 1)):
        spawn(world, made("argoproj.io/v1alpha1/Workflow", run, run, number, annotations={MIN: "2"}))
    world.settle(1)
    assert sorted(world.binds) == ["w-0", "w-one0", "w-one1"]
    assert [name for kind, name in world.objects if kind == "PodGroup"] == ["one", "two"]


@pytest.mark.parametrize("restart", [False, True], ids=["", "with restarts"])
@pytest.mark.parametrize("status_first", [False, True], ids=["pods first", "status first"])
@pytest.mark.parametrize("in_job_set", [False, True], ids=["Job", "JobSet"])
def test_a_job_runs_in_waves_and_the_last_may_be_short(restart, status_first, in_job_set):
    name = "w-a-0" if in_job_set else "w"
    pods = of_job_set("a", 1, 8) if in_job_set else of_job(8, annotations=ALL)
    world = start(job_set(replicated_job("a", 1, 3, 8)), [])
    world.apply(job(name, parallelism=3, completions=8))
    spawn(world, pods[:3])
    world.settle(1)
    running = []
    for done, (_, pod) in enumerate(pods, 1):
        steps = [
            lambda pod=pod: world.end(pod["metadata"]["name"]),
            lambda done=done: world.edit("Job", name, status={"succeeded": done}),
        ]
        for step in [*steps[:: -1 if status_first else 1], lambda done=done: spawn(world, pods[done + 2 : done + 3])]:
            step()
            if restart:
                world.restart()
            world.settle(1)
        running.append(world.bound("w"))
    assert running == [2, 1, 3, 2, 1, 2, 1, 0]
    assert world.status("w-a" if in_job_set else "w")["phase"] == "Succeeded"


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("way", ["own", "kueue"])
def test_a_job_vouches_for_members_that_succeeded_and_were_deleted_unseen(restart, way):
    kueue = {"kueue.x-k8s.io/pod-group-name": "w", "kueue.x-k8s.io/pod-group-total-count": "4"}
    pods = of_job(6, group="w") if way == "own" else of_job(6, annotations=kueue)
    world = start(job(parallelism=4, completions=4), [])
    world.apply(*[m.pod_group("w", 4)] * (way == "own"))
    spawn(world, pods[:4])
    world.settle(1)
    world.delete("Pod", *world.binds)
    world.edit("Job", "w", status={"succeeded": 2})
    running = []
    for replacement in pods[4:]:
        spawn(world, [replacement])
        if restart:
            world.restart()
        world.settle(1)
        running.append(world.bound("w"))
    assert running == [0, 2]
    assert world.status("w")["phase"] == "Running"
    world.settle(3600)
    assert not world.evicted
    world.end(*world.binds[4:])
    world.edit("Job", "w", status={"succeeded": 4})
    for gone in ([], world.binds[4:]):
        world.delete("Pod", *gone)
        world.settle(1)
        assert world.status("w")["phase"] == "Succeeded"


def test_the_last_wave_may_be_short_under_a_users_pod_group_but_not_without_another_role():
    pods = of_job(5, group="w")
    world = start(job(parallelism=3, completions=5), [])
    world.apply(m.pod_group("w", 4), m.pod("head-0", group="w"))
    spawn(world, pods[:3])
    world.settle(1)
    world.end(*world.binds)
    world.edit("Job", "w", status={"succeeded": 3})
    spawn(world, pods[3:])
    world.settle(1)
    assert world.reason("w") == "WaitingForMembers"
    world.apply(m.pod("head-1", group="w"))
    world.settle(1)
    assert (world.bound("w"), world.bound("head")) == (2, 1)


def test_scaling_and_a_rolling_update_keep_the_group_true():
    pods = of_deployment(5)
    world = start(apps("Deployment", 2), pods[:2], gpus=4)
    world.edit("Deployment", "w", spec={"replicas": 5})
    spawn(world, pods[2:])
    world.settle(1)
    assert (world.bound("w"), world.spec("w")["minMember"]) == (2, 5)
    world.edit("Deployment", "w", spec={"replicas": 3})
    world.delete("Pod", "w-abc3", "w-abc4")
    world.settle(1)
    assert (world.bound("w"), world.spec("w")["minMember"]) == (3, 3)
    for index, surge in enumerate(of_deployment(3, "new")):
        spawn(world, [surge])
        world.settle(1)
        assert world.bound("w") == 4
        world.delete("Pod", f"w-abc{index}")
    world.settle(3600)
    assert (world.bound("w"), world.evicted, world.status("w")["phase"]) == (3, [], "Running")


@pytest.mark.parametrize("succeeded", [0, 1])
def test_a_resumed_job_starts_whole_again(succeeded):
    world = start(job(annotations=ALL, parallelism=4, completions=4), of_job(4))
    world.end(*["w-0"][:succeeded])
    world.edit("Job", "w", spec={"suspend": True}, status={"succeeded": succeeded})
    world.terminate(*(f"w-{index}" for index in range(succeeded, 4)))
    world.reap()
    world.settle(3600)
    world.edit("Job", "w", spec={"suspend": False})
    *some, last = of_job(4 - succeeded, "again")
    spawn(world, some)
    world.settle(1)
    assert world.bound("w") == 0
    spawn(world, [last])
    world.settle(1)
    assert (world.bound("w"), world.status("w")["phase"]) == (4 - succeeded, "Running")


def test_the_pods_of_a_replaced_job_do_not_count_toward_the_new_one():
    world = start(job(parallelism=2), of_job(2, annotations=ALL), gpus=3)
    world.delete("Job", "w")
    world.apply(job(parallelism=2))
    spawn(world, of_job(2, "new", annotations=ALL))
    world.settle(1)
    assert world.binds == ["w-0", "w-1"]
    world.delete("Pod", "w-0", "w-1")
    world.settle(1)
    assert world.bound("w") == 2


@rows(
    {
        "missing": (200, "it does not exist"),
        "not served": (404, "does not serve rayclusters.ray.io"),
        "not readable": (403, "may not read rayclusters.ray.io"),
    }
)
def test_pods_say_what_is_wrong_with_their_owner(world, row):
    status, words = row
    world.nodes(1)
    world.trouble("ray.io/v1", "RayCluster", status)
    spawn(world, of_ray(2))
    world.settle(3600)
    assert (world.binds, world.reason("w-head0")) == ([], "PodGroupNotFound")
    assert words in world.message("w-g1")
    owner = ray({"groupName": "g", "replicas": 2})
    owner["metadata"]["uid"] = "w"
    world.apply(owner)
    world.trouble("ray.io/v1", "RayCluster", 200)
    world.settle(1)
    assert world.bound("w") == 3


def test_a_pod_waits_a_little_for_an_owner_that_may_be_annotated(world):
    world.cluster.owners.patience = 10
    world.apply(m.namespace("default"), m.node("n1"))
    spawn(world, of_job(1))
    world.settle(9)
    assert world.binds == []
    world.settle(2)
    assert world.binds == ["w-0"]


def test_a_users_pod_group_wins_and_a_deleted_derived_one_returns():
    world = start(m.pod_group("w", 3), [])
    world.apply(job(annotations=ALL, parallelism=2))
    spawn(world, of_job(2))
    world.settle(1)
    assert (world.bound("w"), world.spec("w")) == (0, {"minMember": 3})
    for _ in range(2):
        world.delete("PodGroup", "w")
        world.settle(1)
        assert (world.bound("w"), world.spec("w")["minMember"], world.status("w")["phase"]) == (2, 2, "Running")


@rows(
    {
        "not a number": (of_job(1, annotations={MIN: "many"}), "a number above 0"),
        "zero": (of_job(1, annotations={MIN: "0"}), "a number above 0"),
        "all of an unknown kind": (made("example.com/v1/Thing", "w", "", 1, annotations=ALL), "Give a number"),
        "two workloads of one name": (of_job(1, annotations=ALL) + of_deployment(1), "Rename one"),
    }
)
def test_a_wrong_annotation_is_explained(world, row):
    pods, words = row
    world.apply(m.node("n1"), job(), apps("Deployment", 1))
    spawn(world, pods)
    world.settle(1)
    assert (world.binds, world.reason("w-0")) == ([], "InvalidSpec")
    assert words in world.message("w-0")


def test_the_simulator_derives_gangs(tmp_path):
    notes = ALL | {"sandbox.muster.dev/run-for": "1m"}
    manifests = [
        m.node("n1", 4),
        m.job("waves", 2, completions=5, gpus=1, annotations=notes),
        m.job("large", 5, gpus=1, annotations=notes),
        m.replicated("Deployment", "web", 3, gpus=2, annotations=ALL),
        m.workload("kueue.x-k8s.io/v1beta1", "Workload", "other", podGroups="not Kubernetes' own"),
    ]
    (path := tmp_path / "in.yaml").write_text(yaml.safe_dump_all(json.loads(json.dumps(manifests))))
    result = CliRunner().invoke(main, ["simulate", str(path), "-o", "json"])
    assert result.exit_code == 0, result.output
    left = json.dumps(json.loads(result.stdout)["neverStarted"])
    assert ["waves" in left, "large" in left, "web" in left] == [False, True, True]
